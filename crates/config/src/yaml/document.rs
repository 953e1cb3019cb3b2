//! Reads the top level of a YAML file, and turns the errors of serde_yaml into configuration errors.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};

use super::mapping::Keys;
use super::partitions::PartitionsSection;
use super::qos::QosSection;
use super::settings::SettingsSection;
use super::{PARTITIONS, QOS_POLICY, SETTINGS, VERSION};
use crate::conf_file::Warnings;
use crate::files::TextFile;
use crate::settings::find_row;
use crate::source::Notices;
use crate::visitors::{AnyShape, from_text, with_limits};
use crate::{ConfigError, Loaded, Source};

/// Far more than any configuration needs, because brackets in comments and in quoted text count too.
const MAX_OPEN_BRACKETS: usize = 1000;
/// An error message can quote a key or a value of any length.
const MAX_MESSAGE_CHARS: usize = 2000;

/// A YAML file that has been read. The checks that need other files come later.
pub(crate) struct Document {
    path: PathBuf,
    keys: Keys,
}

impl Document {
    pub(crate) fn read(file: &TextFile) -> Result<(Loaded, Self), ConfigError> {
        let source = file.source();
        refuse_control_characters(source)?;
        refuse_deep_brackets(source)?;
        refuse_repeated_anchors(source)?;
        let mut keys = Keys::new(["version", SETTINGS, PARTITIONS, QOS_POLICY]);
        let mut is_in_qos = false;
        let root = AnyShape(Root { source, keys: &mut keys, is_in_qos: &mut is_in_qos });
        let (result, tally) = with_limits(|| root.deserialize(serde_yaml::Deserializer::from_str(source.text)));
        let mut loaded = result.map_err(|error| {
            let error = config_error(source, &error);
            if is_in_qos { ConfigError::QosPolicy(error.into()) } else { error }
        })?;
        loaded.policy.qos.restore_numeric_names(&loaded.policy.partitions);
        if tally.has_octal {
            let path = source.path.display();
            loaded.notices.push(format!("{path}: {QOS_POLICY}: a number with a leading 0 is read as octal"));
        }
        Ok((loaded, Self { path: file.path.clone(), keys }))
    }

    /// Checks the file's QoS policy against the partitions, which may have come from another file.
    pub(crate) fn check_qos(&self, Loaded { policy, notices, .. }: &mut Loaded) -> Result<(), ConfigError> {
        policy.qos.restore_numeric_names(&policy.partitions);
        let mut warnings = Vec::new();
        let checked = policy.qos.check(&policy.partitions, &mut warnings);
        checked.map_err(|problem| ConfigError::QosPolicy(self.error_in(QOS_POLICY, &problem).into()))?;
        notices.extend(warnings.iter().map(|warning| format!("{}: {QOS_POLICY}: {warning}", self.path.display())));
        Ok(())
    }

    /// The error has no line, because serde_yaml gives locations only while it is reading.
    pub(crate) fn error_in(&self, section: &str, problem: &str) -> ConfigError {
        ConfigError::BadFile { path: self.path.clone(), problem: format!("{section}: {problem}") }
    }

    pub(crate) fn has(&self, section: &str) -> bool {
        self.keys.has(section)
    }
}

/// serde_yaml refuses most control characters too, but without a line.
fn refuse_control_characters(source: Source) -> Result<(), ConfigError> {
    let is_control = |c: char| c.is_control() && c != '\t' || matches!(c, '\u{fffe}' | '\u{ffff}');
    match source.lines().find(|(_, text)| text.contains(is_control)) {
        Some((line, _)) => Err(error_on_line(source, line, "found a control character; expected text".into())),
        None => Ok(()),
    }
}

/// serde_yaml applies its own limit on nesting only after it has scanned the whole file, and each open bracket slows
/// the scan. Closing brackets in quoted text can hide nesting from this count: such a file is refused too, but slowly.
fn refuse_deep_brackets(source: Source) -> Result<(), ConfigError> {
    let mut open = 0usize;
    for (line, text) in source.lines() {
        for byte in text.bytes() {
            match byte {
                b'[' | b'{' => open += 1,
                b']' | b'}' => open = open.saturating_sub(1),
                _ => continue,
            }
            if open > MAX_OPEN_BRACKETS {
                return Err(error_on_line(
                    source,
                    line,
                    format!("more than {MAX_OPEN_BRACKETS} open brackets, the limit"),
                ));
            }
        }
    }
    Ok(())
}

/// After a repeated anchor, serde_yaml resolves aliases to the value of another anchor, and reports no error.
fn refuse_repeated_anchors(source: Source) -> Result<(), ConfigError> {
    let mut anchors = BTreeSet::new();
    for (line, text) in source.lines() {
        if anchors_in(text).any(|anchor| !anchors.insert(anchor)) {
            return Err(error_on_line(source, line, "this anchor is defined twice; give each its own name".into()));
        }
    }
    Ok(())
}

