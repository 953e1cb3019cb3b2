//! Decides between the previous routes, mended, and fresh ones.

mod home;
mod trunks;

use std::sync::Arc;

use weft_fabric::{ForwardingTables, SwitchGraph};

use self::home::Home;
use crate::census::Census;
use crate::change::{Columns, Memo};
use crate::channels::{Channel, Channels};
use crate::multicast::SpanningTree;
use crate::search::tasks::Task;
use crate::search::{Congestion, Search};
use crate::shortest::Statute;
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
    /// While trunks are missing.
    home: Option<Home>,
    census: Memo<Census>,
    /// For an engine of shortest paths: what decided which are allowed.
    pub(crate) statute: Memo<Statute>,
}

/// The channels that lack their share of the routes, and the LIDs that may move to give it.
#[derive(Default)]
pub struct Growth {
    pub channels: Vec<Channel>,
    /// `None` for all.
    lids: Option<Columns>,
}

impl Growth {
    pub fn among(&self, tasks: &[Task]) -> Vec<Task> {
        let may_move = |task: &&Task| self.lids.as_ref().is_none_or(|lids| lids.contains(task.lid));
        tasks.iter().take_while(|_| !self.channels.is_empty()).filter(may_move).copied().collect()
    }
}

/// Routes to start from.
pub struct Standing {
    pub tables: ForwardingTables,
    pub tree: SpanningTree,
}

pub struct Routing {
    pub tables: ForwardingTables,
    pub tree: SpanningTree,
    pub congestion: Congestion,
    /// Of these tables, or of those that they were mended from.
    pub census: Option<Census>,
}

impl Routing {
    pub fn new(search: Search, tree: SpanningTree, census: Option<Census>) -> Self {
        Self { congestion: search.congestion(), tables: search.tables, tree, census }
    }

    pub fn or_better(self, other: Self) -> Self {
        let score = |congestion: Congestion| congestion.overall * congestion.busiest.sqrt().sqrt();
        if score(other.congestion) < score(self.congestion) { other } else { self }
    }
}

/// The two ways in which an engine makes routes.
pub trait Method {
    fn fresh(&self) -> Routing;

    /// Where fresh routes take long: how even they are at best, or after a part of that work.
    fn foretaste(&self) -> Option<Congestion> {
        None
    }

    /// Keeps what it can of `previous`, and gives new channels their share.
    fn mend(&self, previous: Standing, growth: &Growth) -> Routing;
}

pub fn settle(problem: &Problem, channels: &Channels, method: &impl Method, mut remarks: Vec<String>) -> Routes {
    let previous = problem.previous.tables.reshaped(problem.graph, problem.top);
    let hosts = problem.host_counts().iter().sum();
    let mut basis = Basis {
        graph: Arc::new(problem.graph.clone()),
        hosts,
        home: None,
        census: Memo::default(),
        statute: Memo::default(),
    };
    let is_empty = !previous.differs_from(&ForwardingTables::empty(problem.graph, problem.top));
    let mut standing = Standing { tables: previous.clone(), tree: problem.previous.tree.clone() };
    let routing = match &problem.previous.basis {
        _ if is_empty => method.fresh(),
        None => {
            let is_deferred = problem.rebalancing == Rebalancing::Deferred;
            let new = if is_deferred { Vec::new() } else { trunks::idle(problem, channels, &previous) };
            let growth = Growth { channels: new, lids: None };
            let (routing, verdict) = judge(problem, method, &previous, || method.mend(standing, &growth));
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
            let growth = basis.follow(old, problem, channels, &mut standing);
            let mend = || method.mend(standing, &growth);
            // While lost trunks are on their way back, the old routes are the ones to return to.
            if !growth.channels.is_empty() && basis.home.is_none()
                || hosts >= (2 * old.hosts).max(old.hosts + MANY_HOSTS)
            {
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
    if let Some(home) = &mut basis.home {
        home.note_moves(problem, &previous, &routing.tables);
    }
    basis.census = Memo::new(Census::take(problem, channels, &routing.tables, routing.census));
    Routes { tables: routing.tables, tree: routing.tree, basis: Some(basis), remarks, ..Routes::default() }
}

/// The census of `tables`, by way of that of the previous routes.
pub fn census(problem: &Problem, channels: &Channels, tables: &ForwardingTables) -> Census {
    let earlier = problem.previous.basis.as_ref().and_then(|basis| basis.census.get());
    Census::take(problem, channels, tables, earlier.cloned())
}

impl Basis {
    pub(crate) fn has_all_trunks_of(&self, graph: &SwitchGraph) -> bool {
        trunks::are_all_in(&self.graph, graph)
    }

    /// Puts routes back on the trunks that have returned, and takes them off those that have slowed.
    fn follow(&mut self, old: &Self, problem: &Problem, channels: &Channels, standing: &mut Standing) -> Growth {
        let new = trunks::not_in(&old.graph, &self.graph, channels);
        let mut home = old.home.clone().unwrap_or_else(|| Home::new(old.graph.clone(), problem.previous.tree.clone()));
        // The previous tables may already have the shape of the present fabric.
        home.note_departures(problem, old.census.get().map_or(&problem.previous.tables, Census::tables));
        let strangers = trunks::not_in(&home.graph, &self.graph, channels).len();
        let is_whole = trunks::are_all_in(&self.graph, &home.graph);
        let mut displaced = None;
        if new.len() > strangers {
            displaced = Some(home.restore(problem, channels, &mut standing.tables));
            trunks::clear_slowed(problem, channels, &home.graph, &mut standing.tables);
            if is_whole {
                standing.tree = home.tree.clone();
            }
        }
        trunks::clear_slowed(problem, channels, &old.graph, &mut standing.tables);
        self.home = (!is_whole && strangers == 0).then_some(home);
        match (strangers, is_whole) {
            (0, true) => Growth::default(),
            // A LID that is at home has given these trunks all that it ever did.
            (0, false) => Growth { channels: new, lids: displaced },
            _ => Growth { channels: new, lids: None },
        }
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
    let lids = Columns::from_iter(problem.destinations.iter().flat_map(|destination| destination.lids.lids()));
    let entries = lids.iter().count() * problem.graph.switch_count();
    let missing = entries - lids.count_differences(previous, &ForwardingTables::empty(problem.graph, problem.top));
    let (half, changes) = (entries / 2, |new: &Routing| lids.count_differences(previous, &new.tables));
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
    let loads = if old > CLEARLY_BUSIER * new {
        format!("with a load of {new:.0} on the busiest trunk against {old:.0}")
    } else {
        format!("with {:.0}% of the sum of squared loads", 100.0 * fresh.congestion.overall / ours.overall)
    };
    (fresh, Verdict::Replaced(format!("fresh ones are clearly better balanced, {loads}")))
}
