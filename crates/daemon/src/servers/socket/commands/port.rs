//! `port`: disables, enables or resets a switch port, by a series of orders to the sweep.

use weft_api::commands::port::{PortAction, PortOutcome, PortRequest};
use weft_api::protocol::{Refusal, RefusalKind};
use weft_fabric::{PortKey, PortRef};
use weft_mad::{CapabilityMask, PortNum};
use weft_reports::check::is_disabled;
use weft_reports::listings::drains::with_absent_switches;
use weft_reports::naming::{Named, Names};
use weft_sm::drains::DrainAction;
use weft_subnet::Snapshot;
use weft_subnet::excluded::find_switch_port;

use super::Command;
use super::drain_order::{DrainOrder, warning_if_unstored};
use super::standbys::AwaitedStandbys;
use crate::servers::socket::caller::Caller;

impl Command for PortRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let subnet = caller.managed_subnet()?;
        let view = caller.view()?;
        let whole = view.events.cabling_of(&subnet).whole();
        let topology = with_absent_switches(whole.clone(), &subnet.excluded_links);
        let names = Names::new(&topology);
        let port = switch_port(&names, &subnet, &self)?;
        let name = names.port(port);
        // An order for a switch that is replaced or forgotten can end. A missing switch may still have the port down.
        if subnet.topology.get(port.node).is_none() && whole.get(port.node).is_some() {
            return Err(
                RefusalKind::Refused.because(format_args!("the SM cannot reach {name}, since its switch is missing"))
            );
        }
        let far = find_switch_port(&subnet.topology, name.key()).and_then(|port| subnet.topology.peer(port));
        let has_standby = far.is_some_and(|far| {
            far != subnet.sm_port && topology.port(far).info.capabilities().contains(CapabilityMask::IS_SM)
        });
        if has_standby && self.action == PortAction::Disable && !self.force {
            return Err(
                RefusalKind::Refused.because(format_args!("{name} leads to another SM; `--force` cuts that off"))
            );
        }
        let verb = match self.action {
            PortAction::Disable => "disable",
            PortAction::Enable => "enable",
            PortAction::Reset => "reset",
        };
        caller.log_order(format_args!("{verb} {name}"));

        let standbys = AwaitedStandbys::new(&view.observer);
        let order =
            DrainOrder { caller, names: &names, port: name.key(), label: &name.to_string(), is_forced: self.force };
        let changed = match self.action {
            PortAction::Disable => disable(&order, &subnet)?,
            PortAction::Enable => enable(&order, true)?,
            PortAction::Reset => {
                let mut drains = subnet.excluded_links.drains.values().filter(|drain| !drain.is_disabled);
                let was_drained = drains.any(|drain| drain.ends().any(|end| end.key == order.port));
                disable(&order, &subnet)?;
                enable(&order, !was_drained)?
            }
        };
        let warnings = warning_if_unstored(&view.observer).into_iter().collect();
        let cabled_to = topology.peer(port).map(|far| names.port(far));
        Ok(PortOutcome { port: name, cabled_to, changed, warnings, standbys: standbys.wait(caller) })
    }
}

/// A failure leaves the port as it was.
fn disable(order: &DrainOrder<'_>, subnet: &Snapshot) -> Result<bool, Refusal> {
    let is_isl = find_switch_port(&subnet.topology, order.port).is_some_and(|port| subnet.topology.is_isl(port));
    let is_new_drain = is_isl && order.carry_out(DrainAction::Drain)?;
    let outcome = match order.carry_out(DrainAction::Disable) {
        Ok(true) if is_disabled_now(order)? != Some(true) => {
            order.carry_out(DrainAction::Enable)?;
            Err(RefusalKind::Refused
                .because(format_args!("the switch has not disabled {}; the log may say why", order.label)))
        }
        outcome => outcome,
    };
    if outcome.is_err() && is_new_drain {
        order.carry_out(DrainAction::Undrain)?;
    }
    outcome
}

fn enable(order: &DrainOrder<'_>, undrains: bool) -> Result<bool, Refusal> {
    let has_changed = order.carry_out(DrainAction::Enable)?;
    if is_disabled_now(order)? == Some(true) {
        return Err(RefusalKind::Unavailable.because(format_args!("the switch has not enabled {}", order.label)));
    }
    if has_changed && undrains {
        order.carry_out(DrainAction::Undrain)?;
    }
    Ok(has_changed)
}

/// `None` if the switch is absent.
fn is_disabled_now(order: &DrainOrder<'_>) -> Result<Option<bool>, Refusal> {
    let topology = &order.caller.managed_subnet()?.topology;
    Ok(find_switch_port(topology, order.port).map(|port| is_disabled(topology, port)))
}

/// The switch port that `name` stands for: the far end if that is disabled, or if the named end is an HCA's.
fn switch_port(names: &Names<'_>, subnet: &Snapshot, request: &PortRequest) -> Result<PortRef, Refusal> {
    let PortRequest { name, action, .. } = request;
    let topology = names.topology;
    let is_on_switch = |port: &PortRef| topology.node(port.node).is_switch();
    let is_down = |port: &PortRef| {
        let key = PortKey::of(topology, *port);
        subnet.excluded_links.drains.get(&key).is_some_and(|drain| drain.is_disabled)
            || find_switch_port(&subnet.topology, key).is_some_and(|port| is_disabled(&subnet.topology, port))
    };
    // A switch that is replaced keeps its name while it has an order. Only the end of that order can mean the old one.
    let rank = |named: &Named| {
        let has_order = *action == PortAction::Enable && matches!(named, Named::Port(port) if is_down(port));
        (has_order, subnet.topology.get(named.node()).is_some())
    };
    if let Some(vport) = names.find_vport(name) {
        let (vport, port) = (names.endpoint(vport), names.port(vport.port));
        return Err(
            RefusalKind::Refused.because(format_args!("{vport} is a virtual port, and shares the link of {port}"))
        );
    }
    let mut best = names.find(name)?;
    let top = best.iter().map(rank).max();
    best.retain(|named| Some(rank(named)) == top);
    let named = match best[..] {
        [only] if topology.node(only.node()).is_switch() => only,
        _ => names.find_one(name)?,
    };
    let named = match named {
        Named::Port(port) if port.number != PortNum::MANAGEMENT => port,
        named if topology.node(named.node()).is_switch() => {
            let switch = names.node(named.node());
            return Err(RefusalKind::BadName.because(format_args!("name one of the switch's ports, as in {switch}:1")));
        }
        _ => names.find_end_port(name)?,
    };
    let mut ends = [named].into_iter().chain(topology.peer(named)).filter(is_on_switch);
    let port = ends.clone().find(is_down).or(ends.next());
    port.ok_or_else(|| RefusalKind::Refused.because(format_args!("{} is not cabled to a switch", names.port(named))))
}
