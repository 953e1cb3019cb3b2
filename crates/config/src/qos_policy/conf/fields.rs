//! Reads the values of a block's fields.

use weft_text::parse_integer;

use super::super::ranges::{Kind, Ranges};
use super::super::values::{List, Value};
use super::grammar::Block;
use super::statements::{entries, without_quotes};
use crate::units::{self, MtuInBytes, RateInGigabits};
use crate::{ConfigError, Source};

#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub source: Source<'a>,
    pub block: &'a Block,
}

impl Fields<'_> {
    pub(super) fn optional<T: Value>(self, key: &str) -> Result<Option<T>, ConfigError> {
        let mut fields = self.block.fields_named(key);
        match (fields.next(), fields.next()) {
            (Some(first), Some(second)) => {
                Err(self.source.error(second.line, format!("{key} is already given on line {}", first.line)))
            }
            (only, _) => only.map(|field| read(self.source, field.line, &field.value)).transpose(),
        }
    }

    pub(super) fn required<T: Value>(self, key: &str) -> Result<T, ConfigError> {
        self.optional(key)?
            .ok_or_else(|| self.source.error(self.block.line, format!("this block needs a line for {key}")))
    }

    /// A field that holds a list can be repeated.
    pub(super) fn list<T: Value>(self, key: &str) -> Result<List<T>, ConfigError> {
        let entries = self.block.fields_named(key).flat_map(|field| entries(field.line, &field.value));
        entries.map(|(line, text)| read(self.source, line, text)).collect::<Result<_, _>>().map(List)
    }

    pub(super) fn ranges<K: Kind>(self, key: &str) -> Result<Ranges<K>, ConfigError> {
        Ok(self.list(key)?.0.into_iter().collect())
    }
}

pub(super) fn read<T: Value>(source: Source<'_>, line: usize, text: &str) -> Result<T, ConfigError> {
    T::read(&without_quotes(text)).map_err(|problem| source.error(line, problem))
}

/// qos-policy.conf gives an MTU as its code.
impl Value for MtuInBytes {
    fn parse(text: &str) -> Option<Self> {
        units::mtu_of_code(parse_integer(text)?).map(Self)
    }
    fn expected() -> String {
        units::mtu_codes()
    }
}

/// qos-policy.conf gives a rate as its code.
impl Value for RateInGigabits {
    fn parse(text: &str) -> Option<Self> {
        units::rate_of_code(parse_integer(text)?).map(Self)
    }
    fn expected() -> String {
        units::rate_codes()
    }
}
