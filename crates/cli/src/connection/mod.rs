//! The options and helpers of every command that talks to the daemon.

mod search;

use std::ops::ControlFlow;
use std::time::Duration;

use search::Daemon;
use serde::Serialize;
use serde::de::DeserializeOwned;
use weft_api::client::{ClientError, Interim};
use weft_api::names::parse_guid;
use weft_api::protocol::Request;
use weft_mad::Guid;
use weft_text::escape;

use super::progress::Activity;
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
        self.ask_of(self.daemon()?, request).map_err(failure)
    }

    /// Passes each part of a stream to `take`, until `take` breaks or the daemon ends the stream. There is no timeout.
    pub(crate) fn follow<P: DeserializeOwned>(
        &self,
        request: &impl Request,
        mut take: impl FnMut(P) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let mut malformed = None;
        let ended = self.daemon()?.client.ask(request, Duration::MAX, &mut |interim| {
            let Interim::Part(part) = interim else { return ControlFlow::Continue(()) };
            let part = serde_json::from_str(part.get()).map_err(|cause| malformed = Some(cause));
            part.map_or(ControlFlow::Break(()), &mut take)
        });
        match (ended, malformed) {
            (_, Some(cause)) => Err(Failure::new(format!("the daemon's answer is not understood: {cause}"))),
            (Ok(_) | Err(ClientError::Abandoned), None) => Ok(()),
            (Err(ClientError::Closed), None) => Err(Failure::new("the daemon has stopped")),
            (Err(cause), None) => Err(failure(cause)),
        }
    }

    /// Prints the answer as JSON with `--json`, and otherwise as `text` formats it.
    pub(crate) fn show<T: Serialize>(&self, answer: &T, text: impl FnOnce(&T) -> String) -> Result<(), Failure> {
        print(&if self.json { serde_json::to_string_pretty(answer)? + "\n" } else { text(answer) })
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout)
    }

    /// The running daemons. Fails if there is none.
    pub(crate) fn daemons(&self) -> Result<Vec<Daemon>, Failure> {
        search::daemons(self.guid)
    }

    pub(crate) fn ask_of<R: Request>(&self, daemon: Daemon, request: &R) -> Result<R::Answer, ClientError> {
        let activity = Activity::start("Waiting for the daemon");
        daemon.client.ask(request, self.timeout(), &mut |interim| {
            if let Interim::Progress(what) = interim {
                activity.set(what);
            }
            ControlFlow::Continue(())
        })
    }

    fn daemon(&self) -> Result<Daemon, Failure> {
        <[Daemon; 1]>::try_from(self.daemons()?)
            .map(|[only]| only)
            .map_err(|several| Failure::new(format!("several daemons are running; {}", search::choices(&several))))
    }
}

fn failure(cause: ClientError) -> Failure {
    Failure::new(escape(&cause.to_string()))
}
