//! Splits a routing file into lines and words, within limits on its size, and names the line that is bad.

use std::borrow::Cow;
use std::io::{self, Read};
use std::str::SplitWhitespace;

use weft_mad::Guid;
use weft_text::{LineReader, parse_integer};

pub(super) const MAX_LIST_MEBIBYTES: u64 = 16;
/// The tables of the largest subnet are about 14 GiB of text. They are never in memory as text.
pub(super) const MAX_DUMP_MEBIBYTES: u64 = 32 << 10;
const MAX_LINE_BYTES: usize = 64 << 10;
/// The most characters of a bad line that an error repeats.
const QUOTED_LENGTH: usize = 80;

/// What a bad line should have had.
pub(super) type Expected = Cow<'static, str>;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("the file is larger than the limit of {0} MiB")]
    TooLarge(u64),
    /// Lines count from 1.
    #[error("line {number}: {text:?}: expected {expected}")]
    BadLine { number: u64, text: String, expected: Expected },
}

/// A line with at least one word.
pub(super) struct Line<'a> {
    /// The whole line, with its comment.
    pub text: &'a str,
    /// The words before the comment.
    pub words: SplitWhitespace<'a>,
}

impl Line<'_> {
    /// The next word, as a C integer.
    pub(super) fn number(&mut self) -> Option<u64> {
        self.words.next().and_then(parse_integer)
    }

    pub(super) fn guid(&mut self) -> Result<Guid, Expected> {
        self.number().map(Guid).ok_or("a GUID first, as 0x and up to 16 hexadecimal digits".into())
    }
}

/// Passes on each line that is not blank or a comment, and stops at the first that is bad.
pub(super) fn read_lines(
    source: impl Read,
    max_mebibytes: u64,
    mut take: impl FnMut(Line) -> Result<(), Expected>,
) -> Result<(), FileError> {
    let mut reader = LineReader::new(source, MAX_LINE_BYTES);
    let mut number = 0;
    while let Some(line) = reader.next_line()? {
        number += 1;
        let text = line.trim();
        let content = text.split_once('#').map_or(text, |(content, _)| content);
        let outcome = match content {
            _ if line.len() > MAX_LINE_BYTES => Err(format!("a line of at most {MAX_LINE_BYTES} bytes").into()),
            "" => Ok(()),
            _ => take(Line { text, words: content.split_whitespace() }),
        };
        if let Err(expected) = outcome {
            return Err(FileError::BadLine { number, text: text.chars().take(QUOTED_LENGTH).collect(), expected });
        }
        if reader.bytes_read() > max_mebibytes << 20 {
            return Err(FileError::TooLarge(max_mebibytes));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words_of(source: impl Read) -> Result<Vec<String>, String> {
        let mut lines = Vec::new();
        let outcome = read_lines(source, 1, |line| {
            lines.push(Vec::from_iter(line.words).join("|"));
            if line.text.starts_with("bad") { Err("better".into()) } else { Ok(()) }
        });
        outcome.map(|()| lines).map_err(|error| error.to_string())
    }

    #[test]
    fn files_read_alike_however_they_were_saved() {
        let units = || "\u{feff}a b\r\nc\r\n".encode_utf16();
        let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
        let plain: [&[u8]; 5] = [
            b"\xef\xbb\xbfa b\r\n\xef\xbb\xbfc\r\n",
            b"a b\rc",
            b"a\tb # n\xe6ud\n\n \t# note\n c#d\t\n",
            b"a\xc2\xa0b\nc\n",
            b"  a   b  \n\r\n\rc",
        ];
        for file in plain.into_iter().chain([&little[..], &big[..]]) {
            assert_eq!(words_of(file).unwrap(), ["a|b", "c"], "{file:?}");
        }
    }

    #[test]
    fn a_bad_line_is_quoted_with_its_number() {
        let refusal = r#"line 4: "bad \u{1b}[2J # why": expected better"#;
        assert_eq!(words_of(&b"a\r\n\r\n# b\r bad \x1b[2J # why\nc"[..]).unwrap_err(), refusal);
        // The two halves of a line ending may come in different reads.
        assert_eq!(words_of(b"first\r".chain(&b"\nbad"[..])).unwrap_err(), r#"line 2: "bad": expected better"#);
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert_eq!(words_of(io::repeat(b'\n')).unwrap_err(), "the file is larger than the limit of 1 MiB");
        let refusal = format!("line 1: \"{}\": expected a line of at most 65536 bytes", "#".repeat(80));
        assert_eq!(words_of(io::repeat(b'#')).unwrap_err(), refusal);
        assert_eq!(words_of(io::repeat(b'\n').take(1 << 20)), Ok(Vec::new()));
    }
}
