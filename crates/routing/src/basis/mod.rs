//! Decides between the previous routes, mended, and fresh ones.

mod trunks;

use std::sync::Arc;

use weft_fabric::{ForwardingTables, SwitchGraph, SwitchId};
use weft_mad::{ForwardingBlock, Lid, PortNum};

use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;
use crate::search::{Congestion, Search};
use crate::{Problem, Rebalancing, Routes};

/// Fresh routes are clearly better balanced if the others have this many times their busiest trunk...
const CLEARLY_BUSIER: f64 = 1.5;
/// ...or this many times their sum of squared loads.
const CLEARLY_MORE_CONGESTED: f64 = 1.2;
/// The fabric may have outgrown its routes when the hosts have doubled, and are this many more.
const MANY_HOSTS: u32 = 16;

/// What a set of routes was made for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Basis {
    graph: Arc<SwitchGraph>,
    /// When the routes were last fresh, or compared with fresh ones.
    hosts: u32,

    /// While trunks are missing: the fabric before the first went, and its routes.
    home: Option<(Arc<SwitchGraph>, Standing)>,
}

/// Routes to start from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub tables: ForwardingTables,
    pub tree: SpanningTree,
}

pub struct Routing {
    pub tables: ForwardingTables,
    pub tree: SpanningTree,
    pub congestion: Congestion,
}

impl Routing {
    pub fn new(search: Search, tree: SpanningTree) -> Self {
        Self { congestion: search.congestion(), tables: search.tables, tree }
    }

    pub fn or_better(self, other: Self) -> Self {
        let score = |congestion: Congestion| congestion.overall * congestion.busiest.sqrt().sqrt();
        if score(other.congestion) < score(self.congestion) { other } else { self }
    }
}

/// The two ways in which an engine makes routes.
pub trait Method {
    fn fresh(&self) -> Routing;

    /// Where fresh routes take long: how even a part of that work makes them.
    fn foretaste(&self) -> Option<Congestion> {
        None
    }

    /// Keeps what it can of `previous`, and gives the `new` channels their share.
    fn mend(&self, previous: Standing, new: &[Channel]) -> Routing;
}

pub fn settle(problem: &Problem, channels: &Channels, method: &impl Method, mut remarks: Vec<String>) -> Routes {
    let previous = problem.previous.tables.reshaped(problem.graph, problem.top);
    let hosts = problem.host_counts().iter().sum();
    let mut basis = Basis { graph: Arc::new(problem.graph.clone()), hosts, home: None };
    let is_empty = previous.blocks().flat_map(|block| previous.row(block)).all(|cell| *cell == ForwardingBlock::EMPTY);
    let mut standing = Standing { tables: previous.clone(), tree: problem.previous.tree.clone() };
    let routing = match &problem.previous.basis {
        _ if is_empty => method.fresh(),
        None => {
            let is_deferred = problem.rebalancing == Rebalancing::Deferred;
            let new = if is_deferred { Vec::new() } else { trunks::idle(problem, channels, &previous) };
            let (routing, verdict) = judge(problem, method, &previous, || method.mend(standing, &new));
            remarks.push(match verdict {
                Verdict::Kept(0) => "The routes found on the fabric are kept".into(),
                Verdict::Kept(changed) => {
                    format!("The routes found on the fabric are kept. Entries that had to change: {changed}")
                }
                Verdict::Replaced(reason) => format!("The routes found on the fabric are replaced: {reason}"),
            });
            routing
        }
        Some(old) => {
            let new = basis.follow(old, problem, channels, &mut standing);
            let mend = || method.mend(standing, &new);
            // While lost trunks are on their way back, the old routes are the ones to return to.
            if !new.is_empty() && basis.home.is_none() || hosts >= (2 * old.hosts).max(old.hosts + MANY_HOSTS) {
                let (routing, verdict) = judge(problem, method, &previous, mend);
                if let Verdict::Replaced(reason) = verdict {
                    remarks.push(format!("The fabric has grown, and its routes are replaced: {reason}"));
                    basis.home = None;
                }
                routing
            } else {
                basis.hosts = old.hosts;
                mend()
            }
        }
    };
    Routes { tables: routing.tables, tree: routing.tree, basis: Some(basis), remarks, ..Routes::default() }
}

impl Basis {
    /// Puts routes back on the trunks that have returned, and takes them off those that have slowed. Returns the channels
    /// that still lack their share.
    fn follow(&mut self, old: &Self, problem: &Problem, channels: &Channels, standing: &mut Standing) -> Vec<Channel> {
        let new = trunks::not_in(&old.graph, &self.graph, channels);
        let Routes { tables, tree, .. } = problem.previous;
        let last = || (old.graph.clone(), Standing { tables: tables.clone(), tree: tree.clone() });
        let home = old.home.clone().unwrap_or_else(last);
        let strangers = trunks::not_in(&home.0, &self.graph, channels).len();
        let is_whole = trunks::are_all_in(&self.graph, &home.0);
        if new.len() > strangers {
            trunks::bring_home(problem, channels, &home.1.tables, &mut standing.tables);
            trunks::clear_slowed(problem, channels, &home.0, &mut standing.tables);
            if is_whole {
                standing.tree = home.1.tree.clone();
            }
        }
        trunks::clear_slowed(problem, channels, &old.graph, &mut standing.tables);
        self.home = (!is_whole && strangers == 0).then_some(home);
        if is_whole && strangers == 0 { Vec::new() } else { new }
    }
}

enum Verdict {
    /// But for this many entries.
    Kept(usize),
    Replaced(String),
}

fn judge(
    problem: &Problem,
    method: &impl Method,
    previous: &ForwardingTables,
    mend: impl FnOnce() -> Routing,
) -> (Routing, Verdict) {
    let half = count_entries(problem, |_, _| true) / 2;
    let missing = count_entries(problem, |switch, lid| previous.port(switch, lid) == PortNum::NONE);
    let changes = |new: &Routing| count_entries(problem, |at, lid| previous.port(at, lid) != new.tables.port(at, lid));
    let mended = (missing <= half).then(mend).map(|mended| (changes(&mended), mended));
    let Some((changed, mended)) = mended.filter(|&(changed, _)| changed <= half) else {
        return (method.fresh(), Verdict::Replaced("most entries are missing or unsafe".into()));
    };
    let ours = mended.congestion;
    let is_clearly_better = |fresh: Congestion| {
        ours.busiest > CLEARLY_BUSIER * fresh.busiest || ours.overall > CLEARLY_MORE_CONGESTED * fresh.overall
    };
    let fresh = method.foretaste().is_none_or(is_clearly_better).then(|| method.fresh());
    let Some(fresh) = fresh.filter(|fresh| is_clearly_better(fresh.congestion)) else {
        return (mended, Verdict::Kept(changed));
    };
    let (old, new) = (ours.busiest, fresh.congestion.busiest);
    let loads = format!("with a load of {new:.0} on the busiest trunk against {old:.0}");
    (fresh, Verdict::Replaced(format!("fresh ones are clearly better balanced, {loads}")))
}

fn count_entries(problem: &Problem, counts: impl Fn(SwitchId, Lid) -> bool) -> usize {
    let lids = problem.destinations.iter().flat_map(|destination| destination.lids.lids());
    lids.map(|lid| problem.graph.switches().filter(|&switch| counts(switch, lid)).count()).sum()
}
