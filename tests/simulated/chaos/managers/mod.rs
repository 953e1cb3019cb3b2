//! Two to four whole managers through kills, pauses, stalled sweeps, splits, merges, reboots and loss.

mod fence;
mod strikes;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use fence::Fence;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use strikes::{Reach, Strike, random_priority};
use weft_config::Settings;
use weft_election::Rank;
use weft_fabric::{PortRef, Topology, shapes};
use weft_mad::{Guid, Key, Lid, Moment, SmState};
use weft_sim::{Behaviour, Faults};
use weft_sm::Configuration;

use super::{HOST_TICK, try_each_seed};
use crate::ipoib::Hosts;
use crate::world::{Manager, SECOND, World};

/// Until one master has a working subnet: a timed sweep, a stall after it, and what was left out being tried again.
const SECONDS_TO_RECOVER: u32 = 35;
/// On top of that, for a manager that stays paused and may be a busy OpenSM for all that the others know.
const SECONDS_OF_PATIENCE: u32 = 60;
/// And for stale tables: the timed sweeps audit every switch, or the grace of two terms ends.
const SECONDS_TO_MEND_TABLES: u32 = 60;
/// Until that master is the best, which may be in disgrace.
const SECONDS_TO_SETTLE: u32 = 300;
/// How long the subnet must then stay right: past a timed sweep, and in some runs past the inherited trees' grace.
const SECONDS_TO_HOLD: [u32; 2] = [11, 45];

type Verdict = Result<(), String>;

