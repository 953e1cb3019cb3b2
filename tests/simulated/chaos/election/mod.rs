//! Two to four SMs through kills, pauses, stalled sweeps, splits, merges, reboots and loss.

mod faults;
mod operator;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::rc::Rc;
use std::time::Duration;

use faults::{Fault, FaultScope, random_priority};
use operator::Operator;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_config::Settings;
use weft_election::Rank;
use weft_fabric::{PortRef, Topology, shapes};
use weft_mad::{Guid, Key, Lid, Moment, SmState};
use weft_sim::{Behaviour, Faults};
use weft_sm::Configuration;
use weft_sm::replica::STANDBY_WAIT;

use super::HOST_TICK;
use super::safety::SafetyCheck;
use crate::harness::ipoib::IpoibHosts;
use crate::harness::{SECOND, SmProcess, Standbys, World, sharded_test};

/// Time for one master to have a working subnet: a periodic sweep, a stall after it, and a retry of the failed links.
const SECONDS_TO_RECOVER: u32 = 35;
/// Extra time if an SM stays paused, since the other SMs cannot tell it from a busy OpenSM.
const SECONDS_FOR_PAUSED_SM: u32 = 60;
/// The last handover backoff may begin this long after the faults: a periodic sweep, and a stall after it.
const LAST_STALL: Duration = Duration::from_secs(20);
/// The first handover backoff, which each further one doubles.
const FIRST_BACKOFF_SECONDS: u32 = 30;
/// How long the subnet must then stay right: past a periodic sweep, and in some runs past the inherited trees' grace.
const SECONDS_TO_HOLD: [u32; 2] = [11, 45];

type Outcome = Result<(), String>;

struct ChaosRun {
    world: World,
    hosts: IpoibHosts,
    topology: Topology,
    random: Pcg64,
    /// With [`FaultScope::Processes`], the LIDs and the number of LFT writes. Neither may change.
    fixed_lids_and_writes: Option<(BTreeMap<Guid, Lid>, u64)>,
    safety: SafetyCheck,
    operator: Option<Operator>,
    acknowledgements: Rc<Cell<usize>>,
    /// The faults and the SMs' logs, in order of time.
    history: String,
}

impl ChaosRun {
    fn new(seed: u64) -> Self {
        let mut random = Pcg64::seed_from_u64(seed);
        let topology = match seed % 3 {
            0 => shapes::fat_tree2(4),
            1 => shapes::torus(&[4], 1),
            _ => shapes::torus(&[3], 2),
        };
        let standbys = if seed % 5 == 4 { Standbys::WithoutReplica } else { Standbys::WithReplica };
        let mut world = World::new(topology.clone(), seed).with_standbys(standbys);
        let on_switches_too = random.random_bool(0.2);
        let can_host_sm = |port: &PortRef| on_switches_too || !topology.node(port.node).is_switch();
        let sm_ports: Vec<PortRef> = topology.end_ports().filter(can_host_sm).collect();
        let count = random.random_range(2..=4);
        let m_key = Key(seed / 6 % 2);
        let m_key_protection_level = (seed / 12 % 3) as u8;
        let m_key_per_port = m_key != Key::NONE && m_key_protection_level == 2 && seed % 4 < 2;
        let shared = Settings { m_key: Some(m_key), m_key_protection_level, m_key_per_port, ..Settings::default() };
        for port in sm_ports.choose_multiple(&mut random, count).copied().collect::<Vec<_>>() {
            let settings = Settings { sm_priority: random_priority(&mut random), ..shared.clone() };
            world.start_on(port, Configuration { settings, ..Configuration::default() });
        }
        for sm in &mut world.sms {
            sm.raises_sm_change_event = seed % 2 == 1;
        }
        let hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
        let safety = SafetyCheck::new(&world);
        Self {
            world,
            hosts,
            topology,
            random,
            fixed_lids_and_writes: None,
            safety,
            operator: None,
            acknowledgements: Rc::default(),
            history: String::new(),
        }
    }

    fn run(mut self) -> Outcome {
        let verdict = self.inject_faults().and_then(|()| {
            self.end_faults();
            self.recover()?;
            self.operator.as_ref().map_or(Ok(()), |operator| operator.check(&self.world))
        });
        verdict.map_err(|failure| format!("{failure}\n{}", self.history))
    }

