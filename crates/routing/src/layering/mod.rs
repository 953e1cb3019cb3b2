//! Layering for `dfsssp` and `lash`: spreads routes over VLs so that no VL has a credit loop.
//!
//! An *endpoint* is a LID that has routes of its own. The routes between two endpoints share a VL in both directions,
//! since a reversible path has one SL.

mod assign;
mod pair_routes;
mod path_kind;
mod representatives;
mod vl_graph;

use self::assign::VlAssigner;
use crate::channels::Channels;
use crate::multicast::SpanningTree;
use crate::routes::path_sls::{MAX_VLS, PathKind, PathKinds, PathSls, VlAssignment};
use crate::{Problem, Routes, RoutingError};

/// Layers the routes that `search` finds for each LID.
pub(crate) fn by_lid(
    problem: &Problem,
    search: impl Fn(&Problem) -> Result<Routes, RoutingError>,
) -> Result<Routes, RoutingError> {
    layer(problem, &[PathKind::PerLid, PathKind::PerHostLid, PathKind::PerSwitch], 0, &search)
}

/// Routes one endpoint on each switch with `search`. All LIDs of the switch use its routes and VLs.
pub(crate) fn by_switch(
    problem: &Problem,
    search: impl Fn(&Problem) -> Result<Routes, RoutingError>,
) -> Result<Routes, RoutingError> {
    layer(problem, &[PathKind::PerSwitch, PathKind::LowestPort], problem.options.first_vl, &search)
}

fn layer(
    problem: &Problem,
    path_kinds: PathKinds,
    first: u8,
    search: &dyn Fn(&Problem) -> Result<Routes, RoutingError>,
) -> Result<Routes, RoutingError> {
    let vl_count = problem.vl_count.min(MAX_VLS);
    let too_few = RoutingError::TooFewVls { first_vl: first, vl_count };
    if first >= vl_count {
        return Err(too_few);
    }
    let channels = Channels::new(problem.graph);
    let has_hosts = Vec::from_iter(problem.host_port_counts().into_iter().map(|hosts| hosts > 0));
    let tree = tree(problem, &channels);

    // Hosts cache their SLs, so the previous kind of paths stays for as long as it fits. If the pairs that keep their
    // VLs leave no room for the others, start from scratch.
    let previous = problem.previous.path_sls.0.as_deref();
    let resumed = previous.map(|it| (if it.path_kinds == path_kinds { it.kind_index } else { 0 }, previous));
    for (kind_index, kept) in resumed.into_iter().chain((0..path_kinds.len()).map(|kind_index| (kind_index, None))) {
        let (mut routes, endpoints) = path_kinds[kind_index].route(problem, search)?;
        problem.stop_if_cancelled()?;

        let empty = VlAssignment::new(problem.graph.guids().clone(), endpoints, first, path_kinds, kind_index);
        let Some(assignment) =
            VlAssigner::new(problem, &channels, &routes.tables, &tree, &has_hosts, empty, vl_count).run(kept)
        else {
            problem.stop_if_cancelled()?;
            continue;
        };
        let path_sls = PathSls(Some(assignment.into()));
        let remarks = &mut routes.remarks;
        remarks.push(format!("VLs in use: {} of {vl_count}", path_sls.vl_mask().count_ones()));
        if kind_index > 0 {
            remarks.push(format!("To fit on them, {}", path_kinds[kind_index].description()));
        }
        if previous.is_some() && kept.is_none() {
            remarks.push("The SLs of all paths were chosen afresh, since the old ones left no room".into());
        }
        return Ok(Routes { tree, path_sls, ..routes });
    }
    Err(too_few)
}

/// Keeps the ISLs of the previous multicast tree, since other ISLs would push pairs off VL 0.
fn tree(problem: &Problem, channels: &Channels) -> SpanningTree {
    let previous = &problem.previous.tree;
    let Some(root) = previous.root_in(problem.graph) else { return problem.central_tree(previous) };
    previous.repaired(problem.graph, channels, root)
}
