//! Sending: TIDs, duplicates, retries and timeouts.

use std::time::Duration;

use weft_fabric::{PortRef, Topology};
use weft_mad::transport::{Incoming, Outgoing, PortError};
use weft_mad::{HEADER_SIZE, Lid, MadHeader, ManagementClass, TransactionId};

use super::{Descriptor, Kernel, checks, refused};
use crate::agenda::{Agenda, Event, Ticket};
use crate::packet::Packet;

/// No two sends that are in flight may agree in all of this.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SendKey {
    pub(super) descriptor: Descriptor,
    transaction: TransactionId,
    class: ManagementClass,
    /// Where a response goes. `None` for a request.
    answered: Option<Lid>,
}

impl SendKey {
    /// The request that a MAD with this header is, or answers.
    pub(super) fn of_request(header: &MadHeader) -> Self {
        let transaction = header.transaction();
        Self {
            descriptor: Descriptor((transaction.0 >> 32) as u32),
            transaction,
            class: header.class(),
            answered: None,
        }
    }
}

pub(super) struct WaitingSend {
    packet: Box<Packet>,
    timeout: Duration,
    retries_left: u8,
    pub timer: Ticket,
}

impl Kernel {
    /// The packet to transmit, and the port that it leaves.
    pub fn write(
        &mut self,
        descriptor: Descriptor,
        outgoing: &Outgoing,
        topology: &Topology,
        agenda: &mut Agenda,
    ) -> Result<(PortRef, Box<Packet>), PortError> {
        let file = self.files.get(&descriptor).ok_or(PortError::DeviceGone)?;
        let (port, to) = (file.port, outgoing.to);
        let mut packet = Box::new(Packet {
            mad: checks::padded(&outgoing.mad)?,
            source: Lid::PERMISSIVE,
            destination: to.lid,
            destination_queue_pair: to.queue_pair_number,
            service_level: to.service_level,
        });
        let mut header = packet.header();
        if !file.agents.iter().any(|agent| agent.class == header.class()) {
            return Err(refused(format!("the descriptor has no agent for class {}", header.class())));
        }
        if to.global_route.is_some() {
            return Err(refused("the port cannot send a global route header"));
        }
        if packet.is_directed() {
            checks::directed_route(&packet.smp(), port.number)?;
        } else {
            let info = &topology.port(port).info;
            packet.source = Lid(info.lid().0 | u16::from(to.path_bits) & (info.lmc().lid_count() - 1));
        }

        let is_response = header.method().is_response();
        if !is_response {
            let sender_half = header.transaction().sender_half();
            header.set_transaction(TransactionId(u64::from(descriptor.0) << 32 | u64::from(sender_half)));
            packet.mad[..HEADER_SIZE].copy_from_slice(&header.0);
        }
        let key = SendKey { descriptor, answered: is_response.then_some(to.lid), ..SendKey::of_request(&header) };
        if self.waiting.contains_key(&key) {
            return Err(refused(format!("transaction {} is already in flight", header.transaction())));
        }
        // The kernel waits whenever it is given a timeout, even after a response.
        if !outgoing.timeout.is_zero() && !packet.is_local() {
            let Outgoing { timeout, retries: retries_left, .. } = *outgoing;
            let timer = agenda.schedule(timeout, Event::SendTimeout(key));
            self.waiting.insert(key, WaitingSend { packet: packet.clone(), timeout, retries_left, timer });
        }
        Ok((port, packet))
    }

    /// The packet to transmit again, unless the retries are used up.
    pub fn time_out(&mut self, key: SendKey, agenda: &mut Agenda) -> Option<(PortRef, Box<Packet>)> {
        let file = self.files.get_mut(&key.descriptor)?;
        let send = self.waiting.get_mut(&key)?;
        if send.retries_left == 0 {
            file.queue(Incoming::TimedOut { mad: send.packet.header().0.to_vec() });
            self.waiting.remove(&key);
            return None;
        }
        send.retries_left -= 1;
        send.timer = agenda.schedule(send.timeout, Event::SendTimeout(key));
        Some((file.port, send.packet.clone()))
    }
}
