//! Remembers the routes from before ISLs failed, so that they can be restored when the ISLs return.

use std::sync::Arc;

use weft_fabric::{Lfts, SwitchGraph};
use weft_mad::{BlockNum, PortNum};

use crate::Problem;
use crate::change::{LidSet, changed_entries};
use crate::channels::Channels;
use crate::multicast::SpanningTree;
use crate::routes::history::PreFailureRoutes;
use crate::search::column::Column;

impl PreFailureRoutes {
    pub(super) fn new(graph: Arc<SwitchGraph>, tree: SpanningTree) -> Self {
        Self { entries: Lfts::default(), graph, tree }
    }

    /// Saves the whole LFT of each switch that `problem` lacks. `last` is the latest tables that had those switches.
    pub(super) fn note_departures(&mut self, problem: &Problem, last: &Lfts) {
        self.entries = self.entries.reshaped(&self.graph, problem.top);
        let departed =
            self.graph.switches().zip(self.graph.guids().iter()).filter(|(_, it)| problem.graph.find(**it).is_none());
        let departed = problem.progress.until_cancelled(departed);
        for (switch, former) in departed.filter_map(|(switch, &guid)| Some((switch, last.find(guid)?))) {
            problem.progress.advance();
            for lid in last.blocks().flat_map(BlockNum::lids).filter(|&lid| lid <= problem.top) {
                if self.entries.port(switch, lid) == PortNum::NONE {
                    self.entries.set_port(switch, lid, last.port(former, lid));
                }
            }
        }
    }

    /// Saves the first value of each entry that changes from `before` to `after`, and forgets it once it is back.
    pub(super) fn note_moves(&mut self, problem: &Problem, before: &Lfts, after: &Lfts) {
        for (switch, lid) in problem.progress.until_cancelled(changed_entries(before, after)) {
            let Some(at) = self.graph.find(problem.graph.guids()[switch.index()]) else { continue };
            match self.entries.port(at, lid) {
                PortNum::NONE => self.entries.set_port(at, lid, before.port(switch, lid)),
                saved if saved == after.port(switch, lid) => self.entries.set_port(at, lid, PortNum::NONE),
                _ => {}
            }
        }
    }

    /// Restores every route that works again. Returns the LIDs whose routes could not all be restored.
    pub(super) fn restore(&self, problem: &Problem, channels: &Channels, tables: &mut Lfts) -> LidSet {
        let displaced = LidSet::differing(&self.entries, &Lfts::empty(&self.graph, problem.top));
        let places = Vec::from_iter(problem.graph.guids().iter().map(|&guid| self.graph.find(guid)));
        let mut still_displaced = LidSet::default();
        for destination in problem.destinations {
            for lid in problem.progress.until_cancelled(destination.lids.lids().filter(|&lid| displaced.contains(lid)))
            {
                problem.progress.advance();
                let mut egresses = tables.row(BlockNum::of(lid)).column(lid, |switch, present| {
                    let saved = self.entries.port(places[switch.index()]?, lid);
                    channels.at_port(switch, if saved == PortNum::NONE { present } else { saved })
                });
                // The saved routes are useless for a port that has moved to another switch.
                let has_moved = egresses[destination.switch.index()].take().is_some();
                let column = Column::of(channels, destination.switch, egresses);
                if !has_moved {
                    for (switch, egress) in column.routes() {
                        tables.set_port(switch, lid, channels.port[egress]);
                    }
                }
                if has_moved || !column.is_complete() {
                    still_displaced.insert(lid);
                }
            }
        }
        still_displaced
    }
}
