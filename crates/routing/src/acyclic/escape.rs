//! Finds an escape tree: a spanning tree whose turns close no cycle with those of the unicast routes.

use super::turns;
use crate::Problem;
use crate::channels::{Channel, Channels, PerChannel};
use crate::dependencies::DependencyGraph;
use crate::multicast::{Detours, SpanningTree};

/// How many other roots are tried if no escape tree can be built from the previous root.
const ROOTS_TRIED: usize = 32;

/// Finds a tree as close to `previous` as possible, and adds its turns to `dependencies`.
///
/// A new turn from down to up (`is_down_up_turn`) is never added just to bring a switch nearer to the root.
pub(super) fn fit_tree(
    problem: &Problem,
    channels: &Channels,
    dependencies: &mut DependencyGraph,
    previous: &SpanningTree,
    detours: Detours,
    fresh_trees: impl Fn() -> Vec<SpanningTree>,
    is_down_up_turn: impl Fn(Channel, Channel) -> bool,
) -> Option<SpanningTree> {
    let graph = problem.graph;
    let root = previous.root_in(graph).or_else(|| fresh_trees().first()?.root_in(graph))?;
    let was_on_tree = previous.channels(graph, channels);
    let mut attempt = |root, previous: &SpanningTree, detours: Detours, may_add_down_up_turns: bool| {
        if problem.progress.is_cancelled() {
            return None;
        }
        let mut added = Vec::new();
        let may_join = |uplink: Channel, tree: &PerChannel<bool>| {
            if problem.progress.is_cancelled() {
                return false;
            }
            problem.progress.advance();
            let turns = turns::onto_tree(channels, tree, uplink);
            let is_allowed = |&(from, to): &(Channel, Channel)| {
                let is_known = dependencies.has(from, to) || was_on_tree[from] && was_on_tree[to];
                may_add_down_up_turns || is_known || !is_down_up_turn(from, to)
            };
            let fits = turns.iter().all(is_allowed) && dependencies.try_add_all(&turns);
            if fits {
                added.extend(turns);
            }
            fits
        };
        let tree = SpanningTree::grow_constrained(graph, channels, root, previous, detours, may_join);
        if tree.is_none() {
            for (from, to) in added {
                dependencies.release(from, to);
            }
        }
        tree
    };
    attempt(root, previous, detours, false)
        .or_else(|| attempt(root, previous, Detours::Keep, true))
        .or_else(|| {
            problem.stop_if_cancelled().ok()?;
            fresh_trees().iter().find_map(|tree| attempt(tree.root_in(graph)?, tree, Detours::Keep, true))
        })
        .or_else(|| graph.switches().take(ROOTS_TRIED).find_map(|root| attempt(root, previous, Detours::Shorten, true)))
}
