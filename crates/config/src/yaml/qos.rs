//! The `qos_policy` section. The types of the policy derive their own reading and writing.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};

use super::write::Item;
use crate::QosPolicy;

/// The keys whose values are lists of names, in which an unquoted `0x10` would be read as a number.
const NAME_LISTS: [&str; 7] = ["partition", "source", "destination", "group", "across", "across_from", "across_to"];

/// Refuses an empty section, which the derived reader would take as a policy that replaces qos-policy.conf.
pub(super) struct QosSection;

impl<'de> Visitor<'de> for QosSection {
    type Value = QosPolicy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`key: value` with the keys port_groups, setup, levels, match_rules, ulps")
    }

    refuse_scalars!();

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<QosPolicy, A::Error> {
        QosPolicy::deserialize(MapAccessDeserializer::new(map))
    }
}

pub(super) fn write(policy: &QosPolicy) -> Item {
    item(serde_yaml::to_value(policy).expect("a policy is made of texts, numbers, lists and named fields"), false)
}

fn item(value: serde_yaml::Value, is_name: bool) -> Item {
    use serde_yaml::Value::*;
    match value {
        Null => Item::plain("null"),
        Bool(flag) => Item::plain(flag),
        Number(number) => Item::plain(number),
        String(text) if is_name => Item::name(&text),
        String(text) => Item::text(&text),
        Sequence(items) => Item::List(items.into_iter().map(|value| item(value, is_name)).collect()),
        Mapping(entries) => {
            let entry = |(key, value): (serde_yaml::Value, _)| {
                let key = key.as_str().unwrap_or_default();
                (key.to_owned(), item(value, NAME_LISTS.contains(&key)))
            };
            Item::Map(entries.into_iter().map(entry).collect())
        }
        Tagged(tagged) => item(tagged.value, is_name),
    }
}
