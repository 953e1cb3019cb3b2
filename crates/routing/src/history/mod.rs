//! Repairs routes unless most are unusable, and keeps the [`RoutingHistory`] up to date.

mod isl_changes;
mod pre_failure;
pub(crate) mod working;

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{Lfts, SwitchGraph};

use crate::change::{Cached, LidSet};
use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;
use crate::routes::drift::Drift;
use crate::routes::history::{Origin, PreFailureRoutes};
use crate::routes::load_counts::LoadCounts;
use crate::search::{Congestion, NewLinks, Search};
use crate::{Problem, Rebalancing, Routes, RoutingError, RoutingHistory};

/// The routes that a repair starts from.
#[derive(Clone)]
pub(crate) struct PreviousRoutes {
    pub tables: Lfts,
    pub tree: SpanningTree,
}

/// Routes, with the congestion by which they are compared with others.
pub(crate) struct ScoredRoutes {
    pub tables: Lfts,
    pub tree: SpanningTree,
    pub congestion: Congestion,
    /// The counts for these tables, or for those that they were repaired from.
    pub counts: Option<LoadCounts>,
}

impl ScoredRoutes {
    pub(crate) fn new(search: Search, tree: SpanningTree, counts: Option<LoadCounts>) -> Self {
        Self { congestion: search.congestion(), tables: search.tables, tree, counts }
    }

    pub(crate) fn or_better(self, other: Self) -> Self {
        let score = |congestion: Congestion| congestion.overall * congestion.busiest.sqrt().sqrt();
        if score(other.congestion) < score(self.congestion) { other } else { self }
    }
}

/// How an engine computes routes: from scratch, or by repair.
pub(crate) trait RouteBuilder {
    fn fresh(&self) -> Result<ScoredRoutes, RoutingError>;

    /// Keeps what it can of `previous`, and gives new channels their share of the routes.
    fn repair(&self, previous: PreviousRoutes, new_links: &NewLinks) -> Result<ScoredRoutes, RoutingError>;
}

/// Repairs the previous routes, or computes fresh ones if most entries are missing or unsafe.
pub(crate) fn keep_or_replace(
    problem: &Problem,
    channels: &Channels,
    builder: &impl RouteBuilder,
    mut remarks: Vec<String>,
) -> Result<Routes, RoutingError> {
    if let Some(mut routes) = keep(problem, channels, builder)? {
        routes.remarks.splice(..0, remarks);
        return Ok(routes);
    }
    if !is_empty(problem, &problem.previous.tables.reshaped(problem.graph, problem.top)) {
        remarks.push(match problem.previous.history {
            None => "The routes found on the fabric are replaced: most entries are missing or unsafe".into(),
            Some(_) => "The fabric has grown, and its routes are replaced: most entries are missing".into(),
        });
    }
    RoutingHistory::new(problem, Origin::Fresh).finish(problem, channels, builder.fresh()?, remarks)
}

/// The repaired previous routes. `None` if most of their entries are missing or unsafe.
pub(crate) fn keep(
    problem: &Problem,
    channels: &Channels,
    builder: &impl RouteBuilder,
) -> Result<Option<Routes>, RoutingError> {
    problem.stop_if_cancelled()?;
    let tables = problem.previous.tables.reshaped(problem.graph, problem.top);
    let previous = PreviousRoutes { tables, tree: problem.previous.tree.clone() };
    match &problem.previous.history {
        _ if is_empty(problem, &previous.tables) => Ok(None),
        None => keep_found(problem, channels, builder, previous),
        Some(old) => keep_own(problem, channels, builder, previous, old),
    }
}

