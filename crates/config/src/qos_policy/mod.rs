//! The QoS policy: which service level and limits a path gets.
//!
//! qos-policy.conf and YAML both give a [`QosPolicy`], which keeps what was written. A [`Matcher`] answers from it.

mod check;
mod matcher;
mod model;
mod ranges;
mod text;
pub mod units;
mod values;

pub use matcher::{Matcher, PathRequest, PortFacts, PortRules, RuleSet, Terms};
use model::{Level, MatchRule, PortGroup, Setup, UlpRule};
use serde::{Deserialize, Serialize};

use crate::{ConfigError, Partitions, Source};

/// Of port groups, of levels, and of each kind of rule and scope.
pub const MAX_ITEMS: usize = 4096;
/// A generated policy can have the same flaw in every rule.
const MAX_NOTICES: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QosPolicy {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    port_groups: Vec<PortGroup>,
    #[serde(skip_serializing_if = "Setup::is_empty")]
    setup: Setup,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    levels: Vec<Level>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    match_rules: Vec<MatchRule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ulps: Vec<UlpRule>,
}

impl QosPolicy {
    /// Adds its lines for the log to `notices`.
    pub fn parse(source: Source<'_>, partitions: &Partitions, notices: &mut Vec<String>) -> Result<Self, ConfigError> {
        text::parse(source, partitions, notices)
    }

    /// Does for a deserialised policy what `parse` does after reading. The error and the notices start with the path of
    /// a key within the policy, such as `match_rules[0].level`.
    pub fn check(&self, partitions: &Partitions, notices: &mut Vec<String>) -> Result<(), String> {
        let remarks = check::check(self, partitions).map_err(|fault| fault.to_string())?;
        notices.extend(remarks.iter().take(MAX_NOTICES).map(ToString::to_string));
        if remarks.len() > MAX_NOTICES {
            notices.push(format!("{} more notices are not shown", remarks.len() - MAX_NOTICES));
        }
        Ok(())
    }

    /// It says nothing, so paths are as without a policy.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
