//! The changes that flags make to the settings of the file.

use std::fmt;

use super::options::{CliOption, Takes, by_short};
use crate::error::invalid_value;
use crate::settings::{FILE, Radix, Row};
use crate::syntax::strip_hex_prefix;
use crate::{ConfigError, LogMask, Settings};

#[derive(Clone)]
pub(crate) enum Override {
    /// Take this row's value from these settings.
    Value(&'static Row, Box<Settings>),
    MoreVerbose,
    LogEverything,
}

impl Override {
    pub(super) fn parse(option: &CliOption, row: &'static Row, text: &str, radix: Radix) -> Result<Self, ConfigError> {
        let mut source = Box::<Settings>::default();
        match row.field.set(&mut source, &as_in_file(text, radix)) {
            Some(()) => Ok(Self::Value(row, source)),
            None => {
                let problem = invalid_value(row, text) + &wrong_case_hint(option, text).unwrap_or_default();
                Err(ConfigError::BadFlag { option: option.name(), problem })
            }
        }
    }

    pub(crate) fn apply(&self, settings: &mut Settings) {
        match self {
            Self::Value(row, source) => row.field.copy(source, settings),
            Self::MoreVerbose => settings.log_flags = settings.log_flags.more_verbose(),
            Self::LogEverything => {
                settings.log_flags = LogMask::all();
                settings.force_log_flush = true;
            }
        }
    }
}

impl fmt::Debug for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Value(row, _) => row.key,
            Self::MoreVerbose => "-v",
            Self::LogEverything => "-V",
        })
    }
}

fn as_in_file(text: &str, radix: Radix) -> String {
    match radix {
        Radix::Hexadecimal => format!("0x{}", strip_hex_prefix(text).unwrap_or(text)),
        Radix::Decimal => text.parse::<u64>().map_or_else(|_| text.to_owned(), |number| number.to_string()),
        Radix::AsInFile => text.to_owned(),
    }
}

/// A path after `-p` was meant for `-P`.
fn wrong_case_hint(option: &CliOption, text: &str) -> Option<String> {
    let capital = by_short(option.short.filter(char::is_ascii_lowercase)?.to_ascii_uppercase())?;
    let is_path = text.contains('/') || text.ends_with(".conf");
    (is_path && capital.takes == Takes::Value(FILE)).then(|| format!("; did you mean {}?", capital.name()))
}
