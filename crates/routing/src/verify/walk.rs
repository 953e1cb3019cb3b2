//! Follows the routes to the LIDs of one row of the tables.
//!
//! Ports are looked up and turns noted switch by switch, and routes are followed LID by LID. Either stays in the cache.

use std::iter::successors;

use weft_fabric::{PortKey, Row, SwitchGraph, SwitchId};
use weft_mad::{Lid, PAYLOAD_SIZE, PortNum};

use super::turns::Turns;
use super::{Cycle, Flaw, Lanes, Owner};
use crate::channels::Channels;

/// What one switch does with the packets for one LID.
#[derive(Clone, Copy, Default)]
struct Step {
    port: PortNum,
    /// `None` unless the port has a trunk.
    next: Option<SwitchId>,
    /// The lanes on which packets turn from `port` to the trunk at port `onward` of the next switch.
    lanes: Lanes,
    onward: PortNum,
}

pub struct Walk<'a> {
    graph: &'a SwitchGraph,
    channels: &'a Channels,
    /// For each LID of the row, by switch.
    steps: [Vec<Step>; PAYLOAD_SIZE],
    /// By switch, the start of the first walk that came there.
    visitors: Vec<Option<SwitchId>>,
}

impl<'a> Walk<'a> {
    pub fn new(graph: &'a SwitchGraph, channels: &'a Channels) -> Self {
        let steps = std::array::from_fn(|_| Vec::new());
        Self { graph, channels, steps, visitors: vec![None; graph.switch_count()] }
    }

    /// The `lids` are all of this row.
    pub fn read(&mut self, row: &Row, lids: &[Lid]) {
        lids.iter().for_each(|&lid| self.steps[column(lid)].resize(self.graph.switch_count(), Step::default()));
        for (switch, block) in self.graph.switches().zip(row.iter()) {
            for &lid in lids {
                let port = block.port(lid);
                let next = self.channels.at_port(switch, port).map(|channel| self.channels.to[channel]);
                self.steps[column(lid)][switch.index()] = Step { port, next, ..Step::default() };
            }
        }
    }

    /// All packets arrive if only the last switch lets go of them, and none loops.
    pub fn check(&mut self, lid: Lid, owner: Option<Owner>) -> Result<(), Flaw> {
        let is_astray = |&(switch, step): &(SwitchId, &Step)| {
            owner
                .is_some_and(|owner| if switch == owner.switch { step.port != owner.exit } else { step.next.is_none() })
        };
        if let Some((switch, step)) = self.graph.switches().zip(&self.steps[column(lid)]).find(is_astray) {
            let switch = self.graph.guids()[switch.index()];
            return Err(match step.port {
                PortNum::NONE => Flaw::Hole { switch, lid },
                port => Flaw::WrongExit { exit: PortKey { guid: switch, number: port }, lid },
            });
        }
        match self.switch_on_loop(lid) {
            Some(switch) => Err(Flaw::ForwardingLoop { lid, cycle: self.cycle_from(switch, lid) }),
            None => Ok(()),
        }
    }

    /// Sends packets for `lid` from each switch on its `lanes`. A step is taken once for each lane at most.
    pub fn carry(&mut self, lid: Lid, lanes: &[Lanes]) {
        let steps = &mut self.steps[column(lid)][..];
        for (mut at, mut lanes) in lanes.iter().copied().enumerate() {
            while lanes & !steps[at].lanes != 0
                && let Some(next) = steps[at].next
                && let Step { port: onward, next: Some(_), .. } = steps[next.index()]
            {
                lanes &= !steps[at].lanes;
                steps[at].lanes |= lanes;
                steps[at].onward = onward;
                at = next.index();
            }
        }
    }

    /// Adds the turns of the packets that were carried.
    pub fn note_turns(&self, lids: &[Lid], turns: &mut Turns) {
        for switch in self.graph.switches() {
            for step in lids.iter().map(|&lid| self.steps[column(lid)][switch.index()]).filter(|step| step.lanes != 0) {
                if let Some(channel) = self.channels.at_port(switch, step.port) {
                    turns.add(step.lanes, channel, step.onward);
                }
            }
        }
    }

    fn switch_on_loop(&mut self, lid: Lid) -> Option<SwitchId> {
        let (steps, visitors) = (&self.steps[column(lid)][..], &mut self.visitors[..]);
        visitors.fill(None);
        for start in self.graph.switches() {
            let mut at = start;
            while let visitor @ None = &mut visitors[at.index()] {
                *visitor = Some(start);
                let Some(next) = steps[at.index()].next else { break };
                if visitors[next.index()] == Some(start) {
                    return Some(next);
                }
                at = next;
            }
        }
        None
    }

    fn cycle_from(&self, start: SwitchId, lid: Lid) -> Cycle {
        let step = |switch: SwitchId| self.steps[column(lid)][switch.index()];
        let switches = successors(Some(start), |&switch| step(switch).next.filter(|&next| next != start));
        let trunks = switches.filter_map(|switch| self.channels.at_port(switch, step(switch).port));
        Cycle::of(self.graph, self.channels, trunks)
    }
}

fn column(lid: Lid) -> usize {
    lid.index() % PAYLOAD_SIZE
}
