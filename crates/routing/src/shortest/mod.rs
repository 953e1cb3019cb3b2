//! The engines that take the shortest paths that a turn rule allows.

mod next_hops;
mod paths;
mod rule;

use weft_fabric::{Isl, SwitchId};

pub(crate) use self::next_hops::{NextHop, NextHops};
pub(crate) use self::paths::ShortestPaths;
pub(crate) use self::rule::TurnRule;
use crate::change::Cached;
use crate::channels::Channels;
use crate::history::{PreviousRoutes, RouteBuilder, ScoredRoutes};
use crate::routes::history::PathRules;
use crate::search::tasks::{self, Task};
use crate::search::{NewLinks, Reroute, Search, unused_lids};
use crate::{Problem, Routes, RoutingError, history};

/// More passes gain next to nothing.
const GLOBAL_PASSES: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Balance {
    /// Each LID sees the traffic of the LIDs that were routed before it.
    Greedy,
    /// After that, each LID is routed again and sees the traffic of all the others.
    Global,
}

pub(crate) fn route(
    problem: &Problem,
    rule: &TurnRule,
    balance: Balance,
    remarks: Vec<String>,
) -> Result<Routes, RoutingError> {
    problem.stop_if_cancelled()?;

    let place = |switch: SwitchId, isl: &Isl| {
        let listed = problem.options.port_orders.get(&problem.graph.guids()[switch.index()]);
        let place = listed.and_then(|ports| ports.iter().position(|&port| port == isl.port));
        let goes_by_port = listed.is_some() || matches!(rule, TurnRule::FirstDimension);
        (place.unwrap_or(usize::MAX), goes_by_port.then_some(isl.port))
    };
    let channels = &Channels::ordered_by(problem.graph, place);
    let tasks = tasks::in_order(problem, |switch| switch);
    let mut routes =
        history::keep_or_replace(problem, channels, &Shortest { problem, channels, rule, balance, tasks }, remarks)?;
    if let (Some(history), Some(path_rules)) = (&mut routes.history, PathRules::of(problem, rule)) {
        history.path_rules = Cached::new(path_rules);
    }
    Ok(routes)
}

struct Shortest<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    rule: &'a TurnRule<'a>,
    balance: Balance,
    tasks: Vec<Task>,
}

impl RouteBuilder for Shortest<'_> {
    fn fresh(&self) -> Result<ScoredRoutes, RoutingError> {
        let &Self { problem, channels, rule, .. } = self;
        let mut search = Search::new(problem, channels);
        let mut paths = ShortestPaths::new(problem, channels, rule);
        for group in self.tasks.chunk_by(Task::is_same_group) {
            search.route(&mut paths, group, Reroute::Broken);
            if self.balance == Balance::Global {
                search.refine(&mut paths, group, GLOBAL_PASSES);
            }
        }
        problem.stop_if_cancelled()?;
        Ok(ScoredRoutes::new(search, rule.spanning_tree(problem, channels, &problem.previous.tree), None))
    }

    fn repair(
        &self,
        PreviousRoutes { mut tables, tree }: PreviousRoutes,
        new_links: &NewLinks,
    ) -> Result<ScoredRoutes, RoutingError> {
        let &Self { problem, channels, rule, .. } = self;
        unused_lids::clear(problem, channels, &mut tables, |from, to| rule.may_turn(channels, from, to));
        let mut paths = ShortestPaths::new(problem, channels, rule);
        let counts = history::load_counts(problem, channels, &tables);
        problem.stop_if_cancelled()?;
        let all = || self.tasks.iter().map(|task| task.lid).collect();
        let lids_to_check = if PathRules::still_holds(problem, rule) { counts.counted.clone() } else { all() };
        let mut search = Search::resume(problem, channels, tables, &counts.loads);
        let unfinished = search.keep(&mut paths, &self.tasks, &lids_to_check, |lid| counts.is_broken(lid));
        search.fill(&mut paths, &unfinished);
        search.use_new_links(&mut paths, &self.tasks, new_links);
        problem.stop_if_cancelled()?;
        Ok(ScoredRoutes::new(search, rule.spanning_tree(problem, channels, &tree), Some(counts)))
    }
}
