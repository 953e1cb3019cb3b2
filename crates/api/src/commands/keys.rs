//! Which keys protect the subnet. No answer ever holds a key.

use serde::{Deserialize, Serialize};

use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct KeysRequest {}

#[derive(Serialize, Deserialize)]
pub struct KeysInForce {
    /// `0x` and 16 digits.
    pub subnet_prefix: String,
    pub has_m_key: bool,
    pub m_key_per_port: bool,
    /// The key is not one that any host can know.
    pub has_private_sm_key: bool,
    pub has_private_sa_key: bool,
}

impl Request for KeysRequest {
    const COMMAND: &'static str = "keys";
    type Answer = KeysInForce;

    fn changes_anything(&self) -> bool {
        false
    }
}
