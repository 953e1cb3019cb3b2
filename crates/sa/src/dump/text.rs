//! Writes and parses OpenSM's dump format: one record to a line, then a blank line. Members follow their group.
//!
//! We escape the bytes of a service name that are not plain text, so our own dumps are always valid UTF-8.

use std::fmt;
use std::io::{self, Write};

use weft_mad::sa::{
    GuidInfoRecord, InformInfo, InformInfoRecord, JoinState, McMemberRecord, Record, Selector, ServiceRecord,
};
use weft_mad::transport::Address;
use weft_mad::{Gid, Guid, GuidBlock, Lid, NodeDescription, PKey, QKey, Sl};

use super::fields::{self, Values, write};
use super::{Dump, GroupEntry, MemberEntry, ServiceEntry, SubscriptionEntry};

const GUID_INFO: &str = "GUIDInfo Record:";
const GROUP: &str = "MC Group";
const MEMBER: &str = "mcm_port:";
const SUBSCRIPTION: &str = "InformInfo Record:";
const SERVICE: &str = "Service Record:";
const PERMANENT: &str = "(well known)";

/// How much of an MCMemberRecord comes before ProxyJoin.
const GROUP_BYTES: usize = 49;
const ERRORS_KEPT: usize = 100;

/// Why a line was skipped. The error never holds the line's text, which may contain a ServiceKey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DumpLineError {
    Unknown,
    Missing(&'static str),
    Invalid(&'static str),
    MemberWithoutGroup,
}

impl fmt::Display for DumpLineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => {
                write!(f, "expected {GROUP:?}, {MEMBER:?}, {SUBSCRIPTION:?}, {SERVICE:?} or {GUID_INFO:?}")
            }
            Self::Missing(name) => write!(f, "the record has no {name}="),
            Self::Invalid(name) => write!(f, "the record's {name} is not valid"),
            Self::MemberWithoutGroup => f.write_str("the member does not follow a valid group"),
        }
    }
}

/// The lines that were skipped.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct DumpErrors {
    /// The first 100 errors, each with its line number, from 1.
    pub first: Vec<(usize, DumpLineError)>,
    pub count: usize,
}

impl Dump {
    /// `unix_time` is when the dump was taken. Leases use the wall clock, because they keep running while no SM does.
    pub fn write(&self, out: &mut impl Write, unix_time: u32) -> io::Result<()> {
        for (port, record) in &self.aliases {
            out.write_all(GUID_INFO.as_bytes())?;
            let place = [&port.0.to_be_bytes()[..], &record.lid().0.to_be_bytes(), &[record.block()]].concat();
            write(out, fields::GUID_INFO, &[&place, &record.table().0])?;
            out.write_all(b"\n\n")?;
        }
        self.groups.iter().try_for_each(|group| group.write(out))?;
        self.subscriptions.iter().try_for_each(|subscription| subscription.write(out))?;
        self.services.iter().try_for_each(|service| service.write(out, unix_time))
    }

    /// Skips each invalid line, and the members of an invalid group.
    pub fn parse(bytes: &[u8], unix_time: u32) -> (Self, DumpErrors) {
        let mut dump = Self::default();
        let mut errors = DumpErrors::default();
        let mut is_in_group = false;
        let text = weft_text::decode(bytes);
        for (line, number) in weft_text::lines(&text).map(str::trim_ascii).zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if let Err(error) = dump.add(line, unix_time, &mut is_in_group) {
                errors.count += 1;
                if errors.count <= ERRORS_KEPT {
                    errors.first.push((number, error));
                }
            }
        }
        (dump, errors)
    }

    fn add(&mut self, line: &str, unix_time: u32, is_in_group: &mut bool) -> Result<(), DumpLineError> {
        let opens_with = |title: &str| {
            let mut words = line.split_ascii_whitespace();
            title.split(' ').all(|expected| words.next().is_some_and(|word| word.eq_ignore_ascii_case(expected)))
        };
        if opens_with(MEMBER) {
            let group = self.groups.last_mut().filter(|_| *is_in_group).ok_or(DumpLineError::MemberWithoutGroup)?;
            group.members.push(MemberEntry::read(line)?);
            return Ok(());
        }
        *is_in_group = false;
        if opens_with(GROUP) {
            self.groups.push(GroupEntry::read(line)?);
            *is_in_group = true;
        } else if opens_with(SUBSCRIPTION) {
            self.subscriptions.push(SubscriptionEntry::read(line)?);
        } else if opens_with(SERVICE) {
            self.services.push(ServiceEntry::read(line, unix_time)?);
        } else if opens_with(GUID_INFO) {
            let mut values = Values::read(line, fields::GUID_INFO)?;
            let mut record = GuidInfoRecord::default();
            let port = Guid(values.u64());
            record.set_lid(Lid(values.u16())).set_block(values.byte()).set_table(GuidBlock(values.bytes()));
            self.aliases.push((port, record));
        } else {
            return Err(DumpLineError::Unknown);
        }
        Ok(())
    }
}

