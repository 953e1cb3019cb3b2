//! Reads the settings and the files that they name, all before any of it takes effect.

use weft_config::{Invocation, Loaded};
use weft_sm::Configuration;

use crate::StartError;
use crate::routing_options::routing_options;

#[derive(Debug)]
pub struct Configured {
    pub configuration: Configuration,
    /// Lines for the log.
    pub notices: Vec<String>,
}

impl Configured {
    pub fn load(invocation: &Invocation) -> Result<Self, StartError> {
        // Writing a configuration may be the first step towards the policy files that it names.
        Self::new(if invocation.create_config.is_some() { invocation.load_settings() } else { invocation.load() }?)
    }

    /// What is to follow `in_force`, and a log line for each change.
    pub fn reload(invocation: &Invocation, in_force: &Configuration) -> Result<(Self, Vec<String>), StartError> {
        let Self { configuration, notices } = Self::new(invocation.reload(&in_force.policy)?)?;
        let (settings, mut changes) = in_force.settings.reloaded(&configuration.settings);
        changes.extend(in_force.policy.changes_to(&configuration.policy));
        Ok((Self { configuration: Configuration { settings, ..configuration }, notices }, changes))
    }

    fn new(Loaded { settings, policy, mut notices }: Loaded) -> Result<Self, StartError> {
        let routing = routing_options(&settings, &mut notices)?;
        Ok(Self { configuration: Configuration { settings, policy: policy.into(), routing }, notices })
    }
}
