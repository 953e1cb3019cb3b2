//! OpenSM's GUID files, such as the one that names the roots.

use weft_mad::Guid;

/// The most characters of a bad word that an error repeats.
const QUOTED_LENGTH: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {word:?} is not a GUID; write 0x and up to 16 hexadecimal digits")]
pub struct GuidListError {
    /// From 1.
    pub line: usize,
    word: String,
}

/// Reads one GUID a line, written as a C integer. `#` starts a comment, and words after the GUID are ignored.
pub fn parse_guid_list(bytes: &[u8]) -> Result<Vec<Guid>, GuidListError> {
    let text = decode(bytes).replace("\r\n", "\n");
    let first_words = (1..).zip(text.split(['\n', '\r'])).filter_map(|(line, content)| {
        // Files that were joined have a byte-order mark in the middle.
        let content = content.trim_start_matches('\u{feff}').split('#').next()?;
        Some((line, content.split_whitespace().next()?))
    });
    let guids = first_words.map(|(line, word)| {
        parse_guid(word).ok_or_else(|| GuidListError { line, word: word.chars().take(QUOTED_LENGTH).collect() })
    });
    guids.collect()
}

fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let padded = rest.chunks(2).map(|pair| unit(pair.try_into().unwrap_or([0xff; 2])));
        String::from_utf16_lossy(&padded.collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

fn parse_guid(word: &str) -> Option<Guid> {
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+')).map(Guid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guid_is_a_c_integer_at_the_start_of_a_line() {
        let file = b"# spines\n0x0002C90300001234 spine 1\n\n\t0Xff#core\n255\n0377";
        assert_eq!(parse_guid_list(file), Ok([0x0002_c903_0000_1234, 255, 255, 255].map(Guid).into()));
    }

    #[test]
    fn files_read_alike_however_they_were_saved() {
        let units = || "\u{feff}0x1\r\n0x2\r\n".encode_utf16();
        let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
        for file in [&b"\xef\xbb\xbf0x1\r\n0x2\r\n"[..], b"0x1\r0x2", b"0x1 # n\xe6ud\n0x2\t\n", &little, &big] {
            assert_eq!(parse_guid_list(file), Ok(vec![Guid(1), Guid(2)]));
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for word in ["0002c90300001234", "0x", "0x+1", "-1", "0x1,0x2", "0x10000000000000000", "spine"] {
            let error = parse_guid_list(format!("0x1\r\n\r\n{word}\r\n").as_bytes()).unwrap_err();
            assert!(error.to_string().starts_with(&format!("line 3: \"{word}\" is not a GUID")), "{error}");
        }
    }
}
