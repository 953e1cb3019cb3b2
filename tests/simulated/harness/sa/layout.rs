//! The standard's numbers, written out again so that a mistake in `weft_mad::sa` cannot hide.

pub(crate) const GET: u8 = 0x01;
pub(crate) const SET: u8 = 0x02;
pub(crate) const GET_TABLE: u8 = 0x12;
pub(crate) const GET_MULTI: u8 = 0x14;
pub(crate) const DELETE: u8 = 0x15;

pub(crate) const CLASS_PORT_INFO: u16 = 0x01;
pub(crate) const INFORM_INFO: u16 = 0x03;
pub(crate) const NODE: u16 = 0x11;
pub(crate) const PORT_INFO: u16 = 0x12;
pub(crate) const SL_TO_VL: u16 = 0x13;
pub(crate) const SWITCH_INFO: u16 = 0x14;
pub(crate) const LFT: u16 = 0x15;
pub(crate) const MFT: u16 = 0x17;
pub(crate) const SM_INFO: u16 = 0x18;
pub(crate) const LINK: u16 = 0x20;
pub(crate) const GUID_INFO: u16 = 0x30;
pub(crate) const SERVICE: u16 = 0x31;
pub(crate) const PKEY_TABLE: u16 = 0x33;
pub(crate) const PATH: u16 = 0x35;
pub(crate) const VL_ARBITRATION: u16 = 0x36;
pub(crate) const MC_MEMBER: u16 = 0x38;
pub(crate) const MULTI_PATH: u16 = 0x3a;
pub(crate) const INFORM_INFO_RECORD: u16 = 0xf3;

pub(crate) const UNSUPPORTED: u16 = 0x000c;
pub(crate) const NO_RESOURCES: u16 = 0x0100;
pub(crate) const INVALID: u16 = 0x0200;
pub(crate) const NO_RECORDS: u16 = 0x0300;
pub(crate) const TOO_MANY_RECORDS: u16 = 0x0400;
pub(crate) const INVALID_GID: u16 = 0x0500;
pub(crate) const INSUFFICIENT_COMPONENTS: u16 = 0x0600;
pub(crate) const DENIED: u16 = 0x0700;

/// The selectors, which occupy the two bits above the code of an MTU, a rate or a lifetime.
pub(crate) const ABOVE: u128 = 0x00;
pub(crate) const BELOW: u128 = 0x40;
pub(crate) const EXACTLY: u128 = 0x80;
pub(crate) const BEST: u128 = 0xc0;

pub(crate) const LINK_LOCAL: u128 = 0xfe80 << 112;
pub(crate) const BROADCAST: u128 = 0xff12_401b_ffff_0000_0000_0000_ffff_ffff;

/// A component of a record: its bits in the component mask, and its offset and width in bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    pub mask: u64,
    pub offset: usize,
    pub width: usize,
}

pub(crate) const fn field(mask: u64, byte: usize, bit: usize, width: usize) -> Field {
    Field { mask, offset: byte * 8 + bit, width }
}

/// The first field of the records of ports and switches.
pub(crate) const LID: Field = field(0x1, 0, 0, 16);

pub(crate) mod path {
    use super::{Field, field};

    pub(crate) const SERVICE_ID: Field = field(0x3, 0, 0, 64);
    pub(crate) const DGID: Field = field(0x4, 8, 0, 128);
    pub(crate) const SGID: Field = field(0x8, 24, 0, 128);
    pub(crate) const DLID: Field = field(0x10, 40, 0, 16);
    pub(crate) const SLID: Field = field(0x20, 42, 0, 16);
    pub(crate) const RAW_TRAFFIC: Field = field(0x40, 44, 0, 1);
    pub(crate) const HOP_LIMIT: Field = field(0x200, 47, 0, 8);
    pub(crate) const TRAFFIC_CLASS: Field = field(0x400, 48, 0, 8);
    pub(crate) const REVERSIBLE: Field = field(0x800, 49, 0, 1);
    pub(crate) const COUNT: Field = field(0x1000, 49, 1, 7);
    pub(crate) const PKEY: Field = field(0x2000, 50, 0, 16);
    pub(crate) const QOS_CLASS: Field = field(0x4000, 52, 0, 12);
    pub(crate) const SL: Field = field(0x8000, 53, 4, 4);
    pub(crate) const MTU: Field = field(0x3_0000, 54, 0, 8);
    pub(crate) const RATE: Field = field(0xc_0000, 55, 0, 8);
    pub(crate) const LIFETIME: Field = field(0x30_0000, 56, 0, 8);
    pub(crate) const PREFERENCE: Field = field(0x40_0000, 57, 0, 8);
}

