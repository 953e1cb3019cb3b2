//! The LFTs that the switches should hold now, and which part of them is urgent.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{Lfts, SwitchGraph, SwitchId};
use weft_mad::{BlockNum, LftBlock, Lid, LidRange, PortNum};
use weft_routing::{Destination, DestinationKind, Engine, MigrationStep, MigrationSteps};

use super::{RoutePlan, Routed};
use crate::sweep::model::SubnetModel;
use crate::sweep::plan::{BATCH, TreePlan};

/// How far the last routes have been written.
#[derive(Clone, Debug, Default)]
pub(super) struct LftWrites {
    /// The first block that rebalancing has not reached. `None` once it has written all.
    next_block: Option<BlockNum>,
    /// The routes in force lead over a link that has gone, or the switches have none.
    are_routes_broken: bool,
    /// The LIDs that the routes in force may not lead to.
    new_lids: BTreeSet<LidRange>,
    /// The LIDs that have no routes until the engines end.
    waiting: BTreeSet<LidRange>,
    steps: Option<Steps>,
}

/// The way from the routes in force to the last routes.
#[derive(Clone, Debug)]
struct Steps {
    /// The tables of the step that is being written.
    tables: Lfts,
    left: MigrationSteps,
    count: usize,
    /// The ISLs that the former routes use, with those of any earlier routes that they had not yet replaced.
    former_graphs: Vec<Arc<SwitchGraph>>,
}

impl LftWrites {
    /// `former` is `None` unless the routes in force work.
    pub(super) fn note_routing(
        &mut self,
        former: Option<&Routed>,
        routed: &Routed,
        steps: Option<(Lfts, MigrationSteps)>,
    ) {
        self.next_block = Some(BlockNum(0));
        let mut former_graphs = self.steps.take().map(|steps| steps.former_graphs).unwrap_or_default();
        let Some(former) = former else {
            self.are_routes_broken = true;
            return;
        };
        let is_new = |destination: &&Destination| !former.inputs.has_destination_of(&routed.inputs, destination);
        self.new_lids.extend(routed.inputs.destinations.iter().filter(is_new).map(|destination| destination.lids));
        if let Some((tables, left)) = steps {
            former_graphs.retain(|earlier| !former.inputs.graph.has_isls_of(earlier));
            former_graphs.push(former.inputs.graph.clone());
            self.steps = Some(Steps { tables, count: left.len(), left, former_graphs });
        }
    }
}

impl RoutePlan {
    /// Whether the last routes lead to every switch, over ISLs that may still be used.
    pub(crate) fn are_routes_usable(&self) -> bool {
        let fits = |routed: &Routed| {
            let graph = &self.inputs().graph;
            graph.guids() == routed.inputs.graph.guids() && graph.has_isls_of(&routed.inputs.graph)
        };
        !self.is_outdated() || self.routed.as_ref().is_some_and(fits)
    }

    /// Whether the switches hold complete routes over ISLs that `graph` has.
    pub(super) fn do_routes_in_force_work(&self, graph: &SwitchGraph) -> bool {
        !self.writes.are_routes_broken
            && self.routed.as_ref().is_some_and(|routed| graph.has_isls_of(&routed.inputs.graph))
            && self.writes.steps.iter().flat_map(|steps| &steps.former_graphs).all(|former| graph.has_isls_of(former))
    }

