//! The standard's numbers, written out again so that a mistake in `weft_mad::sa` cannot hide.

pub const GET: u8 = 0x01;
pub const SET: u8 = 0x02;
pub const GET_TABLE: u8 = 0x12;
pub const GET_MULTI: u8 = 0x14;
pub const DELETE: u8 = 0x15;

pub const CLASS_PORT_INFO: u16 = 0x01;
pub const INFORM_INFO: u16 = 0x03;
pub const NODE: u16 = 0x11;
pub const PORT_INFO: u16 = 0x12;
pub const SL_TO_VL: u16 = 0x13;
pub const SWITCH_INFO: u16 = 0x14;
pub const LFT: u16 = 0x15;
pub const MFT: u16 = 0x17;
pub const SM_INFO: u16 = 0x18;
pub const LINK: u16 = 0x20;
pub const GUID_INFO: u16 = 0x30;
pub const SERVICE: u16 = 0x31;
pub const PKEY_TABLE: u16 = 0x33;
pub const PATH: u16 = 0x35;
pub const VL_ARBITRATION: u16 = 0x36;
pub const MC_MEMBER: u16 = 0x38;
pub const MULTI_PATH: u16 = 0x3a;
pub const INFORM_INFO_RECORD: u16 = 0xf3;

pub const UNSUPPORTED: u16 = 0x000c;
pub const NO_RESOURCES: u16 = 0x0100;
pub const INVALID: u16 = 0x0200;
pub const NO_RECORDS: u16 = 0x0300;
pub const TOO_MANY_RECORDS: u16 = 0x0400;
pub const INVALID_GID: u16 = 0x0500;
pub const INSUFFICIENT_COMPONENTS: u16 = 0x0600;
pub const DENIED: u16 = 0x0700;

/// Selectors, above the code of an MTU, a rate or a lifetime.
pub const ABOVE: u128 = 0x00;
pub const BELOW: u128 = 0x40;
pub const EXACTLY: u128 = 0x80;
pub const BEST: u128 = 0xc0;

pub const LINK_LOCAL: u128 = 0xfe80 << 112;
pub const BROADCAST: u128 = 0xff12_401b_ffff_0000_0000_0000_ffff_ffff;

/// A component of a record: its bits in the component mask, and its offset and width in bits.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub mask: u64,
    pub offset: usize,
    pub width: usize,
}

pub const fn field(mask: u64, byte: usize, bit: usize, width: usize) -> Field {
    Field { mask, offset: byte * 8 + bit, width }
}

/// The first field of the records of ports and switches.
pub const LID: Field = field(0x1, 0, 0, 16);

pub mod path {
    use super::{Field, field};

    pub const SERVICE_ID: Field = field(0x3, 0, 0, 64);
    pub const DGID: Field = field(0x4, 8, 0, 128);
    pub const SGID: Field = field(0x8, 24, 0, 128);
    pub const DLID: Field = field(0x10, 40, 0, 16);
    pub const SLID: Field = field(0x20, 42, 0, 16);
    pub const RAW_TRAFFIC: Field = field(0x40, 44, 0, 1);
    pub const HOP_LIMIT: Field = field(0x200, 47, 0, 8);
    pub const TRAFFIC_CLASS: Field = field(0x400, 48, 0, 8);
    pub const REVERSIBLE: Field = field(0x800, 49, 0, 1);
    pub const COUNT: Field = field(0x1000, 49, 1, 7);
    pub const PKEY: Field = field(0x2000, 50, 0, 16);
    pub const QOS_CLASS: Field = field(0x4000, 52, 0, 12);
    pub const SL: Field = field(0x8000, 53, 4, 4);
    pub const MTU: Field = field(0x3_0000, 54, 0, 8);
    pub const RATE: Field = field(0xc_0000, 55, 0, 8);
    pub const LIFETIME: Field = field(0x30_0000, 56, 0, 8);
    pub const PREFERENCE: Field = field(0x40_0000, 57, 0, 8);
}

pub mod multi_path {
    use super::{Field, field};

