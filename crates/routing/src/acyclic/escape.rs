//! Finds a spanning tree whose turns fit among those of the routes.

use crate::Problem;
use crate::channels::{Channel, Channels, PerChannel};
use crate::dependencies::Dependencies;
use crate::multicast::{Detours, SpanningTree};

/// If no tree grows from the previous root, this many others are tried.
const ROOTS_TRIED: usize = 32;

/// As like the previous tree as may be. Its turns are added to the dependencies.
///
/// No new turn that `is_valley` is made only to bring a switch nearer to the root.
pub fn fit_tree(
    (problem, channels): (&Problem, &Channels),
    dependencies: &mut Dependencies,
    (previous, detours): (&SpanningTree, Detours),
    fresh_trees: impl Fn() -> Vec<SpanningTree>,
    is_valley: impl Fn(Channel, Channel) -> bool,
) -> Option<SpanningTree> {
    let graph = problem.graph;
    let root = previous.root_in(graph).or_else(|| fresh_trees().first()?.root_in(graph))?;
    let was_on_tree = previous.channels(graph, channels);
    let mut attempt = |root, (previous, detours): (&SpanningTree, Detours), may_add_valleys: bool| {
        let mut admitted = Vec::new();
        let may_join = |uplink: Channel, tree: &PerChannel<bool>| {
            problem.progress.advance();
            let others = channels.leaving(channels.to[uplink]).filter(|&other| tree[other]);
            let mut turns = others.flat_map(|on| [(uplink, on), (channels.reverse[on], channels.reverse[uplink])]);
            let before = admitted.len();
            let fits = turns.all(|(from, to)| {
                let is_known = dependencies.has(from, to) || was_on_tree[from] && was_on_tree[to];
                let fits = (may_add_valleys || is_known || !is_valley(from, to)) && dependencies.admit(from, to);
                admitted.extend(fits.then_some((from, to)));
                fits
            });
            if !fits {
                admitted.drain(before..).for_each(|(from, to)| dependencies.release(from, to));
            }
            fits
        };
        let tree = SpanningTree::following((graph, channels), root, (previous, detours), may_join);
        if tree.is_none() {
            admitted.into_iter().for_each(|(from, to)| dependencies.release(from, to));
        }
        tree
    };
    attempt(root, (previous, detours), false)
        .or_else(|| attempt(root, (previous, Detours::Stay), true))
        .or_else(|| fresh_trees().iter().find_map(|tree| attempt(tree.root_in(graph)?, (tree, Detours::Stay), true)))
        .or_else(|| graph.switches().take(ROOTS_TRIED).find_map(|root| attempt(root, (previous, Detours::Go), true)))
}
