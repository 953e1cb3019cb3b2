//! The kinds of shortest paths that are layered. The more alike the paths are, the fewer lanes they need.

use weft_fabric::ForwardingTables;

use super::levels::{Ends, Place};
use super::stand_ins;
use crate::hops::hops_from;
use crate::{Destination, DestinationKind, Problem, Routes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Paths {
    /// Balanced for each LID.
    PerLid,
    /// The same, but the switches' own LIDs, which take little traffic, go by the lowest port.
    PerHostLid,
    /// Balanced for each switch, whose LIDs are routed alike.
    PerSwitch,
    /// By the lowest port that leads nearer. On a torus that is cabled alike everywhere, that is dimension order.
    LowestPort,
}

impl Paths {
    pub fn description(self) -> &'static str {
        match self {
            Self::PerLid => "each LID has routes of its own",
            Self::PerHostLid => "routes to the switches' own LIDs are not balanced",
            Self::PerSwitch => "all LIDs of a switch are routed alike",
            Self::LowestPort => "routes are not balanced",
        }
    }

    pub fn route(self, problem: &Problem, search: &dyn Fn(&Problem) -> Routes) -> (Routes, Ends) {
        let mut ends = Ends::new(problem.graph.switch_count(), problem.top);
        if matches!(self, Self::PerLid | Self::PerHostLid) {
            let mut routes = search(problem);
            let mut destinations = problem.destinations.to_vec();
            destinations.sort_unstable_by_key(|destination| destination.lids);
            for destination in &destinations {
                destination.lids.lids().for_each(|lid| ends.add(destination.switch, lid));
                if self == Self::PerHostLid && destination.kind == DestinationKind::Switch {
                    take_lowest_ports(problem, destination, &mut routes.tables);
                }
            }
            return (routes, ends);
        }
        let stand_ins = stand_ins::choose(problem);
        let mut routes = search(&Problem { destinations: &stand_ins, ..*problem });
        for stand_in in &stand_ins {
            ends.add(stand_in.switch, stand_in.lids.base());
            if self == Self::LowestPort {
                take_lowest_ports(problem, stand_in, &mut routes.tables);
            }
        }
        for &Destination { lids, switch, .. } in problem.destinations {
            lids.lids().for_each(|lid| ends.route_as(lid, Place { switch, rank: 0 }));
        }
        (Routes { tables: stand_ins::spread(problem, &stand_ins, &routes.tables), ..routes }, ends)
    }
}

fn take_lowest_ports(
    Problem { graph, progress, .. }: &Problem,
    destination: &Destination,
    tables: &mut ForwardingTables,
) {
    progress.advance();
    let hops = hops_from(graph, [destination.switch]);
    for switch in graph.switches() {
        if let Some(trunk) = graph.trunks(switch).iter().find(|trunk| hops[trunk.to.index()] < hops[switch.index()]) {
            destination.lids.lids().for_each(|lid| tables.set_port(switch, lid, trunk.port));
        }
    }
}
