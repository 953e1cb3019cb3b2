//! The format of `weftsm-registry.GUID`: the SA's registry, and then its changes, in the records that standbys get.
//!
//! ```text
//! weftsm-registry 1\n
//! length (4 bytes) | its complement | the first 8 bytes of SHA-256 of the batch | batch, in postcard's format
//! ...
//! ```

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use weft_mad::Lid;
use weft_sa::RegistryChanges;

/// The first line, with the version of the format.
pub const HEADING: &[u8] = b"weftsm-registry 1\n";

/// The changes of one write.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// Seconds since 1970.
    pub written: u32,
    /// The LID of the master whose registry this is.
    pub master: Lid,
    pub changes: RegistryChanges,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogError {
    #[error("its first line is not `weftsm-registry 1`, so it may be of a later version")]
    Heading,
    #[error("it is damaged")]
    Damaged,
}

impl Batch {
    pub fn encode(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("every record has a serialized form");
        let length = body.len() as u32;
        [&length.to_be_bytes()[..], &(!length).to_be_bytes(), &checksum(&body), &body].concat()
    }
}

/// The batches, of which the first has the whole registry. A last batch that a crash has cut short is left out.
pub fn parse(file: &[u8]) -> Result<Vec<Batch>, LogError> {
    let mut rest = file.strip_prefix(HEADING).ok_or(LogError::Heading)?;
    let mut batches: Vec<Batch> = Vec::new();
    while let Some((&length, after)) = rest.split_first_chunk()
        && let Some((&complement, after)) = after.split_first_chunk()
        && let Some((sum, after)) = after.split_first_chunk()
    {
        // A damaged length must not pass for the end of the file.
        let length = Some(u32::from_be_bytes(length)).filter(|&length| !length == u32::from_be_bytes(complement));
        let Some((body, after)) = after.split_at_checked(length.ok_or(LogError::Damaged)? as usize) else { break };
        let batch = postcard::from_bytes(body).ok().filter(|_| checksum(body) == *sum);
        batches.push(batch.ok_or(LogError::Damaged)?);
        rest = after;
    }
    if batches.first().is_some_and(|first| first.changes.is_whole) { Ok(batches) } else { Err(LogError::Damaged) }
}

fn checksum(body: &[u8]) -> [u8; 8] {
    let hash = Sha256::digest(body);
    std::array::from_fn(|at| hash[at])
}
