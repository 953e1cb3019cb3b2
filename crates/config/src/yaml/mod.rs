//! Reads and writes the YAML form, which holds settings, partitions and the QoS policy in one file.

#[macro_use]
mod mapping;
mod document;
mod partitions;
mod qos;
mod settings;
mod write;

use std::path::Path;

pub(crate) use document::Document;

use crate::files::TextFile;
use crate::{ConfigError, Loaded, Policy, Settings};

/// The size of the largest YAML file that is read.
pub const MAX_YAML_BYTES: usize = 4 << 20;

const VERSION: &str = "1";
const SETTINGS: &str = "settings";
pub(crate) const PARTITIONS: &str = "partitions";
pub(crate) const QOS_POLICY: &str = "qos_policy";

/// Which settings a written file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingsShown {
    /// The settings that differ from their defaults, with secrets such as the M_Key in clear.
    ToReadBack,
    ChangedWithoutSecrets,
    AllWithoutSecrets,
}

impl SettingsShown {
    fn has_defaults(self) -> bool {
        self == Self::AllWithoutSecrets
    }
}

/// Whether the file name ends in `.yaml` or `.yml`.
pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"))
}

/// What the contents of a YAML file give, with no flags on top and no other file read.
pub fn parse_yaml(path_for_errors: &Path, bytes: &[u8]) -> Result<Loaded, ConfigError> {
    let file = TextFile::decode(path_for_errors, bytes, MAX_YAML_BYTES)?;
    let (mut loaded, document) = Document::read(&file)?;
    document.check_qos(&mut loaded)?;
    Ok(loaded.finish())
}

/// The YAML file that gives these settings, partitions and QoS policy. `unknown` becomes comments.
pub fn to_yaml(settings: &Settings, policy: &Policy, unknown: &[(String, String)], shown: SettingsShown) -> String {
    let Policy { partitions, qos, .. } = policy;
    let mut settings = settings.clone();
    let defaults = Settings::default();
    let mut sections = Vec::new();
    // A section replaces the policy file that it came from.
    if !partitions.is_open() {
        settings.partition_config_file = defaults.partition_config_file;
        sections.push(partitions::write(partitions).lines_under(PARTITIONS));
    }
    if !qos.is_empty() {
        settings.qos_policy_file = defaults.qos_policy_file;
        sections.push(qos::write(qos).lines_under(QOS_POLICY));
    }
    let settings = [vec![format!("{SETTINGS}:")], settings::write(&settings, shown), settings::write_unknown(unknown)];
    let blocks = [vec![format!("version: {VERSION}")], settings.concat()].into_iter().chain(sections);
    blocks.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}