    pub const COUNT: Field = field(0x40, 5, 1, 7);
    pub const PKEY: Field = field(0x80, 6, 0, 16);
    pub const MTU: Field = field(0xc00, 10, 0, 8);
    pub const SGID_COUNT: Field = field(0x8_0000, 15, 0, 8);
    pub const DGID_COUNT: Field = field(0x10_0000, 16, 0, 8);
}

pub mod member {
    use super::{Field, field};

    pub const MGID: Field = field(0x1, 0, 0, 128);
    pub const PORT_GID: Field = field(0x2, 16, 0, 128);
    pub const Q_KEY: Field = field(0x4, 32, 0, 32);
    pub const MLID: Field = field(0x8, 36, 0, 16);
    pub const MTU: Field = field(0x30, 38, 0, 8);
    pub const TRAFFIC_CLASS: Field = field(0x40, 39, 0, 8);
    pub const PKEY: Field = field(0x80, 40, 0, 16);
    pub const RATE: Field = field(0x300, 42, 0, 8);
    pub const LIFETIME: Field = field(0xc00, 43, 0, 8);
    pub const SL: Field = field(0x1000, 44, 0, 4);
    pub const FLOW_LABEL: Field = field(0x2000, 44, 4, 20);
    pub const HOP_LIMIT: Field = field(0x4000, 47, 0, 8);
    pub const SCOPE: Field = field(0x8000, 48, 0, 4);
    pub const JOIN_STATE: Field = field(0x1_0000, 48, 4, 4);
    pub const PROXY_JOIN: Field = field(0x2_0000, 49, 0, 1);
}

pub mod service {
    use super::{Field, field};

    pub const ID: Field = field(0x1, 0, 0, 64);
    pub const GID: Field = field(0x2, 8, 0, 128);
    pub const PKEY: Field = field(0x4, 24, 0, 16);
    pub const LEASE: Field = field(0x10, 28, 0, 32);
    pub const KEY: Field = field(0x20, 32, 0, 128);
    /// The first four bytes of ServiceName.
    pub const NAME: Field = field(0x40, 48, 0, 32);
    pub const FIRST_BYTE: Field = field(0x80, 112, 0, 8);
}

pub mod guid_info {
    use super::{Field, field};

    pub const BLOCK: Field = field(0x2, 2, 0, 8);

    pub const fn slot(index: usize) -> Field {
        field(0x10 << index, 8 + 8 * index, 0, 64)
    }
}

/// InformInfo has no component mask.
pub mod inform {
    use super::{Field, field};

    pub const GID: Field = field(0, 0, 0, 128);
    pub const FIRST_LID: Field = field(0, 16, 0, 16);
    pub const LAST_LID: Field = field(0, 18, 0, 16);
    pub const IS_GENERIC: Field = field(0, 22, 0, 8);
    pub const SUBSCRIBE: Field = field(0, 23, 0, 8);
    pub const TYPE: Field = field(0, 24, 0, 16);
    pub const TRAP: Field = field(0, 26, 0, 16);
    pub const QPN: Field = field(0, 28, 0, 24);
    pub const PRODUCER: Field = field(0, 33, 0, 24);
    /// The fields from here on are those of an InformInfoRecord.
    pub const SUBSCRIBER_GID: Field = field(0x1, 0, 0, 128);
    pub const SUBSCRIBER_QPN: Field = field(0x800, 52, 0, 24);
}

pub mod notice {
    use super::{Field, field};

    pub const IS_GENERIC: Field = field(0, 0, 0, 1);
    pub const TYPE: Field = field(0, 0, 1, 7);
    pub const PRODUCER: Field = field(0, 1, 0, 24);
    pub const TRAP: Field = field(0, 4, 0, 16);
    pub const ISSUER_LID: Field = field(0, 6, 0, 16);
    /// The subject of traps 64 to 67.
    pub const GID: Field = field(0, 16, 0, 128);
    pub const ISSUER_GID: Field = field(0, 64, 0, 128);
}
