//! What can happen to the managers and to their fabric.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;
use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::{Priority, SmState};
use weft_sim::Behaviour;

use crate::chaos::BUSY_TIMES;
use crate::world::{Manager, World};

/// Managers are named by their place in the world's list.
#[derive(Debug)]
pub enum Strike {
    Kill(usize),
    Stop(usize),
    Pause(usize),
    StallSweep(usize),
    SlowRouting(usize),
    /// Ends a pause, a stall or slow routing, or starts the manager again.
    Revive(usize),
    SetPriority(usize, Priority),
    Unplug(Vec<PortRef>),
    PlugAll,
    Reboot(NodeId),
    Behave(NodeId, Behaviour),
    Busy(NodeId, Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The fabric is up before the first strike, and loses nothing.
    Processes,
    Everything,
}

impl Strike {
    pub fn choose(random: &mut Pcg64, world: &World, topology: &Topology, reach: Reach) -> Self {
        let managers = &world.managers;
        let is_master = |&index: &usize| !managers[index].has_ended && managers[index].state() == SmState::Master;
        let masters: Vec<usize> = (0..managers.len()).filter(is_master).collect();
        let anyone = random.random_range(0..managers.len());
        let victim = masters.choose(random).copied().filter(|_| random.random_bool(0.5)).unwrap_or(anyone);
        let nodes: Vec<NodeId> = topology.nodes().map(|(id, _)| id).collect();
        let node = if random.random() { managers[victim].host.port.node } else { *nodes.choose(random).unwrap() };
        let cables: Vec<(PortRef, PortRef)> = topology.links().collect();
        match random.random_range(0..if reach == Reach::Processes { 12 } else { 22 }) {
            0 => Self::Kill(victim),
            1 => Self::Stop(victim),
            2 | 3 => Self::Pause(victim),
            4 => Self::StallSweep(victim),
            5 => Self::SlowRouting(victim),
            6 => Self::SetPriority(anyone, random_priority(random)),
            7..12 => Self::Revive(anyone),
            12 | 13 => {
                let switches: Vec<NodeId> = topology.switches().map(|(id, _)| id).collect();
                let side: BTreeSet<NodeId> = switches.iter().copied().filter(|_| random.random()).collect();
                let crosses = |&&(near, far): &&(PortRef, PortRef)| {
                    side.contains(&near.node) && !side.contains(&far.node) && switches.contains(&far.node)
                };
                Self::Unplug(cables.iter().filter(crosses).map(|&(near, _)| near).collect())
            }
            14 => Self::Unplug(vec![cables.choose(random).unwrap().0]),
            15 | 16 => Self::PlugAll,
            17 | 18 => Self::Reboot(node),
            19 => Self::Busy(node, *BUSY_TIMES.choose(random).unwrap()),
            20 => Self::Behave(node, Behaviour::Slow(Duration::from_millis(*[20, 300].choose(random).unwrap()))),
            _ => Self::Behave(node, *[Behaviour::Silent, Behaviour::RefusesSets].choose(random).unwrap()),
        }
    }

    pub fn apply(self, world: &mut World, topology: &Topology) {
        let takes_signals = |index: usize| world.managers[index].is_awake();
        match self {
            Self::Kill(index) => world.managers[index].kill(),
            Self::Stop(index) if takes_signals(index) => world.managers[index].stop(),
            Self::SetPriority(index, priority) if takes_signals(index) => {
                let mut configuration = world.managers[index].configuration.clone();
                configuration.settings.sm_priority = priority;
                world.managers[index].reload(configuration);
            }
            Self::Stop(_) | Self::SetPriority(..) => {}
            Self::Pause(index) => world.managers[index].is_frozen = true,
            Self::StallSweep(index) => world.managers[index].sweep_is_stuck = true,
            Self::SlowRouting(index) => world.managers[index].host.hold_computation(),
            Self::Revive(index) if world.managers[index].has_ended => world.restart(index),
            Self::Revive(index) => {
                let manager = &mut world.managers[index];
                (manager.is_frozen, manager.sweep_is_stuck) = (false, false);
                manager.host.finish_computation();
            }
            Self::Unplug(ports) => ports.into_iter().for_each(|port| world.fabric().unplug(port)),
            Self::PlugAll => topology.links().for_each(|(port, _)| world.fabric().plug(port)),
            Self::Reboot(node) => {
                world.managers.iter_mut().filter(|manager| manager.host.port.node == node).for_each(Manager::kill);
                world.fabric().reboot(node);
            }
            Self::Behave(node, behaviour) => world.fabric().set_behaviour(node, behaviour),
            Self::Busy(node, duration) => world.fabric().set_busy(node, duration),
        }
    }
}

/// Few levels, so that the GUID often decides.
pub fn random_priority(random: &mut Pcg64) -> Priority {
    Priority(random.random_range(0..3))
}
