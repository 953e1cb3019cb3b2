//! What a program can do on an end port.

use weft_fabric::{NodeId, PortRef};
use weft_mad::transport::{Incoming, LinkLayer, LocalPort, Outgoing, PortError, QueuePair};
use weft_mad::{CapabilityMask, LocalChanges};

use super::Simulator;
use super::wire::Unanswered;
use crate::Descriptor;
use crate::kernel::{Role, refused};

const DEVICE_NAME: &str = "sim0";

impl Simulator {
    /// Port 0 of a switch, or every port of another node. None without power.
    pub fn local_ports(&self, node: NodeId) -> Vec<LocalPort> {
        let ports = self.hardware.end_ports(node).into_iter().filter(|_| self.hardware.device(node).powered);
        let describe = |port: PortRef| LocalPort {
            device: DEVICE_NAME.to_owned(),
            number: port.number,
            guid: self.hardware.reported_guids(port).1,
            link_layer: LinkLayer::InfiniBand,
            state: self.hardware.info(port).state(),
            has_smi: true,
            has_gsi: true,
        };
        ports.map(describe).collect()
    }

    /// Registers for the requests that a manager answers, which only one descriptor of a port can do.
    pub fn open(&mut self, port: PortRef, queue_pair: QueuePair) -> Result<Descriptor, PortError> {
        self.check_present(port)?;
        self.kernel.open(port, queue_pair, Role::Manager)
    }

    /// Registers for no requests, as a diagnostic tool does, and so works beside a manager.
    pub fn open_client(&mut self, port: PortRef, queue_pair: QueuePair) -> Result<Descriptor, PortError> {
        self.check_present(port)?;
        self.kernel.open(port, queue_pair, Role::Client)
    }

    pub fn close(&mut self, descriptor: Descriptor) {
        self.kernel.close(descriptor, &mut self.agenda);
    }

    /// Whatever comes of it can be received only after time has advanced.
    pub fn send(&mut self, descriptor: Descriptor, outgoing: &Outgoing) -> Result<(), PortError> {
        let outcome = self.try_send(descriptor, outgoing);
        self.counters.refused_sends += u64::from(matches!(outcome, Err(PortError::Refused(_))));
        outcome
    }

    /// Never blocks.
    pub fn receive(&mut self, descriptor: Descriptor) -> Result<Option<Incoming>, PortError> {
        self.kernel.read(descriptor)
    }

    /// Opens or closes the port's issm device, which has one holder at most.
    pub fn set_is_sm(&mut self, port: PortRef, is_sm: bool) -> Result<(), PortError> {
        self.check_present(port)?;
        let capabilities = self.hardware.info(port).capabilities();
        match (capabilities.contains(CapabilityMask::IS_SM), is_sm) {
            (true, true) => return Err(refused("another manager holds the port")),
            (false, false) => {}
            _ => self.stage(|hardware| {
                hardware.info_mut(port).set_capabilities(capabilities ^ CapabilityMask::IS_SM);
                hardware.report_local_change(port, LocalChanges::empty());
            }),
        }
        Ok(())
    }

    fn try_send(&mut self, descriptor: Descriptor, outgoing: &Outgoing) -> Result<(), PortError> {
        let (port, mut packet) = self.kernel.write(descriptor, outgoing, &self.hardware.topology, &mut self.agenda)?;
        if !(packet.is_local() && packet.is_sma_request()) {
            self.transmit(port, packet);
            return Ok(());
        }
        // The driver asks its own SMA inside the call, and no timer runs.
        match self.hardware.route(port, &mut packet).map(|route| self.ask_sma(route.entry, &packet)) {
            Some(Ok(()) | Err(Unanswered::Dropped)) => Ok(()),
            Some(Err(Unanswered::Ignored)) | None => Err(refused("the driver got no answer from its own port")),
        }
    }

    fn check_present(&self, port: PortRef) -> Result<(), PortError> {
        if !self.hardware.device(port.node).powered {
            Err(PortError::DeviceGone)
        } else if self.topology().node(port.node).has_port(port.number) && self.hardware.is_end_port(port) {
            Ok(())
        } else {
            Err(refused(format!("the device has no end port {}", port.number)))
        }
    }
}
