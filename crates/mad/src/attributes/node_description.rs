//! NodeDescription: text that a host chooses, and so cannot be trusted.

use std::fmt::{self, Write};

use crate::{PAYLOAD_SIZE, Payload};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NodeDescription(pub Payload);

impl NodeDescription {
    /// Keeps the characters that fit in 64 bytes.
    pub fn new(text: &str) -> Self {
        let kept = &text.as_bytes()[..text.floor_char_boundary(PAYLOAD_SIZE)];
        let mut bytes = [0; PAYLOAD_SIZE];
        bytes[..kept.len()].copy_from_slice(kept);
        Self(bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

impl Default for NodeDescription {
    fn default() -> Self {
        Self([0; PAYLOAD_SIZE])
    }
}

/// Safe between double quotes on one line: what could end the quotation or the line, or steer a terminal, is `\xNN`.
impl fmt::Display for NodeDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |f: &mut fmt::Formatter<'_>, bytes: &[u8]| bytes.iter().try_for_each(|b| write!(f, "\\x{b:02x}"));
        for chunk in self.bytes().utf8_chunks() {
            for character in chunk.valid().chars() {
                let plain = character == ' ' || character.is_ascii_graphic() || character.is_alphanumeric();
                if plain && !matches!(character, '"' | '\\') {
                    f.write_char(character)?;
                } else {
                    escape(f, character.encode_utf8(&mut [0; 4]).as_bytes())?;
                }
            }
            escape(f, chunk.invalid())?;
        }
        Ok(())
    }
}

impl fmt::Debug for NodeDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_prints_as_one_harmless_line() {
        let mut description = NodeDescription::new("nœud\n\"\x1b[2J\u{2028}?");
        description.0[14] = 0xff;
        assert_eq!(description.to_string(), r"nœud\x0a\x22\x1b[2J\xe2\x80\xa8\xff");
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(NodeDescription::new(&format!("{}é", "a".repeat(63))).to_string(), "a".repeat(63));
    }
}
