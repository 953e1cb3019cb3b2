//! Events for drains, disabled ports and hold-downs that begin or end.

use weft_api::event::{Cable, Event, EventKind};
use weft_api::names::{GuidText, NodeName, PortName};
use weft_mad::PortNum;
use weft_subnet::excluded::{Drain, ExcludedLinks, HoldDown, HoldDownCause, IslUsage, NamedPort, find_switch_port};
use weft_text::counted;

use super::wording::statement;
use crate::naming::Names;

/// Gives at most one event of each kind for switches, and one for cables.
pub(super) fn compare(names: &Names<'_>, old: &ExcludedLinks, new: &ExcludedLinks) -> Vec<Event> {
    let mut events = Vec::new();
    for (kind, state, with, without) in
        [(EventKind::Drained, "drained", new, old), (EventKind::Undrained, "no longer drained", old, new)]
    {
        // Disabling the far end of a drained ISL moves its drain there.
        let is_new = |drain: &&Drain| drain.ends().all(|end| !without.drains.contains_key(&end.key));
        let drains = with.drains.values().filter(is_new).filter(|drain| !drain.is_disabled);
        let (switches, cables): (Vec<&Drain>, Vec<_>) = drains.partition(|drain| drain.is_switch_drain());
        let switches = switches.iter().map(|drain| name(names, drain.port));
        let switches = Vec::from_iter(switches.map(|PortName { node, node_guid, .. }| NodeName { node, node_guid }));
        if !switches.is_empty() {
            let message = statement("switch", &switches, switches.len(), state);
            events.push(Event::new(kind, message).with_nodes(switches, Vec::new()));
        }
        events.extend(of_cables(kind, state, cables.iter().map(|drain| cable(names, drain.ends())).collect()));
    }
    for (kind, state, with, without) in
        [(EventKind::Disabled, "disabled", new, old), (EventKind::Enabled, "enabled", old, new)]
    {
        let is_new = |drain: &&Drain| without.drains.get(&drain.port.key).is_none_or(|it| !it.is_disabled);
        let drains = Vec::from_iter(with.drains.values().filter(|drain| drain.is_disabled).filter(is_new));
        let ports = Vec::from_iter(drains.iter().map(|drain| name(names, drain.port)));
        let cables = drains.iter().map(|drain| cable(names, drain.ends())).collect();
        events.extend(
            (!ports.is_empty())
                .then(|| Event::new(kind, statement("port", &ports, ports.len(), state)).with_cables(cables)),
        );
    }

    let held = Vec::from_iter(new.hold_downs.iter().filter(|hold| !old.hold_downs.iter().any(|it| is_same(it, hold))));
    let cables = held.iter().map(|hold| Cable { cause: Some(explain(names, new, hold)), ..cable(names, hold.ends) });
    events.extend(of_cables(EventKind::HeldDown, "held down", cables.collect()));
    let released = old.hold_downs.iter().filter(|hold| !new.hold_downs.iter().any(|it| is_same(it, hold)));
    let cables = released.map(|hold| cable(names, hold.ends));
    events.extend(of_cables(EventKind::Released, "no longer held down", cables.collect()));
    events
}

/// A prolonged hold-down counts as the same, so that a link that stays faulty has one event.
fn is_same(one: &HoldDown, other: &HoldDown) -> bool {
    one.ends.map(|end| end.key) == other.ends.map(|end| end.key)
}

fn explain(names: &Names<'_>, excluded_links: &ExcludedLinks, hold: &HoldDown) -> String {
    let isl =
        find_switch_port(names.topology, hold.ends[0].key).and_then(|port| excluded_links.isl_at(names.topology, port));
    let fault = match hold.cause {
        HoldDownCause::Flapping => format!("it has gone down {}", counted(hold.flaps as usize, "time")),
        HoldDownCause::LinkErrors => "it keeps reporting link errors".into(),
    };
    match isl.map(|isl| isl.usage) {
        Some(IslUsage::Hosts) => {
            format!("{fault}, but routes still use it, or hosts would be cut off")
        }
        _ => format!("{fault}, so routes avoid it for {} s", hold.length.as_secs()),
    }
}

fn of_cables(kind: EventKind, state: &str, cables: Vec<Cable>) -> Option<Event> {
    let cause = cables.first()?.cause.as_ref().filter(|_| cables.len() == 1).map(|cause| format!("; {cause}"));
    let message = statement("cable", &cables, cables.len(), state) + &cause.unwrap_or_default();
    Some(Event::new(kind, message).with_cables(cables))
}

fn cable(names: &Names<'_>, ends: impl IntoIterator<Item = NamedPort>) -> Cable {
    Cable::between(ends.into_iter().map(|end| name(names, end)))
}

/// An absent switch is called by its last known name.
fn name(names: &Names<'_>, NamedPort { key: at, name }: NamedPort) -> PortName {
    let node = names.topology.find(at.guid).map_or_else(|| name.to_string(), |id| names.name(id));
    let PortNum(port) = at.number;
    PortName::new(node, GuidText(at.guid), port)
}
