//! What Linux does between a program's umad descriptor and a port, for every host at once.

mod agent;
mod checks;
mod class;
mod error;
mod receive;
mod rmpp;
mod send;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub(crate) use agent::AgentRole;
pub use agent::{Registration, Rmpp};
pub use error::KernelError;
pub(crate) use error::invalid;
pub(crate) use receive::InboundMad;
pub use rmpp::MAX_MESSAGE_SIZE;
use send::{PreparedSend, WaitingSend};
use weft_fabric::NodeId;
use weft_mad::transport::{Address, Incoming};
use weft_mad::{ManagementClass, PortNum};

use crate::VPortRef;
use crate::events::EventQueue;
use crate::ids::{AgentId, Descriptor, SendKey};
use crate::packet::{Mad, OutboundMad};

/// A descriptor drops new records while it holds this many unread ones.
const MAX_UNREAD: usize = 200_000;
const MAX_AGENTS: u32 = 32;

/// What one `read` of a umad descriptor returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UmadRecord {
    pub agent: AgentId,
    pub incoming: Incoming,
    /// The destination of a send that timed out.
    pub to: Option<Address>,
}

#[derive(Clone, Copy)]
struct Agent {
    at: VPortRef,
    descriptor: Descriptor,
    id: AgentId,
    /// The upper 32 bits of the TID of each request, by which the response finds its agent. Never reused.
    hi_tid: u32,
    registration: Registration,
}

impl Agent {
    fn outbound(&self, to: Address, mad: Mad) -> OutboundMad {
        OutboundMad { from: self.at, queue_pair: self.registration.queue_pair, to, mad }
    }
}

struct OpenFile {
    at: VPortRef,
    agents: Vec<Agent>,
    waiting: BTreeMap<SendKey, WaitingSend>,
    /// The SA requests beyond their agent's limit, oldest first.
    backlog: VecDeque<PreparedSend>,
    unread: VecDeque<UmadRecord>,
}

#[derive(Default)]
pub(crate) struct Kernel {
    files: BTreeMap<Descriptor, OpenFile>,
    by_port: BTreeSet<(VPortRef, Descriptor)>,
    by_hi_tid: BTreeMap<u32, Agent>,
    readable: BTreeSet<Descriptor>,
    reassembly: rmpp::Reassembly,
    /// Sends every SA request at once, as older kernels do.
    pub lacks_flow_control: bool,
    opened: u32,
    registered: u32,
}

impl Kernel {
    pub(crate) fn open(&mut self, at: VPortRef) -> Descriptor {
        self.opened += 1;
        let descriptor = Descriptor(self.opened);
        let file = OpenFile {
            at,
            agents: Vec::new(),
            waiting: BTreeMap::new(),
            backlog: VecDeque::new(),
            unread: VecDeque::new(),
        };
        self.files.insert(descriptor, file);
        self.by_port.insert((at, descriptor));
        descriptor
    }

    pub(crate) fn close(&mut self, descriptor: Descriptor, events: &mut EventQueue) {
        self.readable.remove(&descriptor);
        let Some(file) = self.files.remove(&descriptor) else { return };
        self.by_port.remove(&(file.at, descriptor));
        for agent in file.agents {
            self.by_hi_tid.remove(&agent.hi_tid);
        }
        for send in file.waiting.values() {
            events.cancel(send.timer);
        }
    }

    pub(crate) fn remove_device(&mut self, node: NodeId, events: &mut EventQueue) {
        self.remove_ports(node.port(PortNum(0)).into(), VPortRef::new(node.port(PortNum(u8::MAX)), u16::MAX), events);
    }

    pub(crate) fn remove_vport(&mut self, at: VPortRef, events: &mut EventQueue) {
        self.remove_ports(at, at, events);
    }

    fn remove_ports(&mut self, first: VPortRef, last: VPortRef, events: &mut EventQueue) {
        for descriptor in self.descriptors_on(first, last).collect::<Vec<_>>() {
            self.close(descriptor, events);
            self.readable.insert(descriptor);
        }
    }

