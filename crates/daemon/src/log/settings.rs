//! The log settings that can change while the log runs.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use parking_lot::RwLock;
use weft_config::LogMask;

use super::line::Line;

#[derive(Default)]
pub(super) struct LogSettings {
    mask: AtomicU8,
    max_size: AtomicU64,
    prefix: RwLock<Option<String>>,
}

impl LogSettings {
    pub(super) fn set(&self, mask: LogMask, max_size: Option<u64>, prefix: Option<String>) {
        self.mask.store((mask | LogMask::SYSTEM).bits(), Relaxed);
        self.max_size.store(max_size.unwrap_or(0), Relaxed);
        *self.prefix.write() = prefix.filter(|prefix| !prefix.is_empty());
    }

    pub(super) fn admits(&self, kind: LogMask) -> bool {
        self.mask.load(Relaxed) & kind.bits() != 0
    }

    pub(super) fn max_size(&self) -> Option<u64> {
        Some(self.max_size.load(Relaxed)).filter(|&size| size > 0)
    }

    /// A line from this thread, at this moment, with the prefix.
    pub(super) fn line(&self, kind: LogMask, message: &str) -> Line {
        match &*self.prefix.read() {
            Some(prefix) => Line::now(kind, &format!("{prefix}: {message}")),
            None => Line::now(kind, message),
        }
    }
}
