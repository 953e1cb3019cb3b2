//! From the server to a client: an errno, a count of bytes, and the bytes.

use rustix::io::Errno;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub error: Option<Errno>,
    pub bytes: Vec<u8>,
}

impl Reply {
    pub(crate) const HEAD_SIZE: usize = 8;

    pub fn success(bytes: impl Into<Vec<u8>>) -> Self {
        Self { error: None, bytes: bytes.into() }
    }

    pub fn failure(error: Errno, bytes: impl Into<Vec<u8>>) -> Self {
        Self { error: Some(error), bytes: bytes.into() }
    }

    pub fn into_result(self) -> Result<Vec<u8>, Errno> {
        self.error.map_or(Ok(self.bytes), Err)
    }

    pub fn encode(&self) -> Vec<u8> {
        let errno = self.error.map_or(0, Errno::raw_os_error);
        [&errno.to_ne_bytes()[..], &(self.bytes.len() as u32).to_ne_bytes(), &self.bytes].concat()
    }

    /// The reply that starts with `head`, with zeros in place of its bytes. `None` if no server would send it.
    pub(crate) fn announced_by(head: [u8; Self::HEAD_SIZE]) -> Option<Self> {
        const MAX_ERRNO: u32 = 4095;
        const MAX_BYTES: u32 = 1 << 30;
        let [errno, length] = std::array::from_fn(|index| u32::from_ne_bytes(head.as_chunks().0[index]));
        (errno <= MAX_ERRNO && length <= MAX_BYTES).then(|| Self {
            error: (errno != 0).then(|| Errno::from_raw_os_error(errno.cast_signed())),
            bytes: vec![0; length as usize],
        })
    }
}

impl From<Errno> for Reply {
    fn from(error: Errno) -> Self {
        Self::failure(error, [])
    }
}

impl From<Result<(), Errno>> for Reply {
    fn from(result: Result<(), Errno>) -> Self {
        Self { error: result.err(), bytes: Vec::new() }
    }
}
