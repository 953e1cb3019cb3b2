//! `weft log-level`: shows or sets the log mask.

use serde::{Deserialize, Serialize};
use weft_config::LogMask;

use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct LogLevelRequest {
    pub level: Option<Level>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// OpenSM's whole log mask.
    Mask(u8),
    /// Only the mask's bits for log lines. The bit for dump files stays as it is.
    Lines(u8),
}

#[derive(Serialize, Deserialize)]
pub struct LevelInForce {
    pub mask: u8,
    /// The names of the levels that are on.
    pub levels: Vec<String>,
    pub dump_files: bool,
}

impl Request for LogLevelRequest {
    const COMMAND: &'static str = "log-level";
    type Answer = LevelInForce;

    fn changes_anything(&self) -> bool {
        self.level.is_some()
    }
}

/// Each level includes those before it. [`LogMask::ROUTING`] is absent because it selects dump files, not lines.
pub const LEVELS: [(&str, LogMask); 5] = [
    ("error", LogMask::ERROR),
    ("info", LogMask::INFO),
    ("verbose", LogMask::VERBOSE),
    ("debug", LogMask::DEBUG),
    ("frames", LogMask::FRAMES),
];
