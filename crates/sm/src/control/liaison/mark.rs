//! How one weftsm knows another: by a word in the SMP's data beyond the end of SMInfo.
//!
//! Only a poll that carries the question gets the answer, so other programs see the zeros that the standard asks for.
//! The words differ, so a manager that echoes what it was sent is not mistaken for ours. Releases rely on both.

use weft_mad::{PAYLOAD_SIZE, SmInfo};

const MARK: usize = PAYLOAD_SIZE - 8;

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

    pub fn removed_from(mut info: SmInfo) -> SmInfo {
        info.0[MARK..].fill(0);
        info
    }
}
