//! Text as people save and type it, for every file format and socket, and a few helpers for writing sentences.

mod decode;
mod escape;
pub mod hostlist;
mod integers;
mod lines;
mod natural_order;
mod wording;

pub use decode::{decode, decoder};
pub use escape::escape;
pub use integers::{parse_digits, parse_hex, parse_integer, parse_unambiguous_integer, strip_hex_prefix};
pub use lines::{LineReader, lines};
pub use natural_order::natural_key;
pub use wording::{counted, first_of, listed};
