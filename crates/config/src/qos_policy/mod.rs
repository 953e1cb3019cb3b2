//! The QoS policy: which SL and limits a path gets.
//!
//! qos-policy.conf and YAML both give a [`QosPolicy`], which keeps what was written. A [`Matcher`] looks paths up.

mod check;
mod conf;
mod matcher;
mod model;
mod numeric_names;
mod ranges;
mod values;

pub use matcher::{Matcher, PathRequest, PortRules, QosLevel, QosPort, RuleSet};
use model::{LevelDefinition, MatchRule, PortGroup, Setup, UlpRule};
use serde::{Deserialize, Serialize};

use crate::visitors::one_or_more;
use crate::{ConfigError, Partitions, Source};

/// The most port groups, QoS levels, rules or scopes of one kind.
pub const MAX_ITEMS: usize = 4096;
/// A generated policy can have the same flaw in every rule.
const MAX_NOTICES: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QosPolicy {
    #[serde(deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    port_groups: Vec<PortGroup>,
    #[serde(skip_serializing_if = "Setup::is_empty")]
    setup: Setup,
    #[serde(deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    levels: Vec<LevelDefinition>,
    #[serde(deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    match_rules: Vec<MatchRule>,
    #[serde(deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    ulps: Vec<UlpRule>,
}

impl QosPolicy {
    /// Appends warnings for the log to `notices`.
    pub fn parse(source: Source<'_>, partitions: &Partitions, notices: &mut Vec<String>) -> Result<Self, ConfigError> {
        conf::parse(source, partitions, notices)
    }

    /// Checks a deserialised policy as `parse` checks a file. The error and the notices start with the path of a key,
    /// such as `match_rules[0].level`.
    pub fn check(&self, partitions: &Partitions, notices: &mut Vec<String>) -> Result<(), String> {
        let warnings = check::check(self, partitions).map_err(|fault| fault.to_string())?;
        notices.extend(warnings.iter().take(MAX_NOTICES).map(ToString::to_string));
        if warnings.len() > MAX_NOTICES {
            notices.push(crate::source::not_shown(warnings.len() - MAX_NOTICES));
        }
        Ok(())
    }

    /// An empty policy has the same effect as no policy.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
