//! The options and helpers of every command that talks to the daemon.

mod daemon;
pub(crate) mod search;

use std::io::{self, Write};
use std::time::Duration;

pub(crate) use daemon::{ask_with_progress, follow};
use serde::Serialize;
use weft_api::daemon::Daemon;
use weft_api::names::parse_guid;
use weft_api::protocol::{Request, Unparsed};
use weft_mad::Guid;

use super::progress::Activity;
use super::{Failure, print};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct DaemonChoice {
    /// The daemon on the port with this GUID, if there are several
    #[arg(short, long, value_name = "GUID", value_parser = parse_guid)]
    pub guid: Option<Guid>,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct DaemonOptions {
    #[command(flatten)]
    choice: DaemonChoice,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// How long to wait for the daemon
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
}

impl DaemonOptions {
    pub(crate) fn ask<R: Request>(&self, request: &R) -> Result<R::Answer, Failure> {
        self.ask_of(&self.daemon()?, request)
    }

    pub(crate) fn ask_of<R: Request>(&self, daemon: &Daemon, request: &R) -> Result<R::Answer, Failure> {
        ask_with_progress(daemon, request, self.timeout()).map_err(daemon::failure)
    }

    /// Prints the answer as JSON with `--json`, and otherwise as `text` formats it.
    pub(crate) fn show<T: Serialize>(&self, answer: &T, text: impl FnOnce(&T) -> String) -> Result<(), Failure> {
        print(&if self.json { serde_json::to_string_pretty(answer)? + "\n" } else { text(answer) })
    }

    /// Prints an answer's warnings, unless the JSON has them.
    pub(crate) fn warn(&self, warnings: &[String]) {
        for warning in warnings.iter().filter(|_| !self.json) {
            _ = writeln!(io::stderr(), "weft: warning: {}", weft_text::escape(warning));
        }
    }

    /// Prints the daemon's JSON on one line. Indenting an answer about every port would take longer than getting it.
    pub(crate) fn pass_on(&self, request: impl Request) -> Result<(), Failure> {
        print(self.ask(&Unparsed(request))?.get())?;
        print("\n")
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout)
    }

    /// The running daemons. Fails if there is none.
    pub(crate) fn daemons(&self) -> Result<Vec<Daemon>, Failure> {
        search::daemons(self.choice.guid)
    }

    pub(crate) fn daemon(&self) -> Result<Daemon, Failure> {
        let daemons = self.daemons()?;
        let _activity = (daemons.len() > 1).then(|| Activity::start(daemon::WAITING));
        search::one_of(daemons, self.timeout())
    }
}
