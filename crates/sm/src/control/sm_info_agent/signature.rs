//! How one weftsm recognizes another: by a signature in the SMP's data, beyond the end of SMInfo.
//!
//! Only a poll with the request signature gets the response signature, so other programs see the zeros that the
//! standard asks for. The two signatures differ, so an SM that echoes a request is not mistaken for a weftsm. Other
//! releases rely on both.
//!
//! The byte before the response signature holds flags. Unknown bits are ignored.

use weft_mad::{PAYLOAD_SIZE, SmInfo};

const SIGNATURE: usize = PAYLOAD_SIZE - 8;
const FLAGS: usize = SIGNATURE - 1;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Flags: u8 {
        /// The SM has handed over at the operator's request, and ranks last.
        const ASIDE = 1;
        /// The SM shares its state when it is master.
        const REPLICATES = 2;
        /// The SM is master, and has a state to share.
        const HAS_STATE = 4;
        /// The SM is a standby that wants no HANDOVER until it has its replica.
        const SYNCING = 8;
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Signature {
    Request,
    Response,
}

impl Signature {
    fn word(self) -> &'static [u8; 8] {
        match self {
            Self::Request => b"weftsm?\0",
            Self::Response => b"weftsm!\0",
        }
    }

    pub(crate) fn put_on(self, mut info: SmInfo) -> SmInfo {
        info.0[SIGNATURE..].copy_from_slice(self.word());
        info
    }

    pub(crate) fn is_on(self, info: &SmInfo) -> bool {
        info.0[SIGNATURE..] == *self.word()
    }

    pub(crate) fn answer(mut info: SmInfo, flags: Flags) -> SmInfo {
        info.0[FLAGS] = flags.bits();
        Self::Response.put_on(info)
    }

    pub(crate) fn flags_in(info: &SmInfo) -> Flags {
        if Self::Response.is_on(info) { Flags::from_bits_truncate(info.0[FLAGS]) } else { Flags::empty() }
    }

    pub(crate) fn removed_from(mut info: SmInfo) -> SmInfo {
        info.0[FLAGS..].fill(0);
        info
    }
}
