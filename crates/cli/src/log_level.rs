//! `weft log-level`.

use weft_api::commands::log_level::{LEVELS, Level, LevelInForce, LogLevelRequest};
use weft_text::escape;

use super::Failure;
use super::connection::DaemonOptions;

/// Show what the daemon logs, or set that until the next reload
#[derive(clap::Args)]
pub(crate) struct LogLevelArguments {
    /// error, info, verbose, debug or frames, each including those before it; or OpenSM's mask, such as 0x43
    #[arg(value_parser = parse_level)]
    level: Option<Level>,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(LogLevelArguments { level, connection }: LogLevelArguments) -> Result<(), Failure> {
    connection.show(&connection.ask(&LogLevelRequest { level })?, |LevelInForce { mask, levels, dump_files }| {
        let levels = if levels.is_empty() { "only changes of state".into() } else { escape(&levels.join(", ")) };
        format!("{mask:#04x}: {levels}{}\n", if *dump_files { "; dump files are written" } else { "" })
    })
}

fn parse_level(text: &str) -> Result<Level, String> {
    if let Some(last) = LEVELS.iter().position(|(name, _)| name.eq_ignore_ascii_case(text)) {
        return Ok(Level::Lines(LEVELS[..=last].iter().map(|(_, bit)| bit.bits()).sum()));
    }
    let mask = weft_text::parse_hex(text).or_else(|| text.parse().ok()).and_then(|mask| u8::try_from(mask).ok());
    let names = LEVELS.map(|(name, _)| name).join(", ");
    mask.map(Level::Mask).ok_or_else(|| format!("it must be one of {names}, or a mask from 0 to 0xff"))
}
