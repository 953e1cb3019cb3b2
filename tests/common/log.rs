//! Follows a file that another process writes, as `tail -f` does.

use std::path::PathBuf;

use super::eventually;

pub struct Log {
    path: PathBuf,
    /// How many bytes [`Self::expect`] has passed.
    seen: usize,
}

impl Log {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), seen: 0 }
    }

    /// Empty until the file exists.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.path).unwrap_or_default()).into_owned()
    }

    pub fn count(&self, wanted: &str) -> usize {
        self.text().matches(wanted).count()
    }

    /// Waits for `wanted` to appear after whatever was last expected.
    #[track_caller]
    pub fn expect(&mut self, wanted: &str) -> &mut Self {
        let Some(offset) = eventually(|| self.text().get(self.seen..)?.find(wanted)) else {
            panic!("no {wanted:?} after byte {} of {}:\n{}", self.seen, self.path.display(), self.text());
        };
        self.seen += offset + wanted.len();
        self
    }
}
