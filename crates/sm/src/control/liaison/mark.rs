//! How one weftsm knows another: by a word in the SMP's data beyond the end of SMInfo.
//!
//! Only a poll that carries the question gets the answer, so other programs see the zeros that the standard asks for.
//! The words differ, so a manager that echoes what it was sent is not mistaken for ours. Releases rely on both.
//!
//! The byte before the answer has flags. Bits that are not known are ignored.

use weft_mad::{PAYLOAD_SIZE, SmInfo};

const MARK: usize = PAYLOAD_SIZE - 8;
const FLAGS: usize = MARK - 1;
/// The manager has handed over by order, and ranks last.
const ASIDE: u8 = 1;

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Question,
    Answer,
}

impl Mark {
    fn word(self) -> &'static [u8; 8] {
        match self {
            Self::Question => b"weftsm?\0",
            Self::Answer => b"weftsm!\0",
        }
    }

    pub fn put_on(self, mut info: SmInfo) -> SmInfo {
        info.0[MARK..].copy_from_slice(self.word());
        info
    }

    pub fn is_on(self, info: &SmInfo) -> bool {
        info.0[MARK..] == *self.word()
    }

    pub fn answer(mut info: SmInfo, is_aside: bool) -> SmInfo {
        info.0[FLAGS] = if is_aside { ASIDE } else { 0 };
        Self::Answer.put_on(info)
    }

    pub fn shows_aside(info: &SmInfo) -> bool {
        Self::Answer.is_on(info) && info.0[FLAGS] & ASIDE != 0
    }

    pub fn removed_from(mut info: SmInfo) -> SmInfo {
        info.0[FLAGS..].fill(0);
        info
    }
}
