//! Shows that a long command is at work, if standard error is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use weft_text::escape;

/// A command that ends within this time shows no progress.
const DELAY: Duration = Duration::from_millis(500);
const BETWEEN_REDRAWS: Duration = Duration::from_millis(100);

/// A progress line, which is cleared on drop.
pub(crate) struct Activity(ProgressBar);

impl Activity {
    pub(crate) fn start(what: &str) -> Self {
        let bar = ProgressBar::new_spinner();
        let activity = Self(bar);
        activity.set(what);
        if !activity.0.is_hidden() {
            activity.0.enable_steady_tick(BETWEEN_REDRAWS);
        }
        activity
    }

    pub(crate) fn set(&self, what: &str) {
        let what = escape(what);
        let line = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            if state.elapsed() >= DELAY {
                _ = write!(out, "{what}... {} s", state.elapsed().as_secs());
            }
        };
        let style = ProgressStyle::with_template("{line}").expect("the template is sound");
        self.0.set_style(style.with_key("line", line));
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