pub(crate) mod multi_path {
    use super::{Field, field};

    pub(crate) const COUNT: Field = field(0x40, 5, 1, 7);
    pub(crate) const PKEY: Field = field(0x80, 6, 0, 16);
    pub(crate) const MTU: Field = field(0xc00, 10, 0, 8);
    pub(crate) const SGID_COUNT: Field = field(0x8_0000, 15, 0, 8);
    pub(crate) const DGID_COUNT: Field = field(0x10_0000, 16, 0, 8);
}

pub(crate) mod member {
    use super::{Field, field};

    pub(crate) const MGID: Field = field(0x1, 0, 0, 128);
    pub(crate) const PORT_GID: Field = field(0x2, 16, 0, 128);
    pub(crate) const Q_KEY: Field = field(0x4, 32, 0, 32);
    pub(crate) const MLID: Field = field(0x8, 36, 0, 16);
    pub(crate) const MTU: Field = field(0x30, 38, 0, 8);
    pub(crate) const TRAFFIC_CLASS: Field = field(0x40, 39, 0, 8);
    pub(crate) const PKEY: Field = field(0x80, 40, 0, 16);
    pub(crate) const RATE: Field = field(0x300, 42, 0, 8);
    pub(crate) const LIFETIME: Field = field(0xc00, 43, 0, 8);
    pub(crate) const SL: Field = field(0x1000, 44, 0, 4);
    pub(crate) const FLOW_LABEL: Field = field(0x2000, 44, 4, 20);
    pub(crate) const HOP_LIMIT: Field = field(0x4000, 47, 0, 8);
    pub(crate) const SCOPE: Field = field(0x8000, 48, 0, 4);
    pub(crate) const JOIN_STATE: Field = field(0x1_0000, 48, 4, 4);
    pub(crate) const PROXY_JOIN: Field = field(0x2_0000, 49, 0, 1);
}

pub(crate) mod service {
    use super::{Field, field};

    pub(crate) const ID: Field = field(0x1, 0, 0, 64);
    pub(crate) const GID: Field = field(0x2, 8, 0, 128);
    pub(crate) const PKEY: Field = field(0x4, 24, 0, 16);
    pub(crate) const LEASE: Field = field(0x10, 28, 0, 32);
    pub(crate) const KEY: Field = field(0x20, 32, 0, 128);
    /// The first four bytes of ServiceName.
    pub(crate) const NAME: Field = field(0x40, 48, 0, 32);
    pub(crate) const FIRST_BYTE: Field = field(0x80, 112, 0, 8);
}

pub(crate) mod guid_info {
    use super::{Field, field};

    pub(crate) const BLOCK: Field = field(0x2, 2, 0, 8);

    pub(crate) const fn slot(index: usize) -> Field {
        field(0x10 << index, 8 + 8 * index, 0, 64)
    }
}

/// InformInfo has no component mask.
pub(crate) mod inform {
    use super::{Field, field};

    pub(crate) const GID: Field = field(0, 0, 0, 128);
    pub(crate) const FIRST_LID: Field = field(0, 16, 0, 16);
    pub(crate) const LAST_LID: Field = field(0, 18, 0, 16);
    pub(crate) const IS_GENERIC: Field = field(0, 22, 0, 8);
    pub(crate) const SUBSCRIBE: Field = field(0, 23, 0, 8);
    pub(crate) const TYPE: Field = field(0, 24, 0, 16);
    pub(crate) const TRAP: Field = field(0, 26, 0, 16);
    pub(crate) const QPN: Field = field(0, 28, 0, 24);
    pub(crate) const PRODUCER: Field = field(0, 33, 0, 24);
    /// The fields from here on are those of an InformInfoRecord.
    pub(crate) const SUBSCRIBER_GID: Field = field(0x1, 0, 0, 128);
    pub(crate) const SUBSCRIBER_QPN: Field = field(0x800, 52, 0, 24);
}

pub(crate) mod notice {
    use super::{Field, field};

    pub(crate) const IS_GENERIC: Field = field(0, 0, 0, 1);
    pub(crate) const TYPE: Field = field(0, 0, 1, 7);
    pub(crate) const PRODUCER: Field = field(0, 1, 0, 24);
    pub(crate) const TRAP: Field = field(0, 4, 0, 16);
    pub(crate) const ISSUER_LID: Field = field(0, 6, 0, 16);
    /// The subject of traps 64 to 67.
    pub(crate) const GID: Field = field(0, 16, 0, 128);
    pub(crate) const ISSUER_GID: Field = field(0, 64, 0, 128);
}
