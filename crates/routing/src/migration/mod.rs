//! Orders the change from one set of working routes to another, so that no credit loop forms during the LFT writes.
//!
//! Old and new routes can wait for each other's credits although neither set has a loop. So a step changes only the
//! entries whose new turns close no cycle with the turns that are still in use.

mod turns;

use std::collections::{BTreeMap, BTreeSet};

use turns::{ActiveTurns, ChannelPair};
use weft_fabric::{Lfts, SwitchGraph, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use crate::change::{LidSet, changed_entries};
use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;
use crate::search::column;
use crate::{Destination, DestinationKind, Progress, Routes};

/// After this many rounds, the entries that still wait are treated as stuck.
const MAX_ROUNDS: usize = 32;

#[derive(Clone, Copy)]
pub struct Migration<'a> {
    /// A graph with the ISLs of both sets of routes.
    pub graph: &'a SwitchGraph,
    pub destinations: &'a [Destination],
    /// What the switches hold. The tables have the shape of the planned ones.
    pub held: &'a Lfts,
    pub held_tree: &'a SpanningTree,
    pub planned: &'a Routes,
    pub progress: &'a Progress,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MigrationPlan {
    pub steps: Vec<MigrationStep>,
    pub loss: PacketLoss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketLoss {
    None,
    /// Some steps remove routes or cut the multicast tree.
    Some,
}

/// The writes of a step may take effect in any order, but all before those of the next step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MigrationStep {
    Tables(Lfts),
    /// Old branches must be removed before new ones are added.
    Tree(SpanningTree),
}

type Entry = (SwitchId, Lid);

impl Migration<'_> {
    /// The steps up to the planned routes. `None` unless both sets of routes are free of credit loops on a single VL.
    ///
    /// If no entry can move, routes are removed and their packets dropped until the new ones fit: first the waiting
    /// entries for switches, then the branches that the multicast tree is to lose, and last the waiting entries for
    /// HCAs.
    ///
    /// Also `None` after a cancel, which does not mean that the planned routes may be written at once.
    pub fn steps(&self) -> Option<MigrationPlan> {
        if self.planned.verified.get().is_none() || !self.planned.path_sls.is_sl0_only() {
            return None;
        }
        let channels = &Channels::new(self.graph);
        let mut state = State::new(self, channels)?;
        let of_switches = self.destinations.iter().filter(|it| it.kind == DestinationKind::Switch);
        let of_switches = LidSet::from_iter(of_switches.flat_map(|it| it.lids.lids()));

        let mut rounds = 0..MAX_ROUNDS;
        let mut advance = |state: &mut State| {
            for _ in self.progress.until_cancelled(rounds.by_ref()) {
                let tree_moved = state.move_tree();
                let entries_moved = state.round();
                if !tree_moved && !entries_moved {
                    break;
                }
            }
            (!self.progress.is_cancelled()).then_some(())
        };
        advance(&mut state)?;
        let is_done = state.waiting.is_empty() && state.tree == self.planned.tree;
        let loss = if is_done { PacketLoss::None } else { PacketLoss::Some };
        state.clear(|lid| of_switches.contains(lid));
        advance(&mut state)?;
        state.cut_tree();
        advance(&mut state)?;
        state.clear(|_| true);
        // All that is left of the old routes is a part of the new ones.
        if !state.waiting.is_empty() {
            state.steps.push(MigrationStep::Tables(self.planned.tables.clone()));
        }
        if state.tree != self.planned.tree {
            state.steps.push(MigrationStep::Tree(self.planned.tree.clone()));
        }
        (!self.progress.is_cancelled()).then_some(MigrationPlan { steps: state.steps, loss })
    }
}

/// The fabric after the steps so far.
struct State<'a> {
    migration: &'a Migration<'a>,
    channels: &'a Channels,
    tables: Lfts,
    tree: SpanningTree,
    turns: ActiveTurns<'a>,
    /// The entries that have yet to change. Those nearest to their destination come first, since the other routes lead
    /// through them.
    waiting: Vec<Entry>,
    steps: Vec<MigrationStep>,
}

impl<'a> State<'a> {
    fn new(migration: &'a Migration<'a>, channels: &'a Channels) -> Option<Self> {
        let &Migration { graph, held, held_tree, planned, progress, .. } = migration;
        let is_in_force = |lid: Lid| lid.is_unicast() && lid <= held.top();
        let lids = held.blocks().flat_map(BlockNum::lids).filter(|&lid| is_in_force(lid));
        let unicast = progress.until_cancelled(lids).flat_map(|lid| {
            progress.advance();
            let egresses = column::egresses(held, channels, lid);
            (0..egresses.len())
                .filter_map(move |at| Some((egresses[at]?, egresses[channels.to[egresses[at]?].index()]?)))
        });
        let turns = ActiveTurns::new(channels, unicast.chain(tree_turns(graph, channels, held_tree)))?;
        let changed = progress.until_cancelled(changed_entries(held, &planned.tables));
        let mut by_hops = BTreeMap::<usize, Vec<Entry>>::new();
        for (switch, lid) in changed.filter(|&(_, lid)| is_in_force(lid)) {
            by_hops.entry(channels.walk(&planned.tables, switch, lid).count()).or_default().push((switch, lid));
        }
        let waiting = progress.until_cancelled(by_hops.into_values().flatten()).collect();
        Some(Self { migration, channels, tables: held.clone(), tree: held_tree.clone(), turns, waiting, steps: vec![] })
    }

