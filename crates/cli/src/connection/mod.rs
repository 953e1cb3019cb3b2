//! The options and helpers of every command that talks to the daemon.

mod daemon;
mod search;

use std::io::{self, Write};
use std::time::Duration;

pub(crate) use daemon::Daemon;
use serde::Serialize;
use weft_api::commands::status::{Role, StatusReport, StatusRequest};
use weft_api::names::parse_guid;
use weft_api::protocol::{Request, Unparsed};
use weft_mad::Guid;

use super::{Failure, print};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct DaemonOptions {
    /// The daemon on the port with this GUID, if there are several
    #[arg(short, long, value_name = "GUID", value_parser = parse_guid)]
    guid: Option<Guid>,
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
        daemon.ask(request, self.timeout()).map_err(daemon::failure)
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
        search::daemons(self.guid)
    }

    /// The only daemon. Of several that share a subnet, the master, or else a standby with a replica.
    pub(crate) fn daemon(&self) -> Result<Daemon, Failure> {
        let mut daemons = self.daemons()?;
        let chosen = if daemons.len() == 1 { Some(0) } else { self.choose(&daemons) };
        let refusal = || {
            let choices = search::choices(&daemons);
            Failure::new(format!("several daemons are running; {choices}. They do not have one master"))
        };
        let index = chosen.ok_or_else(refusal)?;
        Ok(daemons.swap_remove(index))
    }

    /// `None` unless all daemons have the same master.
    fn choose(&self, daemons: &[Daemon]) -> Option<usize> {
        let reports = daemons.iter().map(|daemon| self.ask_of(daemon, &StatusRequest { skips_findings: true }).ok());
        let reports: Vec<StatusReport> = reports.collect::<Option<_>>()?;
        let master_of = |report: &StatusReport| match report.role {
            Role::Master => Some(report.port_guid),
            _ => report.other_managers.iter().find(|it| it.role == Role::Master).map(|it| it.port_guid),
        };
        let master = master_of(reports.first()?)?;
        let rank = |it: &StatusReport| (it.role != Role::Master, !it.replica.is_some_and(|replica| replica.in_step));
        let best = (0..reports.len()).min_by_key(|&index| rank(&reports[index]));
        best.filter(|_| reports.iter().all(|report| master_of(report) == Some(master)))
    }
}
