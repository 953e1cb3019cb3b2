//! What the command line asked for, and the settings that result from it and the file.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::command_line::Override;
use crate::{ConfigError, Policy, Settings, conf_file};

/// Where Debian and Red Hat keep the file.
const DEFAULT_FILES: [&str; 2] = ["/etc/opensm/opensm.conf", "/etc/rdma/opensm.conf"];

/// The fabric that `--simulate` runs on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Simulate {
    Demo,
    File(PathBuf),
}

/// A command line that has been checked.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub once: bool,
    pub pidfile: Option<PathBuf>,
    pub simulate: Option<Simulate>,
    pub create_config: Option<PathBuf>,
    pub(crate) config: Option<PathBuf>,
    /// In the order given, which matters because `-v` builds on what came before.
    pub(crate) overrides: Vec<Override>,
    pub(crate) notices: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    pub settings: Settings,
    pub policy: Policy,
    /// Lines for the log.
    pub notices: Vec<String>,
}

impl Loaded {
    /// Adds the notices that depend on the final values.
    pub(crate) fn finish(mut self) -> Self {
        self.notices.extend(self.settings.inert_notices());
        self
    }
}

impl Invocation {
    /// Reads the file as it is now, and applies the flags on top.
    pub fn load(&self) -> Result<Loaded, ConfigError> {
        self.load_with_defaults(&DEFAULT_FILES.map(Path::new))
    }

    fn load_with_defaults(&self, default_files: &[&Path]) -> Result<Loaded, ConfigError> {
        let mut loaded = match (&self.config, &self.simulate) {
            (Some(path), _) => conf_file::read(path)?,
            // The host's file describes a real fabric, and names the real log.
            (None, Some(_)) => Loaded::default(),
            (None, None) => read_first_present(default_files)?,
        };
        for change in &self.overrides {
            change.apply(&mut loaded.settings);
        }
        loaded.notices.extend_from_slice(&self.notices);
        Ok(loaded.finish())
    }
}

fn read_first_present(paths: &[&Path]) -> Result<Loaded, ConfigError> {
    for path in paths {
        match conf_file::read(path) {
            Err(ConfigError::Unreadable { cause, .. }) if cause.kind() == ErrorKind::NotFound => {}
            result => return result,
        }
    }
    Ok(Loaded::default())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use weft_mad::Priority;

    use super::*;

    #[test]
    fn the_first_default_file_that_exists_is_read_except_in_a_simulation() {
        let folder = tempfile::tempdir().unwrap();
        let (first, second) = (folder.path().join("first"), folder.path().join("second"));
        let priority = |invocation: &Invocation| {
            invocation.load_with_defaults(&[&first, &second]).map(|loaded| loaded.settings.sm_priority)
        };
        let plain = Invocation::default();
        assert_eq!(priority(&plain).unwrap(), Priority(0));
        fs::write(&second, "sm_priority 2").unwrap();
        assert_eq!(priority(&plain).unwrap(), Priority(2));
        fs::write(&first, "sm_priority 1").unwrap();
        assert_eq!(priority(&plain).unwrap(), Priority(1));
        assert_eq!(priority(&Invocation { simulate: Some(Simulate::Demo), ..plain.clone() }).unwrap(), Priority(0));

        fs::remove_file(&first).unwrap();
        fs::create_dir(&first).unwrap();
        assert!(matches!(priority(&plain), Err(ConfigError::Unreadable { path, .. }) if path == first));
    }
}
