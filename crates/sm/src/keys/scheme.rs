//! How a port's M_Key follows from `m_key`: all ports share that key, or each port's key is derived from it.

use hmac::{Hmac, Mac};
use sha2::Sha256;
use weft_config::Settings;
use weft_mad::{Guid, Key};

/// Ports keep their keys across an upgrade, so this text and the rest of the derivation must never change.
const M_KEY_PURPOSE: &str = "weftsm m_key";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeyScheme {
    Shared(Key),
    PerPort(Secret),
}

impl Default for KeyScheme {
    fn default() -> Self {
        Self::NONE
    }
}

impl KeyScheme {
    pub(crate) const NONE: Self = Self::Shared(Key::NONE);

    pub(crate) fn new(settings: &Settings) -> Self {
        match settings.m_key() {
            key if settings.m_key_per_port && key != Key::NONE => Self::PerPort(Secret(key)),
            key => Self::Shared(key),
        }
    }

    pub(crate) fn key_of(self, port: Guid) -> Key {
        match self {
            Self::Shared(key) => key,
            Self::PerPort(secret) => secret.key_of(port),
        }
    }

    /// The value of the setting `m_key`.
    pub(crate) fn setting(self) -> Key {
        match self {
            Self::Shared(key) | Self::PerPort(Secret(key)) => key,
        }
    }

    pub(crate) fn secret(self) -> Option<Secret> {
        if let Self::PerPort(secret) = self { Some(secret) } else { None }
    }
}

/// The `m_key` of a subnet with an M_Key for each port. No SMP on a link may carry it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Secret(pub(super) Key);

impl Secret {
    pub(crate) fn key_of(self, port: Guid) -> Key {
        self.sign(M_KEY_PURPOSE, &port.0.to_be_bytes())
    }

    /// The first 8 bytes of an HMAC-SHA256 of `purpose` and `data`. The result is never 0, which means no key.
    pub(super) fn sign(self, purpose: &str, data: &[u8]) -> Key {
        // HMAC pads a short key with zeros to the size of a block.
        let mut block = [0; 64];
        block[..8].copy_from_slice(&self.0.0.to_be_bytes());
        let hash = Hmac::<Sha256>::new(&block.into()).chain_update(purpose).chain_update(data).finalize().into_bytes();
        Key(u64::from_be_bytes(std::array::from_fn(|index| hash[index])).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in the manual, computed with `openssl`.
    #[test]
    fn the_derivation_never_changes() {
        assert_eq!(Secret(Key(0x8f3a_61c0_7b2d_945e)).key_of(Guid(0x0002_c903_0000_1235)).0, 0x863a_3c1f_a1ee_43b1);
    }
}
