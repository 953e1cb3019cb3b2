//! The order in which LIDs are routed, and what each counts for.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use weft_fabric::SwitchId;
use weft_mad::Lid;

use super::loads::Traffic;
use super::terms::Ties;
use crate::{Destination, DestinationKind, Problem};

/// How much more an adapter sends and receives than a switch's own port.
pub const ADAPTER_WEIGHT: u32 = 16;

/// One LID to route.
#[derive(Clone, Copy)]
pub struct Task {
    pub destination: Destination,
    pub lid: Lid,
    pub class: Class,
    pub ties: Ties,
}

/// Each class is balanced before the next is routed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Compute,
    Io,
    OtherHost,
    /// An aggregation node, or a host on an ignored port.
    Uncounted,
    Switch,
}

impl Class {
    /// The accounts that the traffic to a LID counts in. It is balanced in the first, and its other entries in the last.
    pub fn accounts(self) -> &'static [Traffic] {
        match self {
            Self::Compute | Self::Io | Self::OtherHost => &[Traffic::Hosts, Traffic::Adapters],
            Self::Uncounted => &[Traffic::Adapters],
            Self::Switch => &[Traffic::Switches],
        }
    }

    /// By [`Traffic`]: 1 for those accounts, and 0 for the others.
    pub fn weights(self) -> [u32; 3] {
        Traffic::ALL.map(|traffic| self.accounts().contains(&traffic).into())
    }
}

/// What some ports send to a LID.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sent {
    by_hosts: u32,
    by_all: u32,
}

impl Sent {
    /// By [`Traffic`].
    #[inline]
    pub fn by_account(self, [hosts, adapters, switches]: [u32; 3]) -> [u64; 3] {
        [self.by_hosts * hosts, self.by_all * adapters, self.by_all * switches].map(u64::from)
    }
}

impl AddAssign for Sent {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = Self { by_hosts: self.by_hosts + other.by_hosts, by_all: self.by_all + other.by_all };
    }
}

/// By switch.
pub fn senders(problem: &Problem) -> Vec<Sent> {
    let mut senders = vec![Sent { by_hosts: 0, by_all: 1 }; problem.graph.switch_count()];
    for adapter in problem.destinations.iter().filter(|destination| destination.kind != DestinationKind::Switch) {
        let is_host = class_of(problem, adapter) <= Class::OtherHost;
        senders[adapter.switch.index()] += Sent { by_hosts: is_host.into(), by_all: ADAPTER_WEIGHT };
    }
    senders
}

impl Task {
    pub fn is_host(&self) -> bool {
        self.class <= Class::OtherHost
    }

    /// The LID's place among those of its port.
    pub fn offset(&self) -> usize {
        self.lid.index() - self.destination.lids.base().index()
    }

    pub fn accounts(&self) -> &'static [Traffic] {
        self.class.accounts()
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        (self.class, self.offset()) == (other.class, other.offset())
    }
}

pub fn class_of(problem: &Problem, destination: &Destination) -> Class {
    let (options, gate) = (problem.options, (problem.graph.guids()[destination.switch.index()], destination.exit));
    match destination.kind {
        DestinationKind::Switch => Class::Switch,
        DestinationKind::Aggregation => Class::Uncounted,
        DestinationKind::Host if options.ignored_ports.contains(&gate) => Class::Uncounted,
        DestinationKind::Host if options.compute_nodes.contains(&destination.guid) => Class::Compute,
        DestinationKind::Host if options.io_nodes.contains(&destination.guid) => Class::Io,
        DestinationKind::Host if options.compute_nodes.is_empty() => Class::Compute,
        DestinationKind::Host => Class::OtherHost,
    }
}

/// The first LIDs of all ports of a class, then the second, and so on: most programs use only the first, so these must
/// be balanced by themselves. After the routing order, ports go by the `place` of their switch, since those of one
/// switch balance best when they are routed together.
pub fn in_order<K: Ord>(problem: &Problem, place: impl Fn(SwitchId) -> K) -> Vec<Task> {
    let options = problem.options;
    let ordered = BTreeMap::from_iter(options.routing_order.iter().enumerate().rev().map(|(at, &guid)| (guid, at)));
    let mut tasks = Vec::new();
    for &destination in problem.destinations {
        let class = class_of(problem, &destination);
        tasks.extend(destination.lids.lids().map(|lid| Task { destination, lid, class, ties: Ties::First }));
    }
    tasks.sort_by_cached_key(|task| {
        let Destination { guid, switch, exit, .. } = task.destination;
        (task.class, task.offset(), ordered.get(&guid).copied().unwrap_or(usize::MAX), place(switch), exit, task.lid)
    });
    let by_switch = tasks.chunk_by_mut(|one, other| one.destination.switch == other.destination.switch);
    for (switches_before, neighbours) in by_switch.enumerate() {
        for task in neighbours {
            let is_ordered = ordered.contains_key(&task.destination.guid);
            task.ties = match options.scatter.filter(|scatter| !(scatter.spares_ordered && is_ordered)) {
                Some(scatter) => Ties::Scattered(u64::from(scatter.seed.get()) << 16 | u64::from(task.lid.0)),
                None if options.port_shifting => Ties::From(switches_before),
                None => Ties::First,
            };
        }
    }
    tasks
}
