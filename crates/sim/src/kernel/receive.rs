//! Receiving: a request goes to the agent that claimed its method, and a response to the send that waits for it.

use weft_mad::transport::{Address, Incoming};
use weft_mad::{Lmc, ManagementClass, Method, Smp, Status};

use super::rmpp::{self, SegmentType};
use super::{Agent, Kernel, Rmpp};
use crate::VPortRef;
use crate::events::EventQueue;
use crate::ids::SendKey;
use crate::packet::{Mad, OutboundMad, header_of, is_local, queue_pair_of};

/// A MAD that a port hands to the kernel.
pub(crate) struct InboundMad<'a> {
    pub at: VPortRef,
    /// The LMC of the receiving port.
    pub lmc: Lmc,
    pub from: Address,
    pub mad: &'a Mad,
}

impl Kernel {
    /// Returns the MADs that the kernel itself sends in reply.
    pub(crate) fn accept(&mut self, inbound: &InboundMad, events: &mut EventQueue) -> Vec<OutboundMad> {
        let InboundMad { from, mad, .. } = *inbound;
        let Some(agent) = self.receiving_agent(inbound) else { return unmatched_reply(inbound).into_iter().collect() };
        if agent.registration.rmpp != Rmpp::Kernel || !rmpp::is_active(mad) {
            self.deliver(&agent, inbound, mad.to_vec(), events);
            return Vec::new();
        }
        let answer = match rmpp::kind(mad) {
            Ok(SegmentType::Data) => {
                let (answer, message) = self.reassembly.add(agent.hi_tid, from.lid, mad, events.now());
                if let Some(message) = message {
                    self.deliver(&agent, inbound, message, events);
                }
                answer
            }
            Ok(SegmentType::Ack | SegmentType::Stop | SegmentType::Abort) => {
                let key = self.answered_send(&agent, inbound);
                return key.map_or(Vec::new(), |key| self.handle_rmpp_control(key, mad, events));
            }
            Err(fault) => Some(rmpp::abort(mad, fault)),
        };
        answer.map(|mad| agent.outbound(from, mad)).into_iter().collect()
    }

    fn receiving_agent(&self, &InboundMad { at, mad, .. }: &InboundMad) -> Option<Agent> {
        let header = header_of(mad);
        if header.method().is_response() {
            self.by_hi_tid.get(&((header.transaction().0 >> 32) as u32)).filter(|agent| agent.at == at).copied()
        } else {
            self.agents_on(at).find(|agent| agent.registration.wants(mad)).copied()
        }
    }

    /// Drops a late, repeated or unsolicited response, unless it is an RMPP segment that the program must handle.
    fn deliver(&mut self, agent: &Agent, inbound: &InboundMad, message: Vec<u8>, events: &mut EventQueue) {
        if header_of(inbound.mad).method().is_response() && !is_local(inbound.mad) {
            match self.answered_send(agent, inbound) {
                Some(key) => self.end_send(key, events),
                None if agent.registration.rmpp != Rmpp::Kernel && rmpp::is_active(inbound.mad) => {}
                None => return,
            }
        }
        self.queue(agent, Incoming::Mad { from: inbound.from, mad: message }, None);
    }

    /// Finds the request that a response answers, or the response that an RMPP acknowledgement refers to.
    fn answered_send(&mut self, agent: &Agent, &InboundMad { lmc, from, mad, .. }: &InboundMad) -> Option<SendKey> {
        let header = header_of(mad);
        let is_response = header.method().is_response();
        let key = SendKey::new(agent.descriptor, &header, (!is_response).then_some(&from));
        let to = self.waiting_send(key).filter(|send| send.agent.id == agent.id)?.to;
        // A response must be addressed to exactly the LID or GID that sent the request.
        let comes_to_sender = match (to.global_route, from.global_route) {
            (None, None) => u16::from(to.path_bits ^ from.path_bits) % lmc.lid_count() == 0,
            (Some(to), Some(from)) => to.local_gid_index == from.local_gid_index,
            _ => false,
        };
        (comes_to_sender || !is_response || header.class() == ManagementClass::DirectedRoute).then_some(key)
    }
}

fn unmatched_reply(&InboundMad { at, from, mad, .. }: &InboundMad) -> Option<OutboundMad> {
    let request = Smp(*mad);
    let header = header_of(mad);
    (matches!(header.method(), Method::Get | Method::Set) && !is_local(mad)).then(|| OutboundMad {
        from: at,
        queue_pair: queue_pair_of(header.class()),
        to: from,
        mad: request.response(Status::UNSUPPORTED_ATTRIBUTE, &request.payload()).0,
    })
}
