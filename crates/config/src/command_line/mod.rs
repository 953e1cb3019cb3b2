//! The command line: `getopt` rewrites it, clap parses it, and each option then acts on the [`Invocation`] in turn.

mod getopt;
mod options;
#[cfg(test)]
mod reference;
mod values;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::ArgMatches;
pub use options::command;
use options::{Action, CliOption, DEBUG_KEYS, OPTIONS};
use values::parse_value;
use weft_text::parse_integer;

use crate::error::quoted;
use crate::invocation::Override;
use crate::settings::{Radix, ValueSource, find_row};
use crate::syntax::TRUE;
use crate::{ConfigError, Invocation, Simulate};

#[derive(Clone, Debug)]
pub enum Request {
    /// Print this text, which ends in a newline, and exit: the help or the version.
    Print(String),
    Run(Invocation),
}

/// Checks a command line that starts with the program's name. Reads no file.
pub fn parse_args(args: impl IntoIterator<Item = OsString>) -> Result<Request, ConfigError> {
    let getopt::Rewritten { args, notices } = getopt::rewrite(args.into_iter().skip(1))?;
    let matches = match command().try_get_matches_from(args) {
        Ok(matches) => matches,
        Err(error) if error.use_stderr() => return Err(ConfigError::Usage(error.to_string())),
        Err(text) => return Ok(Request::Print(text.to_string())),
    };
    let mut invocation = Invocation { notices, ..Invocation::default() };
    for (option, value) in in_given_order(&matches) {
        act(&mut invocation, option, value)?;
    }
    Ok(Request::Run(invocation))
}

fn in_given_order(matches: &ArgMatches) -> impl Iterator<Item = (&'static CliOption, &OsStr)> {
    let mut uses = Vec::new();
    for option in OPTIONS.iter() {
        if let (Some(positions), Some(values)) = (matches.indices_of(option.long), matches.get_raw(option.long)) {
            uses.extend(positions.zip(values).map(|(position, value)| (position, option, value)));
        }
    }
    uses.sort_by_key(|&(position, ..)| position);
    uses.into_iter().map(|(_, option, value)| (option, value))
}

fn act(invocation: &mut Invocation, option: &CliOption, value: &OsStr) -> Result<(), ConfigError> {
    let text = value.to_string_lossy();
    let invalid = || ConfigError::BadFlag {
        option: option.name(),
        problem: format!("invalid value {}; expected {}", quoted(&text), option.expected()),
    };
    let path = || if value.is_empty() { Err(invalid()) } else { Ok(PathBuf::from(value)) };
    let overrides = &mut invocation.overrides;
    match option.action {
        Action::Set(row, ValueSource::Constant(text)) => {
            overrides.push(parse_value(option, row, text, Radix::AsInFile)?)
        }
        Action::Set(row, ValueSource::Argument { radix, .. }) => {
            overrides.push(parse_value(option, row, &text, radix)?)
        }
        Action::Verbose => overrides.push(Override::MoreVerbose),
        Action::LogEverything => overrides.push(Override::LogEverything),
        Action::Debug => {
            let level = parse_integer(&text).and_then(|level| usize::try_from(level).ok()).ok_or_else(invalid)?;
            match DEBUG_KEYS.get(level).and_then(|key| find_row(key)) {
                Some(row) => overrides.push(parse_value(option, row, TRUE, Radix::AsInFile)?),
                // Versions of OpenSM have had other levels, and all of them start with any.
                None => invocation.notices.push(format!("-d{level} has no effect; expected {}", option.expected())),
            }
        }
        Action::Config => invocation.config = Some(path()?),
        Action::CreateConfig => invocation.create_config = Some(path()?),
        Action::Pidfile => invocation.pidfile = Some(path()?),
        Action::Once => invocation.once = true,
        Action::Simulate if value.is_empty() => invocation.simulate = Some(Simulate::Demo),
        Action::Simulate => invocation.simulate = Some(Simulate::File(value.into())),
        // clap has already printed the help or the version.
        Action::Help | Action::Version => {}
    }
    Ok(())
}
