//! The text of a policy file, and errors and notices that name its lines.

use std::fmt::Display;
use std::path::Path;

use crate::ConfigError;
use crate::error::quoted;

#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub path: &'a Path,
    /// Decoded, without a byte-order mark, and with `\n` ending each line.
    pub text: &'a str,
}

impl<'a> Source<'a> {
    /// The numbered lines.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        (1..).zip(weft_text::lines(self.text))
    }

    /// Lines count from 1.
    pub fn error(&self, line: usize, problem: impl Into<String>) -> ConfigError {
        let text = quoted(weft_text::lines(self.text).nth(line.saturating_sub(1)).unwrap_or_default().trim());
        ConfigError::BadText { path: self.path.into(), line, text, problem: problem.into() }
    }
}

/// Collects the notices about one file. Beyond the first few, notices are only counted.
pub(crate) struct Notices<'a> {
    path: &'a Path,
    notices: Vec<String>,
    unlisted: usize,
}

impl<'a> Notices<'a> {
    const MAX_LISTED: usize = 10;

    pub(crate) fn new(path: &'a Path) -> Self {
        Self { path, notices: Vec::new(), unlisted: 0 }
    }

    pub(crate) fn on_line(&mut self, line: usize, warning: impl Display) {
        self.add(format_args!(":{line}: {warning}"));
    }

    /// For YAML, where a warning has a key path and no line.
    pub(crate) fn on_key(&mut self, key: impl Display, warning: impl Display) {
        self.add(format_args!(": {key}: {warning}"));
    }

    fn add(&mut self, after_path: impl Display) {
        if self.notices.len() < Self::MAX_LISTED {
            self.notices.push(format!("{}{after_path}", self.path.display()));
        } else {
            self.unlisted += 1;
        }
    }

    /// A notice about the whole file, which is always listed.
    pub(crate) fn on_file(&mut self, warning: impl Display) {
        self.notices.push(format!("{}: {warning}", self.path.display()));
    }

    pub(crate) fn into_notices(mut self) -> Vec<String> {
        if self.unlisted > 0 {
            self.on_file(not_shown(self.unlisted));
        }
        self.notices
    }
}

/// The line that stands for the notices beyond a limit.
pub(crate) fn not_shown(count: usize) -> String {
    format!("{} {} not shown", weft_text::counted(count, "more notice"), if count == 1 { "is" } else { "are" })
}
