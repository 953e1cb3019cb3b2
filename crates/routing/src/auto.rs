//! `auto`, and its two halves `ftree` and `nue`: the tree router, and the search within the dependency graph.
//!
//! They differ in how they make fresh routes. All three mend routes within the dependency graph.

use crate::acyclic::fresh::Effort;
use crate::basis::{self, Growth, Method, Routing, Standing};
use crate::channels::Channels;
use crate::fat_tree::FatTree;
use crate::multicast::SpanningTree;
use crate::search::Congestion;
use crate::{Problem, Routes, RoutingError, acyclic};

pub fn auto(problem: &Problem) -> Routes {
    let channels = &Channels::new(problem.graph);
    let tree = FatTree::recognise(problem, &mut Vec::new());
    let tries_both = tree.as_ref().is_some_and(|tree| !tree.is_plain(problem, channels));
    let remark = match &tree {
        Some(_) if tries_both => "The fabric is nearly a tree: the better of ftree's and nue's routes".into(),
        Some(tree) => format!("The fabric is a tree of {} tiers: ftree's routes", tree.tier_count()),
        None => "The fabric is not a tree: nue's routes".into(),
    };
    DeadlockFree { problem, channels, tree, tries_both }.settle(vec![remark])
}

pub fn fat_tree(problem: &Problem) -> Result<Routes, RoutingError> {
    let (channels, mut remarks) = (&Channels::new(problem.graph), Vec::new());
    let tree = FatTree::recognise(problem, &mut remarks).ok_or(RoutingError::NotATree)?;
    Ok(DeadlockFree { problem, channels, tree: Some(tree), tries_both: false }.settle(remarks))
}

pub fn nue(problem: &Problem) -> Routes {
    DeadlockFree { problem, channels: &Channels::new(problem.graph), tree: None, tries_both: false }.settle(Vec::new())
}

struct DeadlockFree<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    tree: Option<FatTree>,
    tries_both: bool,
}

impl DeadlockFree<'_> {
    fn settle(&self, remarks: Vec<String>) -> Routes {
        let shift_order = self.plain_tree().map(FatTree::shift_order).unwrap_or_default();
        Routes { shift_order, ..basis::settle(self.problem, self.channels, self, remarks) }
    }

    fn plain_tree(&self) -> Option<&FatTree> {
        self.tree.as_ref().filter(|_| !self.tries_both)
    }

    fn route(&self, effort: Effort) -> Routing {
        let &Self { problem, channels, .. } = self;
        let as_tree = self.tree.as_ref().map(|tree| tree.route(problem, channels));
        let searched = self.plain_tree().is_none().then(|| acyclic::fresh::route(problem, channels, effort));
        as_tree.into_iter().chain(searched).reduce(Routing::or_better).expect("one has run")
    }
}

impl Method for DeadlockFree<'_> {
    fn fresh(&self) -> Routing {
        self.route(Effort::Thorough)
    }

    fn foretaste(&self) -> Option<Congestion> {
        Some(match self.plain_tree() {
            Some(tree) => tree.least_congestion(self.problem, self.channels),
            None => self.route(Effort::Quick).congestion,
        })
    }

    fn mend(&self, previous: Standing, growth: &Growth) -> Routing {
        let (&Self { problem, channels, .. }, none) = (self, &SpanningTree::default());
        let fresh_trees = || {
            let of_tiers = self.tree.iter().map(|tree| tree.spanning_tree(problem, channels, none));
            of_tiers.chain([problem.central_tree(none)]).collect()
        };
        acyclic::mend::route((problem, channels), self.plain_tree(), previous, growth, fresh_trees)
    }
}
