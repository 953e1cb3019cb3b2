//! One queue pair of a port: its MAD agents, and the MADs that pass through them.

use std::ffi::c_int;
use std::io;
use std::time::Duration;

use weft_mad::pm::PM_CLASS_VERSION;
use weft_mad::transport::{Incoming, MadQueue, Outgoing, PortError, QueuePair};
use weft_mad::{MAD_SIZE, MadHeader, ManagementClass, SMP_CLASS_VERSION};

use crate::errors;
use crate::os::Readiness;
use crate::record::{Header, Record};

#[cfg(test)]
mod tests;

/// The longest reassembled MAD that is passed on. A table with a NodeRecord for every LID takes a third of it.
const MAX_MAD_LENGTH: usize = 16 << 20;

/// Get, Set, Trap and TrapRepress.
const SMP_METHODS: u64 = 0xa6;
/// Get, Set, GetTable, GetMulti and Delete.
const SA_METHODS: u64 = 0x34_0006;

pub(crate) struct Registration {
    pub class: ManagementClass,
    pub class_version: u8,
    pub rmpp_version: u8,
    /// One bit for each request method that the agent receives. Responses find their agent by transaction ID.
    pub methods: u64,
}

const fn smp_agent(class: ManagementClass) -> Registration {
    Registration { class, class_version: SMP_CLASS_VERSION, rmpp_version: 0, methods: SMP_METHODS }
}

const SMI_AGENTS: &[Registration] = &[smp_agent(ManagementClass::LidRouted), smp_agent(ManagementClass::DirectedRoute)];
const GSI_AGENTS: &[Registration] = &[Registration {
    class: ManagementClass::SubnetAdministration,
    class_version: 2,
    rmpp_version: 1,
    methods: SA_METHODS,
}];
/// This agent receives no requests, so the port's own PMA and `perfquery` work beside it.
pub(crate) const PERFORMANCE_AGENTS: &[Registration] = &[Registration {
    class: ManagementClass::PerformanceManagement,
    class_version: PM_CLASS_VERSION,
    rmpp_version: 0,
    methods: 0,
}];

pub(crate) fn sm_agents(queue_pair: QueuePair) -> &'static [Registration] {
    match queue_pair {
        QueuePair::Smi => SMI_AGENTS,
        QueuePair::Gsi => GSI_AGENTS,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AgentId(pub c_int);

/// The outcome of a read, with the length of the MAD.
pub(crate) enum ReadOutcome {
    Complete(usize),
    /// The MAD stays first in the queue.
    BufferTooSmall(usize),
}

/// The calls on an open `umadN`. Errors carry the kernel's errno.
pub(crate) trait Descriptor: Send + Sync {
    fn register(&mut self, registration: &Registration) -> io::Result<AgentId>;
    fn write(&self, agent: AgentId, record: &mut Record, timeout: Duration, retries: u8) -> io::Result<()>;
    fn wait(&self, timeout: Duration) -> io::Result<Readiness>;
    /// Never blocks.
    fn read(&self, record: &mut Record) -> io::Result<ReadOutcome>;
    /// Whether the device file is deleted. Older kernels give no other sign that the device was removed: they refuse
    /// each write as invalid and leave a reader waiting.
    fn is_unlinked(&self) -> bool;
}

pub(crate) struct Queue<D> {
    descriptor: D,
    agents: Vec<(ManagementClass, AgentId)>,
}

impl<D: Descriptor> Queue<D> {
    pub(crate) fn register(mut descriptor: D, registrations: &[Registration]) -> Result<Self, PortError> {
        let mut agents = Vec::new();
        for registration in registrations {
            let class = registration.class;
            agents.push((class, descriptor.register(registration).map_err(|error| errors::register(class, &error))?));
        }
        Ok(Self { descriptor, agents })
    }

    fn agent_for(&self, mad: &[u8]) -> Result<AgentId, PortError> {
        let header = MadHeader::decode(mad).map_err(|error| PortError::Refused(format!("not a MAD: {error}")))?;
        match self.agents.iter().find(|(class, _)| *class == header.class()) {
            Some(&(_, agent)) => Ok(agent),
            None => Err(PortError::Refused(format!("class {} does not travel on this queue pair", header.class()))),
        }
    }

    /// Reads the first MAD of the queue. The kernel cannot skip a MAD, so even one that we drop is read in full.
    fn read_next(&self) -> Result<Option<Incoming>, PortError> {
        let mut buffer_size = MAD_SIZE;
        // The first read of a long MAD only tells its length.
        for _ in 0..2 {
            let mut record = allocate(buffer_size)?;
            match self.descriptor.read(&mut record) {
                Ok(ReadOutcome::Complete(length)) => return Ok(incoming(record, length.min(buffer_size))),
                Ok(ReadOutcome::BufferTooSmall(length)) => buffer_size = length,
                Err(error) if errors::is_transient(&error) => break,
                Err(error) => return Err(errors::receive(&error)),
            }
        }
        Ok(None)
    }
}

impl<D: Descriptor> MadQueue for Queue<D> {
    fn send(&self, datagram: &Outgoing) -> Result<(), PortError> {
        let agent = self.agent_for(&datagram.mad)?;
        let mut record = allocate(datagram.mad.len())?;
        *record.header() = Header::addressed(&datagram.to);
        record.mad().copy_from_slice(&datagram.mad);
        self.descriptor
            .write(agent, &mut record, datagram.timeout, datagram.retries)
            .map_err(|error| if self.descriptor.is_unlinked() { PortError::DeviceGone } else { errors::send(&error) })
    }

    fn receive(&self, timeout: Duration) -> Result<Option<Incoming>, PortError> {
        match self.descriptor.wait(timeout).map_err(|error| errors::receive(&error))? {
            Readiness::Readable => self.read_next(),
            // A busy receiver polls with a zero timeout after each burst, so skip the extra system call for it.
            Readiness::Idle if timeout.is_zero() || !self.descriptor.is_unlinked() => Ok(None),
            Readiness::Idle | Readiness::Broken => Err(PortError::DeviceGone),
        }
    }
}

fn allocate(mad_length: usize) -> Result<Record, PortError> {
    Record::zeroed(mad_length).map_err(|_| PortError::Refused(format!("no memory for a MAD of {mad_length} bytes")))
}

fn incoming(mut record: Record, length: usize) -> Option<Incoming> {
    let header = *record.header();
    let from = header.address();
    if length > MAX_MAD_LENGTH {
        tracing::warn!("Dropped a MAD of {length} bytes from LID {}: the limit is {MAX_MAD_LENGTH}", from.lid);
        return None;
    }
    let mad = record.mad()[..length].to_vec();
    Some(if header.status == 0 { Incoming::Mad { from, mad } } else { Incoming::TimedOut { mad } })
}
