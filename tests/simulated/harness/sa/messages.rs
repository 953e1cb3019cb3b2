//! SA requests and replies as bytes, and builders for the requests that many tests make.

use std::fmt;

use weft_mad::transport::Address;

use super::layout::*;

pub(crate) const HEADERS: usize = 56;
pub(crate) const RMPP_FLAGS: usize = 26;
const MAD_SIZE: usize = 256;
const DEFAULT_SA_KEY: u64 = 1;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Record(pub Vec<u8>);

impl Record {
    pub(crate) fn get(&self, Field { offset, width, .. }: Field) -> u128 {
        (offset..offset + width).fold(0, |value, bit| value << 1 | u128::from(self.0[bit / 8] >> (7 - bit % 8) & 1))
    }

    pub(crate) fn get_all<const N: usize>(&self, fields: [Field; N]) -> [u128; N] {
        fields.map(|field| self.get(field))
    }

    pub(crate) fn set(&mut self, Field { offset, width, .. }: Field, value: u128) {
        self.0.resize(self.0.len().max((offset + width).div_ceil(8)), 0);
        for (place, bit) in (offset..offset + width).rev().enumerate() {
            let shift = 7 - bit % 8;
            self.0[bit / 8] = self.0[bit / 8] & !(1 << shift) | (value >> place & 1).to_le_bytes()[0] << shift;
        }
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    pub method: u8,
    pub attribute: u16,
    pub modifier: u32,
    pub key: u64,
    pub mask: u64,
    pub record: Record,
    pub is_rmpp: bool,
}

impl Request {
    pub(crate) fn new(method: u8, attribute: u16) -> Self {
        Self { method, attribute, ..Self::default() }
    }

    /// Sets a field of the record, and its bits in the component mask.
    pub(crate) fn with(mut self, field: Field, value: u128) -> Self {
        self.record.set(field, value);
        self.masked(|mask| mask | field.mask)
    }

    pub(crate) fn without(self, field: Field) -> Self {
        self.masked(|mask| mask & !field.mask)
    }

    pub(crate) fn mask(self, mask: u64) -> Self {
        Self { mask, ..self }
    }

    pub(crate) fn method(self, method: u8) -> Self {
        Self { method, ..self }
    }

    /// Adds the default SA_Key.
    pub(crate) fn trusted(self) -> Self {
        Self { key: DEFAULT_SA_KEY, ..self }
    }

    pub(crate) fn bytes(&self, transaction: u32) -> Vec<u8> {
        let mut mad = vec![0; HEADERS];
        mad[..4].copy_from_slice(&[1, 0x03, 2, self.method]);
        mad[12..16].copy_from_slice(&transaction.to_be_bytes());
        mad[16..18].copy_from_slice(&self.attribute.to_be_bytes());
        mad[20..24].copy_from_slice(&self.modifier.to_be_bytes());
        mad[RMPP_FLAGS] = self.is_rmpp.into();
        mad[36..44].copy_from_slice(&self.key.to_be_bytes());
        mad[48..56].copy_from_slice(&self.mask.to_be_bytes());
        mad.extend(&self.record.0);
        if !self.is_rmpp {
            mad.resize(MAD_SIZE, 0);
        }
        mad
    }

    fn masked(self, change: impl FnOnce(u64) -> u64) -> Self {
        Self { mask: change(self.mask), ..self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    /// The reply's source, or its destination if it was taken straight from the SA.
    pub peer: Address,
    pub mad: Vec<u8>,
}

impl Reply {
    pub(crate) fn method(&self) -> u8 {
        self.mad[3]
    }

    pub(crate) fn status(&self) -> u16 {
        self.word(4)
    }

    pub(crate) fn transaction(&self) -> u32 {
        u32::from(self.word(12)) << 16 | u32::from(self.word(14))
    }

    pub(crate) fn attribute(&self) -> u16 {
        self.word(16)
    }

    pub(crate) fn is_rmpp(&self) -> bool {
        self.mad[RMPP_FLAGS] & 1 == 1
    }

    pub(crate) fn stride(&self) -> usize {
        8 * usize::from(self.word(44))
    }

    /// The record of a successful reply that is a single MAD.
    #[track_caller]
    pub(crate) fn record(&self) -> Record {
        assert_eq!((self.status(), self.is_rmpp(), self.mad.len()), (0, false, MAD_SIZE));
        Record(self.mad[HEADERS..].to_vec())
    }

    /// The records of a successful table reply, counted from its length and AttributeOffset as clients count them.
    #[track_caller]
    pub(crate) fn records(&self) -> Vec<Record> {
        assert_eq!((self.status(), self.is_rmpp()), (0, true));
        let data = &self.mad[HEADERS..];
        assert!(data.len().is_multiple_of(self.stride()), "{} bytes with a stride of {}", data.len(), self.stride());
        data.chunks(self.stride().max(1)).map(|bytes| Record(bytes.to_vec())).collect()
    }

    fn word(&self, at: usize) -> u16 {
        u16::from_be_bytes([self.mad[at], self.mad[at + 1]])
    }
}

pub(crate) fn get_table(attribute: u16) -> Request {
    Request::new(GET_TABLE, attribute)
}

pub(crate) fn path_between(sgid: u128, dgid: u128) -> Request {
    Request::new(GET, PATH).with(path::SGID, sgid).with(path::DGID, dgid)
}

/// An MGID that has neither IPoIB's signature nor the SA's.
pub(crate) fn test_mgid(number: u128) -> u128 {
    0xff12_0001 << 96 | number
}

/// A join, with too few components to create a group.
pub(crate) fn join(mgid: u128, port_gid: u128, state: u128) -> Request {
    leave(mgid, port_gid, state).method(SET).with(member::PKEY, 0xffff)
}

/// A join with just enough components to create a group, and with the values of the broadcast group.
pub(crate) fn create_group(mgid: u128, port_gid: u128, state: u128) -> Request {
    join(mgid, port_gid, state).with(member::Q_KEY, 0x0b1b).mask(0x1_30c7)
}

pub(crate) fn leave(mgid: u128, port_gid: u128, state: u128) -> Request {
    let request = Request::new(DELETE, MC_MEMBER).with(member::MGID, mgid);
    request.with(member::PORT_GID, port_gid).with(member::JOIN_STATE, state)
}

pub(crate) fn register_service(id: u128, gid: u128) -> Request {
    Request::new(SET, SERVICE).with(service::ID, id).with(service::GID, gid).with(service::PKEY, 0xffff)
}

/// Sets an alias GUID. `index` counts through all blocks. A `guid` of zero leaves the choice to the SA.
pub(crate) fn set_alias(lid: u128, index: usize, guid: u128) -> Request {
    let request = Request::new(SET, GUID_INFO).with(LID, lid).with(guid_info::BLOCK, index as u128 / 8);
    request.with(guid_info::slot(index % 8), guid)
}

/// Subscribes to one generic trap, or with 0xffff to all, of any type and from any port.
pub(crate) fn subscribe(trap: u128) -> Request {
    let request = Request::new(SET, INFORM_INFO).with(inform::FIRST_LID, 0xffff).with(inform::IS_GENERIC, 1);
    let request = request.with(inform::SUBSCRIBE, 1).with(inform::TYPE, 0xffff).with(inform::TRAP, trap);
    request.with(inform::PRODUCER, 0xff_ffff)
}

/// A GUID that no port has.
pub(crate) fn spare_guid(number: u128) -> u128 {
    0x0600_0000_0000_0000 | number
}
