//! The `name=0x..` fields of a dump line. Each kind of line has a list of fields, which maps to big-endian bytes.

use std::io::{self, Write};

use weft_text::parse_hex;

use super::DumpLineError;

/// A field's name, its size in bytes, and the least number of digits that OpenSM writes.
///
/// A field of 16 bytes is written as two numbers. If a name has several words, only the last is matched when reading.
pub(crate) struct Field(&'static str, usize, usize);

const fn pair(name: &'static str) -> Field {
    Field(name, 16, 16)
}

const fn padded(name: &'static str, size: usize) -> Field {
    Field(name, size, 2 * size)
}

const fn bare(name: &'static str, size: usize) -> Field {
    Field(name, size, 1)
}

pub(crate) const GUID_INFO: &[Field] = &[
    padded("base_guid", 8),
    padded("lid", 2),
    bare("block_num", 1),
    padded("guid0", 8),
    padded("guid1", 8),
    padded("guid2", 8),
    padded("guid3", 8),
    padded("guid4", 8),
    padded("guid5", 8),
    padded("guid6", 8),
    padded("guid7", 8),
];

pub(crate) const GROUP: &[Field] = &[
    pair("mgid"),
    pair("port_gid"),
    padded("qkey", 4),
    padded("mlid", 2),
    padded("mtu", 1),
    padded("tclass", 1),
    padded("pkey", 2),
    padded("rate", 1),
    padded("pkt_life", 1),
    padded("sl_flow_hop", 4),
    padded("scope_state", 1),
    bare("proxy_join", 1),
];

pub(crate) const MEMBER: &[Field] = &[pair("port_gid"), padded("scope_state", 1), bare("proxy_join", 1)];

pub(crate) const SUBSCRIPTION: &[Field] = &[
    pair("subscriber_gid"),
    bare("subscriber_enum", 2),
    pair("InformInfo: gid"),
    bare("lid_range_begin", 2),
    bare("lid_range_end", 2),
    bare("is_generic", 1),
    bare("subscribe", 1),
    bare("trap_type", 2),
    bare("trap_num", 2),
    bare("qpn_resp_time_val", 4),
    Field("node_type", 4, 6),
    padded("rep_addr: lid", 2),
    padded("path_bits", 1),
    padded("static_rate", 1),
    padded("remote_qp", 4),
    padded("remote_qkey", 4),
    padded("pkey_ix", 2),
    padded("sl", 1),
];

pub(crate) const SERVICE_BEFORE_NAME: &[Field] =
    &[padded("id", 8), pair("gid"), bare("pkey", 2), bare("lease", 4), pair("key")];
pub(crate) const SERVICE_AFTER_NAME: &[Field] =
    &[pair("data8"), pair("data16"), pair("data32"), pair("data64"), bare("modified_time", 4), bare("lease_period", 4)];

/// These two fields are weftsm's own. They come at the end of a line, where OpenSM does not look.
pub(crate) const TRUSTED: &[Field] = &[bare("trusted", 1)];
pub(crate) const OWNER: &[Field] = &[padded("owner", 8)];

pub(crate) fn write(out: &mut impl Write, fields: &[Field], parts: &[&[u8]]) -> io::Result<()> {
    let mut bytes = parts.iter().copied().flatten();
    for &Field(name, size, digits) in fields {
        write!(out, " {name}")?;
        for separator in ['=', ':'].into_iter().take(size.div_ceil(8)) {
            let number = bytes.by_ref().take(size.min(8)).fold(0, |number, &byte| number << 8 | u64::from(byte));
            write!(out, "{separator}0x{number:0digits$x}")?;
        }
    }
    Ok(())
}

/// The bytes of a line's fields, to be taken in order.
pub(crate) struct Values(std::vec::IntoIter<u8>);

impl Values {
    /// As in OpenSM, the fields must come in order, and other words between them are skipped.
    pub(crate) fn read(line: &str, fields: &[Field]) -> Result<Self, DumpLineError> {
        let mut words = line.split_ascii_whitespace().filter_map(|word| word.split_once('='));
        let mut bytes = Vec::with_capacity(line.len() / 2);
        for &Field(name, size, _) in fields {
            let name = name.rsplit(' ').next().unwrap_or(name);
            let (_, value) =
                words.find(|(found, _)| found.eq_ignore_ascii_case(name)).ok_or(DumpLineError::Missing(name))?;
            let start = bytes.len();
            for number in value.split(':') {
                let number = parse_hex(number).ok_or(DumpLineError::Invalid(name))?.to_be_bytes();
                let (excess, kept) = number.split_at(8 - size.min(8));
                if excess.iter().any(|&byte| byte != 0) {
                    return Err(DumpLineError::Invalid(name));
                }
                bytes.extend(kept);
            }
            if bytes.len() - start != size {
                return Err(DumpLineError::Invalid(name));
            }
        }
        Ok(Self(bytes.into_iter()))
    }

    pub(crate) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        std::array::from_fn(|_| self.byte())
    }

    pub(crate) fn byte(&mut self) -> u8 {
        self.0.next().unwrap_or_default()
    }

    pub(crate) fn u16(&mut self) -> u16 {
        u16::from_be_bytes(self.bytes())
    }

    pub(crate) fn u32(&mut self) -> u32 {
        u32::from_be_bytes(self.bytes())
    }

    pub(crate) fn u64(&mut self) -> u64 {
        u64::from_be_bytes(self.bytes())
    }
}
