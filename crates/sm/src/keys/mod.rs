//! M_Keys: which key each port has, how the keys are stored, and the check of SMInfo requests against our own.

mod cache;
pub mod files;
mod keyring;
mod m_key_check;
mod protection;

pub use cache::KeyCache;
pub(crate) use keyring::{Keyring, SPARE_KEYS};
pub(crate) use m_key_check::{Access, MKeyCheck, OwnProtection};
pub(crate) use protection::{HIDES_KEY, Protection, shown_key};
