//! What the server sends on an open umad file, so that the file is readable exactly while a record waits.

/// Slots are small and of one size, so the kernel moves each slot whole although the socket is a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot<'a> {
    Record(&'a [u8]),
    /// The next record is too long for a slot. The server sends nothing more until a [`crate::Request::Read`].
    Long,
}

const LONG: u16 = u16::MAX;

impl<'a> Slot<'a> {
    /// Room for the larger header of ib_umad and one MAD.
    pub const CAPACITY: usize = 64 + 256;
    pub const SIZE: usize = size_of::<u16>() + Slot::CAPACITY;

    pub fn holding(record: &'a [u8]) -> Self {
        if record.len() <= Self::CAPACITY { Self::Record(record) } else { Self::Long }
    }

    pub fn encode(self) -> [u8; Slot::SIZE] {
        let (length, record) = match self {
            Self::Record(record) => (record.len() as u16, record),
            Self::Long => (LONG, &[][..]),
        };
        let mut bytes = [0; Slot::SIZE];
        let (header, rest) = bytes.split_at_mut(size_of::<u16>());
        header.copy_from_slice(&length.to_ne_bytes());
        rest[..record.len()].copy_from_slice(record);
        bytes
    }

    pub fn decode(bytes: &'a [u8; Slot::SIZE]) -> Self {
        let [first, second, rest @ ..] = bytes;
        rest.get(..u16::from_ne_bytes([*first, *second]).into()).map_or(Self::Long, Self::Record)
    }
}