impl GroupEntry {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mark = if self.is_permanent { format!(" {PERMANENT}") } else { String::new() };
        write!(out, "{GROUP} {:#06x} {mark}:", self.record.mlid().0)?;
        // OpenSM dumps the record of the join that created the group, so it has a JoinState.
        let record = *self.record.clone().set_join_state(JoinState::FULL_MEMBER);
        write(out, fields::GROUP, &[&record.bytes()[..GROUP_BYTES], &[0]])?;
        out.write_all(b"\n\n")?;
        for member in &self.members {
            out.write_all(MEMBER.as_bytes())?;
            let scope_and_state = self.record.scope().0 << 4 | member.state.bits();
            write(out, fields::MEMBER, &[&member.gid.0, &[scope_and_state, member.is_by_proxy.into()]])?;
            out.write_all(b"\n\n")?;
        }
        Ok(())
    }

    fn read(line: &str) -> Result<Self, DumpLineError> {
        let mut record = McMemberRecord::default();
        record.0[..GROUP_BYTES].copy_from_slice(&Values::read(line, fields::GROUP)?.bytes::<GROUP_BYTES>());
        let scope = record.mgid().scope();
        let pkey = record.pkey().as_full();
        record.set_port_gid(Gid::ZERO).set_join_state(JoinState::empty()).set_scope(scope);
        record.set_mtu_selector(Selector::Exactly).set_rate_selector(Selector::Exactly);
        record.set_lifetime_selector(Selector::Exactly).set_pkey(pkey);
        let checks = [
            ("mgid", record.mgid().is_multicast()),
            ("mlid", record.mlid().is_multicast()),
            ("mtu", record.mtu().bytes().is_some()),
            ("pkey", record.pkey().partition() != 0),
            ("rate", record.rate().megabits().is_some()),
        ];
        match checks.into_iter().find(|&(_, is_valid)| !is_valid) {
            Some((name, _)) => Err(DumpLineError::Invalid(name)),
            None => Ok(Self { record, is_permanent: line.contains(PERMANENT), members: Vec::new() }),
        }
    }
}

impl MemberEntry {
    fn read(line: &str) -> Result<Self, DumpLineError> {
        let mut values = Values::read(line, fields::MEMBER)?;
        let gid = Gid(values.bytes());
        let state = JoinState::from_bits_retain(values.byte() & 0xf);
        let member = Self { gid, state, is_by_proxy: values.byte() != 0 };
        if state.is_empty() { Err(DumpLineError::Invalid("scope_state")) } else { Ok(member) }
    }
}

impl SubscriptionEntry {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { record, address, .. } = self;
        let inform_info = record.inform_info().0;
        out.write_all(SUBSCRIPTION.as_bytes())?;
        let parts: [&[u8]; _] = [
            &record.subscriber_gid().0,
            &record.number().to_be_bytes(),
            // The dump omits InformInfo's reserved bytes 20 and 21.
            &inform_info[..20],
            &inform_info[22..36],
            &address.lid.0.to_be_bytes(),
            &[address.path_bits, 0],
            &address.queue_pair_number.to_be_bytes(),
            &QKey::GSI.0.to_be_bytes(),
            &address.pkey_index.to_be_bytes(),
            &[address.service_level.0],
        ];
        write(out, fields::SUBSCRIPTION, &parts)?;
        if self.is_trusted {
            write(out, fields::TRUSTED, &[&[1]])?;
        }
        out.write_all(b"\n\n")
    }

    fn read(line: &str) -> Result<Self, DumpLineError> {
        let mut values = Values::read(line, fields::SUBSCRIPTION)?;
        let mut record = InformInfoRecord::default();
        record.set_subscriber_gid(Gid(values.bytes())).set_number(values.u16());
        let inform_info = [&values.bytes::<20>()[..], &[0; 2], &values.bytes::<14>()].concat();
        record.set_inform_info(InformInfo::from_bytes(&inform_info));
        let lid = Lid(values.u16());
        let [path_bits, _rate] = values.bytes();
        let queue_pair_number = values.u32();
        let _q_key = values.u32();
        let pkey_index = values.u16();
        let service_level = Sl(values.byte() & 0xf);
        if !(1..1 << 24).contains(&queue_pair_number) {
            return Err(DumpLineError::Invalid("remote_qp"));
        }
        let address = Address { lid, queue_pair_number, service_level, path_bits, pkey_index, global_route: None };
        let is_trusted = Values::read(line, fields::TRUSTED).is_ok_and(|mut values| values.byte() == 1);
        Ok(Self { record, address, is_trusted })
    }
}

