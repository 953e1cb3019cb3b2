//! Raw HCAs, whose host is a real kernel. The simulator stays their firmware: their SMA, their PMA and their links.

mod port_events;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use weft_fabric::{NodeId, PortRef};
use weft_mad::pm::Counter;
use weft_mad::transport::QueuePair;
use weft_mad::{MAD_SIZE, PKey, PortNum, QKey};

use super::Simulator;
use crate::packet::{Headers, Mad, Packet, header_of, padded, queue_pair_number, queue_pair_of};
use crate::raw_frames::{Datagram, FromDriver, PortView, ToDriver};

#[derive(Default)]
pub(super) struct RawHca {
    /// What the driver was last told of each port.
    views: BTreeMap<PortNum, PortView>,
    output: Vec<ToDriver>,
}

impl Simulator {
    /// The HCA stays powered off until its driver is loaded.
    pub(crate) fn make_raw(&mut self, node: NodeId) {
        self.power_off(node);
        self.raw_hcas.insert(node, RawHca::default());
    }

    pub(super) fn is_raw(&self, node: NodeId) -> bool {
        self.raw_hcas.contains_key(&node)
    }

    /// What the HCA has for its driver, in order.
    pub(crate) fn take_raw_output(&mut self, node: NodeId) -> Vec<ToDriver> {
        self.report_port_changes(node);
        self.raw_hcas.get_mut(&node).map(|hca| std::mem::take(&mut hca.output)).unwrap_or_default()
    }

    /// A frame for a port that the HCA lacks is ignored.
    pub(crate) fn take_raw_input(&mut self, node: NodeId, input: FromDriver) {
        let ports = self.hardware.end_ports(node);
        let port = |number| ports.iter().copied().find(|port| port.number == number);
        let mut response = None;
        match input {
            FromDriver::Send(number, datagram) => {
                return port(number).into_iter().for_each(|port| self.send_datagram(port, &datagram));
            }
            FromDriver::Loaded => self.power_on(node),
            FromDriver::Unloaded => self.power_off(node),
            FromDriver::Description(description) => self.set_description(node, description),
            FromDriver::LocalRequest(number, mad) => {
                response = port(number).and_then(|port| self.answer_locally(port, *mad)).map(Box::new);
            }
            FromDriver::Capabilities { port: number, set, clear } => {
                if let Some(port) = port(number) {
                    self.set_capabilities(port, (self.hardware.info(port).capabilities() | set) - clear);
                }
            }
        }
        self.tell_driver(node, ToDriver::Answer(response));
    }

    pub(super) fn hand_to_raw_port(&mut self, port: PortRef, packet: &Packet, pkey_index: u16) {
        let mut smp = packet.smp();
        // The kernel takes the last step of a directed route, so it gets the hop pointer that the last switch sent.
        if packet.is_directed() {
            smp.edit_header(|header| {
                header.set_hop_pointer(if header.returning() { 1 } else { header.hop_count() });
            });
        }
        let datagram = Datagram {
            headers: packet.headers,
            source_queue_pair: queue_pair_number(packet.queue_pair()),
            q_key: QKey::GSI.0,
            payload: smp.0.to_vec(),
        };
        self.tell_driver(port.node, ToDriver::Receive { port: port.number, pkey_index, datagram });
    }

    /// The driver learns of changed ports first, since a real HCA raises its events before the next completion.
    fn tell_driver(&mut self, node: NodeId, message: ToDriver) {
        self.report_port_changes(node);
        if let Some(hca) = self.raw_hcas.get_mut(&node) {
            hca.output.push(message);
        }
    }

    fn answer_locally(&mut self, port: PortRef, mad: Mad) -> Option<Mad> {
        let lid = self.hardware.info(port).lid();
        let headers = Headers {
            source: lid,
            destination: lid,
            queue_pair_number: queue_pair_number(queue_pair_of(header_of(&mad).class())),
            service_level: Default::default(),
            pkey: PKey::DEFAULT_FULL,
            global: None,
            payload_size: MAD_SIZE,
        };
        let request = &Packet { headers, mad, origin: Some((port, self.now())) };
        if request.is_pma_request() {
            self.hardware.ask_pma(port, request).map(|response| response.0)
        } else {
            self.sma_response(port, request).ok().map(|response| response.0)
        }
    }

    fn send_datagram(&mut self, from: PortRef, datagram: &Datagram) {
        let headers = datagram.headers;
        if headers.queue_pair_number <= queue_pair_number(QueuePair::Gsi) {
            let packet = Packet { headers, mad: padded(&datagram.payload), origin: None };
            return self.transmit(from, Box::new(packet), Duration::ZERO);
        }
        self.hardware.count(from, Counter::PortXmitPkts, 1);
        for port in self.receivers(from, &headers) {
            self.hardware.count(port, Counter::PortRcvPkts, 1);
            if let Some(sender) = self.hardware.admit_to_physical(port, &headers) {
                let datagram = datagram.clone();
                self.tell_driver(
                    port.node,
                    ToDriver::Receive { port: port.number, pkey_index: sender.pkey_index, datagram },
                );
            }
        }
        self.raise_traps();
    }

    /// The raw ports at which the packet arrives. Simulated hosts have no QP for it. A multicast loop delivers nothing.
    fn receivers(&self, from: PortRef, headers: &Headers) -> Vec<PortRef> {
        let hardware = &self.hardware;
        let mut ports = if headers.destination.is_multicast() {
            let passes = |ingress, egress, next| hardware.passes_data_checks(ingress, egress, next, headers);
            let reached = hardware.flood(from, headers.destination, passes);
            // An HCA also gives its own multicast to the QPs of the sending port.
            reached.map(|others| [others, vec![from]].concat()).unwrap_or_default()
        } else {
            Vec::from_iter(hardware.route_by_lid(from, headers).map(|route| route.ingress))
        };
        ports.retain(|port| self.is_raw(port.node));
        ports
    }
}
