//! P_Keys and GUIDs as the API writes them.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;
use weft_mad::{Guid, PKey};

use crate::limits::MAX_GUIDS;

const GUID_DIGITS: usize = 16;

/// A P_Key without the membership bit.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Key(pub u16);

impl Key {
    pub(super) const DEFAULT: Self = Self(PKey::DEFAULT_LIMITED.0);

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let number = weft_text::parse_unambiguous_integer(text).and_then(|number| u16::try_from(number).ok());
        let key = number.filter(|number| (1..=Self::DEFAULT.0).contains(number)).map(Self);
        key.ok_or_else(|| format!("a P_Key is from 0x1 to 0x7fff, or decimal without a leading 0, and not {text:?}"))
    }

    /// The name of a partition that the API creates.
    pub(super) fn name(self) -> String {
        format!("api_pkey_{self}")
    }
}

impl TryFrom<Value> for Key {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Self::parse(&text),
            other => Self::parse(&other.to_string()),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Guids(pub Vec<Guid>);

impl Guids {
    pub(super) fn parse<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let guids = texts.map(parse_guid).collect::<Result<Vec<_>, _>>()?;
        if guids.len() > MAX_GUIDS {
            return Err(format!("a request may have {MAX_GUIDS} GUIDs"));
        }
        Ok(Self(guids))
    }
}

impl TryFrom<Vec<String>> for Guids {
    type Error = String;

    fn try_from(texts: Vec<String>) -> Result<Self, String> {
        Self::parse(texts.iter().map(String::as_str))
    }
}

/// All digits are required, because a GUID that has lost one would count as an absent port.
fn parse_guid(text: &str) -> Result<Guid, String> {
    let digits = weft_text::strip_hex_prefix(text).unwrap_or(text);
    let number = weft_text::parse_digits(digits, 16).filter(|&number| digits.len() == GUID_DIGITS && number != 0);
    number.map(Guid).ok_or_else(|| format!("a GUID has {GUID_DIGITS} hexadecimal digits and is not 0, unlike {text:?}"))
}

pub(super) fn guid_text(guid: Guid) -> String {
    format!("{:0GUID_DIGITS$x}", guid.0)
}
