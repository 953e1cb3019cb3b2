//! The log on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Instant;

use parking_lot::Mutex;
use weft_text::{counted, escape};

use crate::limits::LIMITED_LOG_RATE;
use crate::rate::RateLimiter;

const MAX_QUOTED_CHARACTERS: usize = 400;

pub(crate) fn line(text: impl Display) {
    _ = io::stderr().write_all(format!("{}\n", escape(&text.to_string())).as_bytes());
}

/// Cuts a text whose length the client chooses.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// For the lines that a client can cause at any rate, so that it cannot fill the disk.
#[derive(Default)]
pub(crate) struct LimitedLog(Mutex<Budget>);

#[derive(Default)]
struct Budget {
    limiter: RateLimiter,
    omitted: u64,
}

impl LimitedLog {
    pub(crate) fn line(&self, text: impl Display) {
        let mut budget = self.0.lock();
        let is_admitted = budget.limiter.admit(LIMITED_LOG_RATE, Instant::now());
        if !is_admitted {
            budget.omitted += 1;
            return;
        }
        match std::mem::take(&mut budget.omitted) {
            0 => line(text),
            omitted => line(format_args!("{text} (after {} not logged)", counted(omitted, "refusal"))),
        }
    }
}