    pub(crate) fn register(
        &mut self,
        descriptor: Descriptor,
        registration: Registration,
    ) -> Result<AgentId, KernelError> {
        let OpenFile { at, ref agents, .. } = *self.file(descriptor)?;
        let is_free = |id: &AgentId| agents.iter().all(|agent| agent.id != *id);
        let id = (0..MAX_AGENTS).map(AgentId).find(is_free).ok_or(KernelError::TooManyAgents)?;
        registration.check()?;
        if self.agents_on(at).any(|other| other.registration.overlaps(&registration)) {
            return invalid("another SM has registered for the same requests");
        }
        self.registered += 1;
        let agent = Agent { at, descriptor, id, hi_tid: self.registered, registration };
        self.file_mut(descriptor)?.agents.push(agent);
        self.by_hi_tid.insert(agent.hi_tid, agent);
        Ok(id)
    }

    /// Cancels the agent's sends without a timeout record. Records that are already queued can still be read.
    pub(crate) fn unregister(
        &mut self,
        descriptor: Descriptor,
        id: AgentId,
        events: &mut EventQueue,
    ) -> Result<(), KernelError> {
        let hi_tid = self.agent(descriptor, id)?.hi_tid;
        self.by_hi_tid.remove(&hi_tid);
        let file = self.file_mut(descriptor)?;
        file.agents.retain(|agent| agent.id != id);
        file.backlog.retain(|send| send.agent.id != id);
        for (_, send) in file.waiting.extract_if(.., |_, send| send.agent.id == id) {
            events.cancel(send.timer);
        }
        Ok(())
    }

    pub(crate) fn read(&mut self, descriptor: Descriptor) -> Result<Option<UmadRecord>, KernelError> {
        Ok(self.file_mut(descriptor)?.unread.pop_front())
    }

    pub(crate) fn take_readable(&mut self) -> Vec<Descriptor> {
        std::mem::take(&mut self.readable).into_iter().collect()
    }

    pub(crate) fn port_of(&self, descriptor: Descriptor) -> Result<VPortRef, KernelError> {
        Ok(self.file(descriptor)?.at)
    }

    pub(crate) fn agent_for(&self, descriptor: Descriptor, class: ManagementClass) -> Result<AgentId, KernelError> {
        match self.file(descriptor)?.agents.iter().find(|agent| agent.registration.class == class) {
            Some(agent) => Ok(agent.id),
            None => invalid(format!("the descriptor has no agent for class {class}")),
        }
    }

    fn queue(&mut self, agent: &Agent, incoming: Incoming, to: Option<Address>) {
        if let Some(file) = self.files.get_mut(&agent.descriptor).filter(|file| file.unread.len() < MAX_UNREAD) {
            file.unread.push_back(UmadRecord { agent: agent.id, incoming, to });
            self.readable.insert(agent.descriptor);
        }
    }

    fn file(&self, descriptor: Descriptor) -> Result<&OpenFile, KernelError> {
        self.files.get(&descriptor).ok_or(KernelError::DeviceGone)
    }

    fn file_mut(&mut self, descriptor: Descriptor) -> Result<&mut OpenFile, KernelError> {
        self.files.get_mut(&descriptor).ok_or(KernelError::DeviceGone)
    }

    fn agent(&self, descriptor: Descriptor, id: AgentId) -> Result<Agent, KernelError> {
        match self.file(descriptor)?.agents.iter().find(|agent| agent.id == id) {
            Some(agent) => Ok(*agent),
            None => invalid(format!("the descriptor has no agent {}", id.0)),
        }
    }

    fn agents_on(&self, at: VPortRef) -> impl Iterator<Item = &Agent> {
        self.descriptors_on(at, at).flat_map(|descriptor| &self.files[&descriptor].agents)
    }

    fn descriptors_on(&self, first: VPortRef, last: VPortRef) -> impl Iterator<Item = Descriptor> {
        self.by_port.range((first, Descriptor(0))..=(last, Descriptor(u32::MAX))).map(|&(_, descriptor)| descriptor)
    }
}
