//! Two to four whole managers through kills, pauses, stalled sweeps, splits, merges, reboots and loss.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_fabric::{NodeId, PortRef, Topology, shapes};
use weft_mad::{Priority, SmState};
use weft_sim::Faults;
use weft_sm::Configuration;
use weft_sm::election::Rank;

use super::{HOST_TICK, try_each_seed};
use crate::ipoib::Hosts;
use crate::world::{Manager, SECOND, World};

/// Enough for a silent master's 40 s, an heir's 30 s of disgrace and a few timed sweeps.
const SECONDS_TO_RECOVER: u32 = 120;
/// How long the subnet must then stay right: past a timed sweep, and in some runs past every timer.
const SECONDS_TO_HOLD: [u32; 2] = [11, 45];

/// Managers are named by their place in the world's list.
#[derive(Debug)]
enum Strike {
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
}

struct Trial {
    world: World,
    hosts: Hosts,
    topology: Topology,
    random: Pcg64,
    /// The strikes and the managers' logs, in the order of time.
    story: String,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut random = Pcg64::seed_from_u64(seed);
        let topology = match seed % 3 {
            0 => shapes::fat_tree2(4),
            1 => shapes::torus(&[4], 1),
            _ => shapes::torus(&[3], 2),
        };
        let mut world = World::new(topology.clone(), seed);
        world.fabric().set_faults(Faults {
            loss: *[0.0, 0.0, 0.05, 0.3].choose(&mut random).unwrap(),
            duplication: 0.02,
            delay: *[0.0, 0.05].choose(&mut random).unwrap(),
            max_delay: Duration::from_millis(500),
            trap_loss: *[0.0, 0.5].choose(&mut random).unwrap(),
            vl15_buffer: None,
        });
        let on_switches_too = random.random_bool(0.2);
        let is_fit = |port: &PortRef| on_switches_too || !topology.node(port.node).is_switch();
        let homes: Vec<PortRef> = topology.end_ports().filter(is_fit).collect();
        let count = random.random_range(2..=4);
        for home in homes.choose_multiple(&mut random, count).copied().collect::<Vec<_>>() {
            world.start_on(home, with_priority(random_priority(&mut random)));
        }
        let hosts = Hosts::everywhere(&world, |_| Vec::new());
        Self { world, hosts, topology, random, story: String::new() }
    }

    fn choose_strike(&mut self) -> Strike {
        let (random, managers) = (&mut self.random, &self.world.managers);
        let masters: Vec<usize> = (0..managers.len()).filter(|&index| is_master(&managers[index])).collect();
        let anyone = random.random_range(0..managers.len());
        let victim = masters.choose(random).copied().filter(|_| random.random_bool(0.6)).unwrap_or(anyone);
        let nodes: Vec<NodeId> = self.topology.nodes().map(|(id, _)| id).collect();
        let cables: Vec<(PortRef, PortRef)> = self.topology.links().collect();
        match random.random_range(0..18) {
            0 => Strike::Kill(victim),
            1 => Strike::Stop(victim),
            2 | 3 => Strike::Pause(victim),
            4 => Strike::StallSweep(victim),
            5 => Strike::SlowRouting(victim),
            6 => Strike::SetPriority(anyone, random_priority(random)),
            7 | 8 => {
                let switches: Vec<NodeId> = self.topology.switches().map(|(id, _)| id).collect();
                let side: BTreeSet<NodeId> = switches.iter().copied().filter(|_| random.random()).collect();
                let crosses = |&&(near, far): &&(PortRef, PortRef)| {
                    side.contains(&near.node) && !side.contains(&far.node) && switches.contains(&far.node)
                };
                Strike::Unplug(cables.iter().filter(crosses).map(|&(near, _)| near).collect())
            }
            9 => Strike::Unplug(vec![cables.choose(random).unwrap().0]),
            10 | 11 => Strike::PlugAll,
            12 => Strike::Reboot(*nodes.choose(random).unwrap()),
            13 => Strike::Reboot(managers[victim].host.port.node),
            _ => Strike::Revive(anyone),
        }
    }

    fn strike(&mut self, strike: Strike) {
        self.tell(format_args!("{strike:?}"));
        let world = &mut self.world;
        let takes_signals = |index: usize| world.managers[index].is_awake();
        match strike {
            Strike::Kill(index) => world.managers[index].kill(),
            Strike::Stop(index) if takes_signals(index) => world.managers[index].stop(),
            Strike::SetPriority(index, priority) if takes_signals(index) => {
                world.managers[index].reload(with_priority(priority));
            }
            Strike::Stop(_) | Strike::SetPriority(..) => {}
            Strike::Pause(index) => world.managers[index].is_frozen = true,
            Strike::StallSweep(index) => world.managers[index].sweep_is_stuck = true,
            Strike::SlowRouting(index) => world.managers[index].host.hold_computation(),
            Strike::Revive(index) if world.managers[index].has_ended => world.restart(index),
            Strike::Revive(index) => {
                let manager = &mut world.managers[index];
                (manager.is_frozen, manager.sweep_is_stuck) = (false, false);
                manager.host.finish_computation();
            }
            Strike::Unplug(ports) => ports.into_iter().for_each(|port| world.fabric().unplug(port)),
            Strike::PlugAll => self.topology.links().for_each(|(port, _)| world.fabric().plug(port)),
            Strike::Reboot(node) => {
                world.managers.iter_mut().filter(|manager| manager.host.port.node == node).for_each(Manager::kill);
                world.fabric().reboot(node);
            }
        }
    }

    fn run_for(&mut self, duration: Duration) {
        let end = self.world.now() + duration;
        while self.world.now() < end {
            let step = HOST_TICK.min(end - self.world.now());
            self.hosts.run_for(&mut self.world, step, HOST_TICK);
            for index in 0..self.world.managers.len() {
                let log = self.world.managers[index].log.clone();
                log.lines().iter().for_each(|line| self.tell(format_args!("    {index}: {line}")));
                log.clear();
            }
        }
    }

    fn tell(&mut self, line: std::fmt::Arguments<'_>) {
        let time = self.world.now() - weft_mad::Moment::START;
        writeln!(self.story, "{:8.3} {line}", time.as_secs_f64()).unwrap();
    }

    /// Some managers stay dead, paused or stuck for good. The rest must do without them.
    fn end_faults(&mut self) {
        self.world.fabric().set_faults(Faults::default());
        self.strike(Strike::PlugAll);
        let survivor = self.random.random_range(0..self.world.managers.len());
        for index in 0..self.world.managers.len() {
            self.world.managers[index].host.finish_computation();
            if index == survivor || self.random.random_bool(0.7) {
                self.strike(Strike::Revive(index));
            }
        }
    }

    /// Returns the master.
    fn verdict(&self) -> Result<usize, String> {
        let awake = || self.world.managers.iter().enumerate().filter(|(_, manager)| manager.is_awake());
        let rank = |manager: &Manager| {
            Rank::new(manager.configuration.settings.sm_priority, self.topology.port(manager.host.port).guid)
        };
        let (best, master) = awake().max_by_key(|(_, manager)| rank(manager)).ok_or("no manager runs")?;
        for (index, manager) in awake() {
            let expected = if index == best { SmState::Master } else { SmState::Standby };
            if manager.state() != expected || manager.sweep_is_stuck {
                return Err(format!("manager {index} is {} or stuck, and should be {expected}", manager.state()));
            }
        }
        self.world.fabric().check_up(master.host.port, &[])?;
        self.hosts.verdict(&self.world, master.host.port)?;
        Ok(best)
    }

    fn recover(&mut self) -> Result<(), String> {
        let hold = SECONDS_TO_HOLD[usize::from(self.random.random_bool(0.1))];
        let (mut seconds, mut held) = (0, 0);
        while held <= hold {
            let is_running = |manager: &Manager| !manager.has_ended;
            let ran: Vec<bool> = self.world.managers.iter().map(is_running).collect();
            let told = self.story.len();
            self.run_for(SECOND);
            seconds += 1;
            let has_changed_role = self.story[told..].contains("Entering");
            // As a service manager would, after a stall, or for a stop that was under way.
            for index in (0..ran.len()).filter(|&index| ran[index]) {
                if !is_running(&self.world.managers[index]) {
                    self.strike(Strike::Revive(index));
                }
            }
            match self.verdict().and_then(|_| if has_changed_role { Err("roles still change".into()) } else { Ok(()) })
            {
                Ok(()) => held += 1,
                Err(fault) if seconds > SECONDS_TO_RECOVER => return Err(fault),
                Err(_) => held = 0,
            }
        }
        // The polls of a paused manager time out, so each is given its own moment of rest.
        for index in 0..self.world.managers.len() {
            let is_idle = |world: &World| !world.managers[index].is_awake() || world.managers[index].outstanding() == 0;
            if !self.world.run_until(5 * SECOND, is_idle) {
                return Err(format!("manager {index} always has a MAD outstanding"));
            }
        }
        Ok(())
    }
}

