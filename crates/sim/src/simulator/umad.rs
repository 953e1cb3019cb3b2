//! The calls of `ib_umad`, on any end port.

use weft_fabric::PortRef;
use weft_mad::CapabilityMask;
use weft_mad::transport::{Outgoing, QueuePair};

use super::Simulator;
use super::delivery::Unanswered;
use crate::kernel::invalid;
use crate::packet::is_local;
use crate::{AgentId, Descriptor, KernelError, Registration, UmadRecord, VPortRef};

impl Simulator {
    /// Opens a physical or a virtual port. The descriptor has no agents yet.
    pub fn open_device(&mut self, at: impl Into<VPortRef>) -> Result<Descriptor, KernelError> {
        let at = at.into();
        self.check_present(at.port)?;
        if !at.is_physical() && self.hardware.vport(at).is_none() {
            return Err(KernelError::DeviceGone);
        }
        Ok(self.kernel.open(at))
    }

    pub fn close(&mut self, descriptor: Descriptor) {
        self.kernel.close(descriptor, &mut self.events);
    }

    pub fn register(&mut self, descriptor: Descriptor, registration: Registration) -> Result<AgentId, KernelError> {
        let at = self.kernel.port_of(descriptor)?;
        if registration.queue_pair == QueuePair::Smi && !(at.is_physical() && self.has_smi(at.port)) {
            return Err(KernelError::NoQueuePair);
        }
        self.kernel.register(descriptor, registration)
    }

    pub fn unregister(&mut self, descriptor: Descriptor, agent: AgentId) -> Result<(), KernelError> {
        self.kernel.unregister(descriptor, agent, &mut self.events)
    }

    /// Whatever comes of it can be read only after time has advanced.
    ///
    /// With the Active flag, an agent with kernel RMPP takes up to [`crate::MAX_MESSAGE_SIZE`] bytes.
    pub fn write(&mut self, descriptor: Descriptor, agent: AgentId, outgoing: &Outgoing) -> Result<(), KernelError> {
        let outcome = self.try_write(descriptor, agent, outgoing);
        self.count_refusal(outcome)
    }

    /// Never blocks.
    pub fn read(&mut self, descriptor: Descriptor) -> Result<Option<UmadRecord>, KernelError> {
        self.kernel.read(descriptor)
    }

    /// The descriptors that were given a record, or whose device went, since the last call. None that was closed.
    pub fn take_readable(&mut self) -> Vec<Descriptor> {
        self.kernel.take_readable()
    }

    pub(super) fn count_refusal<T>(&mut self, outcome: Result<T, KernelError>) -> Result<T, KernelError> {
        self.counters.refused_sends += u64::from(matches!(outcome, Err(KernelError::Invalid(_))));
        outcome
    }

    /// A port with IsSMDisabled gives its host no QP0.
    pub(super) fn has_smi(&self, port: PortRef) -> bool {
        !self.hardware.info(port).capabilities().contains(CapabilityMask::SM_DISABLED)
    }

    pub(super) fn check_present(&self, port: PortRef) -> Result<(), KernelError> {
        if !self.hardware.device(port.node).powered {
            Err(KernelError::DeviceGone)
        } else if self.is_raw(port.node) {
            invalid("a real kernel has the device")
        } else if self.topology().node(port.node).has_port(port.number) && self.hardware.is_end_port(port) {
            Ok(())
        } else {
            invalid(format!("the device has no end port {}", port.number))
        }
    }

    fn try_write(&mut self, descriptor: Descriptor, agent: AgentId, outgoing: &Outgoing) -> Result<(), KernelError> {
        let at = self.kernel.port_of(descriptor)?;
        if let Some(route) = outgoing.to.global_route
            && self.hardware.gid(at, route.local_gid_index).is_none()
        {
            return invalid(format!("the port has no GID at index {}", route.local_gid_index));
        }
        let outbound_mads = self.kernel.write(descriptor, agent, outgoing, &mut self.events)?;
        let local = outbound_mads.first().filter(|first| is_local(&first.mad));
        let local = local.and_then(|first| self.hardware.packet_for(first));
        let Some(mut packet) = local.filter(|packet| packet.is_sma_request()) else {
            self.send_mads(&outbound_mads);
            return Ok(());
        };
        // The driver asks its own SMA inside the call, and no timer runs.
        match self.hardware.route(at.port, &mut packet).map(|route| self.ask_sma(route.ingress, &packet)) {
            Some(Ok(()) | Err(Unanswered::Dropped)) => Ok(()),
            Some(Err(Unanswered::Ignored)) | None => invalid("the driver got no answer from its own port"),
        }
    }
}
