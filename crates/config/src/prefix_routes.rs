//! Which router leads to each foreign subnet.

use crate::{ConfigError, Source};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PrefixRoutes {}

impl PrefixRoutes {
    pub fn parse(source: Source<'_>) -> Result<Self, ConfigError> {
        Err(source.error(1, "prefix routes cannot be read yet"))
    }
}