    /// Returns whether any entry could move.
    fn round(&mut self) -> bool {
        let planned = &self.migration.planned.tables;
        let mut next = self.tables.clone();
        let mut moved = Vec::new();
        let mut mixed = Vec::new();
        for entry @ (switch, lid) in self.migration.progress.until_cancelled(std::mem::take(&mut self.waiting)) {
            self.migration.progress.advance();
            let egress = self.egress(planned, entry);
            let turns = egress.map(|egress| self.turns_by(egress, lid, &next)).unwrap_or_default();
            if self.turns.add_all(&turns) {
                next.set_port(switch, lid, planned.port(switch, lid));
                moved.push(entry);
                mixed.extend(turns);
            } else {
                self.waiting.push(entry);
            }
        }
        self.write(next, &moved);
        for turn in self.migration.progress.until_cancelled(mixed) {
            self.turns.remove(turn);
        }
        !moved.is_empty()
    }

    /// The turns into and out of a new egress channel that can occur with any subset of the round's writes.
    fn turns_by(&self, egress: Channel, lid: Lid, next: &Lfts) -> Vec<ChannelPair> {
        let egresses_of = |switch| [&self.tables, next].map(|tables| self.egress(tables, (switch, lid)));
        let ingresses = self.channels.entering(self.channels.from(egress));
        let ingresses = ingresses.filter(|&ingress| egresses_of(self.channels.from(ingress)).contains(&Some(ingress)));
        let onward = egresses_of(self.channels.to[egress]).into_iter().flatten();
        ingresses.map(|ingress| (ingress, egress)).chain(onward.map(|onward| (egress, onward))).collect()
    }

    /// Empties the entries that have yet to change, for the LIDs that `includes` accepts.
    fn clear(&mut self, includes: impl Fn(Lid) -> bool) {
        let is_due = |&entry: &Entry| includes(entry.1) && self.egress(&self.tables, entry).is_some();
        let cleared = Vec::from_iter(self.migration.progress.until_cancelled(&self.waiting).copied().filter(is_due));
        let mut next = self.tables.clone();
        for &(switch, lid) in self.migration.progress.until_cancelled(&cleared) {
            next.set_port(switch, lid, PortNum::NONE);
        }
        self.write(next, &cleared);
    }

    /// Adds a step to `next`, which differs in `entries`. The turns of `next` must be in the graph already.
    fn write(&mut self, next: Lfts, entries: &[Entry]) {
        let progress = self.migration.progress;
        let mut affected = BTreeSet::new();
        for &(switch, lid) in progress.until_cancelled(entries) {
            affected.insert((switch, lid));
            let ingresses = self.channels.entering(switch).map(|ingress| (ingress, (self.channels.from(ingress), lid)));
            affected.extend(
                ingresses.filter(|&(ingress, entry)| self.egress(&next, entry) == Some(ingress)).map(|it| it.1),
            );
        }
        let turn = |tables, entry @ (_, lid): Entry| {
            let egress = self.egress(tables, entry)?;
            Some((egress, self.egress(tables, (self.channels.to[egress], lid))?))
        };
        let turns_of = |tables| Vec::from_iter(progress.until_cancelled(&affected).filter_map(|&at| turn(tables, at)));
        let [old, new] = [&self.tables, &next].map(turns_of);
        if progress.is_cancelled() {
            return;
        }
        self.turns.add_all(&new);
        for turn in old {
            self.turns.remove(turn);
        }
        if !entries.is_empty() {
            self.steps.push(MigrationStep::Tables(next.clone()));
            self.tables = next;
        }
    }

    /// Changes to the planned multicast tree if its turns fit. Returns whether the tree changed.
    fn move_tree(&mut self) -> bool {
        self.replace_tree(self.migration.planned.tree.clone())
    }

    /// Removes the branches that the planned multicast tree does not have.
    fn cut_tree(&mut self) {
        let stays = self.migration.planned.tree.ports();
        self.replace_tree(self.tree.restricted(self.migration.graph, |at, isl| stays[at.index()].contains(isl.port)));
    }

    fn replace_tree(&mut self, tree: SpanningTree) -> bool {
        if self.tree == tree || self.tree == self.migration.planned.tree {
            return false;
        }
        let [old, new] = [&self.tree, &tree].map(|it| tree_turns(self.migration.graph, self.channels, it));
        for &turn in &old {
            self.turns.remove(turn);
        }
        if !self.turns.add_all(&new) {
            self.turns.add_all(&old);
            return false;
        }
        self.steps.push(MigrationStep::Tree(tree.clone()));
        self.tree = tree;
        true
    }

    fn egress(&self, tables: &Lfts, (switch, lid): Entry) -> Option<Channel> {
        self.channels.at_port(switch, tables.port(switch, lid))
    }
}

/// All turns between the ISLs of the tree, since some group may use any of them.
fn tree_turns(graph: &SwitchGraph, channels: &Channels, tree: &SpanningTree) -> Vec<ChannelPair> {
    let is_on_tree = tree.channels(graph, channels);
    let turns = channels.all().filter(|&from| is_on_tree[from]).flat_map(|from| {
        channels.leaving(channels.to[from]).filter(move |&to| to != channels.reverse[from]).map(move |to| (from, to))
    });
    turns.filter(|&(_, to)| is_on_tree[to]).collect()
}
