//! The text of a policy file, and errors that point into it.

use std::fmt::Display;
use std::path::Path;

use crate::ConfigError;
use crate::error::quoted;
use crate::files::BYTE_ORDER_MARK;

#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub path: &'a Path,
    /// Decoded, without a byte-order mark, and with `\n` ending each line.
    pub text: &'a str,
}

impl<'a> Source<'a> {
    /// Each with its number. Files that were joined may have a byte-order mark before any of them.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        (1..).zip(self.text.lines().map(|line| line.trim_start_matches(BYTE_ORDER_MARK)))
    }

    /// Lines count from 1.
    pub fn error(&self, line: usize, problem: impl Into<String>) -> ConfigError {
        let text = quoted(self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim());
        ConfigError::BadText { path: self.path.into(), line, text, problem: problem.into() }
    }
}

/// The notices about one file, kept to a few however many of its lines deserve one.
pub(crate) struct Remarks<'a> {
    path: &'a Path,
    notices: Vec<String>,
    unlisted: usize,
}

impl<'a> Remarks<'a> {
    const MAX_LISTED: usize = 10;

    pub(crate) fn new(path: &'a Path) -> Self {
        Self { path, notices: Vec::new(), unlisted: 0 }
    }

    pub(crate) fn on_line(&mut self, line: usize, remark: impl Display) {
        if self.notices.len() < Self::MAX_LISTED {
            self.notices.push(format!("{}:{line}: {remark}", self.path.display()));
        } else {
            self.unlisted += 1;
        }
    }

    /// Always listed.
    pub(crate) fn on_file(&mut self, remark: impl Display) {
        self.notices.push(format!("{}: {remark}", self.path.display()));
    }

    pub(crate) fn into_notices(mut self) -> Vec<String> {
        if self.unlisted > 0 {
            self.on_file(format!("{} more notices are not shown", self.unlisted));
        }
        self.notices
    }
}