    fn inject_faults(&mut self) -> Outcome {
        let scope = if self.random.random_bool(0.3) { FaultScope::Processes } else { FaultScope::Everything };
        if scope == FaultScope::Processes {
            self.run_for(SECOND)?;
            self.fixed_lids_and_writes = self.operator.is_none().then(|| self.addresses_and_routes());
        } else {
            let loss = *[0.0, 0.05, 0.3].choose(&mut self.random).unwrap();
            let delay = *[0.0, 0.05].choose(&mut self.random).unwrap();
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
            if let Some(action) = self.operator.as_mut().and_then(|operator| operator.act(&mut self.world)) {
                self.record(format_args!("{action}"));
                self.wait_for_acknowledgement()?;
            }
            let fault = Fault::choose(&mut self.random, &self.world, &self.topology, scope);
            self.inject(fault);
        }
        self.wait_a_while()
    }

    /// Waits a random time. Half of the waits end as soon as an SM changes state, since that is where the races are.
    fn wait_a_while(&mut self) -> Outcome {
        let longest = *[300, 10_000, 400_000, 4_000_000, 4_000_000, 12_000_000].choose(&mut self.random).unwrap();
        let duration = Duration::from_micros(self.random.random_range(0..longest));
        let states: Vec<SmState> = self.world.sms.iter().map(SmProcess::state).collect();
        let awaits_change = self.random.random();
        self.run_until(duration, |world| {
            awaits_change && !world.sms.iter().map(SmProcess::state).eq(states.iter().copied())
        })
    }

    /// The next fault comes at the very moment of the acknowledgement, or as long after the command as `weft` waits.
    fn wait_for_acknowledgement(&mut self) -> Outcome {
        let before = self.acknowledgements.get();
        let acknowledgements = self.acknowledgements.clone();
        self.run_until(STANDBY_WAIT, |_| acknowledgements.get() > before)?;
        if self.acknowledgements.get() > before {
            self.record(format_args!("acknowledged"));
        }
        Ok(())
    }

    /// Repairs the fabric. Some SMs stay dead, paused or stuck for good, and the others must do without them.
    fn end_faults(&mut self) {
        self.world.fabric().set_faults(Faults::default());
        for (node, _) in self.topology.nodes() {
            self.world.fabric().set_behaviour(node, Behaviour::Normal);
            self.world.fabric().set_busy(node, Duration::ZERO);
        }
        self.inject(Fault::PlugAll);
        let survivor = self.random.random_range(0..self.world.sms.len());
        for index in 0..self.world.sms.len() {
            self.world.sms[index].runtime.finish_routing();
            if index == survivor || self.random.random_bool(0.6) {
                self.inject(Fault::Revive(index));
            }
        }
    }

    fn recover(&mut self) -> Outcome {
        let hold = SECONDS_TO_HOLD[usize::from(self.random.random_bool(0.1))];
        let stays_paused = self.world.sms.iter().any(|sm| sm.is_paused && !sm.has_exited);
        let recovery = SECONDS_TO_RECOVER + u32::from(stays_paused) * SECONDS_FOR_PAUSED_SM;
        let settling = recovery + longest_backoff_seconds(self.world.now() + LAST_STALL);
        let mut seconds = 0;
        let mut held = 0;
        let mut has_worked = false;
        while held <= hold {
            let running: Vec<usize> = self.running_sms().map(|(index, _)| index).collect();
            let start = self.world.now();
            self.run_for(SECOND)?;
            seconds += 1;
            let keeps_states = self.world.sms.iter().all(|sm| sm.overview(self.world.now()).since <= start);
            // Restart an SM that has exited after a stall or a pending stop, as a service manager would.
            for index in running {
                if self.world.sms[index].has_exited {
                    self.inject(Fault::Revive(index));
                }
            }
            let works = self.check_subnet();
            has_worked |= works.is_ok();
            let verdict = works.and_then(|()| self.check_sm_states());
            let verdict = if verdict.is_ok() && !keeps_states { Err("SM states still change".into()) } else { verdict };
            let limit = if has_worked { settling } else { recovery };
            match verdict {
                Ok(()) => held += 1,
                Err(failure) if seconds > limit => return Err(failure),
                Err(failure) if held > 1 => {
                    return Err(format!("the subnet was right, but then {failure}"));
                }
                Err(_) => held = 0,
            }
        }
        // Polls of a paused SM wait for their timeout, so each SM only has to be idle at some moment of its own.
        for index in self.running_sms().map(|(index, _)| index).collect::<Vec<_>>() {
            if !self.world.run_until(5 * SECOND, |world| world.sms[index].outstanding() == 0) {
                return Err(format!("SM {index} always has a MAD outstanding"));
            }
        }
        Ok(())
    }

    fn running_sms(&self) -> impl Iterator<Item = (usize, &SmProcess)> {
        self.world.sms.iter().enumerate().filter(|(_, sm)| sm.is_running())
    }

