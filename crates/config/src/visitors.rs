//! The serde visitors that the YAML sections and the QoS policy share, and the limit on what aliases expand to.
//!
//! serde_yaml adds the key path and the line to an error that a visitor returns, so values are checked inside visitors.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use weft_text::{parse_integer, parse_unambiguous_integer};

/// serde_yaml limits how many aliases it follows, but not the size of what they stand for.
const MAX_VALUES: usize = 1_000_000;
const MAX_TEXT_BYTES: usize = 32 << 20;

/// What has been read of one file, with its aliases expanded.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    values: usize,
    text_bytes: usize,
    /// Whether a number such as `010` was read as octal.
    pub(crate) has_octal: bool,
}

thread_local! {
    /// The tally is thread-local, because a derived `Deserialize` cannot pass a parameter on to its fields.
    static TALLY: Cell<Option<Tally>> = const { Cell::new(None) };
}

/// Applies the limits to the values that `read` deserialises.
pub(crate) fn with_limits<T>(read: impl FnOnce() -> T) -> (T, Tally) {
    TALLY.set(Some(Tally::default()));
    let result = read();
    (result, TALLY.take().unwrap_or_default())
}

fn count_value<E: Error>(text_bytes: usize) -> Result<(), E> {
    let Some(mut tally) = TALLY.get() else { return Ok(()) };
    tally.values += 1;
    tally.text_bytes += text_bytes;
    TALLY.set(Some(tally));
    if tally.values > MAX_VALUES || tally.text_bytes > MAX_TEXT_BYTES {
        let limit = format!("{MAX_VALUES} values or {} MiB of text", MAX_TEXT_BYTES >> 20);
        return Err(E::custom(format!("more than {limit} with the aliases written out, the limit")));
    }
    Ok(())
}

/// Whether `text` is a number that has different values in octal and in decimal.
pub(crate) fn is_ambiguous_number(text: &str) -> bool {
    parse_integer(text) != parse_unambiguous_integer(text)
}

pub(crate) const LEADING_ZERO: &str =
    "a leading 0 is octal to some and decimal to others; drop it, or write 0x for hexadecimal";

/// Asks for a warning if `text` is ambiguous. The QoS policy accepts a quoted `'010'`, and serde_yaml does not show
/// whether a value was quoted.
pub(crate) fn note_if_octal(text: &str) {
    if is_ambiguous_number(text) {
        TALLY.set(TALLY.get().map(|tally| Tally { has_octal: true, ..tally }));
    }
}

/// Passes the source text of a single value to a parser, so that `no`, `0x10` and `1e3` stay as they were written.
pub(crate) struct FromText<F>(F);

pub(crate) fn from_text<T, F: FnOnce(&str) -> Result<T, String>>(parse: F) -> FromText<F> {
    FromText(parse)
}

impl<'de, T, F: FnOnce(&str) -> Result<T, String>> DeserializeSeed<'de> for FromText<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> Result<T, String>> Visitor<'_> for FromText<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value")
    }
    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        count_value(text.len())?;
        self.0(text).map_err(E::custom)
    }
}

/// Runs a visitor on a value whose shape is not known in advance.
pub(crate) struct AnyShape<V>(pub(crate) V);

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for AnyShape<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<V::Value, D::Error> {
        deserializer.deserialize_any(self.0)
    }
}

/// The `Visitor` methods that pass numbers and booleans on to `visit_str`. Under [`AnyShape`], serde_yaml has already
/// converted them, so `0x10` arrives as `16`.
macro_rules! visit_scalars_as_text {
    () => {
        $crate::visitors::visit_scalars_as_text!(
            visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128
        );

        fn visit_f64<E: serde::de::Error>(self, number: f64) -> Result<Self::Value, E> {
            self.visit_str(&serde_yaml::Number::from(number).to_string())
        }
        fn visit_enum<A: serde::de::EnumAccess<'de>>(self, _: A) -> Result<Self::Value, A::Error> {
            Err(serde::de::Error::custom("found a tag; a text that starts with `!` needs quotes"))
        }
    };
    ($($visit:ident: $type:ty),+) => {$(
        fn $visit<E: serde::de::Error>(self, value: $type) -> Result<Self::Value, E> {
            self.visit_str(&value.to_string())
        }
    )+};
}
pub(crate) use visit_scalars_as_text;

/// Reads one value or a list of values. Nested lists, which aliases produce, are joined.
pub(crate) fn one_or_more<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_any(OneOrMore::new())
}

/// The visitor of [`one_or_more`].
pub(crate) struct OneOrMore<T>(PhantomData<T>);

impl<T> OneOrMore<T> {
    pub(crate) fn new() -> Self {
        Self(PhantomData)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMore<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value or a list of values")
    }

    visit_scalars_as_text!();

    fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
        self.visit_str("")
    }
    fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(StrDeserializer::new(text))?])
    }
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
        count_value(0)?;
        Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
    }
    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
        count_value(0)?;
        let mut values = Vec::new();
        while let Some(more) = list.next_element_seed(AnyShape(Self::new()))? {
            values.extend(more);
        }
        Ok(values)
    }
}

/// A single value as text.
pub(crate) struct Scalar(pub(crate) String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(|text| Ok(Self(text.to_owned()))).deserialize(deserializer)
    }
}
