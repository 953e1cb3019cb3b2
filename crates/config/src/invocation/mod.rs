//! Loads the configuration that a command line asks for: the settings file, the flags on top, and the policy files.

mod overrides;
mod policy_files;

use std::path::{Path, PathBuf};

pub(crate) use overrides::Override;
use policy_files::PolicyLoader;

use weft_mad::Key;

use crate::files::{DEFAULT_FOLDERS, FileFinder, MAX_CONF_BYTES, TextFile};
use crate::yaml::Document;
use crate::{ConfigError, Loaded, MAX_YAML_BYTES, Policy, conf_file, is_yaml};

/// The fabric that `--simulate` runs on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Simulate {
    Demo,
    File(PathBuf),
}

/// A valid command line.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub once: bool,
    pub pidfile: Option<PathBuf>,
    pub simulate: Option<Simulate>,
    pub create_config: Option<PathBuf>,
    pub(crate) config: Option<PathBuf>,
    /// In command-line order, because `-v` builds on the log mask before it.
    pub(crate) overrides: Vec<Override>,
    pub(crate) notices: Vec<String>,
}

impl Invocation {
    /// Reads the file as it is now, applies the flags on top, and reads the policy files that the result names.
    pub fn load(&self) -> Result<Loaded, ConfigError> {
        self.reload(&Policy::default())
    }

    /// Like [`Self::load`], but fails if a file or the partitions have disappeared, as while an editor is saving.
    pub fn reload(&self, in_force: &Policy) -> Result<Loaded, ConfigError> {
        self.load_from(&DEFAULT_FOLDERS.map(Path::new), in_force)
    }

    /// Like [`Self::load`], but reads no policy file. The policy holds only the sections of a YAML file.
    pub fn load_settings(&self) -> Result<Loaded, ConfigError> {
        let default_folders = DEFAULT_FOLDERS.map(Path::new);
        let mut finder = self.finder(&default_folders, &[]);
        let (mut loaded, _) = self.read_settings(&mut finder)?;
        loaded.policy.found_files = finder.found;
        Ok(loaded)
    }

    /// The file that `-F` names.
    pub fn config(&self) -> Option<&Path> {
        self.config.as_deref()
    }

    /// Whether a flag gives this path. A file named by a flag must exist; one named only by opensm.conf need not.
    pub fn has_flag_with_path(&self, path: &Path) -> bool {
        self.overrides.iter().any(|change| match change {
            Override::Value(row, source) => row.field.format(source).iter().any(|text| Path::new(text) == path),
            _ => false,
        })
    }

    pub fn has_flag_for(&self, key: &str) -> bool {
        self.overrides.iter().any(|change| matches!(change, Override::Value(row, _) if row.key == key))
    }

    fn finder<'a>(&self, default_folders: &'a [&'a Path], in_force: &'a [PathBuf]) -> FileFinder<'a> {
        FileFinder { default_folders, is_simulation: self.simulate.is_some(), in_force, found: Vec::new() }
    }

    fn load_from(&self, default_folders: &[&Path], in_force: &Policy) -> Result<Loaded, ConfigError> {
        let mut finder = self.finder(default_folders, &in_force.found_files);
        let (loaded, yaml) = self.read_settings(&mut finder)?;
        let loaded = PolicyLoader { invocation: self, finder, loaded, yaml }.load()?;
        if loaded.policy.partitions.is_open() && !in_force.partitions.is_open() {
            return Err(ConfigError::WouldOpen);
        }
        Ok(loaded)
    }

    fn read_settings(&self, finder: &mut FileFinder) -> Result<(Loaded, Option<Document>), ConfigError> {
        let (mut loaded, yaml) = match &self.config {
            Some(path) if is_yaml(path) => {
                Document::read(&TextFile::read(path, MAX_YAML_BYTES)?).map(|(loaded, yaml)| (loaded, Some(yaml)))?
            }
            Some(path) => (conf_file::parse(&TextFile::read(path, MAX_CONF_BYTES)?)?, None),
            None => {
                let file = finder.read_default(&finder.default_paths("opensm.conf"), MAX_CONF_BYTES)?;
                (file.as_ref().map(conf_file::parse).transpose()?.unwrap_or_default(), None)
            }
        };
        for change in &self.overrides {
            change.apply(&mut loaded.settings);
        }
        if loaded.settings.m_key_per_port && loaded.settings.m_key() == Key::NONE {
            return Err(ConfigError::NoSecret);
        }
        loaded.notices.extend_from_slice(&self.notices);
        Ok((loaded.finish(), yaml))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;
    use weft_mad::Priority;

    use super::*;

    /// Stand-ins for the default folders.
    struct DefaultFolders([TempDir; 2]);

    impl DefaultFolders {
        fn new() -> Self {
            Self([(); 2].map(|()| tempfile::tempdir().unwrap()))
        }

        fn paths(&self, name: &str) -> [PathBuf; 2] {
            self.0.each_ref().map(|folder| folder.path().join(name))
        }

        fn load(&self, simulate: Option<Simulate>, in_force: &Policy) -> Result<Loaded, ConfigError> {
            Invocation { simulate, ..Invocation::default() }.load_from(&self.0.each_ref().map(TempDir::path), in_force)
        }
    }

    #[test]
    fn the_first_default_file_that_exists_is_read_except_in_a_simulation() {
        let folders = DefaultFolders::new();
        let [first, second] = folders.paths("opensm.conf");
        let priority = |simulate| folders.load(simulate, &Policy::default()).map(|loaded| loaded.settings.sm_priority);
        assert_eq!(priority(None).unwrap(), Priority(0));
        fs::write(&second, "sm_priority 2").unwrap();
        assert_eq!(priority(None).unwrap(), Priority(2));
        fs::write(&first, "sm_priority 1").unwrap();
        assert_eq!(priority(None).unwrap(), Priority(1));
        assert_eq!(priority(Some(Simulate::Demo)).unwrap(), Priority(0));

        fs::remove_file(&first).unwrap();
        fs::create_dir(&first).unwrap();
        assert!(matches!(priority(None), Err(ConfigError::Unreadable { path, .. }) if path == first));
    }

    #[test]
    fn policy_files_are_found_in_the_same_way_even_if_the_key_is_unset() {
        for conf in ["", "partition_config_file (null)", "partition_config_file /etc/opensm/partitions.conf"] {
            let folders = DefaultFolders::new();
            fs::write(&folders.paths("opensm.conf")[0], conf).unwrap();
            let [first, second] = folders.paths("partitions.conf");
            let load = |simulate| folders.load(simulate, &Policy::default()).unwrap();
            assert!(load(None).policy.partitions.is_open() && load(None).notices.is_empty());
            fs::write(second, "second=2 : ALL;").unwrap();
            assert!(load(None).policy.partitions.pkey_named("second").is_some());
            fs::write(first, "first=1 : ALL;").unwrap();
            assert!(load(None).policy.partitions.pkey_named("first").is_some());
            assert!(load(Some(Simulate::Demo)).policy.partitions.is_open());
        }
    }

    #[test]
    fn a_reload_does_not_fall_back_on_the_other_folder() {
        for (name, text) in [("opensm.conf", "lmc 1"), ("partitions.conf", "a=1 : ALL;")] {
            let folders = DefaultFolders::new();
            let paths = folders.paths(name);
            for path in &paths {
                fs::write(path, text).unwrap();
            }
            let in_force = folders.load(None, &Policy::default()).unwrap().policy;
            fs::remove_file(&paths[0]).unwrap();
            assert!(matches!(folders.load(None, &in_force), Err(ConfigError::Vanished { path }) if path == paths[0]));
        }
    }
}
