//! Leads from one set of routes that works to another, so that no credit loop forms while the writes land.
//!
//! Old and new routes can wait for each other's credits although neither set has a loop. So a step takes only the
//! entries whose turns fit beside all that are still made.

mod turns;

use std::collections::BTreeSet;

use turns::{Turn, Turns};
use weft_fabric::{ForwardingTables, SwitchGraph, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use crate::change::{Columns, changed_entries};
use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;
use crate::search::column;
use crate::{Destination, DestinationKind, Progress, Routes};

/// After this many, what still waits is treated as stuck.
const MAX_ROUNDS: usize = 32;

#[derive(Clone, Copy)]
pub struct Migration<'a> {
    /// With the trunks of both sets of routes.
    pub graph: &'a SwitchGraph,
    pub destinations: &'a [Destination],
    /// What the switches hold. The tables have the shape of the planned ones.
    pub held: &'a ForwardingTables,
    pub held_tree: &'a SpanningTree,
    pub planned: &'a Routes,
    pub progress: &'a Progress,
}

/// Its writes may land in any order, but all before those of the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Tables(ForwardingTables),
    /// Old branches must go before new ones come.
    Tree(SpanningTree),
}

type Entry = (SwitchId, Lid);

impl Migration<'_> {
    /// They end at the plan. `None` unless both sets of routes are free of credit loops on one lane.
    ///
    /// If nothing fits, something gives way and drops its packets until its turn comes: first the waiting entries for
    /// switches, then the branches that the tree is to lose, and last the waiting entries for hosts.
    pub fn steps(&self) -> Option<Vec<Step>> {
        self.planned.proof.get().filter(|_| self.planned.levels.is_plain())?;
        let channels = &Channels::new(self.graph);
        let mut state = State::new(self, channels)?;
        let of_switches = self.destinations.iter().filter(|it| it.kind == DestinationKind::Switch);
        let of_switches = Columns::from_iter(of_switches.flat_map(|it| it.lids.lids()));

        let mut rounds = 0..MAX_ROUNDS;
        let mut advance = |state: &mut State| while rounds.next().is_some() && state.move_tree() | state.round() {};
        advance(&mut state);
        state.clear(|lid| of_switches.contains(lid));
        advance(&mut state);
        state.cut_tree();
        advance(&mut state);
        state.clear(|_| true);
        // All that is left of the old routes is a part of the new ones.
        if !state.waiting.is_empty() {
            state.steps.push(Step::Tables(self.planned.tables.clone()));
        }
        if state.tree != self.planned.tree {
            state.steps.push(Step::Tree(self.planned.tree.clone()));
        }
        Some(state.steps)
    }
}

/// The fabric after the steps so far.
struct State<'a> {
    migration: &'a Migration<'a>,
    channels: &'a Channels,
    tables: ForwardingTables,
    tree: SpanningTree,
    turns: Turns<'a>,
    /// Those nearest to their destination first, since the others lead through them.
    waiting: Vec<Entry>,
    steps: Vec<Step>,
}

impl<'a> State<'a> {
    fn new(migration: &'a Migration<'a>, channels: &'a Channels) -> Option<Self> {
        let &Migration { graph, held, held_tree, planned, progress, .. } = migration;
        let is_in_force = |lid: Lid| lid.is_unicast() && lid <= held.top();
        let unicast = held.blocks().flat_map(BlockNum::lids).filter(|&lid| is_in_force(lid)).flat_map(|lid| {
            progress.advance();
            let exits = column::exits(held, channels, lid);
            (0..exits.len()).filter_map(move |at| Some((exits[at]?, exits[channels.to[exits[at]?].index()]?)))
        });
        let turns = Turns::new(channels, unicast.chain(tree_turns(graph, channels, held_tree)))?;
        let mut waiting = Vec::from_iter(changed_entries(held, &planned.tables).filter(|&(_, lid)| is_in_force(lid)));
        waiting.sort_by_cached_key(|&(switch, lid)| channels.walk(&planned.tables, switch, lid).count());
        Some(Self { migration, channels, tables: held.clone(), tree: held_tree.clone(), turns, waiting, steps: vec![] })
    }

