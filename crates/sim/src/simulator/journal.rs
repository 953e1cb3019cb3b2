//! A record of the SMPs that the SMAs have executed, from which a test can tell who wrote what.

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Method, Moment, Payload, Smp, Status};

use super::Simulator;
use crate::Behaviour;
use crate::packet::Packet;

/// A Get or a Set that an SMA has executed without an error. Its response may yet be lost.
#[derive(Clone, Copy, Debug)]
pub struct ExecutedSmp {
    /// The end port that sent the SMP.
    pub sender: PortRef,
    pub sent_at: Moment,
    pub node: NodeId,
    pub request: Smp,
    /// What a Get would have returned just before a Set. `None` for a Get.
    pub replaced: Option<Payload>,
    /// The response carries random bytes.
    pub is_garbled: bool,
}

impl Simulator {
    /// The SMPs executed since the last call, in order. The first call starts the journal, which grows until the next.
    pub fn take_journal(&mut self) -> Vec<ExecutedSmp> {
        self.journal.replace(Vec::new()).unwrap_or_default()
    }

    /// Has the SMA handle a request. `None` if the node stays silent.
    pub(super) fn execute(&mut self, ingress: PortRef, packet: &Packet) -> Option<Smp> {
        let request = packet.smp();
        let keeps_replaced = self.journal.is_some() && request.header().method() == Method::Set;
        let (replaced, response) = self.with_sma(ingress, |sma| {
            let replaced = if keeps_replaced { sma.get(&request).ok() } else { None };
            (replaced, sma.handle(packet))
        });
        let is_garbled = self.behaviour(ingress.node) == Behaviour::Garbles;
        if let Some(journal) = &mut self.journal
            && let Some((sender, sent_at)) = packet.origin
            && response.is_some_and(|response| response.header().status() == Status::OK)
        {
            journal.push(ExecutedSmp { sender, sent_at, node: ingress.node, request, replaced, is_garbled });
        }
        response
    }
}
