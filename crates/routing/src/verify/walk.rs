//! Follows the routes to the LIDs of one LFT block.
//!
//! Ports are looked up and turns noted switch by switch, and routes are followed LID by LID. Both fit in the CPU cache.

use std::iter::successors;

use weft_fabric::{LftRow, PortKey, SwitchGraph, SwitchId};
use weft_mad::{Lid, PAYLOAD_SIZE, PortNum};

use super::{Cycle, Flaw};
use crate::channels::Channels;
use crate::routes::verified::{Owner, TurnsByVl, VlMask};

/// What one switch does with the packets for one LID.
#[derive(Clone, Copy, Default)]
struct Step {
    port: PortNum,
    /// `None` unless the port has an ISL.
    next: Option<SwitchId>,
    /// The VLs on which packets turn from `port` to the ISL at port `onward` of the next switch.
    vls: VlMask,
    onward: PortNum,
}

pub(super) struct Walk<'a> {
    graph: &'a SwitchGraph,
    channels: &'a Channels,
    /// For each LID of the block, the step of each switch.
    steps: [Vec<Step>; PAYLOAD_SIZE],
    /// For each switch, the start of the first walk that came there.
    visitors: Vec<Option<SwitchId>>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(graph: &'a SwitchGraph, channels: &'a Channels) -> Self {
        let steps = std::array::from_fn(|_| Vec::new());
        Self { graph, channels, steps, visitors: vec![None; graph.switch_count()] }
    }

    /// Reads the entries for `lids`, which must all be in this row's block.
    pub(super) fn read(&mut self, row: &LftRow, lids: &[Lid]) {
        for &lid in lids {
            self.steps[column(lid)].resize(self.graph.switch_count(), Step::default());
        }
        for (switch, block) in self.graph.switches().zip(row.iter()) {
            for &lid in lids {
                let port = block.port(lid);
                let next = self.channels.at_port(switch, port).map(|channel| self.channels.to[channel]);
                self.steps[column(lid)][switch.index()] = Step { port, next, ..Step::default() };
            }
        }
    }

    /// Checks for holes and loops. All packets arrive if only the last switch sends them off the ISLs, and none loops.
    pub(super) fn check(&mut self, lid: Lid, owner: Option<Owner>) -> Result<(), Flaw> {
        let is_misrouted = |&(switch, step): &(SwitchId, &Step)| {
            owner.is_some_and(
                |owner| if switch == owner.switch { step.port != owner.egress } else { step.next.is_none() },
            )
        };
        if let Some((switch, step)) = self.graph.switches().zip(&self.steps[column(lid)]).find(is_misrouted) {
            let switch = self.graph.guids()[switch.index()];
            return Err(match step.port {
                PortNum::NONE => Flaw::Hole { switch, lid },
                port => Flaw::WrongEgress { egress: PortKey { guid: switch, number: port }, lid },
            });
        }
        match self.switch_on_loop(lid) {
            Some(switch) => Err(Flaw::ForwardingLoop { lid, cycle: self.cycle_from(switch, lid) }),
            None => Ok(()),
        }
    }

    /// Sends packets for `lid` from each switch on its `vls`. Each step is taken at most once for each VL.
    pub(super) fn carry(&mut self, lid: Lid, vls: &[VlMask]) {
        let steps = &mut self.steps[column(lid)][..];
        for (mut at, mut vls) in vls.iter().copied().enumerate() {
            while vls & !steps[at].vls != 0
                && let Some(next) = steps[at].next
                && let Step { port: onward, next: Some(_), .. } = steps[next.index()]
            {
                vls &= !steps[at].vls;
                steps[at].vls |= vls;
                steps[at].onward = onward;
                at = next.index();
            }
        }
    }

    /// Adds the turns of the packets that were carried.
    pub(super) fn note_turns(&self, lids: &[Lid], turns: &mut TurnsByVl) {
        for switch in self.graph.switches() {
            for step in lids.iter().map(|&lid| self.steps[column(lid)][switch.index()]).filter(|step| step.vls != 0) {
                if let Some(channel) = self.channels.at_port(switch, step.port) {
                    turns.add(step.vls, channel, step.onward);
                }
            }
        }
    }

    fn switch_on_loop(&mut self, lid: Lid) -> Option<SwitchId> {
        let steps = &self.steps[column(lid)][..];
        let visitors = &mut self.visitors[..];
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
        let isls = switches.filter_map(|switch| self.channels.at_port(switch, step(switch).port));
        Cycle::of(self.graph, self.channels, isls)
    }
}

fn column(lid: Lid) -> usize {
    lid.index() % PAYLOAD_SIZE
}
