//! `drain` and `undrain`.

use weft_api::commands::drain::{
    DrainListRequest, DrainOutcome, DrainRequest, ExclusionCause, ExclusionEntry, ExclusionList, ExclusionState,
    UndrainRequest,
};
use weft_api::protocol::{Refusal, RefusalKind};
use weft_fabric::{PortKey, PortRef};
use weft_mad::{Moment, PortNum};
use weft_reports::listings::drains::with_absent_switches;
use weft_reports::naming::{Named, Names};
use weft_sm::drains::DrainAction;
use weft_subnet::excluded::find_switch_port;

use super::Command;
use super::drain_order::{DrainOrder, warning_if_unstored};
use super::standbys::AwaitedStandbys;
use crate::servers::socket::caller::Caller;

impl Command for DrainRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        drain_or_undrain(caller, DrainAction::Drain, &self.name, self.force)
    }
}

impl Command for UndrainRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        drain_or_undrain(caller, DrainAction::Undrain, &self.name, false)
    }
}

impl Command for DrainListRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        Ok(ExclusionList { kept_out: entries(caller)?.into_iter().map(|(entry, _)| entry).collect() })
    }
}

fn entries(caller: &Caller<'_>) -> Result<Vec<(ExclusionEntry, Vec<PortKey>)>, Refusal> {
    let subnet = caller.subnet()?;
    let now = caller.view()?.observer.now().unwrap_or(Moment::START);
    Ok(weft_reports::listings::drains::entries(&subnet, now))
}

fn drain_or_undrain(
    caller: &Caller<'_>,
    action: DrainAction,
    name: &str,
    is_forced: bool,
) -> Result<DrainOutcome, Refusal> {
    let subnet = caller.managed_subnet()?;
    let topology = with_absent_switches(subnet.topology.clone(), &subnet.excluded_links);
    let observer = caller.view()?.observer;
    let names = Names::new(&topology);
    let (port, label) = target(&names, name)?;
    caller.log_order(format_args!("{} {label}", if action == DrainAction::Drain { "drain" } else { "undrain" }));
    let standbys = AwaitedStandbys::new(&observer);
    let changed = DrainOrder { caller, names: &names, port, label: &label, is_forced }.carry_out(action)?;
    let all = entries(caller)?;
    let standbys = standbys.wait(caller);
    let is_last_resort =
        |entry: &&ExclusionEntry| entry.hold_down.is_some() && entry.condition == ExclusionState::Needed;
    let resorts = all.iter().map(|(entry, _)| entry).filter(is_last_resort);
    let fault =
        |entry: &ExclusionEntry| if entry.cause == ExclusionCause::Flapping { "is flapping" } else { "has errors" };
    let mut warnings = Vec::from_iter(resorts.map(|entry| format!("hosts depend on {entry}, which {}", fault(entry))));
    let verdict = observer.observe().and_then(|seen| seen.overview.routing).unwrap_or_default();
    warnings.extend(verdict.failures.into_iter().chain(verdict.credit_loop));
    let is_empty = |port: PortRef| port.number != PortNum::MANAGEMENT && topology.peer(port).is_none();
    if action == DrainAction::Drain && find_switch_port(&topology, port).is_some_and(is_empty) {
        warnings.push(format!("{label} has no link; any ISL that comes up there will be drained"));
    }
    warnings.extend(warning_if_unstored(&observer));
    let kept_out = all.into_iter().filter(|(_, ports)| ports.contains(&port)).map(|(entry, _)| entry).collect();
    Ok(DrainOutcome { changed, kept_out, warnings, standbys })
}

/// The port to drain, and its name for messages. Port 0 stands for a whole switch.
fn target(names: &Names<'_>, name: &str) -> Result<(PortKey, String), Refusal> {
    let (port, label): (PortRef, _) = match names.find_one(name)? {
        Named::Node(id) => (id.port(PortNum::MANAGEMENT), names.node(id).to_string()),
        Named::Port(port) => (port, names.port(port).to_string()),
    };
    if !names.topology.node(port.node).is_switch() {
        let why = "only a switch, or a cable between two, can be drained";
        return Err(RefusalKind::Refused.because(format_args!("{label} is an HCA, which would be cut off: {why}")));
    }
    Ok((PortKey::of(names.topology, port), label))
}
