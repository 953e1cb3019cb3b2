//! The daemon's side of `weft`'s commands. A handler gathers what its command needs, and leaves the rest to `reports`.

mod drain;
mod drain_order;
mod events;
mod forget;
mod handover;
mod partition;
mod poller;
mod port;
mod queries;
mod settings;
mod standbys;
mod sweep;

use serde_json::value::RawValue;
use weft_api::commands as api;
use weft_api::protocol::{self, Refusal, RefusalKind, Request};

use super::caller::{Caller, encode};

/// How the daemon answers a request. It runs on the client's own thread.
trait Command: Request {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal>;
}

/// The handler of one command.
pub(super) struct Handler {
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

pub(super) const HANDLERS: &[Handler] = &[
    Handler::of::<api::check::CheckRequest>(),
    Handler::of::<api::check::SecurityCheckRequest>(),
    Handler::of::<api::counters::CountersRequest>(),
    Handler::of::<api::drain::DrainRequest>(),
    Handler::of::<api::drain::DrainListRequest>(),
    Handler::of::<api::drain::UndrainRequest>(),
    Handler::of::<api::events::EventsRequest>(),
    Handler::of::<api::forget::ForgetRequest>(),
    Handler::of::<api::groups::GroupsRequest>(),
    Handler::of::<api::handover::HandoverRequest>(),
    Handler::of::<api::job::JobRequest>(),
    Handler::of::<api::keys::KeysRequest>(),
    Handler::of::<api::links::LinksRequest>(),
    Handler::of::<api::log_level::LogLevelRequest>(),
    Handler::of::<api::map::MapRequest>(),
    Handler::of::<api::metrics::MetricsRequest>(),
    Handler::of::<api::metrics::MetricsTextRequest>(),
    Handler::of::<api::nodes::NodesRequest>(),
    Handler::of::<api::partition::PartitionRequest>(),
    Handler::of::<api::partitions::DefinitionsRequest>(),
    Handler::of::<api::partitions::ExportRequest>(),
    Handler::of::<api::partitions::PartitionsRequest>(),
    Handler::of::<api::path::PathRequest>(),
    Handler::of::<api::plan::PlanRequest>(),
    Handler::of::<api::plan::ReroutePlanRequest>(),
    Handler::of::<api::port::PortRequest>(),
    Handler::of::<api::priority::PriorityRequest>(),
    Handler::of::<api::reload::ReloadRequest>(),
    Handler::of::<api::status::StatusRequest>(),
    Handler::of::<api::sweep::SweepRequest>(),
    Handler::of::<api::topology::TopologyRequest>(),
];

/// Rewords the refusal of an unknown name, if a node of that name has gone.
fn explain_absence(caller: &Caller<'_>, refusal: Refusal) -> Refusal {
    let explanation = refusal
        .unknown_name
        .as_deref()
        .and_then(|name| caller.view().ok()?.events.cabling_of(&*caller.subnet().ok()?).explain_absence(name));
    explanation.map_or(refusal, |cause| RefusalKind::BadName.because(cause))
}
