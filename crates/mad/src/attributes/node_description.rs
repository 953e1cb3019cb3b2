//! The NodeDescription attribute (IBA 14.2.5). A host chooses this text, so it cannot be trusted.

use std::fmt::{self, Write};

use crate::{PAYLOAD_SIZE, Payload};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeDescription(#[serde(with = "serde_bytes")] pub Payload);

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

    /// The name to print for people: `leaf01` for a managed switch's `MF0;leaf01:MQM9700/U1`.
    ///
    /// Any other text is returned whole. That includes a chip of a modular switch, such as
    /// `MF0;core1:MCS8500/L01/U1`, because all the chips of a chassis have the same host name.
    #[must_use]
    pub fn short_name(&self) -> Self {
        str::from_utf8(self.bytes()).ok().and_then(managed_switch_name).map_or(*self, Self::new)
    }
}

/// The `NAME` in `MF<digits>;NAME:MODEL/U1`.
pub fn managed_switch_name(description: &str) -> Option<&str> {
    let (number, rest) = description.trim_ascii().strip_prefix("MF")?.split_once(';')?;
    let (name, model) = rest.strip_suffix("/U1")?.split_once(':')?;
    let is_number = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    (is_number && !name.is_empty() && !model.contains('/')).then_some(name)
}

impl Default for NodeDescription {
    fn default() -> Self {
        Self([0; PAYLOAD_SIZE])
    }
}

/// Prints text that is safe between double quotes. A byte that could end the quotation or the line, or control a
/// terminal, becomes `\xNN`, and so does a byte that is not UTF-8.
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
    fn only_a_managed_switch_with_one_chip_has_a_short_name() {
        let short = |text| NodeDescription::new(text).short_name().to_string();
        assert_eq!(short("MF0;leaf01:MQM9700/U1"), "leaf01");
        assert_eq!(short("MF0;ib-sw.example.org:SX6036/U1 "), "ib-sw.example.org");
        for text in ["MF0;core1:MCS8500/L01/U1", "MF0;:MQM9700/U1", "MF0;core:7", "MFA;a:b/U1", "node7 mlx5_0", ""] {
            assert_eq!(short(text), text);
        }
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(NodeDescription::new(&format!("{}é", "a".repeat(63))).to_string(), "a".repeat(63));
    }
}