fn keep_found(
    problem: &Problem,
    channels: &Channels,
    builder: &impl RouteBuilder,
    previous: PreviousRoutes,
) -> Result<Option<Routes>, RoutingError> {
    let found = previous.tables.clone();
    if is_mostly_missing(problem, &found) {
        return Ok(None);
    }
    let mut history = RoutingHistory::new(problem, Origin::Found);
    let mut new_links = NewLinks::default();
    match problem.rebalancing {
        Rebalancing::Allowed => new_links.channels = isl_changes::idle(problem, channels, &found),
        Rebalancing::Later => history.leave_idle(channels, &isl_changes::idle(problem, channels, &found)),
        Rebalancing::Deferred => {}
    }
    let routing = builder.repair(previous, &new_links)?;
    problem.stop_if_cancelled()?;
    let remark = match lids(problem).count_differences(&found, &routing.tables) {
        0 => "The routes found on the fabric are kept".into(),
        changed if 2 * changed > history.entry_count => return Ok(None),
        changed => format!("The routes found on the fabric are kept. Entries that had to change: {changed}"),
    };
    history.finish(problem, channels, routing, vec![remark]).map(Some)
}

fn keep_own(
    problem: &Problem,
    channels: &Channels,
    builder: &impl RouteBuilder,
    previous: PreviousRoutes,
    old: &RoutingHistory,
) -> Result<Option<Routes>, RoutingError> {
    let mut history = RoutingHistory::new(problem, old.origin);
    history.drift = Drift { host_ports: history.drift.host_ports, ..old.drift };
    let mut start = previous.clone();
    let new_links = history.apply_isl_changes(old, problem, channels, &mut start);
    if history.entry_count > 2 * old.entry_count && is_mostly_missing(problem, &start.tables) {
        return Ok(None);
    }
    let has_restored_switches = history.balanced.is_some() && history.has_returned_switch(old);
    let mut routing = builder.repair(start, &new_links)?;
    // The pre-failure routes of a switch that is back may form a credit loop with routes that have moved since.
    if has_restored_switches && working::count_moved(problem, channels, &previous.tables, &routing.tables) > 0 {
        routing = builder.repair(previous.clone(), &new_links)?;
    }
    problem.stop_if_cancelled()?;
    if let Some(pre_failure) = &mut history.pre_failure {
        pre_failure.note_moves(problem, &previous.tables, &routing.tables);
    }
    history.finish(problem, channels, routing, Vec::new()).map(Some)
}

fn lids(problem: &Problem) -> LidSet {
    problem.destinations.iter().flat_map(|destination| destination.lids.lids()).collect()
}

/// How many LFT entries the ports' LIDs need.
fn entry_count(problem: &Problem) -> usize {
    problem.destinations.iter().map(|it| it.lids.lids().count()).sum::<usize>() * problem.graph.switch_count()
}

fn is_empty(problem: &Problem, tables: &Lfts) -> bool {
    !tables.differs_from(&Lfts::empty(problem.graph, problem.top))
}

fn is_mostly_missing(problem: &Problem, tables: &Lfts) -> bool {
    2 * lids(problem).count_differences(tables, &Lfts::empty(problem.graph, problem.top)) < entry_count(problem)
}

/// The load counts of `tables`, updated from those of the previous routes if there are any.
pub(crate) fn load_counts(problem: &Problem, channels: &Channels, tables: &Lfts) -> LoadCounts {
    let earlier = problem.previous.history.as_ref().and_then(|history| history.counts.get());
    LoadCounts::new(problem, channels, tables, earlier.cloned())
}

impl RoutingHistory {
    fn new(problem: &Problem, origin: Origin) -> Self {
        let host_ports = problem.host_port_counts().iter().sum();
        Self {
            graph: Arc::new(problem.graph.clone()),
            balanced: None,
            entry_count: entry_count(problem),
            origin,
            drift: Drift { is_unreviewed: origin == Origin::Found, ..Drift::new(host_ports) },
            pre_failure: None,
            counts: Cached::default(),
            path_rules: Cached::default(),
        }
    }

