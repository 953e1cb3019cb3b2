//! The text of a policy file, and errors that point into it.

use std::path::Path;

use crate::ConfigError;
use crate::error::quoted;

#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub path: &'a Path,
    /// Decoded, without a byte-order mark, and with `\n` ending each line.
    pub text: &'a str,
}

impl Source<'_> {
    /// Lines count from 1.
    pub fn error(&self, line: usize, problem: impl Into<String>) -> ConfigError {
        let text = quoted(self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim());
        ConfigError::BadText { path: self.path.into(), line, text, problem: problem.into() }
    }
}
