//! Layering: puts routes on virtual lanes so that those of no lane form a credit loop.
//!
//! An *end* is a LID that has routes of its own. The routes between two ends share a lane in both directions, since a
//! reversible path has one service level.

mod assign;
mod bundle;
mod lane;
mod levels;
mod stand_ins;

use self::assign::Layering;
use self::levels::{Layers, Place};
pub use self::levels::{MAX_LANES, ServiceLevels};
use crate::channels::Channels;
use crate::multicast::SpanningTree;
use crate::{Destination, Problem, Routes, RoutingError};

/// Layers the tables that `search` makes. Every LID is an end.
pub fn by_lid(problem: &Problem, search: impl FnOnce(&Problem) -> Routes) -> Result<Routes, RoutingError> {
    let (mut ends, mut places) = (vec![Vec::new(); problem.graph.switch_count()], vec![None; problem.top.index() + 1]);
    let mut destinations = problem.destinations.to_vec();
    destinations.sort_unstable_by_key(|destination| destination.lids);
    for Destination { lids, switch, .. } in destinations {
        for lid in lids.lids() {
            places[lid.index()] = Some(Place { switch, rank: ends[switch.index()].len() as u16 });
            ends[switch.index()].push(lid);
        }
    }
    check_room(problem, 0)?;
    layer(problem, search(problem), Layers::new(problem.graph.guids().clone(), ends.into(), places, 0))
}

/// Has `search` route one end on each switch, whose routes and lanes all the LIDs there take.
pub fn by_switch(problem: &Problem, search: impl FnOnce(&Problem) -> Routes) -> Result<Routes, RoutingError> {
    let first = problem.options.first_lane;
    check_room(problem, first)?;
    let stand_ins = stand_ins::choose(problem);
    let (mut ends, mut places) = (vec![Vec::new(); problem.graph.switch_count()], vec![None; problem.top.index() + 1]);
    stand_ins.iter().for_each(|stand_in| ends[stand_in.switch.index()].push(stand_in.lids.base()));
    for &Destination { lids, switch, .. } in problem.destinations {
        lids.lids().for_each(|lid| places[lid.index()] = Some(Place { switch, rank: 0 }));
    }
    let routes = search(&Problem { destinations: &stand_ins, ..*problem });
    let tables = stand_ins::spread(problem, &stand_ins, &routes.tables);
    layer(problem, Routes { tables, ..routes }, Layers::new(problem.graph.guids().clone(), ends.into(), places, first))
}

fn lane_count(problem: &Problem) -> u8 {
    problem.lanes.min(MAX_LANES)
}

fn check_room(problem: &Problem, first: u8) -> Result<(), RoutingError> {
    let lanes = lane_count(problem);
    if first < lanes { Ok(()) } else { Err(RoutingError::TooFewLanes { first, lanes }) }
}

fn layer(problem: &Problem, routes: Routes, empty: Layers) -> Result<Routes, RoutingError> {
    let Routes { tables, basis, mut remarks, .. } = routes;
    let (channels, lanes) = (Channels::new(problem.graph), lane_count(problem));
    let has_hosts = Vec::from_iter(problem.host_counts().into_iter().map(|hosts| hosts > 0));
    let tree = tree(problem, &channels);
    let attempt = |previous: Option<&Layers>| {
        Layering::new(problem, &channels, &tables, &tree, empty.clone(), lanes).run(previous, &has_hosts)
    };
    let previous = problem.previous.levels.0.as_deref();

    let layers = match attempt(previous) {
        // Pairs that stay where they are can leave no room, where a fresh start finds some.
        None if previous.is_some() => {
            remarks.push("The SLs of paths were all chosen afresh, since the old ones left no room".into());
            attempt(None)
        }
        layers => layers,
    };
    let layers = layers.ok_or(RoutingError::TooFewLanes { first: empty.first, lanes })?;
    let levels = ServiceLevels(Some(layers.into()));
    remarks.push(format!("Virtual lanes in use: {} of {lanes}", levels.lanes().count_ones()));
    Ok(Routes { tables, tree, levels, basis, remarks, ..Routes::default() })
}

/// Other trunks would push pairs off lane 0, so the previous tree's stay.
fn tree(problem: &Problem, channels: &Channels) -> SpanningTree {
    let previous = &problem.previous.tree;
    let Some(root) = previous.root_in(problem.graph) else { return problem.central_tree(previous) };
    previous.repaired((problem.graph, channels), root)
}
