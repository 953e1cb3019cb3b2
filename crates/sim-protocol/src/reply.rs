//! A reply from the server: an errno, a length, and that many bytes.

use rustix::io::Errno;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub error: Option<Errno>,
    pub bytes: Vec<u8>,
}

impl Reply {
    pub(crate) const HEADER_SIZE: usize = 8;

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

    /// Decodes a header into a reply whose bytes are still zero. `None` if the header is invalid.
    pub(crate) fn from_header(header: [u8; Self::HEADER_SIZE]) -> Option<Self> {
        const MAX_ERRNO: u32 = 4095;
        const MAX_BYTES: u32 = 1 << 30;
        let [errno, length] = std::array::from_fn(|index| u32::from_ne_bytes(header.as_chunks().0[index]));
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
