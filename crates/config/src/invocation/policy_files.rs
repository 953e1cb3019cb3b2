//! Reads the policy files that the settings name.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::files::{FileFinder, MAX_POLICY_BYTES, TextFile};
use crate::yaml::{self, Document};
use crate::{ConfigError, Invocation, Loaded, NodeNames, Partitions, PrefixRoutes, QosPolicy, Settings};

struct PolicyFile {
    /// The setting that names the file.
    key: &'static str,
    path: fn(&Settings) -> Option<&Path>,
    /// The file's name in the default folders.
    default_name: Option<&'static str>,
    /// What applies without the file, for the notice.
    otherwise: &'static str,
}

const PARTITIONS: PolicyFile = PolicyFile {
    key: "partition_config_file",
    // OpenSM reads (null) as the default path. Reading it as "no file" would open the fabric.
    path: |settings| settings.partition_config_file.as_deref().or(Some(Path::new("/etc/opensm/partitions.conf"))),
    default_name: Some("partitions.conf"),
    otherwise: "every port is a full member of the default partition",
};
const QOS: PolicyFile = PolicyFile {
    key: "qos_policy_file",
    path: |settings| settings.qos_policy_file.as_deref(),
    default_name: Some("qos-policy.conf"),
    otherwise: "there is no QoS policy",
};
const PREFIX_ROUTES: PolicyFile = PolicyFile {
    key: "prefix_routes_file",
    path: |settings| settings.prefix_routes_file.as_deref(),
    default_name: Some("prefix-routes.conf"),
    otherwise: "there are no prefix routes",
};
const NODE_NAMES: PolicyFile = PolicyFile {
    key: "node_name_map_name",
    path: |settings| settings.node_name_map_name.as_deref(),
    default_name: None,
    otherwise: "nodes go by their own descriptions",
};

pub(crate) struct PolicyLoader<'a> {
    pub(crate) invocation: &'a Invocation,
    pub(crate) finder: FileFinder<'a>,
    pub(crate) loaded: Loaded,
    /// The settings file, if it is YAML. `loaded` already holds its sections.
    pub(crate) yaml: Option<Document>,
}

impl PolicyLoader<'_> {
    pub(crate) fn load(mut self) -> Result<Loaded, ConfigError> {
        self.load_partitions()?;
        self.load_qos()?;
        if let Some(file) = self.read(&PREFIX_ROUTES)? {
            self.loaded.policy.prefix_routes = PrefixRoutes::parse(file.source())?;
        }
        if let Some(file) = self.read(&NODE_NAMES)? {
            self.loaded.policy.node_names = NodeNames::parse(file.source(), &mut self.loaded.notices)?;
        }
        self.loaded.policy.found_files = self.finder.found;
        Ok(self.loaded)
    }

    fn load_partitions(&mut self) -> Result<(), ConfigError> {
        if self.is_inline(yaml::PARTITIONS, &PARTITIONS)? {
            return Ok(());
        }
        if let Some(file) = self.read(&PARTITIONS)? {
            let Loaded { policy, notices, .. } = &mut self.loaded;
            policy.partitions = Partitions::parse(file.source(), notices)?;
            if !file.is_plain {
                let advice = "it needs UTF-8 with neither a byte-order mark nor carriage returns";
                notices.push(format!(
                    "{}: OpenSM could discard this file and open the fabric; {advice}",
                    file.path.display()
                ));
            }
        }
        // OpenSM's -c always writes the default file name. Any other name shows that the operator wants partitions.
        let is_chosen = |path: &&Path| {
            self.invocation.has_flag_for(PARTITIONS.key) || path.file_name() != PARTITIONS.default_name.map(OsStr::new)
        };
        match (PARTITIONS.path)(&self.loaded.settings).filter(is_chosen) {
            Some(path) if self.loaded.policy.partitions.is_open() => {
                Err(ConfigError::NoPartitions { path: path.into() })
            }
            _ => Ok(()),
        }
    }

    fn load_qos(&mut self) -> Result<(), ConfigError> {
        let is_inline = self.is_inline(yaml::QOS_POLICY, &QOS)?;
        if let Some(yaml) = &self.yaml {
            yaml.check_qos(&mut self.loaded)?;
        }
        if !self.loaded.settings.qos {
            if is_inline || self.invocation.has_flag_for(QOS.key) {
                self.loaded.notices.push("the QoS policy has no effect without the setting qos (-Q)".to_owned());
            }
            self.loaded.policy.qos = QosPolicy::default();
        } else if !is_inline {
            self.read_qos().map_err(|cause| ConfigError::QosPolicy(cause.into()))?;
        }
        Ok(())
    }

    fn read_qos(&mut self) -> Result<(), ConfigError> {
        if let Some(file) = self.read(&QOS)? {
            let Loaded { policy, notices, .. } = &mut self.loaded;
            policy.qos = QosPolicy::parse(file.source(), &policy.partitions, notices)?;
        }
        Ok(())
    }

    /// Whether a section of the YAML file replaces `file`. Naming a file as well is an error, because we cannot know
    /// which of the two the operator maintains.
    fn is_inline(&mut self, section: &str, file: &PolicyFile) -> Result<bool, ConfigError> {
        let Some(yaml) = self.yaml.as_ref().filter(|yaml| yaml.has(section)) else { return Ok(false) };
        let Some(path) = (file.path)(&self.loaded.settings) else { return Ok(true) };
        let Some(defaults) = self.default_paths(file, path).filter(|_| !self.invocation.has_flag_for(file.key)) else {
            let problem = format!("{} or its flag names {} as well; keep one of the two", file.key, path.display());
            return Err(yaml.error_in(section, &problem));
        };
        let unread = defaults.iter().filter(|path| !self.finder.is_simulation && path.exists());
        let notices =
            unread.map(|path| format!("{} is not read: the section {section} takes its place", path.display()));
        self.loaded.notices.extend(notices);
        Ok(true)
    }

    /// A file named by a flag must exist. A file named by opensm.conf need not, because OpenSM's `-c` names them all.
    fn read(&mut self, file: &PolicyFile) -> Result<Option<TextFile>, ConfigError> {
        let Some(path) = (file.path)(&self.loaded.settings) else { return Ok(None) };
        if self.invocation.has_flag_for(file.key) {
            return TextFile::read(path, MAX_POLICY_BYTES).map(Some);
        }
        if let Some(paths) = self.default_paths(file, path) {
            return self.finder.read_default(&paths, MAX_POLICY_BYTES);
        }
        let found = self.finder.read(path, MAX_POLICY_BYTES)?;
        if found.is_none() {
            let notice = format!("{} {} does not exist, so {}", file.key, path.display(), file.otherwise);
            self.loaded.notices.push(notice);
        }
        Ok(found)
    }

    /// Where to look, in order, if `path` is one of the file's default paths.
    fn default_paths(&self, file: &PolicyFile, path: &Path) -> Option<Vec<PathBuf>> {
        let mut paths = self.finder.default_paths(file.default_name?);
        let is_default = paths.iter().any(|default| default == path) || (file.path)(&Settings::default()) == Some(path);
        paths.sort_by_key(|default| default != path);
        is_default.then_some(paths)
    }
}