    /// Returns whether any entry could move.
    fn round(&mut self) -> bool {
        let (planned, mut next) = (&self.migration.planned.tables, self.tables.clone());
        let (mut moved, mut mixed) = (Vec::new(), Vec::new());
        for entry @ (switch, lid) in std::mem::take(&mut self.waiting) {
            self.migration.progress.advance();
            let exit = self.exit(planned, entry);
            let turns = exit.map(|exit| self.turns_by(exit, lid, &next)).unwrap_or_default();
            if self.turns.add_all(&turns) {
                next.set_port(switch, lid, planned.port(switch, lid));
                moved.push(entry);
                mixed.extend(turns);
            } else {
                self.waiting.push(entry);
            }
        }
        self.write(next, &moved);
        mixed.into_iter().for_each(|turn| self.turns.remove(turn));
        !moved.is_empty()
    }

    /// The turns onto and off a new exit, whichever writes of its round have landed.
    fn turns_by(&self, exit: Channel, lid: Lid, next: &ForwardingTables) -> Vec<Turn> {
        let exits_of = |switch| [&self.tables, next].map(|tables| self.exit(tables, (switch, lid)));
        let inlets = self.channels.entering(self.channels.from(exit));
        let inlets = inlets.filter(|&inlet| exits_of(self.channels.from(inlet)).contains(&Some(inlet)));
        let onward = exits_of(self.channels.to[exit]).into_iter().flatten();
        inlets.map(|inlet| (inlet, exit)).chain(onward.map(|onward| (exit, onward))).collect()
    }

    /// Empties the waiting entries of these LIDs.
    fn clear(&mut self, includes: impl Fn(Lid) -> bool) {
        let is_due = |&entry: &Entry| includes(entry.1) && self.exit(&self.tables, entry).is_some();
        let (cleared, mut next) = (Vec::from_iter(self.waiting.iter().copied().filter(is_due)), self.tables.clone());
        cleared.iter().for_each(|&(switch, lid)| next.set_port(switch, lid, PortNum::NONE));
        self.write(next, &cleared);
    }

    /// Takes a step to tables that differ in these entries, and whose turns are all there already.
    fn write(&mut self, next: ForwardingTables, entries: &[Entry]) {
        let mut affected = BTreeSet::from_iter(entries.iter().copied());
        for &(switch, lid) in entries {
            let inlets = self.channels.entering(switch).map(|inlet| (inlet, (self.channels.from(inlet), lid)));
            affected.extend(inlets.filter(|&(inlet, entry)| self.exit(&next, entry) == Some(inlet)).map(|it| it.1));
        }
        let turn = |tables, entry @ (_, lid): Entry| {
            let exit = self.exit(tables, entry)?;
            Some((exit, self.exit(tables, (self.channels.to[exit], lid))?))
        };
        let [old, new] = [&self.tables, &next].map(|it| Vec::from_iter(affected.iter().filter_map(|&at| turn(it, at))));
        self.turns.add_all(&new);
        old.into_iter().for_each(|turn| self.turns.remove(turn));
        if !entries.is_empty() {
            self.steps.push(Step::Tables(next.clone()));
            self.tables = next;
        }
    }

    /// Returns whether it has moved now.
    fn move_tree(&mut self) -> bool {
        self.replace_tree(self.migration.planned.tree.clone())
    }

    fn cut_tree(&mut self) {
        let stays = self.migration.planned.tree.ports();
        self.replace_tree(
            self.tree.restricted(self.migration.graph, |at, trunk| stays[at.index()].contains(trunk.port)),
        );
    }

    fn replace_tree(&mut self, tree: SpanningTree) -> bool {
        if self.tree == tree || self.tree == self.migration.planned.tree {
            return false;
        }
        let [old, new] = [&self.tree, &tree].map(|it| tree_turns(self.migration.graph, self.channels, it));
        old.iter().for_each(|&turn| self.turns.remove(turn));
        if !self.turns.add_all(&new) {
            self.turns.add_all(&old);
            return false;
        }
        self.steps.push(Step::Tree(tree.clone()));
        self.tree = tree;
        true
    }

    fn exit(&self, tables: &ForwardingTables, (switch, lid): Entry) -> Option<Channel> {
        self.channels.at_port(switch, tables.port(switch, lid))
    }
}

/// Some group may send from any trunk of the tree to any other.
fn tree_turns(graph: &SwitchGraph, channels: &Channels, tree: &SpanningTree) -> Vec<Turn> {
    let is_on_tree = tree.channels(graph, channels);
    let turns = channels.all().filter(|&from| is_on_tree[from]).flat_map(|from| {
        channels.leaving(channels.to[from]).filter(move |&to| to != channels.reverse[from]).map(move |to| (from, to))
    });
    turns.filter(|&(_, to)| is_on_tree[to]).collect()
}
