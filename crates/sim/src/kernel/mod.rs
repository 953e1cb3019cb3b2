//! What Linux does between a program's umad descriptor and a port, for every host at once.

mod agent;
mod checks;
mod class;
mod error;
mod receive;
mod rmpp;
mod send;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub use agent::{AgentId, Registration, Rmpp, Role};
pub use error::{KernelError, invalid};
pub use receive::Arrival;
pub use rmpp::MAX_MESSAGE_SIZE;
pub use send::SendKey;
use send::{PreparedSend, WaitingSend};
use weft_fabric::{NodeId, PortRef};
use weft_mad::transport::{Address, Incoming, QueuePair};
use weft_mad::{ManagementClass, PortNum};

use crate::agenda::Agenda;
use crate::packet::Mad;

/// A descriptor drops what comes while it holds this many unread records.
const MAX_UNREAD: usize = 200_000;
const MAX_AGENTS: u32 = 32;

/// An open umad device. Its number is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Descriptor(u32);

/// What one `read` gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub agent: AgentId,
    pub incoming: Incoming,
    /// Where a send that timed out was going.
    pub to: Option<Address>,
}

/// A MAD that the kernel hands to a port.
pub struct Departure {
    pub port: PortRef,
    pub queue_pair: QueuePair,
    pub to: Address,
    pub mad: Mad,
}

#[derive(Clone, Copy)]
struct Agent {
    port: PortRef,
    descriptor: Descriptor,
    id: AgentId,
    /// Goes into the TID of each request, and leads the response back. It is never used again.
    upper_half: u32,
    registration: Registration,
}

impl Agent {
    fn departure(&self, to: Address, mad: Mad) -> Departure {
        Departure { port: self.port, queue_pair: self.registration.queue_pair, to, mad }
    }
}

struct OpenFile {
    port: PortRef,
    agents: Vec<Agent>,
    waiting: BTreeMap<SendKey, WaitingSend>,
    /// The SA requests beyond their agent's limit, oldest first.
    backlog: VecDeque<PreparedSend>,
    unread: VecDeque<Record>,
}

#[derive(Default)]
pub struct Kernel {
    files: BTreeMap<Descriptor, OpenFile>,
    by_port: BTreeSet<(PortRef, Descriptor)>,
    by_upper_half: BTreeMap<u32, Agent>,
    readable: BTreeSet<Descriptor>,
    reassembly: rmpp::Reassembly,
    /// As older kernels do, it sends every SA request at once.
    pub lacks_flow_control: bool,
    opened: u32,
    registered: u32,
}

impl Kernel {
    pub fn open(&mut self, port: PortRef) -> Descriptor {
        self.opened += 1;
        let descriptor = Descriptor(self.opened);
        let file = OpenFile {
            port,
            agents: Vec::new(),
            waiting: BTreeMap::new(),
            backlog: VecDeque::new(),
            unread: VecDeque::new(),
        };
        self.files.insert(descriptor, file);
        self.by_port.insert((port, descriptor));
        descriptor
    }

    pub fn close(&mut self, descriptor: Descriptor, agenda: &mut Agenda) {
        self.readable.remove(&descriptor);
        let Some(file) = self.files.remove(&descriptor) else { return };
        self.by_port.remove(&(file.port, descriptor));
        for agent in file.agents {
            self.by_upper_half.remove(&agent.upper_half);
        }
        file.waiting.values().for_each(|send| agenda.cancel(send.timer));
    }

    pub fn remove_device(&mut self, node: NodeId, agenda: &mut Agenda) {
        for descriptor in self.descriptors_on(node.port(PortNum(0)), node.port(PortNum(u8::MAX))).collect::<Vec<_>>() {
            self.close(descriptor, agenda);
            self.readable.insert(descriptor);
        }
    }

    pub fn register(&mut self, descriptor: Descriptor, registration: Registration) -> Result<AgentId, KernelError> {
        let OpenFile { port, ref agents, .. } = *self.file(descriptor)?;
        let is_free = |id: &AgentId| agents.iter().all(|agent| agent.id != *id);
        let id = (0..MAX_AGENTS).map(AgentId).find(is_free).ok_or(KernelError::TooManyAgents)?;
        registration.check()?;
        if self.agents_on(port).any(|other| other.registration.overlaps(&registration)) {
            return invalid("another manager has registered for the same requests");
        }
        self.registered += 1;
        let agent = Agent { port, descriptor, id, upper_half: self.registered, registration };
        self.file_mut(descriptor)?.agents.push(agent);
        self.by_upper_half.insert(agent.upper_half, agent);
        Ok(id)
    }

    /// The agent's sends end without a record. The records that it has been given can still be read.
    pub fn unregister(&mut self, descriptor: Descriptor, id: AgentId, agenda: &mut Agenda) -> Result<(), KernelError> {
        let upper_half = self.agent(descriptor, id)?.upper_half;
        self.by_upper_half.remove(&upper_half);
        let file = self.file_mut(descriptor)?;
        file.agents.retain(|agent| agent.id != id);
        file.backlog.retain(|send| send.agent.id != id);
        for (_, send) in file.waiting.extract_if(.., |_, send| send.agent.id == id) {
            agenda.cancel(send.timer);
        }
        Ok(())
    }

    pub fn read(&mut self, descriptor: Descriptor) -> Result<Option<Record>, KernelError> {
        Ok(self.file_mut(descriptor)?.unread.pop_front())
    }

    pub fn take_readable(&mut self) -> Vec<Descriptor> {
        std::mem::take(&mut self.readable).into_iter().collect()
    }

    pub fn port_of(&self, descriptor: Descriptor) -> Result<PortRef, KernelError> {
        Ok(self.file(descriptor)?.port)
    }

    pub fn agent_for(&self, descriptor: Descriptor, class: ManagementClass) -> Result<AgentId, KernelError> {
        match self.file(descriptor)?.agents.iter().find(|agent| agent.registration.class == class) {
            Some(agent) => Ok(agent.id),
            None => invalid(format!("the descriptor has no agent for class {class}")),
        }
    }

    fn queue(&mut self, agent: &Agent, incoming: Incoming, to: Option<Address>) {
        if let Some(file) = self.files.get_mut(&agent.descriptor).filter(|file| file.unread.len() < MAX_UNREAD) {
            file.unread.push_back(Record { agent: agent.id, incoming, to });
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

    fn agents_on(&self, port: PortRef) -> impl Iterator<Item = &Agent> {
        self.descriptors_on(port, port).flat_map(|descriptor| &self.files[&descriptor].agents)
    }

    fn descriptors_on(&self, first: PortRef, last: PortRef) -> impl Iterator<Item = Descriptor> {
        self.by_port.range((first, Descriptor(0))..=(last, Descriptor(u32::MAX))).map(|&(_, descriptor)| descriptor)
    }
}
