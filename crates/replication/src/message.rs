//! The requests and responses of the stream: an SA Get, and a GetResp that the kernel sends with RMPP if it is long.
//!
//! ```text
//! SA header | version (1 byte) | length of the body (4) | tag (16) | body
//! ```
//!
//! The tag is an HMAC-SHA256 under the SM_Key and the SA_Key. That of a response also covers the tag of its request, so
//! a response is valid only once. A refusal is only a status, since the two SMs may have no key in common.

use hmac::{Hmac, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use weft_mad::sa::SaHeader;
use weft_mad::{Guid, Key, MAD_SIZE};

/// Advances with any change of the messages or of a frame's entries. SMs with different versions do not replicate.
const VERSION: u8 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tag([u8; 16]);

/// The counter of the request for which the master made a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FrameId(pub u64);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Request {
    pub standby: Guid,
    pub master: Guid,
    pub session: u64,
    /// Rises with each request of a session.
    pub counter: u64,
    pub question: Question,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Question {
    /// Asks for a response of two RMPP segments. A driver without RMPP cuts it short, and is then asked for no frame.
    Probe,
    Changes {
        /// The last frame that the standby has applied.
        have: Option<FrameId>,
        /// The frame that the standby is fetching, and how many of its bytes it has.
        partial: Option<(FrameId, usize)>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Response {
    Padding(#[serde(with = "serde_bytes")] Vec<u8>),
    NoState,
    Unchanged(Condition),
    Part(Part),
}

/// See [`weft_sm::replica::Replica`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Condition {
    pub is_settled: bool,
    pub is_final: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub frame: FrameId,
    /// The frame whose state this one changes. `None` if this one has the whole state.
    pub base: Option<FrameId>,
    pub condition: Condition,
    /// How long ago the master had the frame's state.
    pub age: std::time::Duration,
    pub offset: usize,
    pub is_last: bool,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum MessageError {
    #[error("a message has another version")]
    OtherVersion,
    #[error("a message is cut short")]
    Truncated,
    #[error("a message was not signed with our keys")]
    WrongTag,
    #[error("a message is malformed")]
    Malformed,
}

/// Returns the MAD and its tag. `answers` is the tag of the request, or the default in a request.
pub(crate) fn seal(mut header: SaHeader, keys: [Key; 2], answers: Tag, message: &impl Serialize) -> (Vec<u8>, Tag) {
    let body = postcard::to_stdvec(message).expect("every message has a serialized form");
    let hash = signer(keys, answers, &body).finalize().into_bytes();
    let tag = Tag(std::array::from_fn(|at| hash[at]));
    let data = [&[VERSION][..], &(body.len() as u32).to_be_bytes(), &tag.0, &body].concat();
    if header.0.len() + data.len() <= MAD_SIZE {
        return (header.single_mad(&data), tag);
    }
    ([&header.set_rmpp_active(true).0[..], &data].concat(), tag)
}

/// The reverse of [`seal`], for what follows the SA header.
pub(crate) fn open<T: DeserializeOwned>(data: &[u8], keys: [Key; 2], answers: Tag) -> Result<(T, Tag), MessageError> {
    let (&[version, length @ ..], rest) = data.split_first_chunk::<5>().ok_or(MessageError::Truncated)?;
    if version != VERSION {
        return Err(MessageError::OtherVersion);
    }
    let (&tag, rest) = rest.split_first_chunk().ok_or(MessageError::Truncated)?;
    let body = rest.get(..u32::from_be_bytes(length) as usize).ok_or(MessageError::Truncated)?;
    let tag = Tag(tag);
    signer(keys, answers, body).verify_truncated_left(&tag.0).map_err(|_| MessageError::WrongTag)?;
    Ok((postcard::from_bytes(body).map_err(|_| MessageError::Malformed)?, tag))
}

fn signer(keys: [Key; 2], answers: Tag, body: &[u8]) -> Hmac<Sha256> {
    let key = keys.map(|key| key.0.to_be_bytes()).concat();
    let signer = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
    signer.chain_update([VERSION]).chain_update(answers.0).chain_update(body)
}
