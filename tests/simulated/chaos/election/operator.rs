//! An operator who changes the policy during the faults, and what the SMs then owe that operator.
//!
//! A change is acknowledged as `weft` acknowledges it: once the standbys that were in step have it. It must then hold
//! for as long as every master is an SM that had it. The one exception is a rule of the product: when a split heals,
//! the partitions of the larger part are kept.

use std::sync::{Arc, mpsc};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_fabric::{PortKey, Topology};
use weft_mad::transport::Incoming;
use weft_mad::{Guid, Moment, PKey, SmState};
use weft_sm::drains::{DrainAction, DrainRequest, DrainStage};

use crate::harness::{SmProcess, World, isl_ends};

/// The P_Key of the one tenant is this plus the number of the change.
const TENANT: u16 = 0x8100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Change {
    Tenant(PKey),
    /// Of [`Operator::isl`].
    Drain(DrainAction),
}

struct Command {
    /// The index of its change in [`Operator::changes`].
    number: usize,
    master: usize,
    /// `None` for a reload.
    stages: Option<mpsc::Receiver<DrainStage>>,
    /// When the master had applied the change, and the standbys that were in step then.
    applied: Option<(Moment, Vec<Guid>)>,
}

/// The last acknowledged change of each kind that an SM has.
#[derive(Clone, Copy, Debug, Default)]
struct Held {
    tenant: Option<usize>,
    drain: Option<usize>,
}

impl Held {
    fn common(self, other: Self) -> Self {
        Self { tenant: self.tenant.min(other.tenant), drain: self.drain.min(other.drain) }
    }
}

pub(super) struct Operator {
    random: Pcg64,
    isl: PortKey,
    end_ports: usize,
    changes: Vec<Change>,
    /// The reloads that their SM has not applied. Its next start loads those files as an edit, and so as the newest.
    unapplied: Vec<Change>,
    command: Option<Command>,
    /// Indexed like [`World::sms`].
    held: Vec<Held>,
    /// When each SM was last seen paused.
    paused: Vec<Option<Moment>>,
    last_acknowledged: Moment,
}

impl Operator {
    pub(super) fn new(seed: u64, world: &World, topology: &Topology) -> Self {
        let mut random = Pcg64::seed_from_u64(!seed);
        Self {
            isl: PortKey::of(topology, isl_ends(topology).choose(&mut random).unwrap().0),
            random,
            end_ports: topology.end_ports().count(),
            changes: Vec::new(),
            unapplied: Vec::new(),
            command: None,
            held: vec![Held::default(); world.sms.len()],
            paused: vec![None; world.sms.len()],
            last_acknowledged: Moment::START,
        }
    }

    /// May give a master a command, or make a stream lag. Returns what it did.
    pub(super) fn act(&mut self, world: &mut World) -> Option<String> {
        if self.random.random_bool(0.25) {
            let index = self.random.random_range(0..world.sms.len());
            let loss = *[0.0, 0.3, 0.9].choose(&mut self.random).unwrap();
            let mut random = Pcg64::from_rng(&mut self.random);
            *world.sms[index].runtime.replication_tap.borrow_mut() = Box::new(move |mut incoming| {
                match &mut incoming {
                    _ if !random.random_bool(loss) => {}
                    Incoming::Mad { mad, .. } if random.random_bool(0.2) => mad[60] ^= 1,
                    _ => return None,
                }
                Some(incoming)
            });
            return Some(format!("SM {index} loses {loss} of its stream"));
        }
        let masters = Vec::from_iter((0..world.sms.len()).filter(|&index| is_master(&world.sms[index])));
        let master = *masters.choose(&mut self.random)?;
        let number = self.changes.len();
        let (change, stages) = if self.random.random() {
            let pkey = PKey(TENANT + number as u16);
            let rules = format!("Default=0x7fff, ipoib : ALL=full; tenant={} : ALL=full;", pkey.0 & 0x7fff);
            let files = world.partitioned(world.sms[master].configuration.settings.clone(), &rules);
            world.sms[master].reload(files);
            self.unapplied.push(Change::Tenant(pkey));
            (Change::Tenant(pkey), None)
        } else {
            let is_drained = self.changes.iter().rfind(|change| matches!(change, Change::Drain(_)))
                == Some(&Change::Drain(DrainAction::Drain));
            let action = if is_drained { DrainAction::Undrain } else { DrainAction::Drain };
            let (sender, stages) = mpsc::channel();
            let report = Arc::new(move |stage| sender.send(stage).is_ok());
            let request = DrainRequest { action, port: self.isl, is_forced: false, report };
            world.sms[master].with_control(|control, now| control.request_drain(request, now));
            (Change::Drain(action), Some(stages))
        };
        self.changes.push(change);
        self.command = Some(Command { number, master, stages, applied: None });
        Some(format!("change {number} on SM {master}: {change:?}"))
    }

