//! Turns bytes into text.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Decodes UTF-8, or UTF-16 after its byte-order mark, and drops the mark. An invalid byte becomes U+FFFD, which is
/// harmless in a comment and invalid in a value.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// As [`decode`], for a file that may not fit in memory. The result is valid UTF-8.
pub fn decoder<R: Read>(source: R) -> encoding_rs_io::DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().encoding(Some(UTF_8)).bom_override(true).strip_bom(true).build(source)
}
