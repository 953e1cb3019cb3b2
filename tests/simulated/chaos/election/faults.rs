//! The faults that can hit the SMs and their fabric.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;
use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::{Priority, SmState};
use weft_sim::Behaviour;

use crate::chaos::BUSY_TIMES;
use crate::harness::World;

/// A fault, or the end of one. An SM is named by its index in [`World::sms`].
#[derive(Debug)]
pub(crate) enum Fault {
    Kill(usize),
    Stop(usize),
    Pause(usize),
    StallSweep(usize),
    SlowRouting(usize),
    /// Ends a pause, a stall or slow routing, or restarts the SM.
    Revive(usize),
    SetPriority(usize, Priority),
    Unplug(Vec<PortRef>),
    PlugAll,
    Reboot(NodeId),
    SetBehaviour(NodeId, Behaviour),
    Busy(NodeId, Duration),
}

/// What the faults of a run may hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultScope {
    /// Only the SM processes. The fabric is up before the first fault, and loses no MAD.
    Processes,
    Everything,
}

impl Fault {
    pub(crate) fn choose(random: &mut Pcg64, world: &World, topology: &Topology, scope: FaultScope) -> Self {
        let sms = &world.sms;
        let is_master = |&index: &usize| !sms[index].has_exited && sms[index].state() == SmState::Master;
        let masters: Vec<usize> = (0..sms.len()).filter(is_master).collect();
        let anyone = random.random_range(0..sms.len());
        let victim = match masters.choose(random) {
            Some(&master) if random.random_bool(0.5) => master,
            _ => anyone,
        };
        let nodes: Vec<NodeId> = topology.nodes().map(|(id, _)| id).collect();
        let node = if random.random() { sms[victim].runtime.port.node } else { *nodes.choose(random).unwrap() };
        let links: Vec<(PortRef, PortRef)> = topology.links().collect();
        let kinds = if scope == FaultScope::Processes { 12 } else { 22 };
        match random.random_range(0..kinds) {
            0 => Self::Kill(victim),
            1 => Self::Stop(victim),
            2 | 3 => Self::Pause(victim),
            4 => Self::StallSweep(victim),
            5 => Self::SlowRouting(victim),
            6 => Self::SetPriority(anyone, random_priority(random)),
            7..12 => Self::Revive(anyone),
            12 | 13 => {
                // Split the fabric between a random set of switches and the others.
                let switches: Vec<NodeId> = topology.switches().map(|(id, _)| id).collect();
                let side: BTreeSet<NodeId> = switches.iter().copied().filter(|_| random.random()).collect();
                let crosses = |&&(near, far): &&(PortRef, PortRef)| {
                    side.contains(&near.node) && !side.contains(&far.node) && switches.contains(&far.node)
                };
                Self::Unplug(links.iter().filter(crosses).map(|&(near, _)| near).collect())
            }
            14 => Self::Unplug(vec![links.choose(random).unwrap().0]),
            15 | 16 => Self::PlugAll,
            17 | 18 => Self::Reboot(node),
            19 => Self::Busy(node, *BUSY_TIMES.choose(random).unwrap()),
            20 => Self::SetBehaviour(node, Behaviour::Slow(Duration::from_millis(*[20, 300].choose(random).unwrap()))),
            _ => Self::SetBehaviour(node, *[Behaviour::Silent, Behaviour::RefusesSets].choose(random).unwrap()),
        }
    }

    pub(crate) fn apply(self, world: &mut World, topology: &Topology) {
        let takes_signals = |index: usize| world.sms[index].is_running();
        match self {
            Self::Kill(index) => world.sms[index].kill(),
            Self::Stop(index) if takes_signals(index) => world.sms[index].stop(),
            Self::SetPriority(index, priority) if takes_signals(index) => {
                let mut configuration = world.sms[index].configuration.clone();
                configuration.settings.sm_priority = priority;
                world.sms[index].reload(configuration);
            }
            Self::Stop(_) | Self::SetPriority(..) => {}
            Self::Pause(index) => world.sms[index].is_paused = true,
            Self::StallSweep(index) => world.sms[index].sweep_is_stuck = true,
            Self::SlowRouting(index) => world.sms[index].runtime.hold_routing(),
            Self::Revive(index) if world.sms[index].has_exited => world.restart(index),
            Self::Revive(index) => {
                let sm = &mut world.sms[index];
                sm.is_paused = false;
                sm.sweep_is_stuck = false;
                sm.runtime.finish_routing();
            }
            Self::Unplug(ports) => {
                for port in ports {
                    world.fabric().unplug(port);
                }
            }
            Self::PlugAll => {
                for (port, _) in topology.links() {
                    world.fabric().plug(port);
                }
            }
            Self::Reboot(node) => {
                for sm in &mut world.sms {
                    if sm.runtime.port.node == node {
                        sm.kill();
                    }
                }
                world.fabric().reboot(node);
            }
            Self::SetBehaviour(node, behaviour) => world.fabric().set_behaviour(node, behaviour),
            Self::Busy(node, duration) => world.fabric().set_busy(node, duration),
        }
    }
}

/// Draws from few priorities, so that the GUID often decides the election.
pub(crate) fn random_priority(random: &mut Pcg64) -> Priority {
    Priority(random.random_range(0..3))
}
