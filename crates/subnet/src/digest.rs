//! A short hash of a text that is too long or too secret to store.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The first 64 bits of SHA-256. Digests are stored, so the function must be the same in every release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(pub u64);

impl Digest {
    pub fn of(text: &str) -> Self {
        let hash: [u8; 32] = Sha256::digest(text).into();
        Self(u64::from_be_bytes(std::array::from_fn(|at| hash[at])))
    }
}
