//! Receiving: a request goes to the agent that claimed its method, and a response to the send that waits for it.

use weft_fabric::PortRef;
use weft_mad::transport::{Address, Incoming};
use weft_mad::{Lmc, ManagementClass, Method, Smp, Status};

use super::rmpp::{self, Kind};
use super::{Agent, Departure, Kernel, Rmpp, SendKey};
use crate::agenda::Agenda;
use crate::packet::{Mad, header_of, is_local, queue_pair_of};

/// A MAD that a port hands to the kernel.
pub struct Arrival<'a> {
    pub port: PortRef,
    /// The port's own.
    pub lmc: Lmc,
    pub from: Address,
    pub mad: &'a Mad,
}

impl Kernel {
    /// Returns what the kernel itself sends in return.
    pub fn accept(&mut self, arrival: &Arrival, agenda: &mut Agenda) -> Vec<Departure> {
        let Arrival { from, mad, .. } = *arrival;
        let Some(agent) = self.addressee(arrival) else { return unmatched_reply(arrival).into_iter().collect() };
        if agent.registration.rmpp != Rmpp::Kernel || !rmpp::is_active(mad) {
            self.deliver(&agent, arrival, mad.to_vec(), agenda);
            return Vec::new();
        }
        let answer = match rmpp::kind(mad) {
            Ok(Kind::Data) => {
                let (answer, message) = self.reassembly.add(agent.upper_half, from.lid, mad, agenda.now());
                if let Some(message) = message {
                    self.deliver(&agent, arrival, message, agenda);
                }
                answer
            }
            Ok(Kind::Ack | Kind::Stop | Kind::Abort) => {
                let key = self.answered_send(&agent, arrival);
                return key.map_or(Vec::new(), |key| self.steer_transfer(key, mad, agenda));
            }
            Err(fault) => Some(rmpp::abort(mad, fault)),
        };
        answer.map(|mad| agent.departure(from, mad)).into_iter().collect()
    }

    fn addressee(&self, &Arrival { port, mad, .. }: &Arrival) -> Option<Agent> {
        let header = header_of(mad);
        if header.method().is_response() {
            self.by_upper_half.get(&((header.transaction().0 >> 32) as u32)).filter(|agent| agent.port == port).copied()
        } else {
            self.agents_on(port).find(|agent| agent.registration.wants(mad)).copied()
        }
    }

    /// Nobody gets a response that is late, repeated or unasked for, except as a segment that the program must handle.
    fn deliver(&mut self, agent: &Agent, arrival: &Arrival, message: Vec<u8>, agenda: &mut Agenda) {
        if header_of(arrival.mad).method().is_response() && !is_local(arrival.mad) {
            match self.answered_send(agent, arrival) {
                Some(key) => self.end_send(key, agenda),
                None if agent.registration.rmpp != Rmpp::Kernel && rmpp::is_active(arrival.mad) => {}
                None => return,
            }
        }
        self.queue(agent, Incoming::Mad { from: arrival.from, mad: message }, None);
    }

    /// The request that a response is for, or the response that an RMPP acknowledgement is for.
    fn answered_send(&mut self, agent: &Agent, &Arrival { lmc, from, mad, .. }: &Arrival) -> Option<SendKey> {
        let header = header_of(mad);
        let is_response = header.method().is_response();
        let key = SendKey::new(agent, &header, (!is_response).then_some(&from));
        let to = self.waiting_send(key).filter(|send| send.agent.id == agent.id)?.to;
        // A response must come to the very LID or GID that asked.
        let comes_to_sender = match (to.global_route, from.global_route) {
            (None, None) => u16::from(to.path_bits ^ from.path_bits) % lmc.lid_count() == 0,
            (Some(to), Some(from)) => to.local_gid_index == from.local_gid_index,
            _ => false,
        };
        (comes_to_sender || !is_response || header.class() == ManagementClass::DirectedRoute).then_some(key)
    }
}

fn unmatched_reply(&Arrival { port, from, mad, .. }: &Arrival) -> Option<Departure> {
    let (request, header) = (Smp(*mad), header_of(mad));
    (matches!(header.method(), Method::Get | Method::Set) && !is_local(mad)).then(|| Departure {
        port,
        queue_pair: queue_pair_of(header.class()),
        to: from,
        mad: request.response(Status::UNSUPPORTED_ATTRIBUTE, &request.payload()).0,
    })
}
