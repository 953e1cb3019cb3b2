//! Splits a migration into stages. In each stage, all unicast routes and the multicast tree follow one channel order.

use weft_fabric::SwitchId;

use super::Migration;
use super::trees::RootedTree;
use super::turns::{ChannelOrder, TurnSet};
use super::usage::{MadeBy, TurnUsage};
use crate::channels::Channels;
use crate::multicast::SpanningTree;

/// The longest chain of trees that is tried. A chain never has more trees than the planned tree has levels.
const MAX_TREES: usize = 64;

pub(super) struct Stage {
    pub order: ChannelOrder,
    /// The multicast tree during the stage.
    pub tree: SpanningTree,
    /// A tree whose turns follow this order and the next, so that it can carry any route into the next stage.
    pub escape: Option<RootedTree>,
}

pub(super) struct Stages {
    /// At least one. The held routes follow the order of the first, and the planned routes that of the last.
    pub list: Vec<Stage>,
    /// Whether there is one stage, whose order every mix of held and planned entries follows.
    pub allow_any_mix: bool,
}

pub(super) struct StagePlanner<'a> {
    migration: &'a Migration<'a>,
    channels: &'a Channels,
    usage: &'a TurnUsage<'a>,
    held: TurnSet<'a>,
    planned: TurnSet<'a>,
}

impl<'a> StagePlanner<'a> {
    pub(super) fn new(migration: &'a Migration<'a>, channels: &'a Channels, usage: &'a TurnUsage<'a>) -> Self {
        Self { migration, channels, usage, held: usage.turns(MadeBy::Held), planned: usage.turns(MadeBy::Planned) }
    }

    /// `None` if the held or the planned routes have a credit loop with their tree, and after a cancel.
    pub(super) fn stages(&self) -> Option<Stages> {
        let Migration { held_tree, planned, progress, .. } = *self.migration;
        let trees = [held_tree, &planned.tree];
        let first = self.held.union(&self.turns_of(held_tree));
        let last = self.planned.union(&self.turns_of(&planned.tree));
        let mut order = first.order().filter(|_| last.is_acyclic())?;

        let both = self.held.union(&self.planned);
        let mixes = self.usage.turns(MadeBy::Mix);
        let with_a_tree = |turns: &TurnSet<'a>| {
            trees.into_iter().map(|tree| turns.union(&self.turns_of(tree))).find(TurnSet::is_acyclic)
        };
        if let Some(order) = with_a_tree(&both.union(&mixes)).and_then(|all| all.order()) {
            let tree = self.tree_for(&order, held_tree, None)?;
            return Some(Stages { list: vec![Stage { order, tree, escape: None }], allow_any_mix: true });
        }
        let single = with_a_tree(&both);
        let escapes = if single.is_some() { Vec::new() } else { self.escapes().unwrap_or_default() };

        let mut list = Vec::<Stage>::new();
        let count = if single.is_some() { 1 } else { escapes.len().max(1) + 1 };
        for number in progress.until_cancelled(0..count) {
            progress.advance();
            let entry = number.checked_sub(1).and_then(|before| escapes.get(before));
            let escape = escapes.get(number);
            let required = match (entry, escape) {
                (None, None) => single.as_ref().unwrap_or(if number == 0 { &first } else { &last }).clone(),
                (None, Some(escape)) => self.held.union(&escape.turns(self.channels)),
                (Some(entry), Some(escape)) => entry.turns(self.channels).union(&escape.turns(self.channels)),
                (Some(entry), None) => entry.turns(self.channels).union(&self.planned),
            };
            // The more turns of the routes an order allows, the fewer detours. Those of the mixes save steps.
            let allowed = required.extended(&both, |turn| self.usage.weight(turn), &order);
            progress.advance();
            order = allowed.extended(&mixes, |_| 0, &order).order_near(&order);
            let tree = self.tree_for(&order, list.last().map_or(held_tree, |stage| &stage.tree), escape.or(entry))?;
            list.push(Stage { order: order.clone(), tree, escape: escape.cloned() });
        }
        (!progress.is_cancelled()).then_some(Stages { list, allow_any_mix: false })
    }

    /// Trees of which the first forms no cycle with the held routes, each none with the next, and the last none with
    /// the planned routes. `None` if the chain has no such trees, and after a cancel.
    fn escapes(&self) -> Option<Vec<RootedTree>> {
        let Migration { graph, held_tree, planned, progress, .. } = *self.migration;
        let channels = self.channels;
        let root = planned.tree.root_in(graph).unwrap_or(SwitchId(0));
        let spanning = |tree| RootedTree::spanning(graph, channels, tree, root, |it| self.usage.is_in_use(it));
        let start = spanning(held_tree)?;
        let goal = spanning(&planned.tree)?;
        let next = |tree: &RootedTree| (*tree != goal).then(|| tree.next_towards(channels, &goal));
        let chain = Vec::from_iter(std::iter::successors(Some(start), next).take(MAX_TREES));

        // Each escape tree is the last of the chain that fits, so that there are few stages.
        let mut escapes = Vec::new();
        let mut rest = &chain[..];
        let mut turns = self.held.clone();
        loop {
            let mut candidates =
                progress.until_cancelled(rest.iter().enumerate().rev()).inspect(|_| progress.advance());
            let (at, furthest) = candidates.find(|(_, tree)| tree.turns(channels).union(&turns).is_acyclic())?;
            escapes.push(furthest.clone());
            turns = furthest.turns(channels);
            rest = &rest[at + 1..];
            if turns.union(&self.planned).is_acyclic() {
                return Some(escapes);
            }
        }
    }

    /// A multicast tree that follows `order`. The tree in force stays if it can, since each move interrupts multicast.
    fn tree_for(
        &self,
        order: &ChannelOrder,
        in_force: &SpanningTree,
        escape: Option<&RootedTree>,
    ) -> Option<SpanningTree> {
        let known =
            [in_force, &self.migration.planned.tree].into_iter().find(|it| order.allows_all(&self.turns_of(it)));
        known.cloned().or_else(|| Some(escape?.for_multicast(self.migration.graph, self.channels)))
    }

    /// All turns between the ISLs of the tree, since some group may use any of them.
    fn turns_of(&self, tree: &SpanningTree) -> TurnSet<'a> {
        TurnSet::of_tree(self.channels, &tree.channels(self.migration.graph, self.channels))
    }
}
