//! The order in which LIDs are routed, and how much traffic each one stands for.

use std::collections::BTreeMap;

use weft_fabric::SwitchId;
use weft_mad::Lid;

use super::allowed_paths::Ties;
use crate::load_kinds::{DestinationClass, LoadKind, OfferedLoad};
use crate::{Destination, DestinationKind, Problem};

/// How much more an HCA port sends and receives than a switch's port 0.
pub(crate) const HCA_WEIGHT: u32 = 16;

/// One LID to route.
#[derive(Clone, Copy)]
pub(crate) struct Task {
    pub destination: Destination,
    pub lid: Lid,
    pub class: DestinationClass,
    pub ties: Ties,
}

/// For each switch, the traffic that its ports send to each LID.
pub(crate) fn senders(problem: &Problem) -> Vec<OfferedLoad> {
    let mut senders = vec![OfferedLoad { by_hosts: 0, by_all: 1 }; problem.graph.switch_count()];
    for hca in problem.destinations.iter().filter(|destination| destination.kind != DestinationKind::Switch) {
        let is_host = class_of(problem, hca) <= DestinationClass::OtherHost;
        senders[hca.switch.index()] += OfferedLoad { by_hosts: is_host.into(), by_all: HCA_WEIGHT };
    }
    senders
}

impl Task {
    pub(crate) fn is_host(&self) -> bool {
        self.class <= DestinationClass::OtherHost
    }

    /// The LID's offset from the base LID of its port.
    pub(crate) fn offset(&self) -> usize {
        self.lid.index() - self.destination.lids.base().index()
    }

    pub(crate) fn load_kinds(&self) -> &'static [LoadKind] {
        self.class.load_kinds()
    }

    /// Whether the two tasks are balanced together.
    pub(crate) fn is_same_group(&self, other: &Self) -> bool {
        (self.class, self.offset()) == (other.class, other.offset())
    }
}

pub(crate) fn class_of(problem: &Problem, destination: &Destination) -> DestinationClass {
    let options = problem.options;
    let last_hop = (problem.graph.guids()[destination.switch.index()], destination.egress);
    match destination.kind {
        DestinationKind::Switch => DestinationClass::Switch,
        DestinationKind::Aggregation => DestinationClass::Uncounted,
        DestinationKind::Host if options.ignored_ports.contains(&last_hop) => DestinationClass::Uncounted,
        DestinationKind::Host if options.compute_nodes.contains(&destination.guid) => DestinationClass::Compute,
        DestinationKind::Host if options.io_nodes.contains(&destination.guid) => DestinationClass::Io,
        DestinationKind::Host if options.compute_nodes.is_empty() => DestinationClass::Compute,
        DestinationKind::Host => DestinationClass::OtherHost,
    }
}

/// Orders the tasks: the first LIDs of all ports of a class, then the second, and so on. Most programs use only the
/// first LIDs, so those must be balanced by themselves. Ports that are not in the routing order are sorted by the
/// `place` of their switch, since the ports of one switch balance best when they are routed together.
pub(crate) fn in_order<K: Ord>(problem: &Problem, place: impl Fn(SwitchId) -> K) -> Vec<Task> {
    let options = problem.options;
    let ordered = BTreeMap::from_iter(options.routing_order.iter().enumerate().rev().map(|(at, &guid)| (guid, at)));
    let mut tasks = Vec::new();
    for &destination in problem.destinations {
        let class = class_of(problem, &destination);
        tasks.extend(destination.lids.lids().map(|lid| Task { destination, lid, class, ties: Ties::First }));
    }
    tasks.sort_by_cached_key(|task| {
        let Destination { guid, switch, egress, .. } = task.destination;
        (task.class, task.offset(), ordered.get(&guid).copied().unwrap_or(usize::MAX), place(switch), egress, task.lid)
    });
    let by_switch = tasks.chunk_by_mut(|one, other| one.destination.switch == other.destination.switch);
    for (switches_before, neighbours) in by_switch.enumerate() {
        for task in neighbours {
            let is_ordered = ordered.contains_key(&task.destination.guid);
            task.ties = match options.scatter.filter(|scatter| !(scatter.skips_ordered && is_ordered)) {
                Some(scatter) => Ties::Scattered(u64::from(scatter.seed.get()) << 16 | u64::from(task.lid.0)),
                None if options.port_shifting => Ties::From(switches_before),
                None => Ties::First,
            };
        }
    }
    tasks
}
