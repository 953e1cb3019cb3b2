//! Loads a whole configuration: the settings and every file that they name. Nothing takes effect unless all load.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use weft_config::{Invocation, Loaded, SettingsShown, is_yaml, to_yaml};
use weft_sm::Configuration;

use crate::error::StateError;
use crate::inputs;
use crate::routing_options::{RoutingFiles, routing_options};

#[derive(Debug)]
pub struct LoadedConfiguration {
    pub configuration: Configuration,
    /// Lines for the log.
    pub notices: Vec<String>,
}

impl LoadedConfiguration {
    pub fn load(invocation: &Invocation) -> Result<Self, StateError> {
        // `-c` needs only the settings: the policy files that they name may not exist yet.
        let loaded = if invocation.create_config.is_some() { invocation.load_settings() } else { invocation.load() };
        Self::new(loaded?, &|path| invocation.has_flag_with_path(path))
    }

    /// Loads the configuration that is to replace `in_force`, and returns a log line for each change.
    pub fn reload(invocation: &Invocation, in_force: &Configuration) -> Result<(Self, Vec<String>), StateError> {
        let must_exist = |path: &Path| {
            invocation.has_flag_with_path(path) || in_force.policy.found_files.iter().any(|it| it == path)
        };
        let Self { configuration, notices } = Self::new(invocation.reload(&in_force.policy)?, &must_exist)?;
        let (settings, mut changes) = in_force.settings.reloaded(&configuration.settings);
        changes.extend(in_force.policy.changes_to(&configuration.policy));
        let awaiting_restart = settings.awaiting_restart(&configuration.settings);
        Ok((Self { configuration: Configuration { settings, awaiting_restart, ..configuration }, notices }, changes))
    }

    /// Writes the configuration for `-c`, as YAML or as opensm.conf according to the file's name.
    pub fn write(&self, invocation: &Invocation, path: &Path) -> Result<(), StateError> {
        let Configuration { settings, policy, .. } = &self.configuration;
        let text = if is_yaml(path) {
            to_yaml(settings, policy, &[], SettingsShown::ToReadBack)
        } else if policy.partitions.is_open() && policy.qos.is_empty() {
            settings.to_conf()
        } else {
            return Err(StateError::file(path, "an opensm.conf cannot hold the YAML file's partitions or QoS policy"));
        };
        // As with OpenSM, `-c` may update the file of settings that it has read, since it writes all of them back.
        let is_settings =
            |input: &PathBuf| invocation.config().map_or(input.ends_with("opensm.conf"), |it| it == input);
        let mut others = inputs::of(invocation, settings, policy);
        others.retain(|input| !is_settings(input));
        inputs::check_output(path, &others)?;
        write_private(path, &text).map_err(|cause| StateError::file(path, cause))
    }

    fn new(loaded: Loaded, must_exist: &dyn Fn(&Path) -> bool) -> Result<Self, StateError> {
        let Loaded { settings, mut policy, mut notices, .. } = loaded;
        let routing = routing_options(
            &settings,
            RoutingFiles { must_exist, found: &mut policy.found_files, notices: &mut notices },
        )?;
        Ok(Self {
            configuration: Configuration { settings, policy: policy.into(), routing, ..Configuration::default() },
            notices,
        })
    }
}

/// A configuration holds keys, so only its owner may read it, even if the file was there before.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    const MODE: u32 = 0o600;
    let mut file = File::options().write(true).create(true).truncate(false).mode(MODE).open(path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(MODE))?;
        file.set_len(0)?;
    }
    file.write_all(text.as_bytes())
}