    /// Checks for one master, all ports Active, unique LIDs, complete routes and a working broadcast group.
    fn check_subnet(&self) -> Outcome {
        let masters: Vec<_> = self.running_sms().filter(|(_, sm)| sm.state() == SmState::Master).collect();
        let [(_, master)] = masters[..] else { return Err(format!("there are {} masters", masters.len())) };
        self.world.fabric().check_subnet_up(master.runtime.port, &[])?;
        self.hosts.check_multicast(&self.world, master.runtime.port)
    }

    fn check_sm_states(&self) -> Outcome {
        let rank =
            |sm: &SmProcess| Rank::new(sm.configuration.settings.sm_priority, self.topology.port(sm.runtime.port).guid);
        let best = self.running_sms().map(|(_, sm)| rank(sm)).max();
        for (index, sm) in self.running_sms() {
            if sm.sweep_is_stuck {
                return Err(format!("SM {index} is stuck, and has not exited"));
            }
            let expected = if Some(rank(sm)) == best { SmState::Master } else { SmState::Standby };
            let state = sm.state();
            if state != expected {
                return Err(format!("SM {index} is {state}, and should be {expected}"));
            }
        }
        Ok(())
    }

    fn addresses_and_routes(&self) -> (BTreeMap<Guid, Lid>, u64) {
        let lft_writes = self.world.fabric().counters().lft_writes;
        (self.world.lids(), lft_writes)
    }

    fn inject(&mut self, fault: Fault) {
        self.record(format_args!("{fault:?}"));
        fault.apply(&mut self.world, &self.topology);
        self.safety.note_fault(&self.world);
        if let Some(operator) = &mut self.operator {
            operator.watch(&self.world);
        }
    }

    fn run_for(&mut self, duration: Duration) -> Outcome {
        self.run_until(duration, |_| false)
    }

    fn run_until(&mut self, limit: Duration, is_done: impl Fn(&World) -> bool) -> Outcome {
        let end = self.world.now() + limit;
        while self.world.now() < end && !is_done(&self.world) {
            let step = HOST_TICK.min(end - self.world.now());
            let verdict = self.safety.run_until(&mut self.world, step, |world| {
                if self.operator.as_mut().is_some_and(|operator| operator.watch(world)) {
                    self.acknowledgements.update(|count| count + 1);
                }
                is_done(world)
            });
            self.hosts.step(&mut self.world.fabric());
            for index in 0..self.world.sms.len() {
                let log = self.world.sms[index].log.clone();
                for line in log.lines() {
                    self.record(format_args!("    {index}: {line}"));
                }
                log.clear();
            }
            verdict?;
            if self.fixed_lids_and_writes.as_ref().is_some_and(|before| *before != self.addresses_and_routes()) {
                return Err("a change of master has changed LIDs or routes".into());
            }
        }
        Ok(())
    }

    fn record(&mut self, line: std::fmt::Arguments<'_>) {
        writeln!(self.history, "{:8.3} {line}", (self.world.now() - Moment::START).as_secs_f64()).unwrap();
    }
}

/// The longest handover backoff that can have begun by `moment`. Each begins only after the one before has run out.
fn longest_backoff_seconds(moment: Moment) -> u32 {
    let mut backoff = FIRST_BACKOFF_SECONDS;
    let mut next_start = Moment::START + backoff * SECOND;
    while next_start <= moment {
        backoff *= 2;
        next_start = next_start + backoff * SECOND;
    }
    backoff
}

fn run(seed: u64) -> Outcome {
    ChaosRun::new(seed).run()
}

fn run_with_operator(seed: u64) -> Outcome {
    let mut chaos_run = ChaosRun::new(seed);
    chaos_run.operator = Some(Operator::new(seed, &chaos_run.world, &chaos_run.topology));
    chaos_run.run()
}

sharded_test!(the_best_sm_ends_as_the_one_master_of_a_working_subnet, 300, run);
sharded_test!(no_acknowledged_change_is_lost, 300, run_with_operator);

#[test]
fn a_set_of_the_former_master_that_arrives_late_is_undone() {
    let [after_a_handover, after_two_masters] = [9345, 6051];
    assert_eq!([after_a_handover, after_two_masters].map(run), [Ok(()), Ok(())]);
}

#[test]
fn a_master_that_missed_another_sms_start_asks_the_port_that_is_named_as_master_before_it_writes() {
    assert_eq!(run(13113), Ok(()));
}

#[test]
fn a_port_that_is_silent_at_a_takeover_gets_an_acknowledged_change_afterwards() {
    assert_eq!(run_with_operator(4221), Ok(()));
}

#[test]
fn a_former_masters_port_that_refuses_sets_does_not_cost_the_replica() {
    assert_eq!(run_with_operator(4697), Ok(()));
}
