//! The engines that take the shortest paths that a turn rule allows.

mod paths;
mod rule;
mod ways;

use weft_fabric::{SwitchId, Trunk};

pub use self::paths::ShortestPaths;
pub use self::rule::{Statute, TurnRule};
pub use self::ways::Ways;
use crate::basis::{self, Growth, Method, Routing, Standing};
use crate::change::Memo;
use crate::channels::Channels;
use crate::search::tasks::{self, Task};
use crate::search::{Freedom, Search, strays};
use crate::{Problem, Routes};

/// More gain next to nothing.
const GLOBAL_PASSES: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Balance {
    /// Each LID sees those that were routed before it.
    InTurn,
    /// Then each is routed again, seeing all the others.
    Global,
}

pub fn route(problem: &Problem, rule: &TurnRule, balance: Balance, remarks: Vec<String>) -> Routes {
    let place = |switch: SwitchId, trunk: &Trunk| {
        let listed = problem.options.port_orders.get(&problem.graph.guids()[switch.index()]);
        let place = listed.and_then(|ports| ports.iter().position(|&port| port == trunk.port));
        let goes_by_port = listed.is_some() || matches!(rule, TurnRule::FirstDimension);
        (place.unwrap_or(usize::MAX), goes_by_port.then_some(trunk.port))
    };
    let channels = &Channels::ordered_by(problem.graph, place);
    let tasks = tasks::in_order(problem, |switch| switch);
    let mut routes = basis::settle(problem, channels, &Shortest { problem, channels, rule, balance, tasks }, remarks);
    if let (Some(basis), Some(statute)) = (&mut routes.basis, Statute::of(problem, rule)) {
        basis.statute = Memo::new(statute);
    }
    routes
}

struct Shortest<'a> {
    problem: &'a Problem<'a>,
    channels: &'a Channels,
    rule: &'a TurnRule<'a>,
    balance: Balance,
    tasks: Vec<Task>,
}

impl Method for Shortest<'_> {
    fn fresh(&self) -> Routing {
        let &Self { problem, channels, rule, .. } = self;
        let (mut search, mut paths) = (Search::new(problem, channels), ShortestPaths::new(problem, channels, rule));
        for group in self.tasks.chunk_by(Task::is_beside) {
            search.route(&mut paths, group, Freedom::None);
            if self.balance == Balance::Global {
                search.refine(&mut paths, group, GLOBAL_PASSES);
            }
        }
        Routing::new(search, rule.spanning_tree(problem, channels, &problem.previous.tree), None)
    }

    fn mend(&self, Standing { mut tables, tree }: Standing, growth: &Growth) -> Routing {
        let &Self { problem, channels, rule, .. } = self;
        strays::clear(problem, channels, &mut tables, |from, to| rule.may_turn(channels, from, to));
        let mut paths = ShortestPaths::new(problem, channels, rule);
        let census = basis::census(problem, channels, &tables);
        let all = || self.tasks.iter().map(|task| task.lid).collect();
        let suspects = if Statute::still_holds(problem, rule) { census.counted.clone() } else { all() };
        let mut search = Search::resume(problem, channels, tables, &census);
        let unfinished = search.keep(&mut paths, &self.tasks, &census, &suspects);
        search.fill(&mut paths, &unfinished);
        search.feed(&mut paths, &self.tasks, growth);
        Routing::new(search, rule.spanning_tree(problem, channels, &tree), Some(census))
    }
}