impl ServiceEntry {
    fn write(&self, out: &mut impl Write, unix_time: u32) -> io::Result<()> {
        let record = &self.record;
        out.write_all(SERVICE.as_bytes())?;
        let id = record.id().to_be_bytes();
        let pkey = record.pkey().0.to_be_bytes();
        let lease = record.lease().to_be_bytes();
        write(out, fields::SERVICE_BEFORE_NAME, &[&id, &record.gid().0, &pkey, &lease, &record.key()])?;
        // OpenSM ends the name at a quote or after 63 bytes, and then searches for `data8=`. So escape both.
        let name = record.name().to_string().replace('\'', r"\x27").replace("data8=", r"data8\x3d");
        write!(out, " name='{name}'")?;
        write(
            out,
            fields::SERVICE_AFTER_NAME,
            &[&record.data(), &unix_time.to_be_bytes(), &self.lease_left.to_be_bytes()],
        )?;
        if let Some(owner) = self.owner {
            write(out, fields::OWNER, &[&owner.0.to_be_bytes()])?;
        }
        out.write_all(b"\n\n")
    }

    fn read(line: &str, unix_time: u32) -> Result<Self, DumpLineError> {
        let (before, rest) = line.split_once("name='").ok_or(DumpLineError::Missing("name"))?;
        // OpenSM escapes nothing, so its names end at the last quote.
        let (name, after) = rest.rsplit_once('\'').ok_or(DumpLineError::Invalid("name"))?;

        let mut values = Values::read(before, fields::SERVICE_BEFORE_NAME)?;
        let mut record = ServiceRecord::default();
        record.set_id(values.u64()).set_gid(Gid(values.bytes())).set_pkey(PKey(values.u16()));
        record.set_lease(values.u32()).set_key(values.bytes()).set_name(unescape(name.as_bytes()));
        let mut values = Values::read(after, fields::SERVICE_AFTER_NAME)?;
        record.set_data(values.bytes());
        let modified = values.u32();
        let period = values.u32();
        let lease_left = match record.lease() {
            ServiceRecord::ENDLESS_LEASE => ServiceRecord::ENDLESS_LEASE,
            lease => period.min(lease).saturating_sub(unix_time.saturating_sub(modified)),
        };
        let owner = Values::read(after, fields::OWNER).ok().map(|mut values| Guid(values.u64()));
        Ok(Self { record, lease_left, owner })
    }
}

/// Undoes the `\xNN` escapes in a service name.
fn unescape(mut text: &[u8]) -> NodeDescription {
    let mut name = NodeDescription::default();
    for byte in &mut name.0 {
        let digits = text.strip_prefix(br"\x").and_then(|rest| str::from_utf8(rest.get(..2)?).ok());
        (*byte, text) = match (digits.and_then(|digits| weft_text::parse_digits(digits, 16)), text) {
            (Some(escaped), _) => (escaped as u8, &text[4..]),
            (None, [plain, rest @ ..]) => (*plain, rest),
            (None, []) => break,
        };
        if *byte == 0 {
            break;
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_a_service_name_survives_the_dump() {
        for byte in 1..=u8::MAX {
            let mut name = NodeDescription::new("nœud ? \u{feff}");
            name.0[6] = byte;
            let record = *ServiceRecord::default().set_name(name).set_lease(ServiceRecord::ENDLESS_LEASE);
            let service = ServiceEntry { record, lease_left: ServiceRecord::ENDLESS_LEASE, owner: None };
            let dump = Dump { services: vec![service], ..Dump::default() };
            let mut text = Vec::new();
            dump.write(&mut text, 0).unwrap();
            assert_eq!(Dump::parse(&text, 0), (dump, DumpErrors::default()), "{byte:#x}");
        }
    }
}
