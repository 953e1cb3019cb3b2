//! Receiving: a request goes to the agent that claimed its method, and a response to the send that waits for it.

use weft_fabric::{PortRef, Topology};
use weft_mad::transport::{Address, Incoming};
use weft_mad::{Method, Status};

use super::{Descriptor, Kernel, SendKey};
use crate::agenda::Agenda;
use crate::packet::Packet;

impl Kernel {
    /// Returns the kernel's own answer to a request that no agent wants.
    pub fn accept(
        &mut self,
        port: PortRef,
        packet: &Packet,
        topology: &Topology,
        agenda: &mut Agenda,
    ) -> Option<Box<Packet>> {
        let header = packet.header();
        let receiver = if header.method().is_response() {
            self.requester(port, packet, agenda)
        } else {
            self.descriptors_on(port).find(|open| self.files[open].agents.iter().any(|agent| agent.wants(&header)))
        };
        let Some(descriptor) = receiver else { return unmatched_reply(packet) };

        let path_mask = if packet.is_directed() { 0 } else { topology.port(port).info.lmc().lid_count() - 1 };
        let from = Address {
            lid: packet.source,
            queue_pair_number: packet.destination_queue_pair,
            service_level: packet.service_level,
            path_bits: (packet.destination.0 & path_mask) as u8,
            ..Address::default()
        };
        self.files.get_mut(&descriptor)?.queue(Incoming::Mad { from, mad: packet.mad.to_vec() });
        None
    }

    /// Ends the wait for `response`. Nobody gets one that is late, repeated or unasked for.
    fn requester(&mut self, port: PortRef, response: &Packet, agenda: &mut Agenda) -> Option<Descriptor> {
        let key = SendKey::of_request(&response.header());
        self.files.get(&key.descriptor).filter(|file| file.port == port)?;
        if !response.is_local() {
            agenda.cancel(self.waiting.remove(&key)?.timer);
        }
        Some(key.descriptor)
    }
}

fn unmatched_reply(request: &Packet) -> Option<Box<Packet>> {
    let is_answered = matches!(request.header().method(), Method::Get | Method::Set) && !request.is_local();
    let mad = request.smp();
    is_answered.then(|| request.reply(mad.response(Status::UNSUPPORTED_ATTRIBUTE, &mad.payload()).0))
}