    fn finish(
        mut self,
        problem: &Problem,
        channels: &Channels,
        ScoredRoutes { tables, tree, counts, .. }: ScoredRoutes,
        remarks: Vec<String>,
    ) -> Result<Routes, RoutingError> {
        problem.stop_if_cancelled()?;
        self.counts = Cached::new(LoadCounts::new(problem, channels, &tables, counts));
        problem.stop_if_cancelled()?;
        Ok(Routes { tables, tree, history: Some(self), remarks, ..Routes::default() })
    }

    /// Remembers that these channels have yet to get their share of the routes.
    fn leave_idle(&mut self, channels: &Channels, idle: &[Channel]) {
        let ends =
            BTreeSet::from_iter(idle.iter().map(|&it| self.graph.node(channels.from(it)).port(channels.port[it])));
        let without = || SwitchGraph::clone(&self.graph).without(|port| ends.contains(&port));
        self.balanced = (!ends.is_empty()).then(|| Arc::new(without()));
    }

    fn has_returned_switch(&self, old: &Self) -> bool {
        let Some(pre_failure) = &old.pre_failure else { return false };
        self.graph.guids().iter().any(|&guid| old.graph.find(guid).is_none() && pre_failure.graph.find(guid).is_some())
    }

    pub(crate) fn has_all_isls_of(&self, graph: &SwitchGraph) -> bool {
        isl_changes::are_all_in(&self.graph, graph)
    }

    /// Puts routes back on the ISLs that have returned, and takes them off those that have slowed down. Unless
    /// rebalancing is allowed, only entries whose routes do not arrive are put back.
    fn apply_isl_changes(
        &mut self,
        old: &Self,
        problem: &Problem,
        channels: &Channels,
        start: &mut PreviousRoutes,
    ) -> NewLinks {
        let balanced = old.balanced.as_ref().unwrap_or(&old.graph);
        let new = isl_changes::not_in(balanced, &self.graph, channels);
        let mut pre_failure = old
            .pre_failure
            .clone()
            .unwrap_or_else(|| PreFailureRoutes::new(balanced.clone(), problem.previous.tree.clone()));
        // The previous tables may already have the shape of the present fabric.
        pre_failure.note_departures(problem, old.counts.get().map_or(&problem.previous.tables, LoadCounts::tables));
        let added_count = isl_changes::not_in(&pre_failure.graph, &self.graph, channels).len();
        let has_all_isls = isl_changes::are_all_in(&self.graph, &pre_failure.graph);
        let has_returned_isls = new.len() > added_count;
        let changes = isl_changes::count(&old.graph, &self.graph);
        self.drift.isl_changes += changes;
        self.drift.has_other_isls |= changes > 0;
        self.drift.has_new_isl |= added_count > 0 && !isl_changes::are_all_in(&old.graph, &self.graph);
        if problem.rebalancing != Rebalancing::Allowed {
            if self.has_returned_switch(old) {
                let mut restored = start.tables.clone();
                pre_failure.restore(problem, channels, &mut restored);
                start.tables = working::completed_from(problem, channels, &start.tables, &restored);
            }
            isl_changes::clear_slowed(problem, channels, &old.graph, &mut start.tables);
            self.leave_idle(channels, &new);
            self.pre_failure = (!has_all_isls || has_returned_isls).then_some(pre_failure);
            return NewLinks::default();
        }
        let mut displaced = None;
        if has_returned_isls {
            displaced = Some(pre_failure.restore(problem, channels, &mut start.tables));
            isl_changes::clear_slowed(problem, channels, &pre_failure.graph, &mut start.tables);
            if has_all_isls {
                start.tree = pre_failure.tree.clone();
                self.drift.isl_changes = 0;
            }
        }
        isl_changes::clear_slowed(problem, channels, &old.graph, &mut start.tables);
        self.pre_failure = (!has_all_isls && added_count == 0).then_some(pre_failure);
        match (added_count, has_all_isls) {
            (0, true) => NewLinks::default(),
            // LIDs that are back on their pre-failure routes need not move; only displaced ones may.
            (0, false) => NewLinks { channels: new, lids: displaced },
            _ => NewLinks { channels: new, lids: None },
        }
    }
}
