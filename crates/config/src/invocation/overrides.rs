//! The settings that command-line flags override in the configuration file.

use std::fmt;

use crate::settings::Row;
use crate::{LogMask, Settings};

#[derive(Clone)]
pub(crate) enum Override {
    /// Take this row's value from these settings.
    Value(&'static Row, Box<Settings>),
    MoreVerbose,
    LogEverything,
}

impl Override {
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
