//! Reads and writes the YAML form, which holds settings, partitions and the QoS policy in one file.

mod parse;
mod partitions;
mod qos;
mod settings;
mod tree;
mod write;

use std::path::Path;

use tree::{Fault, Node};

use crate::conf_file::Warnings;
use crate::files::TextFile;
use crate::settings::find_row;
use crate::source::Notices;
use crate::{ConfigError, Loaded, Policy, Settings, Source};

/// The size of the largest YAML file that is read.
pub const MAX_YAML_BYTES: usize = 4 << 20;

const VERSION: &str = "1";
const SETTINGS: &str = "settings";
pub(crate) const PARTITIONS: &str = "partitions";
pub(crate) const QOS_POLICY: &str = "qos_policy";

/// What a written file holds of the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingsShown {
    /// Those that are not at their defaults, with keys such as the M_Key in clear.
    ToReadBack,
    ChangedWithoutSecrets,
    AllWithoutSecrets,
}

impl SettingsShown {
    fn has_defaults(self) -> bool {
        self == Self::AllWithoutSecrets
    }
}

/// By its name.
pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"))
}

/// What the contents of a YAML file give, with no flags on top and no other file read.
pub fn parse_yaml(path_for_errors: &Path, bytes: &[u8]) -> Result<Loaded, ConfigError> {
    let file = TextFile::decode(path_for_errors, bytes, MAX_YAML_BYTES)?;
    let (mut loaded, document) = Document::read(file)?;
    document.check_qos(&mut loaded)?;
    Ok(loaded.finish())
}

/// A file that has been read, kept for the lines of what is found later.
pub(crate) struct Document {
    file: TextFile,
    root: Node,
}

impl Document {
    pub(crate) fn read(file: TextFile) -> Result<(Loaded, Self), ConfigError> {
        let root = parse::parse(file.source().text).map_err(|fault| error(file.source(), fault))?;
        let document = Self { file, root };
        let mut loaded = document.read_sections().map_err(|fault| document.error(fault))?;
        if let Some(section) = document.root.get(QOS_POLICY) {
            loaded.policy.qos = qos::read(section).map_err(|fault| document.qos_error(fault))?;
        }
        Ok((loaded, document))
    }

    fn read_sections(&self) -> Result<Loaded, Fault> {
        let (root, path) = (&self.root, &self.file.path);
        root.entries("YAML that starts with `version: 1`")?;
        match root.get("version") {
            Some(version) if version.text() == Some(VERSION) => {}
            Some(version) => return Err(version.fault(format!("this weftsm reads only version {VERSION}"))),
            None => return Err(root.fault(format!("the line `version: {VERSION}` is missing"))),
        }
        if let Some((key, _)) = root.entries("")?.iter().find(|(key, _)| key.text().and_then(find_row).is_some()) {
            return Err(key.fault(format!("a setting belongs under `{SETTINGS}:`")));
        }
        root.with_keys(&["version", SETTINGS, PARTITIONS, QOS_POLICY])?;

        let mut loaded = Loaded::default();
        if let Some(section) = root.get(SETTINGS) {
            let mut warnings = Warnings::default();
            loaded.settings = settings::read(section, &mut warnings)?;
            loaded.notices = warnings.into_notices(path);
        }
        if let Some(section) = root.get(PARTITIONS) {
            let mut warnings = Notices::new(path);
            loaded.policy.partitions = partitions::read(section, &mut warnings)?;
            loaded.notices.extend(warnings.into_notices());
        }
        Ok(loaded)
    }

    /// Checks the file's QoS policy against the partitions, which may have come from another file.
    pub(crate) fn check_qos(&self, Loaded { policy, notices, .. }: &mut Loaded) -> Result<(), ConfigError> {
        let Some(section) = self.root.get(QOS_POLICY) else { return Ok(()) };
        let mut warnings = Notices::new(&self.file.path);
        for fault in qos::check(section, &policy.qos, &policy.partitions).map_err(|fault| self.qos_error(fault))? {
            warnings.on_line(fault.line.unwrap_or(section.line), fault.problem);
        }
        notices.extend(warnings.into_notices());
        Ok(())
    }

    pub(crate) fn error_in(&self, section: &str, problem: String) -> ConfigError {
        self.error(self.root.nearest_to(section).fault(problem))
    }

    pub(crate) fn has(&self, section: &str) -> bool {
        self.root.get(section).is_some()
    }

    fn error(&self, fault: Fault) -> ConfigError {
        error(self.file.source(), fault)
    }

    fn qos_error(&self, fault: Fault) -> ConfigError {
        ConfigError::QosPolicy(self.error(fault).into())
    }
}

fn error(source: Source, Fault { line, problem }: Fault) -> ConfigError {
    let (line, problem) = (line.unwrap_or(1), problem.replace(char::is_control, " "));
    let text = source.text.lines().nth(line - 1).unwrap_or_default().to_lowercase();
    // Even a line that is no YAML, or has a slip in its name, may hold the M_Key.
    if ["pkey", "p_key", "qkey", "q_key"].iter().fold(text, |text, harmless| text.replace(harmless, "")).contains("key")
    {
        return ConfigError::BadText { path: source.path.into(), line, text: "(not shown)".into(), problem };
    }
    source.error(line, problem)
}

/// The YAML file that gives these settings, partitions and QoS policy. `unknown` becomes comments.
pub fn to_yaml(settings: &Settings, policy: &Policy, unknown: &[(String, String)], shown: SettingsShown) -> String {
    let Policy { partitions, qos, .. } = policy;
    let (mut settings, defaults) = (settings.clone(), Settings::default());
    let mut sections = Vec::new();
    // A section takes the place of the file that it came from.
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
