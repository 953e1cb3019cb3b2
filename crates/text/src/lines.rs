//! Splits text into lines that end in LF, CRLF or CR.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytes;

use crate::decode::decoder;

/// Files that were joined with `cat` have this byte-order mark at the start of a later line.
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The lines of `text`, without their endings.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n')
        .flat_map(|line| {
            let line = line.strip_suffix('\n').unwrap_or(line);
            line.strip_suffix('\r').unwrap_or(line).split('\r')
        })
        .map(|line| line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line))
}

/// Gives the same lines as [`lines`] after [`crate::decode`], but holds only one line in memory.
pub struct LineReader<R> {
    source: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    max_line_bytes: usize,
    line: Vec<u8>,
    bytes_read: u64,
}

impl<R: Read> LineReader<R> {
    pub fn new(source: R, max_line_bytes: usize) -> Self {
        Self { source: BufReader::new(decoder(source)), max_line_bytes, line: Vec::new(), bytes_read: 0 }
    }

    /// The size of the lines so far, with their endings, in UTF-8.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// The next line, or `None` at the end. Reading stops soon after `max_line_bytes`, so a result that is longer than
    /// that is only the start of its line, and the caller should refuse the file.
    pub fn next_line(&mut self) -> io::Result<Option<&str>> {
        self.line.clear();
        let start = self.bytes_read;
        while self.line.len() <= self.max_line_bytes + 2 * char::MAX.len_utf8() {
            let chunk = self.source.fill_buf()?;
            if chunk.is_empty() {
                break;
            }
            let length = chunk.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(chunk.len());
            let ending = chunk.get(length).copied();
            self.line.extend_from_slice(&chunk[..length]);
            self.consume(length);
            if let Some(ending) = ending {
                self.consume(1);
                if ending == b'\r' && self.source.fill_buf()?.starts_with(b"\n") {
                    self.consume(1);
                }
                break;
            }
        }
        if self.bytes_read == start {
            return Ok(None);
        }
        // Only a line that was cut short can end inside a character.
        let text = self.line.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        Ok(Some(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)))
    }

    fn consume(&mut self, bytes: usize) {
        self.source.consume(bytes);
        self.bytes_read += bytes as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode;

    fn streamed(bytes: &[u8]) -> Vec<String> {
        let mut reader = LineReader::new(bytes, 100);
        std::iter::from_fn(|| reader.next_line().unwrap().map(String::from)).collect()
    }

    #[test]
    fn every_way_of_saving_a_file_gives_the_same_lines() {
        let utf16 = || "\u{feff}tête\r\n\r\nb\r\n".encode_utf16();
        let files: [Vec<u8>; 7] = [
            "tête\n\nb\n".into(),
            "tête\n\nb".into(),
            "tête\r\rb\r".into(),
            "\u{feff}tête\r\n\r\nb\r\n".into(),
            "\u{feff}tête\r\n\n\u{feff}b\n".into(),
            utf16().flat_map(u16::to_le_bytes).collect(),
            utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for bytes in files {
            assert_eq!(Vec::from_iter(lines(&decode(&bytes))), ["tête", "", "b"], "{bytes:?}");
            assert_eq!(streamed(&bytes), ["tête", "", "b"], "{bytes:?}");
        }
    }

    #[test]
    fn a_byte_of_another_encoding_spoils_only_its_character() {
        assert_eq!(decode(b"t\xeate"), "t\u{fffd}te");
        assert_eq!(streamed(b"t\xeate\nb"), ["t\u{fffd}te", "b"]);
    }

    #[test]
    fn an_endless_line_is_returned_once_it_passes_the_limit() {
        let mut reader = LineReader::new(io::repeat(b'x'), 100);
        assert!(reader.next_line().unwrap().unwrap().len() > 100);
    }
}
