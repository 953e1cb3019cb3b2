//! Layering: puts routes on virtual lanes so that those of no lane form a credit loop.
//!
//! An *end* is a LID that has routes of its own. The routes between two ends share a lane in both directions, since a
//! reversible path has one service level.

mod assign;
mod bundle;
mod lane;
mod levels;
mod paths;
mod stand_ins;

use self::assign::Layering;
use self::levels::Layers;
pub use self::levels::{MAX_LANES, ServiceLevels};
use self::paths::Paths;
use crate::channels::Channels;
use crate::multicast::SpanningTree;
use crate::{Problem, Routes, RoutingError};

/// The kinds of paths that an engine tries, from the best balanced to those that need the fewest lanes.
type Ladder = &'static [Paths];

/// Layers the routes that `search` finds for each LID.
pub fn by_lid(problem: &Problem, search: impl Fn(&Problem) -> Routes) -> Result<Routes, RoutingError> {
    layer(problem, &[Paths::PerLid, Paths::PerHostLid, Paths::PerSwitch], 0, &search)
}

/// Has `search` route one end on each switch, whose routes and lanes all the LIDs there take.
pub fn by_switch(problem: &Problem, search: impl Fn(&Problem) -> Routes) -> Result<Routes, RoutingError> {
    layer(problem, &[Paths::PerSwitch, Paths::LowestPort], problem.options.first_lane, &search)
}

fn layer(
    problem: &Problem,
    ladder: Ladder,
    first: u8,
    search: &dyn Fn(&Problem) -> Routes,
) -> Result<Routes, RoutingError> {
    let lanes = problem.lanes.min(MAX_LANES);
    let too_few = RoutingError::TooFewLanes { first, lanes };
    if first >= lanes {
        return Err(too_few);
    }
    let channels = Channels::new(problem.graph);
    let has_hosts = Vec::from_iter(problem.host_counts().into_iter().map(|hosts| hosts > 0));
    let tree = tree(problem, &channels);

    // Hosts cache their levels, so the last kind of paths stays for as long as it fits. Pairs that keep their lanes can
    // leave no room, though, where a fresh start finds some.
    let previous = problem.previous.levels.0.as_deref();
    let resumed = previous.map(|it| (if it.ladder == ladder { it.rung } else { 0 }, previous));
    for (rung, kept) in resumed.into_iter().chain((0..ladder.len()).map(|rung| (rung, None))) {
        let (mut routes, ends) = ladder[rung].route(problem, search);
        let empty = Layers::new(problem.graph.guids().clone(), ends, first, ladder, rung);
        let Some(layers) = Layering::new(problem, &channels, &routes.tables, &tree, &has_hosts, empty, lanes).run(kept)
        else {
            continue;
        };
        let levels = ServiceLevels(Some(layers.into()));
        let remarks = &mut routes.remarks;
        remarks.push(format!("Virtual lanes in use: {} of {lanes}", levels.lanes().count_ones()));
        if rung > 0 {
            remarks.push(format!("To fit on them, {}", ladder[rung].description()));
        }
        if previous.is_some() && kept.is_none() {
            remarks.push("The SLs of all paths were chosen afresh, since the old ones left no room".into());
        }
        return Ok(Routes { tree, levels, ..routes });
    }
    Err(too_few)
}

/// Other trunks would push pairs off lane 0, so the previous tree's stay.
fn tree(problem: &Problem, channels: &Channels) -> SpanningTree {
    let previous = &problem.previous.tree;
    let Some(root) = previous.root_in(problem.graph) else { return problem.central_tree(previous) };
    previous.repaired((problem.graph, channels), root)
}
