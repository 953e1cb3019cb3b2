//! M_Keys: which key each port has, how the keys are stored, and the check of SMInfo requests against our own.

mod cache;
pub mod files;
mod hosts;
mod keyring;
mod link_query;
mod m_key_check;
mod protection;
mod scheme;

pub use cache::KeyCache;
pub(crate) use hosts::{Host, Hosts};
pub(crate) use keyring::{Keyring, SPARE_KEYS};
pub(crate) use link_query::LinkQuery;
pub(crate) use m_key_check::{Access, MKeyCheck, OwnProtection};
pub(crate) use protection::{HIDES_KEY, Protection, SubnetProtection, shown_key};
pub(crate) use scheme::{KeyScheme, Secret};
