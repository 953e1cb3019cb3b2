//! Computes the shortest paths of each [`PathKind`]. The more alike the paths are, the fewer VLs they need.

use weft_fabric::Lfts;

use super::representatives;
use crate::hops::hops_from;
use crate::routes::path_sls::{EndpointId, Endpoints, PathKind};
use crate::{Destination, DestinationKind, Problem, Routes, RoutingError};

impl PathKind {
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::PerLid => "each LID has routes of its own",
            Self::PerHostLid => "routes to the switches' own LIDs are not balanced",
            Self::PerSwitch => "all LIDs of a switch are routed alike",
            Self::LowestPort => "routes are not balanced",
        }
    }

    pub(super) fn route(
        self,
        problem: &Problem,
        search: &dyn Fn(&Problem) -> Result<Routes, RoutingError>,
    ) -> Result<(Routes, Endpoints), RoutingError> {
        let mut endpoints = Endpoints::new(problem.graph.switch_count(), problem.top);
        if matches!(self, Self::PerLid | Self::PerHostLid) {
            let mut routes = search(problem)?;
            let mut destinations = problem.destinations.to_vec();
            destinations.sort_unstable_by_key(|destination| destination.lids);
            for destination in problem.progress.until_cancelled(&destinations) {
                for lid in destination.lids.lids() {
                    endpoints.add(destination.switch, lid);
                }
                if self == Self::PerHostLid && destination.kind == DestinationKind::Switch {
                    take_lowest_ports(problem, destination, &mut routes.tables);
                }
            }
            return Ok((routes, endpoints));
        }
        let representatives = representatives::choose(problem);
        let mut routes = search(&Problem { destinations: &representatives, ..*problem })?;
        for representative in problem.progress.until_cancelled(&representatives) {
            endpoints.add(representative.switch, representative.lids.base());
            if self == Self::LowestPort {
                take_lowest_ports(problem, representative, &mut routes.tables);
            }
        }
        for &Destination { lids, switch, .. } in problem.destinations {
            for lid in lids.lids() {
                endpoints.route_as(lid, EndpointId { switch, index_on_switch: 0 });
            }
        }
        Ok((
            Routes { tables: representatives::copy_routes(problem, &representatives, &routes.tables), ..routes },
            endpoints,
        ))
    }
}

fn take_lowest_ports(Problem { graph, progress, .. }: &Problem, destination: &Destination, tables: &mut Lfts) {
    progress.advance();
    let hops = hops_from(graph, [destination.switch]);
    for switch in graph.switches() {
        if let Some(isl) = graph.isls(switch).iter().find(|isl| hops[isl.to.index()] < hops[switch.index()]) {
            for lid in destination.lids.lids() {
                tables.set_port(switch, lid, isl.port);
            }
        }
    }
}