/// Each `&name` that starts a value, and so is not part of a comment or of a text such as `"R &D"`.
fn anchors_in(line: &str) -> impl Iterator<Item = &str> {
    unquoted_words(line)
        .take_while(|&(_, word)| !word.starts_with('#'))
        .filter_map(|(starts_value, word)| word.strip_prefix('&').filter(|_| starts_value))
}

/// The words outside quotes, each with whether it starts a value. A quote within a value, as in `19" rack`, is text.
fn unquoted_words(line: &str) -> impl Iterator<Item = (bool, &str)> {
    const SEPARATORS: [char; 7] = [' ', '\t', '[', ']', '{', '}', ','];
    let mut rest = line;
    let mut starts_value = true;
    std::iter::from_fn(move || {
        loop {
            let text = rest.trim_start_matches(SEPARATORS);
            starts_value |= rest[..rest.len() - text.len()].contains(['[', '{', ',']);
            let first = text.chars().next()?;
            if starts_value && matches!(first, '"' | '\'') {
                rest = text[1..].split_once(first)?.1;
                continue;
            }
            let (word, after) = text.split_at(text.find(SEPARATORS).unwrap_or(text.len()));
            let item = (starts_value, word);
            // A tag or an anchor is followed by the value that it belongs to.
            starts_value = word.ends_with(':') || word == "-" || starts_value && word.starts_with(['!', '&']);
            rest = after;
            return Some(item);
        }
    })
}

fn config_error(source: Source, error: &serde_yaml::Error) -> ConfigError {
    let problem = error.to_string().replace(char::is_control, " ").chars().take(MAX_MESSAGE_CHARS).collect();
    match error.location() {
        // An error at the end of the file is located after the last line.
        Some(location) => error_on_line(source, location.line().min(source.lines().count()).max(1), problem),
        None => ConfigError::BadFile { path: source.path.into(), problem },
    }
}

/// Quotes the line, unless it may hold a secret. Even a line that is invalid or misspelt may hold the M_Key.
fn error_on_line(source: Source, line: usize, problem: String) -> ConfigError {
    let mut text = source.lines().nth(line - 1).map(|(_, text)| text.to_lowercase()).unwrap_or_default();
    for harmless in ["pkey", "p_key", "qkey", "q_key"] {
        text = text.replace(harmless, "");
    }
    if text.contains("key") {
        return ConfigError::BadText { path: source.path.into(), line, text: "(not shown)".into(), problem };
    }
    source.error(line, problem)
}

struct Root<'a> {
    source: Source<'a>,
    keys: &'a mut Keys,
    /// Stays true if reading fails in the QoS policy, whose errors have an ERR code of their own.
    is_in_qos: &'a mut bool,
}

impl Root<'_> {
    fn accept_key(&mut self, key: &str) -> Result<&'static str, String> {
        match find_row(key) {
            Some(_) => Err(format!("the setting {key} belongs under `{SETTINGS}:`")),
            None => self.keys.accept(key),
        }
    }
}

impl<'de> Visitor<'de> for Root<'_> {
    type Value = Loaded;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "YAML that starts with `version: {VERSION}`")
    }

    refuse_scalars!();

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Loaded, A::Error> {
        let mut loaded = Loaded::default();
        let mut settings_warnings = Warnings::default();
        let mut partition_warnings = Notices::new(self.source.path);
        while let Some(key) = map.next_key_seed(from_text(|key| self.accept_key(key)))? {
            match key {
                SETTINGS => loaded.settings = map.next_value_seed(AnyShape(SettingsSection(&mut settings_warnings)))?,
                PARTITIONS => {
                    let section = PartitionsSection(&mut partition_warnings);
                    loaded.policy.partitions = map.next_value_seed(AnyShape(section))?;
                }
                QOS_POLICY => {
                    *self.is_in_qos = true;
                    loaded.policy.qos = map.next_value_seed(AnyShape(QosSection))?;
                    *self.is_in_qos = false;
                }
                _ => map.next_value_seed(from_text(check_version))?,
            }
        }
        if !self.keys.has("version") {
            return Err(A::Error::custom(format!("the line `version: {VERSION}` is missing")));
        }
        loaded.notices = settings_warnings.into_notices(self.source.path);
        loaded.notices.extend(partition_warnings.into_notices());
        Ok(loaded)
    }
}

fn check_version(text: &str) -> Result<(), String> {
    if text == VERSION { Ok(()) } else { Err(format!("this weftsm reads only version {VERSION}")) }
}
