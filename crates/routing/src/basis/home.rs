//! Where the routes were before trunks went missing, so that they can return.

use std::sync::Arc;

use weft_fabric::{ForwardingTables, SwitchGraph};
use weft_mad::{BlockNum, PortNum};

use crate::Problem;
use crate::change::{Columns, changed_entries};
use crate::channels::Channels;
use crate::multicast::SpanningTree;
use crate::search::column::Column;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home {
    /// The fabric before the first trunk went.
    pub graph: Arc<SwitchGraph>,
    pub tree: SpanningTree,
    /// For that graph, but only the entries that have changed since. Empty cells take no memory.
    entries: ForwardingTables,
}

impl Home {
    pub fn new(graph: Arc<SwitchGraph>, tree: SpanningTree) -> Self {
        Self { entries: ForwardingTables::default(), graph, tree }
    }

    /// Takes the whole tables of the switches that `problem` lacks, from the `last` that had them.
    pub fn note_departures(&mut self, problem: &Problem, last: &ForwardingTables) {
        self.entries = self.entries.reshaped(&self.graph, problem.top);
        let departed =
            self.graph.switches().zip(self.graph.guids().iter()).filter(|(_, it)| problem.graph.find(**it).is_none());
        for (switch, former) in departed.filter_map(|(switch, &guid)| Some((switch, last.find(guid)?))) {
            problem.progress.advance();
            for lid in last.blocks().flat_map(BlockNum::lids).filter(|&lid| lid <= problem.top) {
                if self.entries.port(switch, lid) == PortNum::NONE {
                    self.entries.set_port(switch, lid, last.port(former, lid));
                }
            }
        }
    }

    /// The tables have gone from `before` to `after`.
    pub fn note_moves(&mut self, problem: &Problem, before: &ForwardingTables, after: &ForwardingTables) {
        for (switch, lid) in changed_entries(before, after) {
            let Some(at) = self.graph.find(problem.graph.guids()[switch.index()]) else { continue };
            match self.entries.port(at, lid) {
                PortNum::NONE => self.entries.set_port(at, lid, before.port(switch, lid)),
                home if home == after.port(switch, lid) => self.entries.set_port(at, lid, PortNum::NONE),
                _ => {}
            }
        }
    }

    /// Puts back every route that works again. Returns the LIDs that are still not wholly at home.
    pub fn restore(&self, problem: &Problem, channels: &Channels, tables: &mut ForwardingTables) -> Columns {
        let away = Columns::differing(&self.entries, &ForwardingTables::empty(&self.graph, problem.top));
        let places = Vec::from_iter(problem.graph.guids().iter().map(|&guid| self.graph.find(guid)));
        let mut still_away = Columns::default();
        for destination in problem.destinations {
            for lid in destination.lids.lids().filter(|&lid| away.contains(lid)) {
                problem.progress.advance();
                let mut exits = tables.row(BlockNum::of(lid)).column(lid, |switch, present| {
                    let home = self.entries.port(places[switch.index()]?, lid);
                    channels.at_port(switch, if home == PortNum::NONE { present } else { home })
                });
                // A host that has moved to another switch has no home.
                let has_moved = exits[destination.switch.index()].take().is_some();
                let column = Column::of(channels, destination.switch, exits);
                if !has_moved {
                    column.routes().for_each(|(switch, exit)| tables.set_port(switch, lid, channels.port[exit]));
                }
                still_away.extend((has_moved || !column.is_whole()).then_some(lid));
            }
        }
        still_away
    }
}
