//! The values that are spelled alike in qos-policy.conf and in YAML.

use std::fmt;
use std::ops::Deref;

use serde::de::DeserializeSeed;
use serde::{Deserialize, Deserializer, Serialize};
use weft_mad::PortNum;
use weft_text::parse_integer;

use crate::units::invalid;
use crate::visitors::{from_text, note_if_octal, one_or_more};

pub(super) trait Value: Sized {
    fn parse(text: &str) -> Option<Self>;

    /// The valid texts, in words that can follow "expected".
    fn expected() -> String;

    fn read(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| match text {
            "" => format!("a value is missing; expected {}", Self::expected()),
            _ => invalid(text, &Self::expected()),
        })
    }
}

/// Lets YAML hold a [`Value`] as the text that it displays.
macro_rules! serde_as_text {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de, $($generics)*> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                from_text(Self::read).deserialize(deserializer)
            }
        }
    };
}

/// A type whose values are a few words, in any case.
macro_rules! words {
    ($(#[$meta:meta])* $type:ident { $($variant:ident = $word:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum $type {
            $($variant),*
        }

        impl $type {
            pub(crate) const WORDS: &[&str] = &[$($word),*];
        }

        impl Value for $type {
            fn parse(text: &str) -> Option<Self> {
                let index = Self::WORDS.iter().position(|word| word.eq_ignore_ascii_case(text))?;
                Some([$(Self::$variant),*][index])
            }
            fn expected() -> String {
                format!("one of {}", Self::WORDS.join(", "))
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(Self::WORDS[*self as usize])
            }
        }

        serde_as_text!([] $type);
    };
}

words!(GroupNodeType { Hca = "ca", Switch = "switch", Router = "router", Sm = "self", All = "all" });
words! {
    /// An upper-layer protocol.
    Ulp { Default = "default", Any = "any", Sdp = "sdp", Rds = "rds", Iser = "iser", Srp = "srp", Ipoib = "ipoib" }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub(super) struct UpTo<const MAX: u8>(pub u8);

pub(super) type SlNumber = UpTo<15>;
pub(super) type VlNumber = UpTo<15>;

impl<const MAX: u8> Value for UpTo<MAX> {
    fn parse(text: &str) -> Option<Self> {
        parse_integer(text)?.try_into().ok().filter(|&number| number <= MAX).map(Self)
    }
    fn expected() -> String {
        format!("a number from 0 to {MAX}")
    }
}

impl<'de, const MAX: u8> Deserialize<'de> for UpTo<MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let read = |text: &str| {
            note_if_octal(text);
            Self::read(text)
        };
        from_text(read).deserialize(deserializer)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Text<const MAX_BYTES: usize>(pub String);

pub(super) type Name = Text<255>;
pub(super) type Description = Text<1024>;

impl Name {
    /// The form in which names are compared: OpenSM ignores spaces and case.
    pub(super) fn folded(&self) -> String {
        self.0.to_ascii_lowercase().split_whitespace().collect()
    }
}

impl<const MAX_BYTES: usize> Value for Text<MAX_BYTES> {
    fn parse(text: &str) -> Option<Self> {
        let is_valid = (1..=MAX_BYTES).contains(&text.len()) && !text.contains(|c: char| c.is_control() && c != '\t');
        is_valid.then(|| Self(text.to_owned()))
    }
    fn expected() -> String {
        format!("up to {MAX_BYTES} bytes of text without control characters")
    }
}

impl<const MAX_BYTES: usize> fmt::Display for Text<MAX_BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serde_as_text!([const MAX_BYTES: usize] Text<MAX_BYTES>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PortName {
    pub node: Name,
    pub number: PortNum,
}

impl Value for PortName {
    fn parse(text: &str) -> Option<Self> {
        let (node, port) = text.rsplit_once('/')?;
        let UpTo::<254>(number) = UpTo::parse(port.strip_prefix(['P', 'p'])?)?;
        (number > 0).then_some(Self { node: Name::parse(node)?, number: PortNum(number) })
    }
    fn expected() -> String {
        "a node's name, /P and a port from 1 to 254, such as \"node1 HCA-1/P1\"".to_owned()
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/P{}", self.node, self.number)
    }
}

serde_as_text!([] PortName);

/// One entry of an arbitration table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ArbitrationEntry(VlNumber, UpTo<255>);

impl Value for ArbitrationEntry {
    fn parse(text: &str) -> Option<Self> {
        let (vl, weight) = text.split_once(':')?;
        Some(Self(UpTo::parse(vl.trim())?, UpTo::parse(weight.trim())?))
    }
    fn expected() -> String {
        "VL:WEIGHT, with a VL from 0 to 15 and a weight from 0 to 255".to_owned()
    }
}

impl fmt::Display for ArbitrationEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0.0, self.1.0)
    }
}

serde_as_text!([] ArbitrationEntry);

/// In YAML, a list of one can be written without its brackets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub(super) struct List<T>(pub Vec<T>);

impl<T> List<T> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        one_or_more(deserializer).map(Self)
    }
}
