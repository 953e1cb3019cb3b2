//! The M_Key that a port should have.

use hmac::{Hmac, Mac};
use sha2::Sha256;
use weft_mad::{Guid, Key};

/// The derivation for `m_key_per_port`, as the manual gives it.
pub(crate) fn port_m_key(secret: Key, port: Guid) -> Key {
    let hmac = Hmac::<Sha256>::new_from_slice(&secret.0.to_be_bytes()).unwrap();
    let hash = hmac.chain_update("weftsm m_key").chain_update(port.0.to_be_bytes()).finalize().into_bytes();
    Key(u64::from_be_bytes(hash[..8].try_into().unwrap()))
}