struct Trial {
    world: World,
    hosts: Hosts,
    topology: Topology,
    random: Pcg64,
    /// With [`Reach::Processes`], the LIDs and the count of unicast table writes, which must stay as they are.
    untouched: Option<(BTreeMap<Guid, Lid>, u64)>,
    fence: Fence,
    /// A switch has refused its table, has rebooted and may show junk to a new master, or may get a delayed Set after a
    /// newer one. Audits and the end of the inherited trees' grace mend that, and both take their time.
    may_have_stale_tables: bool,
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
        let on_switches_too = random.random_bool(0.2);
        let is_fit = |port: &PortRef| on_switches_too || !topology.node(port.node).is_switch();
        let homes: Vec<PortRef> = topology.end_ports().filter(is_fit).collect();
        let count = random.random_range(2..=4);
        let (m_key, m_key_protection_level) = (Key(seed / 6 % 2), (seed / 12 % 3) as u8);
        let shared = Settings { m_key: Some(m_key), m_key_protection_level, ..Settings::default() };
        for home in homes.choose_multiple(&mut random, count).copied().collect::<Vec<_>>() {
            let settings = Settings { sm_priority: random_priority(&mut random), ..shared.clone() };
            world.start_on(home, Configuration { settings, ..Configuration::default() });
        }
        world.managers.iter_mut().for_each(|manager| manager.hears_of_new_master = seed % 2 == 1);
        let hosts = Hosts::everywhere(&world, |_| Vec::new());
        Self {
            world,
            hosts,
            topology,
            random,
            untouched: None,
            fence: Fence::new(count),
            may_have_stale_tables: false,
            story: String::new(),
        }
    }

    fn suffer(&mut self) -> Verdict {
        let reach = if self.random.random_bool(0.3) { Reach::Processes } else { Reach::Everything };
        if reach == Reach::Processes {
            self.run_for(SECOND)?;
            self.untouched = Some(self.addresses_and_routes());
        } else {
            let loss = *[0.0, 0.05, 0.3].choose(&mut self.random).unwrap();
            let delay = *[0.0, 0.05].choose(&mut self.random).unwrap();
            self.may_have_stale_tables = delay > 0.0;
            self.world.fabric().set_faults(Faults {
                loss,
                duplication: 0.02,
                delay,
                max_delay: Duration::from_millis(500),
                trap_loss: *[0.0, 0.5].choose(&mut self.random).unwrap(),
                vl15_buffer: None,
            });
        }
        for _ in 0..self.random.random_range(1..16) {
            self.wait_a_while()?;
            let strike = Strike::choose(&mut self.random, &self.world, &self.topology, reach);
            self.strike(strike);
        }
        self.wait_a_while()
    }

    /// Often only until a role changes, since the races are there.
    fn wait_a_while(&mut self) -> Verdict {
        let longest = *[300, 10_000, 400_000, 4_000_000, 4_000_000, 12_000_000].choose(&mut self.random).unwrap();
        let duration = Duration::from_micros(self.random.random_range(0..longest));
        let roles: Vec<SmState> = self.world.managers.iter().map(Manager::state).collect();
        let awaits_change = self.random.random();
        self.run_until(duration, |world| {
            awaits_change && !world.managers.iter().map(Manager::state).eq(roles.iter().copied())
        })
    }

    /// Some managers stay dead, paused or stuck for good. The rest must do without them.
    fn end_faults(&mut self) {
        self.world.fabric().set_faults(Faults::default());
        for (node, _) in self.topology.nodes() {
            self.world.fabric().set_behaviour(node, Behaviour::Normal);
            self.world.fabric().set_busy(node, Duration::ZERO);
        }
        self.strike(Strike::PlugAll);
        let survivor = self.random.random_range(0..self.world.managers.len());
        for index in 0..self.world.managers.len() {
            self.world.managers[index].host.finish_computation();
            if index == survivor || self.random.random_bool(0.6) {
                self.strike(Strike::Revive(index));
            }
        }
    }

    fn recover(&mut self) -> Verdict {
        let hold = SECONDS_TO_HOLD[usize::from(self.random.random_bool(0.1))];
        let stays_paused = self.world.managers.iter().any(|manager| manager.is_frozen && !manager.has_ended);
        let recovery = SECONDS_TO_RECOVER
            + u32::from(stays_paused) * SECONDS_OF_PATIENCE
            + u32::from(self.may_have_stale_tables) * SECONDS_TO_MEND_TABLES;
        let (mut seconds, mut held, mut has_worked) = (0, 0, false);
        while held <= hold {
            let running: Vec<usize> = self.awake().map(|(index, _)| index).collect();
            let told = self.story.len();
            self.run_for(SECOND)?;
            seconds += 1;
            let keeps_roles = !self.story[told..].contains("Entering");
            // As a service manager would, after a stall, or for a stop that was under way.
            for index in running {
                if self.world.managers[index].has_ended {
                    self.strike(Strike::Revive(index));
                }
            }
            let works = self.check_subnet();
            has_worked |= works.is_ok();
            match works
                .and_then(|()| self.check_roles())
                .and(keeps_roles.then_some(()).ok_or("roles still change".into()))
            {
                Ok(()) => held += 1,
                Err(fault) if seconds > if has_worked { SECONDS_TO_SETTLE } else { recovery } => return Err(fault),
                // A port that was left out, and is now found, is told to register again.
                Err(fault) if held > 1 && !self.story[told..].contains("SUBNET UP") => {
                    return Err(format!("the subnet was right, but then {fault}"));
                }
                Err(_) => held = 0,
            }
        }
        // The polls of a paused manager time out, so each is given its own moment of rest.
        for index in self.awake().map(|(index, _)| index).collect::<Vec<_>>() {
            if !self.world.run_until(5 * SECOND, |world| world.managers[index].outstanding() == 0) {
                return Err(format!("manager {index} always has a MAD outstanding"));
            }
        }
        Ok(())
    }

    fn awake(&self) -> impl Iterator<Item = (usize, &Manager)> {
        self.world.managers.iter().enumerate().filter(|(_, manager)| manager.is_awake())
    }

    /// One master, all ports Active, unique LIDs, complete routes and a working broadcast group.
    fn check_subnet(&self) -> Verdict {
        let masters: Vec<_> = self.awake().filter(|(_, manager)| manager.state() == SmState::Master).collect();
        let [(_, master)] = masters[..] else { return Err(format!("there are {} masters", masters.len())) };
        self.world.fabric().check_up(master.host.port, &[])?;
        self.hosts.verdict(&self.world, master.host.port)
    }

    fn check_roles(&self) -> Verdict {
        let rank = |manager: &Manager| {
            Rank::new(manager.configuration.settings.sm_priority, self.topology.port(manager.host.port).guid)
        };
        let best = self.awake().map(|(_, manager)| rank(manager)).max();
        self.awake().try_for_each(|(index, manager)| {
            let expected = if Some(rank(manager)) == best { SmState::Master } else { SmState::Standby };
            match manager.state() {
                _ if manager.sweep_is_stuck => Err(format!("manager {index} is stuck, and has not left")),
                state if state != expected => Err(format!("manager {index} is {state}, and should be {expected}")),
                _ => Ok(()),
            }
        })
    }

    fn addresses_and_routes(&self) -> (BTreeMap<Guid, Lid>, u64) {
        let lft_writes = self.world.fabric().counters().lft_writes;
        (self.world.lids(), lft_writes)
    }

    fn strike(&mut self, strike: Strike) {
        self.tell(format_args!("{strike:?}"));
        self.may_have_stale_tables |= matches!(strike, Strike::Behave(node, Behaviour::RefusesSets) | Strike::Reboot(node) if self.topology.node(node).is_switch());
        strike.apply(&mut self.world, &self.topology);
        self.fence.find_intruder(&self.world);
    }

    fn run_for(&mut self, duration: Duration) -> Verdict {
        self.run_until(duration, |_| false)
    }

    fn run_until(&mut self, limit: Duration, is_done: impl Fn(&World) -> bool) -> Verdict {
        let (end, is_fenced) = (self.world.now() + limit, self.untouched.is_some());
        while self.world.now() < end && !is_done(&self.world) {
            let mut intruder = None;
            self.world.run_until(HOST_TICK.min(end - self.world.now()), |world| {
                intruder = intruder.or_else(|| is_fenced.then(|| self.fence.find_intruder(world))?);
                is_done(world)
            });
            self.hosts.step(&mut self.world.fabric());
            for index in 0..self.world.managers.len() {
                let log = self.world.managers[index].log.clone();
                log.lines().iter().for_each(|line| self.tell(format_args!("    {index}: {line}")));
                log.clear();
            }
            if let Some(index) = intruder {
                return Err(format!("manager {index} wrote to the subnet of a master that had replaced it"));
            }
            if self.untouched.as_ref().is_some_and(|before| *before != self.addresses_and_routes()) {
                return Err("a change of master has changed LIDs or routes".into());
            }
        }
        Ok(())
    }

    fn tell(&mut self, line: std::fmt::Arguments<'_>) {
        writeln!(self.story, "{:8.3} {line}", (self.world.now() - Moment::START).as_secs_f64()).unwrap();
    }
}

fn run(seed: u64) -> Verdict {
    let mut trial = Trial::new(seed);
    let verdict = trial.suffer().and_then(|()| {
        trial.end_faults();
        trial.recover()
    });
    verdict.map_err(|fault| format!("{fault}\n{}", trial.story))
}

#[test]
fn the_best_manager_ends_as_the_one_master_of_a_working_subnet() {
    try_each_seed(300, run);
}
