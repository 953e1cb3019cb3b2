//! `weft drain`: lists what is drained or held down, whether or not it is on the fabric.

use weft_api::commands::drain::{ExclusionCause, ExclusionEntry, ExclusionState, HoldDownEntry};
use weft_fabric::{PortKey, PortRef, Topology};
use weft_mad::{Moment, NodeInfo, NodeType, PortNum};
use weft_subnet::Snapshot;
use weft_subnet::excluded::{Drain, ExcludedIsl, ExcludedLinks, HoldDown, HoldDownCause, IslUsage, find_switch_port};
use weft_text::natural_key;

use crate::naming::Names;

/// Every drain and hold-down, each with the ports that it applies to.
pub fn entries(subnet: &Snapshot, now: Moment) -> Vec<(ExclusionEntry, Vec<PortKey>)> {
    let topology = with_absent_switches(subnet.topology.clone(), &subnet.excluded_links);
    let excluded_links = &subnet.excluded_links;
    let names = Names::new(&topology);
    let name = |at: PortKey| find_switch_port(&topology, at).map(|port| names.port(port));
    let condition = |isls: &[&ExcludedIsl], is_present: bool| match () {
        () if isls.iter().any(|isl| isl.usage == IslUsage::Hosts) => ExclusionState::Needed,
        () if isls.is_empty() && !is_present => ExclusionState::Absent,
        () if excluded_links.is_rerouting => ExclusionState::Moving,
        () => ExclusionState::Idle,
    };
    let of_drain = |drain: &Drain| {
        let isls = Vec::from_iter(excluded_links.isls.iter().filter(|isl| drain.covers(isl)));
        let switch = topology.find(drain.port.key.guid).filter(|_| drain.is_switch_drain()).map(|id| names.node(id));
        // No route uses a cable between two ports of one switch, so it is never among the excluded ISLs.
        let is_loop = |port: PortRef| subnet.topology.peer(port).is_some_and(|far| far.node == port.node);
        let is_present =
            find_switch_port(&subnet.topology, drain.port.key).is_some_and(|it| switch.is_some() || is_loop(it));
        let mut ports = Vec::from_iter(drain.ends().map(|end| end.key));
        for end in isls.iter().flat_map(|isl| isl.ends) {
            ports.extend((!ports.contains(&end)).then_some(end));
        }
        let ends = ports.iter().filter(|_| switch.is_none()).filter_map(|&at| name(at)).collect();
        let condition = condition(&isls, is_present);
        let cause = if drain.is_disabled { ExclusionCause::Disabled } else { ExclusionCause::Drained };
        (ExclusionEntry { switch, ends, cause, condition, hold_down: None }, ports)
    };
    let of_hold_down = |&HoldDown { ends, cause, flaps, length, until }: &HoldDown| {
        let ports = ends.map(|end| end.key);
        let condition = condition(&Vec::from_iter(excluded_links.isls.iter().filter(|isl| isl.ends == ports)), false);
        let length_seconds = length.as_secs();
        let remaining_seconds = (until - now).as_secs();
        let hold_down = Some(HoldDownEntry { flaps, length_seconds, remaining_seconds });
        let ends = ports.into_iter().filter_map(name).collect();
        let cause = match cause {
            HoldDownCause::Flapping => ExclusionCause::Flapping,
            HoldDownCause::LinkErrors => ExclusionCause::LinkErrors,
        };
        (ExclusionEntry { switch: None, ends, cause, condition, hold_down }, ports.into())
    };
    let mut entries = Vec::from_iter(excluded_links.drains.values().map(of_drain));
    entries.extend(excluded_links.hold_downs.iter().map(of_hold_down));
    entries.sort_by_cached_key(|(entry, _)| (entry.switch.is_none(), natural_key(&entry.to_string())));
    entries
}

/// Adds the absent switches that a drain or hold-down names, without cables, so that their names can be looked up.
pub fn with_absent_switches(mut topology: Topology, excluded_links: &ExcludedLinks) -> Topology {
    let held_down = excluded_links.hold_downs.iter().flat_map(|hold_down| hold_down.ends);
    for end in excluded_links.drains.values().flat_map(Drain::ends).chain(held_down) {
        let mut info = NodeInfo::default();
        info.set_node_type(NodeType::Switch).set_node_guid(end.key.guid).set_port_count(PortNum::NONE.0 - 1);
        if let Some(id) = topology.add_node(info) {
            topology.node_mut(id).description = end.name;
            topology.port_mut(id.port(PortNum::MANAGEMENT)).guid = end.key.guid;
        }
    }
    topology
}
