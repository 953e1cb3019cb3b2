//! The engines `ftree` and `nue`, and `auto`, which chooses between them.
//!
//! The three differ in how they compute fresh routes. All repair routes within an acyclic channel dependency graph.

use weft_text::counted;

use crate::channels::Channels;
use crate::fat_tree::FatTree;
use crate::history::{self, PreviousRoutes, RouteBuilder, ScoredRoutes};
use crate::multicast::SpanningTree;
use crate::search::{Congestion, NewLinks};
use crate::{Problem, Routes, RoutingError, acyclic};

pub(crate) fn auto(problem: &Problem) -> Result<Routes, RoutingError> {
    let channels = &Channels::new(problem.graph);
    let tree = FatTree::recognise(problem, &mut Vec::new());
    let tries_both = tree.as_ref().is_some_and(|tree| !tree.is_plain(problem, channels));
    let remark = match &tree {
        Some(_) if tries_both => "The fabric is nearly a tree: the better of ftree's and nue's routes".into(),
        Some(tree) => format!("The fabric is a tree of {}: ftree's routes", counted(tree.tier_count(), "tier")),
        None => "The fabric is not a tree: nue's routes".into(),
    };
    DeadlockFree { problem, channels, tree, tries_both }.keep_or_replace(vec![remark])
}

pub(crate) fn fat_tree(problem: &Problem) -> Result<Routes, RoutingError> {
    let channels = &Channels::new(problem.graph);
    let mut remarks = Vec::new();
    let tree = FatTree::recognise(problem, &mut remarks);
    problem.stop_if_cancelled()?;
    let tree = tree.ok_or(RoutingError::NotATree)?;
    DeadlockFree { problem, channels, tree: Some(tree), tries_both: false }.keep_or_replace(remarks)
}

pub(crate) fn nue(problem: &Problem) -> Result<Routes, RoutingError> {
    DeadlockFree { problem, channels: &Channels::new(problem.graph), tree: None, tries_both: false }
        .keep_or_replace(Vec::new())
}

/// Repairs the previous routes as `auto` does, whichever engine they are for. `None` if most are unusable.
pub(crate) fn keep(problem: &Problem, channels: &Channels) -> Result<Option<Routes>, RoutingError> {
    let tree = plain_tree(problem, channels);
    history::keep(problem, channels, &DeadlockFree { problem, channels, tree, tries_both: false })
}

/// A lower bound on the congestion of any routes. `None` unless the fabric is a tree.
pub(crate) fn least_congestion(problem: &Problem, channels: &Channels) -> Option<Congestion> {
    Some(plain_tree(problem, channels)?.least_congestion(problem, channels))
}

fn plain_tree(problem: &Problem, channels: &Channels) -> Option<FatTree> {
    FatTree::recognise(problem, &mut Vec::new()).filter(|tree| tree.is_plain(problem, channels))
}

struct DeadlockFree<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    tree: Option<FatTree>,
    /// Whether to route with both `ftree` and `nue`, and take the better result.
    tries_both: bool,
}

impl DeadlockFree<'_> {
    fn keep_or_replace(&self, remarks: Vec<String>) -> Result<Routes, RoutingError> {
        let shift_order = self.plain_tree().map(FatTree::shift_order).unwrap_or_default();
        Ok(Routes { shift_order, ..history::keep_or_replace(self.problem, self.channels, self, remarks)? })
    }

    fn plain_tree(&self) -> Option<&FatTree> {
        if self.tries_both { None } else { self.tree.as_ref() }
    }
}

impl RouteBuilder for DeadlockFree<'_> {
    fn fresh(&self) -> Result<ScoredRoutes, RoutingError> {
        let &Self { problem, channels, .. } = self;
        let as_tree = self.tree.as_ref().map(|tree| tree.route(problem, channels)).transpose()?;
        let searched = self.plain_tree().is_none().then(|| acyclic::fresh::route(problem, channels)).transpose()?;
        Ok(as_tree.into_iter().chain(searched).reduce(ScoredRoutes::or_better).expect("at least one engine has run"))
    }

    fn repair(&self, previous: PreviousRoutes, new_links: &NewLinks) -> Result<ScoredRoutes, RoutingError> {
        let &Self { problem, channels, .. } = self;
        let none = &SpanningTree::default();
        let fresh_trees = || {
            let of_tiers = self.tree.iter().map(|tree| tree.spanning_tree(problem, channels, none));
            of_tiers.chain([problem.central_tree(none)]).collect()
        };
        acyclic::repair::route(problem, channels, self.plain_tree(), previous, new_links, fresh_trees)
    }
}
