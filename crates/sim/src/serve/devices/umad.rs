//! The system calls on an open `umadN`, with the errno that Linux gives for each.

use std::collections::BTreeSet;

use rustix::io::Errno;
use weft_mad::MAD_SIZE;
use weft_sim_protocol::{Reply, Slot};

use crate::serve::abi::{HeaderForm, Ioctl};
use crate::{AgentId, Descriptor, KernelError, Registration, Simulator};

const MAX_AGENTS: u32 = 32;

pub(crate) struct UmadFile {
    pub descriptor: Descriptor,
    header: HeaderForm,
    /// The first registration fixes the header form.
    has_registered: bool,
    agents: BTreeSet<u32>,
    /// The next record, if it is too long for a slot.
    long: Option<Vec<u8>>,
    is_long_announced: bool,
}

impl UmadFile {
    pub(crate) fn new(descriptor: Descriptor) -> Self {
        Self {
            descriptor,
            header: HeaderForm::Old,
            has_registered: false,
            agents: BTreeSet::new(),
            long: None,
            is_long_announced: false,
        }
    }

    pub(crate) fn ioctl(&mut self, simulator: &mut Simulator, number: u8, argument: &[u8]) -> Result<Reply, Errno> {
        match Ioctl::decode(number, argument)? {
            Ioctl::Register(registration, header) => {
                return Ok(Reply::success(self.register(simulator, registration, header)?.0.to_ne_bytes()));
            }
            Ioctl::UnknownFlags(argument) => return Ok(Reply::failure(Errno::INVAL, argument)),
            Ioctl::Unregister(agent) => {
                simulator.unregister(self.descriptor, agent).map_err(errno)?;
                self.agents.remove(&agent.0);
            }
            Ioctl::EnablePKey if self.has_registered => return Err(Errno::INVAL),
            Ioctl::EnablePKey => self.header = HeaderForm::WithPKeyIndex,
        }
        Ok(Reply::default())
    }

    fn register(
        &mut self,
        simulator: &mut Simulator,
        registration: Registration,
        header: HeaderForm,
    ) -> Result<AgentId, Errno> {
        let agent = simulator.register(self.descriptor, registration).map_err(errno)?;
        self.agents.insert(agent.0);
        if !self.has_registered && self.header == HeaderForm::Old {
            self.header = header;
        }
        self.has_registered = true;
        Ok(agent)
    }

    pub(crate) fn write(&self, simulator: &mut Simulator, record: &[u8]) -> Result<(), Errno> {
        let (agent, outgoing) = self.header.decode(record).ok_or(Errno::INVAL)?;
        // The kernel cannot tell an agent that never existed from one that was removed with its device.
        if agent.0 < MAX_AGENTS && !self.agents.contains(&agent.0) {
            return Err(Errno::IO);
        }
        simulator.write(self.descriptor, agent, &outgoing).map_err(errno)
    }

    /// The next slot to send on the file's connection.
    pub(crate) fn next_slot(&mut self, simulator: &mut Simulator) -> Option<[u8; Slot::SIZE]> {
        if self.long.is_none() {
            let record = self.header.encode(&simulator.read(self.descriptor).ok()??);
            match Slot::holding(&record) {
                Slot::Long => self.long = Some(record),
                slot => return Some(slot.encode()),
            }
        }
        if self.is_long_announced {
            return None;
        }
        self.is_long_announced = true;
        Some(Slot::Long.encode())
    }

    /// Reads the long record. The client has consumed its `Slot::Long`, so a record that does not fit in the buffer
    /// must be announced again.
    pub(crate) fn read_long(&mut self, buffer_size: u64) -> Reply {
        self.is_long_announced = false;
        if let Some(record) = self.long.take_if(|record| record.len() as u64 <= buffer_size) {
            return Reply::success(record);
        }
        let first_mad = self.header.size() + MAD_SIZE;
        match &self.long {
            Some(record) if buffer_size >= first_mad as u64 => Reply::failure(Errno::NOSPC, &record[..first_mad]),
            Some(_) => Errno::INVAL.into(),
            None => Errno::AGAIN.into(),
        }
    }
}

fn errno(error: KernelError) -> Errno {
    match error {
        KernelError::Invalid(_) => Errno::INVAL,
        KernelError::NoQueuePair => Errno::PROTONOSUPPORT,
        KernelError::TooManyAgents => Errno::NOMEM,
        KernelError::DeviceGone => Errno::IO,
    }
}
