//! Judges a step by every path that a packet can take while any subset of its writes has landed.

use std::collections::BTreeSet;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;
use weft_routing::multicast::SpanningTree;
use weft_routing::{Destination, MigrationPlan, MigrationStep, PacketLoss};

use crate::brute_force::{Egress, Wait, has_cycle, neighbour, trace};
use crate::changes::Change;
use crate::subnet::Subnet;

#[derive(Debug, PartialEq)]
pub(crate) enum Fault {
    ForwardingLoop,
    Hole,
    CreditLoop,
    SplitTree,
    WrongEnd,
}

/// Holes and split trees are faults only if the plan claims to lose no packet. A packet that the held routes do not
/// deliver may be lost.
pub(crate) fn check(subnet: &Subnet, change: &Change, plan: MigrationPlan) -> Result<(), Fault> {
    let mut tables = change.held.tables.clone();
    let mut tree = change.held.tree.clone();
    for step in plan.steps {
        let before = tables.clone();
        match step {
            MigrationStep::Tables(next) => tables = next,
            MigrationStep::Tree(next) if next.component_count() > 1 => return Err(Fault::SplitTree),
            MigrationStep::Tree(next) => tree = next,
        }
        check_mixes(subnet, [&before, &tables], &tree, plan.loss)?;
    }
    if tables == change.planned.tables && tree == change.planned.tree { Ok(()) } else { Err(Fault::WrongEnd) }
}

pub(crate) fn check_mixes(
    subnet: &Subnet,
    tables: [&Lfts; 2],
    tree: &SpanningTree,
    loss: PacketLoss,
) -> Result<(), Fault> {
    let graph = &subnet.graph;
    let mut waits = BTreeSet::new();
    for (lid, destination) in subnet.lids() {
        let mut walk = Walk { subnet, tables, lid, destination, loss, waits: &mut waits, done: BTreeSet::new() };
        let end = Some((destination.switch, destination.egress));
        for from in graph.switches() {
            let [before, after] = tables.map(|it| trace(graph, it, from, lid).and_then(|mut path| path.pop()));
            // A packet that looped before the step is not the step's fault.
            if before == end || (after == end && before.is_some()) {
                walk.follow(from, &mut Vec::new(), before == end)?;
            }
        }
    }
    for (switch, ports) in graph.switches().zip(tree.ports()) {
        for source in graph.isls(switch).iter().filter(|isl| ports.contains(isl.port)) {
            let others = ports.iter().filter(|&port| port != source.port);
            waits.extend(others.map(|port| (0, (source.to, source.to_port), (switch, port))));
        }
    }
    if has_cycle(waits) { Err(Fault::CreditLoop) } else { Ok(()) }
}

struct Walk<'a> {
    subnet: &'a Subnet,
    tables: [&'a Lfts; 2],
    lid: Lid,
    destination: &'a Destination,
    loss: PacketLoss,
    waits: &'a mut BTreeSet<Wait>,
    /// The egresses whose every continuation has been followed, and whether the packet had to arrive.
    done: BTreeSet<(Egress, bool)>,
}

impl Walk<'_> {
    fn follow(&mut self, switch: SwitchId, path: &mut Vec<Egress>, must_arrive: bool) -> Result<(), Fault> {
        if path.iter().any(|egress| egress.0 == switch) {
            return Err(Fault::ForwardingLoop);
        }
        for egress in self.tables.map(|it| (switch, it.port(switch, self.lid))) {
            let Some(next) = neighbour(&self.subnet.graph, egress) else {
                let arrives = egress == (self.destination.switch, self.destination.egress);
                if must_arrive && !arrives && self.loss == PacketLoss::None {
                    return Err(Fault::Hole);
                }
                continue;
            };
            self.waits.extend(path.last().map(|&last| (0, last, egress)));
            if !self.done.contains(&(egress, must_arrive)) {
                path.push(egress);
                self.follow(next, path, must_arrive)?;
                path.pop();
                self.done.insert((egress, must_arrive));
            }
        }
        Ok(())
    }
}
