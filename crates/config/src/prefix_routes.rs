//! prefix-routes.conf: which router leads to each foreign subnet.

use weft_mad::{Guid, SubnetPrefix};
use weft_text::{parse_digits, strip_hex_prefix};

use crate::units::invalid;
use crate::{ConfigError, Source};

/// The SA may have to scan every route for one query.
const MAX_PREFIX_ROUTES: usize = 4096;

/// The routes in file order, which is the order in which they are tried.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PrefixRoutes(Vec<Route>);

#[derive(Clone, Copy, Debug, PartialEq)]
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
                _ if routes.len() == MAX_PREFIX_ROUTES => {
                    return Err(
                        source.error(line, format!("more than {MAX_PREFIX_ROUTES} prefix routes, which is the limit"))
                    );
                }
                [prefix, router] => routes.push(Route { prefix: pattern(prefix)?, router: pattern(router)? }),
                _ => return Err(source.error(line, "expected a subnet prefix and a router's port GUID, and no more")),
            }
        }
        Ok(Self(routes))
    }

    /// The router ports of the routes that match, in order. `None` stands for any router.
    pub fn routers_to(&self, prefix: SubnetPrefix) -> impl Iterator<Item = Option<Guid>> {
        let matching = self.0.iter().filter(move |route| route.prefix.0.is_none_or(|own| own == prefix.0));
        matching.map(|route| route.router.0.map(Guid))
    }
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, String> {
        let number = if text == "*" { Some(0) } else { parse_digits(strip_hex_prefix(text).unwrap_or(text), 16) };
        let number = number.ok_or_else(|| invalid(text, "up to 16 hexadecimal digits, or * for any"))?;
        Ok(Self((number != 0).then_some(number)))
    }
}
