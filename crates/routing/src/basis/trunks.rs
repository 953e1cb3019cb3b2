//! Which trunks have come and gone, and where the routes were before any went.

use weft_fabric::{ForwardingTables, SwitchGraph, SwitchId, Trunk};

use crate::Problem;
use crate::channels::{Channel, Channels};
use crate::search::column::{self, Column};

/// Whether `other` has the trunk too, and it is no slower there.
fn is_in(other: &SwitchGraph, (graph, switch): (&SwitchGraph, SwitchId), trunk: &Trunk) -> bool {
    let trunks = other.find(graph.guids()[switch.index()]).map_or(&[][..], |same| other.trunks(same));
    trunks.binary_search_by_key(&trunk.port, |it| it.port).is_ok_and(|at| {
        other.guids()[trunks[at].to.index()] == graph.guids()[trunk.to.index()] && trunks[at].megabits >= trunk.megabits
    })
}

pub fn are_all_in(other: &SwitchGraph, graph: &SwitchGraph) -> bool {
    graph.switches().all(|switch| graph.trunks(switch).iter().all(|trunk| is_in(other, (graph, switch), trunk)))
}

pub fn not_in(other: &SwitchGraph, graph: &SwitchGraph, channels: &Channels) -> Vec<Channel> {
    let trunks = graph.switches().flat_map(|switch| graph.trunks(switch).iter().map(move |trunk| (switch, trunk)));
    let new = trunks.filter(|&(switch, trunk)| !is_in(other, (graph, switch), trunk));
    new.filter_map(|(switch, trunk)| channels.at_port(switch, trunk.port)).collect()
}

/// The channels of the trunks that no entry names, in either direction.
pub fn idle(problem: &Problem, channels: &Channels, tables: &ForwardingTables) -> Vec<Channel> {
    let mut is_used = channels.each(false);
    for lid in problem.destinations.iter().flat_map(|destination| destination.lids.lids()) {
        problem.progress.advance();
        column::exits(tables, channels, lid).flatten().for_each(|exit| is_used[exit] = true);
    }
    channels.all().filter(|&channel| !is_used[channel] && !is_used[channels.reverse[channel]]).collect()
}

/// Puts back every route of `home` that works again.
pub fn bring_home(problem: &Problem, channels: &Channels, home: &ForwardingTables, tables: &mut ForwardingTables) {
    let home = home.reshaped(problem.graph, problem.top);
    for destination in problem.destinations {
        for lid in destination.lids.lids() {
            problem.progress.advance();
            // A host that has moved to another switch has no home.
            let last_hop = home.port(destination.switch, lid);
            if channels.at_port(destination.switch, last_hop).is_none() {
                let column = Column::read(&home, channels, destination.switch, lid, |_| true);
                column.routes().for_each(|(switch, exit)| tables.set_port(switch, lid, channels.port[exit]));
            }
        }
    }
}
