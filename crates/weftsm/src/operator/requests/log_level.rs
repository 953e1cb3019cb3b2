//! `log-level`.

use serde::{Deserialize, Serialize};
use weft_config::LogMask;

use crate::daemon::Adjustment;
use crate::operator::socket::{Caller, Refusal, Request};

/// Each includes those before it. The dump files of [`LogMask::ROUTING`] are no level of the log, and have no name.
pub const LEVELS: [(&str, LogMask); 5] = [
    ("error", LogMask::ERROR),
    ("info", LogMask::INFO),
    ("verbose", LogMask::VERBOSE),
    ("debug", LogMask::DEBUG),
    ("frames", LogMask::FRAMES),
];

#[derive(Serialize, Deserialize)]
pub struct LogLevel {
    pub level: Option<Level>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// OpenSM's, all of it.
    Mask(u8),
    /// The bits of the lines. Whether dump files are written stays as it is.
    Lines(u8),
}

#[derive(Serialize, Deserialize)]
pub struct LevelInForce {
    pub mask: u8,
    /// The names of the levels that are on.
    pub levels: Vec<String>,
    pub dump_files: bool,
}

impl Request for LogLevel {
    const COMMAND: &'static str = "log-level";
    type Answer = LevelInForce;

    fn changes_anything(&self) -> bool {
        self.level.is_some()
    }

    fn answer(self, caller: &Caller<'_>) -> Result<LevelInForce, Refusal> {
        let in_force = || caller.view().map(|view| view.configuration.settings.log_flags);
        if let Some(level) = self.level {
            let mask = match level {
                Level::Mask(bits) => LogMask::from_bits_retain(bits),
                Level::Lines(bits) => LogMask::from_bits_retain(bits) | in_force()? & LogMask::ROUTING,
            };
            caller.daemon.adjust(Adjustment::LogMask(mask), caller.asker)?;
        }
        let mask = in_force()?;
        let levels = LEVELS.iter().filter(|(_, bit)| mask.contains(*bit)).map(|(name, _)| name.to_string());
        Ok(LevelInForce { mask: mask.bits(), levels: levels.collect(), dump_files: mask.contains(LogMask::ROUTING) })
    }
}
