//! Chooses between repaired and fresh routes, and keeps the [`RoutingHistory`] up to date.

mod isl_changes;
mod pre_failure;

use std::sync::Arc;

use weft_fabric::{Lfts, SwitchGraph};

use crate::change::{Cached, LidSet};
use crate::channels::Channels;
use crate::multicast::SpanningTree;
use crate::routes::history::PreFailureRoutes;
use crate::routes::load_counts::LoadCounts;
use crate::search::{Congestion, NewLinks, Search};
use crate::{Problem, Rebalancing, Routes, RoutingError, RoutingHistory};

/// Fresh routes are clearly better if the repaired ones put this many times as much load on the busiest ISL.
const CLEARLY_BUSIER: f64 = 1.5;
/// Fresh routes are also clearly better if the repaired ones have this many times the sum of squared loads.
const CLEARLY_MORE_CONGESTED: f64 = 1.2;
/// The fabric may have outgrown its routes when the host ports have doubled, and have grown by at least this many.
const MANY_HOST_PORTS: u32 = 16;

/// The routes that a repair starts from.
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

    /// Estimates the congestion of fresh routes that are slow to compute: by a lower bound, or by part of the work.
    fn estimate_congestion(&self) -> Option<Congestion> {
        None
    }

    /// Keeps what it can of `previous`, and gives new channels their share of the routes.
    fn repair(&self, previous: PreviousRoutes, new_links: &NewLinks) -> Result<ScoredRoutes, RoutingError>;
}

/// Repairs the previous routes, or replaces them if they are mostly unusable or clearly worse than fresh ones.
pub(crate) fn keep_or_replace(
    problem: &Problem,
    channels: &Channels,
    builder: &impl RouteBuilder,
    mut remarks: Vec<String>,
) -> Result<Routes, RoutingError> {
    problem.stop_if_cancelled()?;
    let previous = problem.previous.tables.reshaped(problem.graph, problem.top);
    let host_ports = problem.host_port_counts().iter().sum();
    let mut history = RoutingHistory {
        graph: Arc::new(problem.graph.clone()),
        host_ports,
        pre_failure: None,
        counts: Cached::default(),
        path_rules: Cached::default(),
    };
    let is_empty = !previous.differs_from(&Lfts::empty(problem.graph, problem.top));
    let mut start = PreviousRoutes { tables: previous.clone(), tree: problem.previous.tree.clone() };
    let routing = match &problem.previous.history {
        _ if is_empty => builder.fresh()?,
        None => {
            let is_deferred = problem.rebalancing == Rebalancing::Deferred;
            let new = if is_deferred { Vec::new() } else { isl_changes::idle(problem, channels, &previous) };
            let new_links = NewLinks { channels: new, lids: None };
            let (routing, decision) =
                repair_or_replace(problem, builder, &previous, || builder.repair(start, &new_links))?;
            remarks.push(match decision {
                Decision::Kept(0) => "The routes found on the fabric are kept".into(),
                Decision::Kept(changed) => {
                    format!("The routes found on the fabric are kept. Entries that had to change: {changed}")
                }
                Decision::Replaced(reason) => format!("The routes found on the fabric are replaced: {reason}"),
            });
            routing
        }
        Some(old) => {
            let new_links = history.apply_isl_changes(old, problem, channels, &mut start);
            let repair = || builder.repair(start, &new_links);
            // While ISLs are still missing, the pre-failure routes remain the ones to return to.
            let has_new_links = !new_links.channels.is_empty() && history.pre_failure.is_none();
            let has_many_new_ports = host_ports >= (2 * old.host_ports).max(old.host_ports + MANY_HOST_PORTS);
            if has_new_links || has_many_new_ports {
                let (routing, decision) = repair_or_replace(problem, builder, &previous, repair)?;
                if let Decision::Replaced(reason) = decision {
                    remarks.push(format!("The fabric has grown, and its routes are replaced: {reason}"));
                    history.pre_failure = None;
                }
                routing
            } else {
                history.host_ports = old.host_ports;
                repair()?
            }
        }
    };
    problem.stop_if_cancelled()?;
    if let Some(pre_failure) = &mut history.pre_failure {
        pre_failure.note_moves(problem, &previous, &routing.tables);
    }
    history.counts = Cached::new(LoadCounts::new(problem, channels, &routing.tables, routing.counts));
    problem.stop_if_cancelled()?;
    Ok(Routes { tables: routing.tables, tree: routing.tree, history: Some(history), remarks, ..Routes::default() })
}

