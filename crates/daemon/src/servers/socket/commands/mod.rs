//! The daemon's side of `weft`'s commands. A handler gathers what its command needs, and leaves the rest to `reports`.

mod drain;
mod events;
mod handover;
mod queries;
mod settings;
mod sweep;
mod poller;

use serde_json::value::RawValue;
use weft_api::commands as api;
use weft_api::protocol::{self, Refusal, RefusalKind, Request};

use super::caller::{Caller, encode};

/// How the daemon answers a request. It runs on the client's own thread.
trait Command: Request {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal>;
}

/// What answers one command.
pub struct Handler {
    pub(super) command: &'static str,
    pub(super) run: fn(&[u8], &Caller<'_>) -> Result<Box<RawValue>, Refusal>,
}

impl Handler {
    const fn of<R: Command>() -> Self {
        Self {
            command: R::COMMAND,
            run: |line, caller| {
                let request: R = protocol::parse(line)?;
                caller.role.permit(&request)?;
                encode(&request.answer(caller).map_err(|refusal| explain_absence(caller, refusal))?)
            },
        }
    }
}

pub const HANDLERS: &[Handler] = &[
    Handler::of::<api::check::Check>(),
    Handler::of::<api::counters::Counters>(),
    Handler::of::<api::drain::Drain>(),
    Handler::of::<api::drain::Drained>(),
    Handler::of::<api::drain::Undrain>(),
    Handler::of::<api::events::ListEvents>(),
    Handler::of::<api::groups::Groups>(),
    Handler::of::<api::handover::Handover>(),
    Handler::of::<api::links::Links>(),
    Handler::of::<api::log_level::LogLevel>(),
    Handler::of::<api::map::Map>(),
    Handler::of::<api::metrics::Metrics>(),
    Handler::of::<api::nodes::Nodes>(),
    Handler::of::<api::partitions::Partitions>(),
    Handler::of::<api::path::Path>(),
    Handler::of::<api::plan::Plan>(),
    Handler::of::<api::priority::Priority>(),
    Handler::of::<api::reload::Reload>(),
    Handler::of::<api::status::Status>(),
    Handler::of::<api::sweep::Sweep>(),
    Handler::of::<api::topology::Topology>(),
];

/// Rewords the refusal of an unknown name, if a node of that name has gone.
fn explain_absence(caller: &Caller<'_>, refusal: Refusal) -> Refusal {
    let explanation = refusal.unknown_name.as_deref().and_then(|name| {
        let lost = caller.view().ok()?.events.lost_cables();
        weft_reports::absent::explain_absence(&caller.subnet().ok()?.topology, &lost, name)
    });
    explanation.map_or(refusal, |cause| RefusalKind::BadName.because(cause))
}
