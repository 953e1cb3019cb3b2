//! M_Keys: which one each port has.

mod cache;
pub mod files;
mod lock;
mod protection;
mod ring;

pub use cache::{CableEnd, KeyCache};
pub(crate) use lock::{Access, Guard, Lock};
pub(crate) use protection::{HIDES_KEY, Protection, shown_key};
pub(crate) use ring::{Keyring, SPARE_KEYS};
