//! Follows a log that another process or thread writes, as `tail -f` does.

use std::path::PathBuf;

use super::eventually;

pub(crate) struct Log {
    path: PathBuf,
    /// How many bytes [`Self::expect`] has passed.
    seen: usize,
}

impl Log {
    pub(crate) fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), seen: 0 }
    }

    /// The whole log, which is empty until the file exists.
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.path).unwrap_or_default()).into_owned()
    }

    pub(crate) fn count(&self, wanted: &str) -> usize {
        self.text().matches(wanted).count()
    }

    /// The lines that have an ERR code.
    pub(crate) fn errors(&self) -> Vec<String> {
        self.text().lines().filter(|line| line.contains("ERR ")).map(str::to_owned).collect()
    }

    /// Waits until the whole log holds `wanted` at least `count` times.
    #[track_caller]
    pub(crate) fn wait_for_line(&self, wanted: &str, count: usize) {
        self.wait_until(wanted, || self.count(wanted) >= count);
    }

    /// Waits for any condition, and shows the log if the wait times out.
    #[track_caller]
    pub(crate) fn wait_until(&self, what: &str, mut is_true: impl FnMut() -> bool) {
        let outcome = eventually(|| is_true().then_some(()));
        assert!(outcome.is_some(), "still waiting for {what}:\n{}", self.text());
    }

    /// Waits for `wanted` to appear after whatever was last expected.
    #[track_caller]
    pub(crate) fn expect(&mut self, wanted: &str) -> &mut Self {
        let Some(offset) = eventually(|| self.text().get(self.seen..)?.find(wanted)) else {
            panic!("no {wanted:?} after byte {} of {}:\n{}", self.seen, self.path.display(), self.text());
        };
        self.seen += offset + wanted.len();
        self
    }
}
