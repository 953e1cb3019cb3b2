//! What Linux does between a program's umad descriptor and a port, for every host at once.

mod agent;
mod checks;
mod receive;
mod send;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use weft_fabric::{NodeId, PortRef};
use weft_mad::transport::{Incoming, PortError, QueuePair};

use crate::agenda::Agenda;
pub use agent::Role;
use agent::{Agent, agents_for};
pub use send::SendKey;
use send::WaitingSend;

/// A descriptor drops what comes while it holds this many unread records.
const MAX_UNREAD: usize = 200_000;

/// An open umad device. Its number is never used again, and is the upper half of the TID in its requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Descriptor(u32);

struct OpenFile {
    port: PortRef,
    agents: Vec<Agent>,
    unread: VecDeque<Incoming>,
}

impl OpenFile {
    fn queue(&mut self, record: Incoming) {
        if self.unread.len() < MAX_UNREAD {
            self.unread.push_back(record);
        }
    }
}

#[derive(Default)]
pub struct Kernel {
    files: BTreeMap<Descriptor, OpenFile>,
    by_port: BTreeSet<(PortRef, Descriptor)>,
    waiting: BTreeMap<SendKey, WaitingSend>,
    opened: u32,
}

impl Kernel {
    pub fn open(&mut self, port: PortRef, queue_pair: QueuePair, role: Role) -> Result<Descriptor, PortError> {
        let agents = agents_for(queue_pair, role);
        let is_in_the_way = |other: &Agent| agents.iter().any(|agent| agent.overlaps(other));
        if self.descriptors_on(port).any(|open| self.files[&open].agents.iter().any(is_in_the_way)) {
            return Err(refused("another manager has registered for the same requests"));
        }
        self.opened += 1;
        let descriptor = Descriptor(self.opened);
        self.files.insert(descriptor, OpenFile { port, agents, unread: VecDeque::new() });
        self.by_port.insert((port, descriptor));
        Ok(descriptor)
    }

    pub fn close(&mut self, descriptor: Descriptor, agenda: &mut Agenda) {
        let Some(file) = self.files.remove(&descriptor) else { return };
        self.by_port.remove(&(file.port, descriptor));
        for (_, send) in self.waiting.extract_if(.., |key, _| key.descriptor == descriptor) {
            agenda.cancel(send.timer);
        }
    }

    pub fn remove_device(&mut self, node: NodeId, agenda: &mut Agenda) {
        let on_node = self.by_port.iter().filter(|(port, _)| port.node == node);
        for descriptor in on_node.map(|&(_, descriptor)| descriptor).collect::<Vec<_>>() {
            self.close(descriptor, agenda);
        }
    }

    pub fn read(&mut self, descriptor: Descriptor) -> Result<Option<Incoming>, PortError> {
        Ok(self.files.get_mut(&descriptor).ok_or(PortError::DeviceGone)?.unread.pop_front())
    }

    fn descriptors_on(&self, port: PortRef) -> impl Iterator<Item = Descriptor> {
        self.by_port.range((port, Descriptor(0))..=(port, Descriptor(u32::MAX))).map(|&(_, descriptor)| descriptor)
    }
}

pub fn refused(cause: impl Into<String>) -> PortError {
    PortError::Refused(cause.into())
}
