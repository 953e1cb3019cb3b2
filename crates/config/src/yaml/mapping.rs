//! Helpers for the visitors that read a mapping with a fixed set of keys, or a list of such mappings.

use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};

use crate::error::quoted;
use crate::spelling::suggestion;
use crate::visitors::{AnyShape, from_text};

/// The `Visitor` methods that refuse a single value or none. serde's own message would show the value, which may be a
/// misplaced M_Key.
macro_rules! refuse_scalars {
    () => {
        $crate::visitors::visit_scalars_as_text!();

        fn visit_str<E: serde::de::Error>(self, _: &str) -> Result<Self::Value, E> {
            Err(E::invalid_type(serde::de::Unexpected::Other("a single value"), &self))
        }
        fn visit_none<E: serde::de::Error>(self) -> Result<Self::Value, E> {
            Err(E::invalid_type(serde::de::Unexpected::Other("no value"), &self))
        }
    };
}

/// Reads the keys of one mapping, and refuses a key that is unknown or repeated.
pub(super) struct Keys {
    known: Vec<&'static str>,
    seen: Vec<&'static str>,
}

impl Keys {
    pub(super) fn new(known: impl IntoIterator<Item = &'static str>) -> Self {
        Self { known: known.into_iter().collect(), seen: Vec::new() }
    }

    pub(super) fn next<'de, A: MapAccess<'de>>(&mut self, map: &mut A) -> Result<Option<&'static str>, A::Error> {
        map.next_key_seed(from_text(|key| self.accept(key)))
    }

    pub(super) fn accept(&mut self, key: &str) -> Result<&'static str, String> {
        let Some(&known) = self.known.iter().find(|&&known| known == key) else {
            let guess = suggestion(key, &self.known);
            return Err(format!("unknown key {}; expected {}{guess}", quoted(key), self.known.join(", ")));
        };
        if self.has(known) {
            return Err(given_twice(known));
        }
        self.seen.push(known);
        Ok(known)
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.seen.contains(&key)
    }
}

pub(super) fn given_twice(key: &str) -> String {
    format!("the key {key} is given twice")
}

pub(super) fn missing<E: Error>(key: &str) -> E {
    E::custom(format!("the key {key} is missing"))
}

/// A list whose items the visitor `item` reads.
pub(super) struct Items<V> {
    pub(super) item: V,
    pub(super) expected: &'static str,
}

impl<'de, V: Visitor<'de> + Copy> Visitor<'de> for Items<V> {
    type Value = Vec<V::Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    refuse_scalars!();

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(AnyShape(self.item)).transpose()).collect()
    }
}
