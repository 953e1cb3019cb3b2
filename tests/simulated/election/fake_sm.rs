//! Programs other than weftsm that speak SMInfo: a tool, and a fake SM that does only what a test tells it.

use std::time::Duration;

use weft_config::DEFAULT_SM_KEY;
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{
    Attribute, AttributeId, Key, Lid, Method, Moment, Notice, NoticeType, Priority, Producer, SmControl, SmInfo,
    SmState, Smp, Status, TransactionId, TrapNumber,
};
use weft_sim::Descriptor;

use crate::harness::{AT_ONCE, SECOND, World};

#[derive(Clone, Copy, Debug)]
pub(crate) struct SmInfoSet {
    pub modifier: u32,
    pub sender: SmInfo,
    pub m_key: Key,
}

impl SmInfoSet {
    /// A Set with the default SM_Key, whose sender is in the state that may send `control`.
    pub(crate) fn from(world: &World, sender: &str, control: SmControl) -> Self {
        let state = if control == SmControl::Acknowledge { SmState::Standby } else { SmState::Master };
        let sender = *SmInfo::default().set_guid(world.hca_guid(sender)).set_sm_key(DEFAULT_SM_KEY).set_state(state);
        Self { modifier: control.code(), sender, m_key: Key::NONE }
    }

    fn smp(self) -> Smp {
        let mut smp = Smp::lid_routed(Method::Set, AttributeId::SmInfo, self.modifier, TransactionId(1));
        *smp.set_m_key(self.m_key).set_payload(&self.sender.payload())
    }

    /// Sends the Set from a tool on H9, and returns the reply's status. `None` if there is no reply.
    pub(crate) fn send(self, world: &mut World, to: &str) -> Option<Status> {
        exchange(world, to, &self.smp()).map(|answer| answer.header().status())
    }
}

/// Reads an SM's SMInfo, as the sminfo tool on H9 would.
pub(crate) fn sm_info(world: &mut World, of: &str) -> Option<SmInfo> {
    let request = Smp::lid_routed(Method::Get, AttributeId::SmInfo, 0, TransactionId(1));
    exchange(world, of, &request).map(|answer| answer.attribute())
}

fn exchange(world: &mut World, to: &str, request: &Smp) -> Option<Smp> {
    let port = world.port("H9", 1);
    let to = Address::smi(world.port_info(to, 1).lid());
    let tool = world.fabric().open_client(port, QueuePair::Smi).unwrap();
    world.fabric().send(tool, &Outgoing { to, mad: request.0.to_vec(), timeout: AT_ONCE, retries: 0 }).unwrap();
    let mut outcome = None;
    world.run_until(SECOND, |world| {
        outcome = world.fabric().receive(tool).unwrap();
        outcome.is_some()
    });
    world.fabric().close(tool);
    match outcome.expect("the kernel ends every request") {
        Incoming::Mad { mad, .. } => Some(Smp::decode(&mad).unwrap()),
        Incoming::TimedOut { .. } => None,
    }
}

/// An SM of another implementation. It sets IsSM and answers, but configures nothing. Only a test changes its state.
pub(crate) struct FakeSm {
    host: &'static str,
    descriptor: Descriptor,
    pub info: SmInfo,
    /// Answers nothing, like OpenSM while it routes.
    pub is_silent: bool,
    /// The status of the replies to Sets. `None` leaves Sets unanswered.
    pub set_status: Option<Status>,
    pub polls: Vec<SmInfo>,
    pub sets: Vec<(Moment, SmControl, SmInfo)>,
    pub traps: Vec<Notice>,
    pub represses: usize,
}

impl FakeSm {
    pub(crate) fn start(world: &World, host: &'static str, priority: u8, state: SmState) -> Self {
        let port = world.port(host, 1);
        let mut info = SmInfo::default();
        info.set_guid(world.hca_guid(host)).set_sm_key(DEFAULT_SM_KEY);
        info.set_priority(Priority(priority)).set_state(state);
        let descriptor = world.fabric().open(port, QueuePair::Smi).unwrap();
        world.fabric().set_is_sm(port, true).unwrap();
        Self {
            host,
            descriptor,
            info,
            is_silent: false,
            set_status: Some(Status::OK),
            polls: Vec::new(),
            sets: Vec::new(),
            traps: Vec::new(),
            represses: 0,
        }
    }

    /// Kills a master and takes its place, in a running subnet whose MasterSMLID already names this port.
    pub(crate) fn replace(world: &mut World, index: usize, host: &'static str) -> Self {
        let priority = world.kill(index).configuration.settings.sm_priority;
        Self::start(world, host, priority.0, SmState::Master)
    }

    pub(crate) fn handovers(&self) -> usize {
        self.sets.iter().filter(|&&(_, control, _)| control == SmControl::Handover).count()
    }

    pub(crate) fn run_until(
        &mut self,
        world: &mut World,
        limit: Duration,
        is_done: impl Fn(&Self, &World) -> bool,
    ) -> bool {
        world.run_until(limit, |world| {
            self.serve(world);
            is_done(self, world)
        })
    }

    pub(crate) fn run_for(&mut self, world: &mut World, duration: Duration) {
        self.run_until(world, duration, |_, _| false);
    }

    /// Sends trap 144, as a standby does to a master that it outranks.
    pub(crate) fn announce_priority(&self, world: &World) {
        let own = world.port_info(self.host, 1);
        let mut notice = Notice::default();
        notice.set_is_generic(true).set_notice_type(NoticeType::Informational).set_producer(Producer::ChannelAdapter);
        notice.set_trap_number(TrapNumber::LocalChange).set_issuer_lid(own.lid()).set_port_lid(own.lid());
        notice.set_capabilities(own.capabilities()).set_has_local_changes(true);
        notice.set_local_changes(weft_mad::LocalChanges::SM_PRIORITY);
        let mut trap = Smp::lid_routed(Method::Trap, AttributeId::Notice, 0, TransactionId(144));
        let to = Address::smi(own.master_sm_lid());
        let mad = trap.set_payload(&notice.payload()).0.to_vec();
        world.fabric().send(self.descriptor, &Outgoing { to, mad, timeout: AT_ONCE, retries: 0 }).unwrap();
    }

    fn serve(&mut self, world: &World) {
        let fabric = &mut *world.fabric();
        while let Some(incoming) = fabric.receive(self.descriptor).unwrap() {
            let Incoming::Mad { from, mad } = incoming else { continue };
            // A silent SM still records the request.
            let answer = self.answer(&Smp::decode(&mad).unwrap(), fabric.now());
            if let Some(answer) = answer
                && !self.is_silent
            {
                let to = if answer.is_directed() { Address::directed() } else { from };
                let answer = Outgoing { to, mad: answer.0.to_vec(), timeout: Duration::ZERO, retries: 0 };
                // A trap from this SM's own port can come before the port has a LID.
                if to.lid != Lid::UNASSIGNED {
                    fabric.send(self.descriptor, &answer).unwrap();
                }
            }
        }
    }

    fn answer(&mut self, request: &Smp, now: Moment) -> Option<Smp> {
        let header = request.header();
        match header.method() {
            Method::Get => {
                self.polls.push(request.attribute());
                Some(request.response(Status::OK, &self.info.payload()))
            }
            Method::Set => {
                self.sets.push((now, SmControl::from_code(header.modifier()), request.attribute()));
                Some(request.response(self.set_status?, &self.info.payload()))
            }
            Method::Trap => {
                self.traps.push(request.attribute());
                Some(request.repress(Key::NONE))
            }
            method => {
                self.represses += usize::from(method == Method::TrapRepress);
                None
            }
        }
    }
}
