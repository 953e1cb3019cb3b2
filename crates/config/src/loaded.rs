//! The result of loading a configuration.

use crate::{Policy, Settings};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    pub settings: Settings,
    pub policy: Policy,
    /// The unknown keys of opensm.conf, with their values.
    pub unknown: Vec<(String, String)>,
    /// Lines for the log.
    pub notices: Vec<String>,
}

impl Loaded {
    /// Adds the notices that depend on the final values.
    pub(crate) fn finish(mut self) -> Self {
        self.notices.extend(self.settings.no_effect_notices());
        self
    }
}