    /// The last routes, or the present step towards them, if they are usable, and otherwise those in force. All have
    /// routes to the hosts as they are now. `None` before the first routing. `graph` has all ISLs.
    pub(crate) fn wanted_lfts(&mut self, model: &SubnetModel, graph: &SwitchGraph) -> Option<Lfts> {
        let is_usable = self.are_routes_usable();
        // An ISL has gone that the routes were moving off, so the remaining writes are a repair.
        if is_usable && self.has_steps() && !self.do_routes_in_force_work(graph) {
            self.abandon_steps();
            self.writes.are_routes_broken = true;
        }
        let last = &self.routed.as_ref()?.routes.tables;
        let next = self.writes.steps.as_ref().map_or(last, |steps| &steps.tables);
        let inputs = self.inputs();
        let mut tables = if is_usable { next.reshaped(&inputs.graph, self.top()) } else { entries_in_force(model) };
        self.writes.waiting.clear();
        if self.is_outdated() || self.has_steps() {
            self.patch_hosts(&mut tables);
        }
        let mut tables = self.virtual_lids.add_to(tables);
        self.virtual_lids.keep_unread(model, &mut tables);
        for &switch in model.unmanaged().iter().filter(|&&port| model.is_switch(port)) {
            let Some(switch) = tables.find(model.topology().node(switch.node).guid()) else { continue };
            for block in tables.blocks() {
                tables.set_cell(block, switch, model.lfts().row(block)[switch.index()]);
            }
        }
        Some(tables)
    }

    /// A host that the engines have not seen borrows the routes of a LID on the same switch. That adds no channel
    /// dependency, so the routes stay free of credit loops. Layered routes cannot be borrowed, since they need an SL.
    pub(super) fn patch_hosts(&mut self, tables: &mut Lfts) {
        let Some((routed, inputs)) = self.routed.as_ref().zip(self.current.as_ref()) else { return };
        let (known, new): (Vec<&Destination>, Vec<_>) =
            inputs.destinations.iter().partition(|destination| routed.inputs.has_destination_of(inputs, destination));
        let mut lenders = vec![Vec::new(); inputs.graph.switch_count()];
        for &destination in &known {
            set_last_hop(tables, inputs.with_current_egress(*destination));
            lenders[destination.switch.index()].push(destination);
        }
        for destination in new {
            let lenders = &mut lenders[destination.switch.index()];
            if lenders.iter().any(|lender| lender.kind == DestinationKind::Host) {
                lenders.retain(|lender| lender.kind == DestinationKind::Host);
            }
            if lenders.is_empty() || routed.routes.path_sls.is_layered() {
                self.writes.waiting.insert(destination.lids);
                continue;
            }
            let lender = lenders[destination.egress.index() % lenders.len()].lids.base();
            let ports = column(tables, lender);
            for lid in destination.lids.lids() {
                tables.set_column(lid, &ports);
            }
            set_last_hop(tables, inputs.with_current_egress(*destination));
            self.borrowed.insert(destination.lids);
        }
    }

    /// Whether a port with these LIDs must not come up yet, because nothing leads to it.
    pub(crate) fn is_waiting(&self, lids: LidRange) -> bool {
        self.awaits_routes() && self.writes.waiting.contains(&lids)
    }

    /// The part of `wanted` that must not wait: all of it if routes are broken, and otherwise the routes to hosts that
    /// are new, have come back or have gone.
    pub(crate) fn urgent_lfts(&self, model: &SubnetModel, wanted: &Lfts) -> Lfts {
        let differences = wanted.blocks().flat_map(|block| wanted.differences(model.lfts(), block));
        // Hosts get the SLs of layered routes at once, so those routes must not lag behind.
        let is_all_urgent = !self.has_steps() && (self.is_layered() || differences.take(BATCH + 1).count() <= BATCH);
        if self.writes.are_routes_broken || is_all_urgent {
            return wanted.clone();
        }
        let mut tables = entries_in_force(model);
        for destination in self.inputs().destinations.iter() {
            let is_new = self.writes.new_lids.contains(&destination.lids) || self.borrowed.contains(&destination.lids);
            for lid in destination.lids.lids() {
                if is_new {
                    tables.set_column(lid, &column(wanted, lid));
                } else {
                    tables.set_port(destination.switch, lid, wanted.port(destination.switch, lid));
                }
            }
        }
        self.virtual_lids.copy_urgent(wanted, &mut tables);
        tables
    }

