//! Reads and writes opensm.conf.

mod entry;
mod warnings;

use std::path::Path;

use entry::Entry;
pub(crate) use warnings::Warnings;

use crate::files::{MAX_CONF_BYTES, TextFile};
use crate::settings::{Applies, Effect, ROWS, Row, find_row};
use crate::syntax::UNSET;
use crate::{ConfigError, Loaded, Settings};

/// The settings that the contents of an opensm.conf give, with no flags on top.
pub fn parse_conf(path_for_errors: &Path, bytes: &[u8]) -> Result<Loaded, ConfigError> {
    parse(&TextFile::decode(path_for_errors, bytes, MAX_CONF_BYTES)?).map(Loaded::finish)
}

pub(crate) fn parse(file: &TextFile) -> Result<Loaded, ConfigError> {
    let path = &file.path;
    let mut settings = Settings::default();
    let mut warnings = Warnings::default();
    let mut unknown = Vec::new();
    for (line, text) in (1..).zip(file.source().text.lines()) {
        let Some(entry) = Entry::parse(text) else { continue };
        let Some(row) = find_row(entry.key) else {
            // An unknown-key warning would show the secret, and the daemon would then remove the M_Key from the ports.
            if let Some(row) = ROWS.iter().find(|row| is_joined_to_its_secret(row, entry.key)) {
                let problem = "expected a space before the value".to_owned();
                return Err(ConfigError::BadLine { path: path.into(), line, key: row.key, problem });
            }
            warnings.unknown.push((Some(line), entry.key.to_owned()));
            unknown.push((entry.key.to_owned(), entry.value.to_owned()));
            continue;
        };
        row.field.set(&mut settings, entry.value).ok_or_else(|| ConfigError::BadLine {
            path: path.into(),
            line,
            key: row.key,
            problem: row.invalid_value(entry.value),
        })?;
        let is_after_mark = line == 1 && file.starts_with_byte_order_mark;
        if let Some(advice) = advice_for_opensm(row, entry, text, is_after_mark) {
            warnings.misread_by_opensm.push((line, advice));
        }
    }
    Ok(Loaded { settings, unknown, notices: warnings.into_notices(path), ..Loaded::default() })
}

fn is_joined_to_its_secret(row: &Row, word: &str) -> bool {
    row.field.is_secret()
        && word.strip_prefix(row.key).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// How to rewrite a valid line that OpenSM would read differently. A site may share the file with OpenSM, or go back.
fn advice_for_opensm(row: &Row, entry: Entry, line: &str, is_after_mark: bool) -> Option<String> {
    match row.field.opensm_spelling(entry.value) {
        Some(spelling) => Some(format!("`{} {spelling}`", entry.key)),
        None if !is_after_mark && entry.is_same_for_opensm(line) => None,
        None if entry.value.contains('#') => Some("a value without `#`".to_owned()),
        None => Some(format!("`{} VALUE`, with nothing before the key and only spaces after it", entry.key)),
    }
}

impl Settings {
    /// An opensm.conf that gives these settings. The text holds secrets, such as the M_Key, in clear.
    pub fn to_conf(&self) -> String {
        let mut lines = vec!["# Settings for weftsm, in the format of opensm.conf.".to_owned()];
        for group in ROWS.chunk_by(|one, next| one.group == next.group) {
            lines.push(format!("\n#\n# {}\n#", group[0].group));
            for row in group {
                lines.push(format!("\n# {}", row.help));
                match (row.effect, row.applies) {
                    (Effect::Active, Applies::Reload) => {}
                    (Effect::Active, Applies::Restart) => lines.push("# A change needs a restart.".to_owned()),
                    (Effect::Ignored, _) => lines.push("# No effect.".to_owned()),
                }
                match row.field.format(self).as_slice() {
                    [] => lines.push(format!("#{} {UNSET}", row.key)),
                    values => lines.extend(values.iter().map(|value| entry::line_for(row.key, value))),
                }
            }
        }
        lines.join("\n") + "\n"
    }
}
