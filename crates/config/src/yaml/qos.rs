//! The `qos_policy` section. Its model reads and writes itself through serde, here from the tree.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};

use super::tree::{Fault, Node, Value};
use super::write::Item;
use crate::{Partitions, QosPolicy};

pub(super) fn read(section: &Node) -> Result<QosPolicy, Fault> {
    QosPolicy::deserialize(section)
}

/// Returns what deserves a notice.
pub(super) fn check(section: &Node, policy: &QosPolicy, partitions: &Partitions) -> Result<Vec<Fault>, Fault> {
    let place = |message: String| section.nearest_to(message.split(':').next().unwrap_or_default()).fault(&message);
    let mut notices = Vec::new();
    policy.check(partitions, &mut notices).map_err(place)?;
    Ok(notices.into_iter().map(place).collect())
}

pub(super) fn write(policy: &QosPolicy) -> Item {
    item(serde_yaml::to_value(policy).expect("a policy is made of texts, numbers, lists and named fields"))
}

fn item(value: serde_yaml::Value) -> Item {
    use serde_yaml::Value::*;
    match value {
        Null => Item::plain("null"),
        Bool(flag) => Item::plain(flag),
        Number(number) => Item::plain(number),
        String(text) => Item::text(&text),
        Sequence(items) => Item::List(items.into_iter().map(item).collect()),
        Mapping(entries) => {
            let entries =
                entries.into_iter().map(|(key, value)| (key.as_str().unwrap_or_default().into(), item(value)));
            Item::Map(entries.collect())
        }
        Tagged(tagged) => item(tagged.value),
    }
}

impl Error for Fault {
    fn custom<T: std::fmt::Display>(problem: T) -> Self {
        Self { line: None, problem: problem.to_string() }
    }
    fn missing_field(key: &'static str) -> Self {
        Self::custom(format_args!("the key {key} is missing"))
    }
}

impl IntoDeserializer<'_, Fault> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let result = match &self.value {
            Value::Null => visitor.visit_str(""),
            Value::Text(text) => visitor.visit_str(text),
            Value::List(_) => visitor.visit_seq(SeqDeserializer::new(self.flattened().into_iter())),
            Value::Map(entries) => {
                visitor.visit_map(MapDeserializer::new(entries.iter().map(|(key, value)| (key, value))))
            }
        };
        result.map_err(|fault: Fault| Fault { line: fault.line.or(Some(self.line)), ..fault })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if matches!(self.value, Value::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.list("a list")?;
        self.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.with_keys(keys)?.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct tuple
        tuple_struct map enum identifier ignored_any
    }
}