    /// The LFTs after the next batch of rebalancing, and the block after that batch. `None` if no block is left.
    pub(crate) fn next_batch(&self, model: &SubnetModel, wanted: &Lfts) -> Option<(Lfts, BlockNum)> {
        let mut tables = model.lfts().clone();
        let mut next = self.writes.next_block?;
        let mut count = 0;
        for block in wanted.blocks().skip(next.index()) {
            for switch in wanted.differences(model.lfts(), block) {
                tables.set_cell(block, switch, wanted.row(block)[switch.index()]);
                count += 1;
            }
            tables.share_row(wanted, block);
            next = BlockNum(block.0 + 1);
            if count >= BATCH {
                break;
            }
        }
        (count > 0).then_some((tables, next))
    }

    /// Notes that the blocks before `block` are as close to the routes as they can get, and that others may not be.
    pub(crate) fn resume_at(&mut self, block: BlockNum) {
        self.writes.next_block = Some(block);
    }

    /// Whether the last routes have to be reached in steps.
    pub(crate) fn has_steps(&self) -> bool {
        self.writes.steps.is_some()
    }

    /// Begins the next step, once the switches hold the present one. Returns its number and the number of steps.
    pub(crate) fn begin_next_step(&mut self, trees: &mut TreePlan) -> Option<(usize, usize)> {
        self.resume_at(BlockNum(0));
        let mut steps = self.writes.steps.take()?;
        match steps.left.next()? {
            MigrationStep::Tables(tables) => steps.tables = tables,
            MigrationStep::Tree(tree) => trees.follow_routes(tree),
        }
        let steps = self.writes.steps.insert(steps);
        Some((steps.count - steps.left.len(), steps.count))
    }

    /// The rest of the last routes is then written as it is, in batches.
    pub(crate) fn abandon_steps(&mut self) {
        self.resume_at(BlockNum(0));
        self.writes.steps = None;
    }

    /// Whether the routes in force work, and are not yet the last routes.
    pub(super) fn is_rebalancing(&self) -> bool {
        !self.is_written() && !self.writes.are_routes_broken
    }

    pub(crate) fn is_written(&self) -> bool {
        self.writes.next_block.is_none()
    }

    /// Notes that the switches hold the last routes. Returns their engine.
    pub(crate) fn note_written(&mut self) -> Option<Engine> {
        self.virtual_lids.note_written();
        self.writes = LftWrites { waiting: std::mem::take(&mut self.writes.waiting), ..LftWrites::default() };
        self.routed.as_ref().map(|routed| routed.engine)
    }
}

pub(super) fn column(tables: &Lfts, lid: Lid) -> Vec<PortNum> {
    tables.row(BlockNum::of(lid)).column(lid, |_, port| port)
}

fn set_last_hop(tables: &mut Lfts, destination: Destination) {
    for lid in destination.lids.lids() {
        tables.set_port(destination.switch, lid, destination.egress);
    }
}

/// The model's LFTs, with the entries that route nothing cleared: those above LinearFDBTop, and all of a new switch
/// without traffic. An entry that is held back for a later round then drops its packets, and junk never takes effect.
pub(crate) fn entries_in_force(model: &SubnetModel) -> Lfts {
    let mut tables = model.lfts().clone();
    let highest = tables.top();
    for (switch, &guid) in (0..).map(SwitchId).zip(model.lfts().guids().iter()) {
        let Some(port) = model.find_switch(guid) else { continue };
        let is_in_use = model.is_programmed(port) || model.is_running(port.node);
        let top = model.topology().node(port.node).switch_info.top_in_force().filter(|_| is_in_use).unwrap_or_default();
        if top >= highest || !model.is_managed(port) {
            continue;
        }
        for block in tables.blocks().skip(BlockNum::of(top).index()) {
            if tables.row(block)[switch.index()] != LftBlock::EMPTY {
                for lid in block.lids().filter(|&lid| top < lid && lid <= highest) {
                    tables.set_port(switch, lid, PortNum::NONE);
                }
            }
        }
    }
    tables
}
