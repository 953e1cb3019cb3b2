//! Which router leads to each foreign subnet.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weft_mad::{Guid, SubnetPrefix};

use crate::qos_policy::units::invalid;
use crate::syntax::strip_hex_prefix;
use crate::{ConfigError, Source};

/// A query for a foreign GID may have to pass them all.
pub const MAX_PREFIX_ROUTES: usize = 4096;

/// In the order of the file, in which they are tried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Route>")]
pub struct PrefixRoutes(Vec<Route>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Route {
    prefix: Pattern,
    router: Pattern,
}

/// A prefix or a GUID. `None`, which is written as `*` or 0, matches any.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Pattern(Option<u64>);

impl PrefixRoutes {
    pub fn parse(source: Source<'_>) -> Result<Self, ConfigError> {
        let mut routes = Vec::new();
        for (line, text) in source.lines() {
            let words: Vec<&str> = text.split('#').next().unwrap_or_default().split_whitespace().take(3).collect();
            let pattern = |text| Pattern::parse(text).map_err(|problem| source.error(line, problem));
            match words[..] {
                [] => {}
                _ if routes.len() == MAX_PREFIX_ROUTES => return Err(source.error(line, too_many())),
                [prefix, router] => routes.push(Route { prefix: pattern(prefix)?, router: pattern(router)? }),
                _ => return Err(source.error(line, "expected a subnet prefix and a router's port GUID, and no more")),
            }
        }
        Ok(Self(routes))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The router ports of the routes that match, in order. `None` stands for any router.
    pub fn routers_to(&self, prefix: SubnetPrefix) -> impl Iterator<Item = Option<Guid>> {
        let matching = self.0.iter().filter(move |route| route.prefix.0.is_none_or(|own| own == prefix.0));
        matching.map(|route| route.router.0.map(Guid))
    }
}

impl TryFrom<Vec<Route>> for PrefixRoutes {
    type Error = String;

    fn try_from(routes: Vec<Route>) -> Result<Self, String> {
        if routes.len() > MAX_PREFIX_ROUTES { Err(too_many()) } else { Ok(Self(routes)) }
    }
}

fn too_many() -> String {
    format!("more than {MAX_PREFIX_ROUTES} prefix routes, which is the limit")
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, String> {
        let digits = Some(strip_hex_prefix(text).unwrap_or(text)).filter(|digits| !digits.starts_with('+'));
        let number = if text == "*" { Some(0) } else { digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()) };
        let number = number.ok_or_else(|| invalid(text, "up to 16 hexadecimal digits, or * for any"))?;
        Ok(Self((number != 0).then_some(number)))
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.map_or("*".to_owned(), |number| format!("{number:#018x}")))
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // As a text, since digits without `0x` are hexadecimal here and decimal to YAML.
        struct AsWritten;

        impl serde::de::Visitor<'_> for AsWritten {
            type Value = Pattern;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("hexadecimal digits or \"*\"")
            }
            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Pattern, E> {
                Pattern::parse(text).map_err(E::custom)
            }
        }

        deserializer.deserialize_str(AsWritten)
    }
}