/// The load counts of `tables`, updated from those of the previous routes if there are any.
pub(crate) fn load_counts(problem: &Problem, channels: &Channels, tables: &Lfts) -> LoadCounts {
    let earlier = problem.previous.history.as_ref().and_then(|history| history.counts.get());
    LoadCounts::new(problem, channels, tables, earlier.cloned())
}

impl RoutingHistory {
    pub(crate) fn has_all_isls_of(&self, graph: &SwitchGraph) -> bool {
        isl_changes::are_all_in(&self.graph, graph)
    }

    /// Puts routes back on the ISLs that have returned, and takes them off those that have slowed down.
    fn apply_isl_changes(
        &mut self,
        old: &Self,
        problem: &Problem,
        channels: &Channels,
        start: &mut PreviousRoutes,
    ) -> NewLinks {
        let new = isl_changes::not_in(&old.graph, &self.graph, channels);
        let mut pre_failure = old
            .pre_failure
            .clone()
            .unwrap_or_else(|| PreFailureRoutes::new(old.graph.clone(), problem.previous.tree.clone()));
        // The previous tables may already have the shape of the present fabric.
        pre_failure.note_departures(problem, old.counts.get().map_or(&problem.previous.tables, LoadCounts::tables));
        let added_count = isl_changes::not_in(&pre_failure.graph, &self.graph, channels).len();
        let has_all_isls = isl_changes::are_all_in(&self.graph, &pre_failure.graph);
        let mut displaced = None;
        if new.len() > added_count {
            displaced = Some(pre_failure.restore(problem, channels, &mut start.tables));
            isl_changes::clear_slowed(problem, channels, &pre_failure.graph, &mut start.tables);
            if has_all_isls {
                start.tree = pre_failure.tree.clone();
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

enum Decision {
    /// The routes were kept. Holds the number of entries that changed.
    Kept(usize),
    Replaced(String),
}

/// Returns the repaired routes, unless over half the entries would change or fresh routes are clearly better.
fn repair_or_replace(
    problem: &Problem,
    builder: &impl RouteBuilder,
    previous: &Lfts,
    repair: impl FnOnce() -> Result<ScoredRoutes, RoutingError>,
) -> Result<(ScoredRoutes, Decision), RoutingError> {
    problem.stop_if_cancelled()?;

    let lids = LidSet::from_iter(problem.destinations.iter().flat_map(|destination| destination.lids.lids()));
    let entries = lids.iter().count() * problem.graph.switch_count();
    let missing = entries - lids.count_differences(previous, &Lfts::empty(problem.graph, problem.top));
    let half = entries / 2;
    let replace_unusable = || Ok((builder.fresh()?, Decision::Replaced("most entries are missing or unsafe".into())));
    if missing > half {
        return replace_unusable();
    }
    let repaired = repair()?;
    problem.stop_if_cancelled()?;

    let changed = lids.count_differences(previous, &repaired.tables);
    if changed > half {
        return replace_unusable();
    }
    let ours = repaired.congestion;
    let is_clearly_better = |fresh: Congestion| {
        ours.busiest > CLEARLY_BUSIER * fresh.busiest || ours.overall > CLEARLY_MORE_CONGESTED * fresh.overall
    };
    if !builder.estimate_congestion().is_none_or(is_clearly_better) {
        return Ok((repaired, Decision::Kept(changed)));
    }
    let fresh = builder.fresh()?;
    if !is_clearly_better(fresh.congestion) {
        return Ok((repaired, Decision::Kept(changed)));
    }
    let old = ours.busiest;
    let new = fresh.congestion.busiest;
    let loads = if old > CLEARLY_BUSIER * new {
        format!("with a load of {new:.0} on the busiest ISL against {old:.0}")
    } else {
        format!("with {:.0}% of the sum of squared loads", 100.0 * fresh.congestion.overall / ours.overall)
    };
    Ok((fresh, Decision::Replaced(format!("fresh ones are clearly better balanced, {loads}"))))
}