fn is_master(manager: &Manager) -> bool {
    !manager.has_ended && manager.state() == SmState::Master
}

/// Few levels, so that the GUID often decides.
fn random_priority(random: &mut Pcg64) -> Priority {
    Priority(random.random_range(0..3))
}

fn with_priority(sm_priority: Priority) -> Configuration {
    Configuration { settings: Settings { sm_priority, ..Settings::default() }, ..Configuration::default() }
}

fn run(seed: u64) -> Result<(), String> {
    let mut trial = Trial::new(seed);
    for _ in 0..trial.random.random_range(1..16) {
        let longest = *[300, 10_000, 400_000, 400_000, 4_000_000, 12_000_000].choose(&mut trial.random).unwrap();
        let pause = Duration::from_micros(trial.random.random_range(0..longest));
        trial.run_for(pause);
        let strike = trial.choose_strike();
        trial.strike(strike);
    }
    let pause = Duration::from_millis(trial.random.random_range(0..4_000));
    trial.run_for(pause);
    trial.end_faults();
    trial.recover().map_err(|fault| format!("{fault}\n{}", trial.story))
}

#[test]
fn the_best_manager_ends_as_the_one_master_of_a_working_subnet() {
    try_each_seed(run);
}

#[test]
fn a_day_of_five_percent_loss_brings_no_takeover() {
    let mut world = World::new(shapes::torus(&[2], 1), 1);
    world.start_with("H0", with_priority(Priority(2)));
    world.start_with("H1", with_priority(Priority(1)));
    world.expect_up(SECOND, &[]);
    world.run_for(SECOND);
    world.managers.iter().for_each(|manager| manager.log.clear());

    world.fabric().set_faults(Faults { loss: 0.05, ..Faults::default() });
    let polls = |world: &World| world.managers[0].host.control.borrow().sm_info().activity_count();
    let before = polls(&world);
    world.run_for(24 * 3600 * SECOND);
    for manager in &world.managers {
        assert_eq!([manager.log.matching("Entering"), manager.log.matching("No longer led")].concat(), [""; 0]);
    }
    assert!(polls(&world) - before > 4 * 24 * 3600, "the standby has polled several times a second");
    world.assert_up(&[]);
}
