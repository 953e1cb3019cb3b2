//! Opens an end port and sends MADs from it, for an SM or a test that does not manage MAD agents itself.

use weft_fabric::{NodeId, PortRef};
use weft_mad::transport::{Incoming, LinkLayer, LocalPort, Outgoing, PortError, QueuePair};
use weft_mad::{CapabilityMask, LocalChanges, MadHeader};

use super::Simulator;
use crate::kernel::{AgentRole, invalid};
use crate::{Descriptor, KernelError, Registration, VPortRef};

const DEVICE_NAME: &str = "sim0";

impl Simulator {
    /// Port 0 of a switch, or every port of another node. Empty while the node is powered off.
    pub fn local_ports(&self, node: NodeId) -> Vec<LocalPort> {
        let ports = self.hardware.end_ports(node).into_iter().filter(|_| self.hardware.device(node).powered);
        let describe = |port: PortRef| LocalPort {
            device: DEVICE_NAME.to_owned(),
            number: port.number,
            guid: self.hardware.reported_guids(port).1,
            link_layer: LinkLayer::InfiniBand,
            state: self.hardware.info(port).state(),
            has_smi: self.has_smi(port),
            has_gsi: true,
        };
        ports.map(describe).collect()
    }

    /// Registers for the requests that an SM answers. Only one descriptor on a port can do so.
    pub fn open(&mut self, port: PortRef, queue_pair: QueuePair) -> Result<Descriptor, PortError> {
        self.open_with(port, Registration::all_for(queue_pair, AgentRole::Sm))
    }

    /// Registers for no requests, as a diagnostic tool does, and so works beside an SM. A virtual port has only QP1.
    pub fn open_client(&mut self, at: impl Into<VPortRef>, queue_pair: QueuePair) -> Result<Descriptor, PortError> {
        self.open_with(at, Registration::all_for(queue_pair, AgentRole::Client))
    }

    /// Like [`Self::open_client`], but for queries to PMAs.
    pub fn open_performance(&mut self, port: PortRef) -> Result<Descriptor, PortError> {
        self.open_with(port, [Registration::PERFORMANCE_CLIENT].into_iter())
    }

    /// Sends the MAD with [`Self::write`], through the descriptor's agent for the MAD's class.
    pub fn send(&mut self, descriptor: Descriptor, outgoing: &Outgoing) -> Result<(), PortError> {
        let header =
            MadHeader::decode(&outgoing.mad).or_else(|error| invalid(format!("the MAD is cut short: {error}")));
        let agent = header.and_then(|header| self.kernel.agent_for(descriptor, header.class()));
        let agent = self.count_refusal(agent)?;
        Ok(self.write(descriptor, agent, outgoing)?)
    }

    /// Never blocks.
    pub fn receive(&mut self, descriptor: Descriptor) -> Result<Option<Incoming>, PortError> {
        Ok(self.read(descriptor)?.map(|record| record.incoming))
    }

    /// Opens or closes the port's issm device, which has one holder at most.
    pub fn set_is_sm(&mut self, port: PortRef, is_sm: bool) -> Result<(), PortError> {
        self.check_present(port)?;
        let capabilities = self.hardware.info(port).capabilities();
        match (capabilities.contains(CapabilityMask::IS_SM), is_sm) {
            (true, true) => return Err(PortError::Refused("another SM holds the port".to_owned())),
            (false, true) if !self.has_smi(port) => return Err(KernelError::NoQueuePair.into()),
            (false, false) => {}
            _ => self.set_capabilities(port, capabilities ^ CapabilityMask::IS_SM),
        }
        Ok(())
    }

    /// A change raises trap 144.
    pub(super) fn set_capabilities(&mut self, port: PortRef, capabilities: CapabilityMask) {
        if self.hardware.info(port).capabilities() != capabilities {
            self.change_hardware(|hardware| {
                hardware.info_mut(port).set_capabilities(capabilities);
                hardware.report_local_change(port, LocalChanges::empty());
            });
        }
    }

    fn open_with(
        &mut self,
        at: impl Into<VPortRef>,
        agents: impl Iterator<Item = Registration>,
    ) -> Result<Descriptor, PortError> {
        let descriptor = self.open_device(at)?;
        for registration in agents {
            self.register(descriptor, registration).inspect_err(|_| self.close(descriptor))?;
        }
        Ok(descriptor)
    }
}
