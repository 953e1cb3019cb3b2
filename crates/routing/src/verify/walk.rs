//! Follows the routes to one LID at a time.

use std::iter::successors;

use weft_fabric::{SwitchGraph, SwitchId};
use weft_mad::{ForwardingBlock, Lid, PortNum};

use super::turns::Turns;
use super::{Cycle, Flaw, Lanes, SwitchPort};
use crate::Destination;
use crate::channels::{Channel, Channels};

#[derive(Clone, Copy, Default)]
struct Step {
    port: PortNum,
    /// `None` unless the port has a trunk.
    trunk: Option<(Channel, SwitchId)>,
    /// The start of the first walk that came here.
    visitor: Option<SwitchId>,
    /// The lanes that have been followed from here.
    lanes: Lanes,
}

pub struct Walk<'a> {
    graph: &'a SwitchGraph,
    channels: &'a Channels,
    /// By switch.
    steps: Vec<Step>,
}

impl<'a> Walk<'a> {
    pub fn new(graph: &'a SwitchGraph, channels: &'a Channels) -> Self {
        Self { graph, channels, steps: vec![Step::default(); graph.switch_count()] }
    }

    /// Takes up the routes to `lid`, which all arrive if only the last switch lets go of a packet and none loops.
    /// There is no `row` above the top of the tables.
    pub fn read(&mut self, lid: Lid, row: Option<&[ForwardingBlock]>, owner: Option<&Destination>) -> Result<(), Flaw> {
        for (switch, step) in self.graph.switches().zip(&mut self.steps) {
            let port = row.map_or(PortNum::NONE, |row| row[switch.index()].port(lid));
            let trunk = self.channels.at_port(switch, port).map(|channel| (channel, self.channels.to[channel]));
            *step = Step { port, trunk, visitor: None, lanes: 0 };
            if owner.is_some_and(|owner| if switch == owner.switch { port != owner.exit } else { trunk.is_none() }) {
                let switch = self.graph.guids()[switch.index()];
                return Err(match port {
                    PortNum::NONE => Flaw::Hole { switch, lid },
                    _ => Flaw::WrongExit { exit: SwitchPort { switch, port }, lid },
                });
            }
        }
        match self.switch_on_loop() {
            Some(switch) => Err(Flaw::ForwardingLoop { lid, cycle: self.cycle_from(switch) }),
            None => Ok(()),
        }
    }

    /// Adds the turns that packets take from each sender on its lanes. A switch is passed once for each lane at most.
    pub fn carry(&mut self, senders: impl Iterator<Item = (SwitchId, Lanes)>, turns: &mut Turns) {
        for (mut at, mut lanes) in senders {
            loop {
                let step = &mut self.steps[at.index()];
                lanes &= !step.lanes;
                step.lanes |= lanes;
                let Some((channel, next)) = step.trunk.filter(|_| lanes != 0) else { break };
                let onward = &self.steps[next.index()];
                if onward.trunk.is_some() {
                    turns.add(lanes, channel, onward.port);
                }
                at = next;
            }
        }
    }

    fn switch_on_loop(&mut self) -> Option<SwitchId> {
        for start in self.graph.switches() {
            let mut at = start;
            while let step @ Step { visitor: None, .. } = &mut self.steps[at.index()] {
                step.visitor = Some(start);
                let Some((_, next)) = step.trunk else { break };
                if self.steps[next.index()].visitor == Some(start) {
                    return Some(next);
                }
                at = next;
            }
        }
        None
    }

    fn cycle_from(&self, start: SwitchId) -> Cycle {
        let trunk = |switch: SwitchId| self.steps[switch.index()].trunk;
        let trunks = successors(trunk(start), |&(_, next)| trunk(next).filter(|_| next != start));
        Cycle::of(self.graph, self.channels, trunks.map(|(channel, _)| channel))
    }
}
