//! The QoS policy: which service level and limits a path gets.

pub mod units;

use crate::{ConfigError, Partitions, Source};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct QosPolicy {}

impl QosPolicy {
    /// Adds its lines for the log to `notices`.
    pub fn parse(source: Source<'_>, _: &Partitions, _notices: &mut Vec<String>) -> Result<Self, ConfigError> {
        Err(source.error(1, "a QoS policy cannot be read yet"))
    }
}