    /// Must follow every event and every fault. Returns whether the last command has just been acknowledged.
    pub(super) fn watch(&mut self, world: &World) -> bool {
        let mut masters = Vec::new();
        for (index, sm) in world.sms.iter().enumerate() {
            if sm.has_exited {
                self.held[index] = Held::default();
            } else if sm.is_paused {
                self.paused[index] = Some(world.now());
            } else if is_master(sm) && sm.runtime.last_write.get() > self.paused[index] {
                masters.push(index);
            }
        }
        // Any one of several masters may be the one whose state wins.
        for &master in &masters {
            let snapshot = world.sms[master].runtime.published.get();
            if snapshot.is_some_and(|snapshot| 2 * snapshot.topology.end_ports().count() <= self.end_ports) {
                self.held[master].tenant = None;
            }
            let of_master = self.held[master];
            self.held.iter_mut().for_each(|held| *held = held.common(of_master));
        }
        if let [master] = masters[..] {
            let control = world.sms[master].runtime.control.borrow();
            for (index, sm) in world.sms.iter().enumerate().filter(|(_, sm)| sm.is_running()) {
                let since = self.last_acknowledged.max(sm.overview(world.now()).since);
                if control.has_standby_synced(guid(sm), since) {
                    self.held[index] = self.held[master];
                }
            }
        }
        self.acknowledge(world).is_some()
    }

    fn acknowledge(&mut self, world: &World) -> Option<()> {
        self.command.take_if(|command| !is_master(&world.sms[command.master]));
        let Command { number, master, stages, applied } = self.command.as_mut()?;
        let control = world.sms[*master].runtime.control.borrow();
        let has_applied = match stages {
            Some(stages) => stages.try_iter().any(|stage| matches!(stage, DrainStage::Done { .. })),
            None => control.has_shared_policy() && control.overview(world.now()).sweeps.has_written_reload(),
        };
        if has_applied && applied.is_none() {
            self.unapplied.retain(|&change| change != self.changes[*number]);
            *applied = Some((world.now(), control.standbys_in_step(world.now())));
        }
        let (moment, standbys) = applied.as_ref().filter(|(_, standbys)| !standbys.is_empty())?;
        standbys.iter().all(|&standby| control.has_standby_synced(standby, *moment)).then_some(())?;
        for (index, sm) in world.sms.iter().enumerate() {
            if index == *master || standbys.contains(&guid(sm)) {
                let Held { tenant, drain } = &mut self.held[index];
                *(if stages.is_some() { drain } else { tenant }) = Some(*number);
            }
        }
        self.last_acknowledged = world.now();
        self.command = None;
        Some(())
    }

    /// Checks that the fabric has each change that its one master holds, or a later one.
    pub(super) fn check(&self, world: &World) -> Result<(), String> {
        let master = world.sms.iter().position(is_master).ok_or("there is no master")?;
        let Held { tenant, drain } = self.held[master];
        let require = |number: Option<usize>, found: Change| match number {
            Some(number) if !self.changes[number..].contains(&found) && !self.unapplied.contains(&found) => {
                Err(format!("change {number} was acknowledged, but the subnet has {found:?}"))
            }
            _ => Ok(()),
        };
        let drains = &world.sms[master].runtime.published.get().ok_or("there is no snapshot")?.excluded_links.drains;
        let action = if drains.is_empty() { DrainAction::Undrain } else { DrainAction::Drain };
        require(drain, Change::Drain(action))?;
        let fabric = world.fabric();
        fabric.topology().end_ports().try_for_each(|port| {
            let pkey = fabric.pkeys(port).into_iter().find(|pkey| pkey.0 & 0xff00 == TENANT);
            require(tenant, Change::Tenant(pkey.unwrap_or(PKey(0))))
        })
    }
}

fn is_master(sm: &SmProcess) -> bool {
    sm.is_running() && sm.state() == SmState::Master
}

fn guid(sm: &SmProcess) -> Guid {
    sm.runtime.control.borrow().sm_info().guid()
}
