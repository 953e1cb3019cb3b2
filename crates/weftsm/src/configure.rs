//! Reads the settings and the files that they name, all before any of it takes effect.

use std::path::Path;

use weft_config::{Invocation, Loaded};
use weft_sm::Configuration;

use crate::StartError;
use crate::routing_options::routing_options;

const DEFAULT_PARTITION_FILES: [&str; 2] = ["/etc/opensm/partitions.conf", "/etc/rdma/partitions.conf"];

#[derive(Debug)]
pub struct Configured {
    pub configuration: Configuration,
    /// Lines for the log.
    pub notices: Vec<String>,
}

impl Configured {
    pub fn load(invocation: &Invocation) -> Result<Self, StartError> {
        let Loaded { settings, policy, mut notices } = invocation.load()?;
        let routing = routing_options(&settings, &mut notices)?;
        let unread =
            DEFAULT_PARTITION_FILES.iter().filter(|path| invocation.simulate.is_none() && Path::new(path).exists());
        notices.extend(unread.map(|path| format!("{path} has no effect yet: ports keep the P_Keys that they have")));
        Ok(Self { configuration: Configuration { settings, policy: policy.into(), routing }, notices })
    }

    /// What is to follow `in_force`, and a log line for each change.
    pub fn reload(invocation: &Invocation, in_force: &Configuration) -> Result<(Self, Vec<String>), StartError> {
        let Self { configuration, notices } = Self::load(invocation)?;
        let (settings, changes) = in_force.settings.reloaded(&configuration.settings);
        Ok((Self { configuration: Configuration { settings, ..configuration }, notices }, changes))
    }
}
