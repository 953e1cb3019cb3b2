//! Turns a master's triggers into work: marks what they make stale, and chooses the kind of sweep.

use weft_fabric::PortRef;

use super::state::{SweepState, Task};
use crate::Configuration;
use crate::control::SweepDepth;
use crate::sweep_triggers::{ReadDepth, SweepRequest, SweepTriggers};

/// What else has a say in the kind of sweep.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    /// The kind of sweep that the timer asks for, if it has expired.
    pub timer: Option<SweepDepth>,
    pub is_targeted_reload: bool,
    /// A reload has changed `virt_enabled`.
    pub changes_virtualization: bool,
}

/// Whether a reload needs only the writes that its changes call for. A reload that changes nothing is an operator's way
/// to ask for a heavy sweep, and a new priority may lead to a handover, which should rest on a fresh look at the fabric.
pub(super) fn is_targeted_reload(former: &Configuration, next: &Configuration) -> bool {
    !next.has_same_values(former) && next.settings.sm_priority == former.settings.sm_priority
}

/// Returns the kind of sweep to run, and the reason.
pub(super) fn apply_triggers(
    triggers: &SweepTriggers,
    Circumstances { timer, is_targeted_reload, changes_virtualization }: Circumstances,
    state: &mut SweepState,
) -> (SweepDepth, &'static str) {
    let sources: Vec<(PortRef, ReadDepth)> = trap_sources(triggers, state);
    for &(port, depth) in &sources {
        state.mark_stale(port, depth);
    }
    note_babbling_ports(triggers, &sources, state);
    for &(lid, number) in &triggers.unhealthy_ports {
        for source in Vec::from_iter(state.find_lid(lid)) {
            state.note_link_errors(source, number);
        }
    }
    if triggers.reloaded.is_some() {
        state.set_exclusion_suspended(false);
        state.compare_all();
        if changes_virtualization {
            state.end_ports().into_iter().for_each(|port| state.mark_vports_stale(port, ReadDepth::Ports));
        }
    }
    if triggers.local_port_changed {
        state.mark_stale(state.own_port(), ReadDepth::Ports);
    }
    for &guid in triggers.sm_ports.iter().chain(&triggers.other_master) {
        if let Some(port) = state.find_port(guid) {
            state.mark_stale(port, ReadDepth::Ports);
        }
    }
    let has_unknown_master = triggers.other_master.is_some_and(|guid| state.find_port(guid).is_none());
    let is_reload = triggers.reloaded.is_some();
    match timer {
        _ if is_reload && !is_targeted_reload => (SweepDepth::Heavy, "reload"),
        _ if triggers.request >= Some(SweepRequest::HeavySweep) => (SweepDepth::Heavy, "operator"),
        Some(depth) => (depth, "timer"),
        None if triggers.request.is_some() => (SweepDepth::Light, "operator"),
        None if sources.len() < triggers.trap_sources.len() => (SweepDepth::Light, "trap from an unknown LID"),
        None if has_unknown_master => (SweepDepth::Light, "poll from an unknown master"),
        None if is_reload => (SweepDepth::Targeted, "reload"),
        None if !sources.is_empty() || !triggers.unhealthy_ports.is_empty() => (SweepDepth::Targeted, "trap"),
        None if !triggers.drain_requests.is_empty() || !triggers.tenant_waiters.is_empty() => {
            (SweepDepth::Targeted, "operator")
        }
        None if triggers.local_port_changed => (SweepDepth::Targeted, "local port event"),
        None if triggers.has_events() => (SweepDepth::Targeted, "election"),
        None if !triggers.is_empty() => (SweepDepth::Targeted, "subnet administration"),
        None => (SweepDepth::Targeted, "retry"),
    }
}

fn trap_sources(triggers: &SweepTriggers, state: &SweepState) -> Vec<(PortRef, ReadDepth)> {
    triggers.trap_sources.iter().flat_map(|(&lid, &depth)| state.find_lid(lid).map(move |port| (port, depth))).collect()
}

/// A switch can report any of its ports as babbling. An HCA's trap counts only for the port that has the LID.
fn note_babbling_ports(triggers: &SweepTriggers, sources: &[(PortRef, ReadDepth)], state: &mut SweepState) {
    for &(lid, number) in &triggers.babbling_ports {
        let Some(&(source, _)) = sources.iter().find(|&&(port, _)| state.info(port).lid() == lid) else { continue };
        let port = if state.is_switch(source) { source.node.port(number) } else { source };
        if state.topology().node(port.node).has_port(port.number) {
            state.work[Task::Disable].insert(port);
        }
    }
}
