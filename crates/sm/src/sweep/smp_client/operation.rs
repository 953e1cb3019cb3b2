//! Describes one Get or Set: its target, modifier and payload. The client adds the directed route and the M_Key.

use weft_fabric::PortRef;
use weft_mad::{Attribute, AttributeId, Key, Method, PAYLOAD_SIZE, PortInfo, PortInfoModifier, PortNum};

use crate::dispatch::{Request, Route, Tries};
use crate::keys::Protection;
use crate::sweep::state::{SweepState, Target};

pub(crate) struct SmpOp<A> {
    pub target: Target,
    pub modifier: u32,
    pub payload: Option<A>,
}

impl<A> SmpOp<A> {
    pub(crate) fn get(port: PortRef, modifier: u32) -> Self {
        Self { target: Target::Node(port), modifier, payload: None }
    }

    pub(crate) fn set(port: PortRef, modifier: u32, value: A) -> Self {
        Self { target: Target::Node(port), modifier, payload: Some(value) }
    }

    pub(crate) fn probe(egress_port: PortRef) -> Self {
        Self { target: Target::Behind(egress_port), modifier: 0, payload: None }
    }
}

impl SmpOp<PortInfo> {
    pub(crate) fn get_port_info(state: &SweepState, port: PortRef) -> Self {
        Self::get(port, state.port_info_modifier(port).bits())
    }

    /// Overwrites the M_Key fields of `info`. A key copied from one garbled reply would lock us out of the port.
    pub(crate) fn set_port_info(state: &SweepState, port: PortRef, mut info: PortInfo) -> Self {
        let protection = if state.is_end_port(port) { state.protection_of(port) } else { Protection::default() };
        protection.fill(&mut info);
        let mut modifier = state.port_info_modifier(port);
        // A base port 0 has no speeds to set. OpenSM sets bit 31 in a Get for that port, but never in a Set.
        modifier.extended_speeds &= !state.is_base_port0(port);
        Self::set(port, modifier.bits(), info)
    }
}

impl<A: Attribute> SmpOp<A> {
    pub(super) fn request(&self, state: &SweepState, m_key: Key, tries: Tries) -> Option<Request> {
        let port = match self.target {
            Target::Node(port) => port,
            // An SMP to an unknown node counts against the switch before it.
            Target::Behind(egress_port) => state.topology().peer(egress_port).unwrap_or(egress_port),
        };
        Some(Request {
            node: state.topology().node(port.node).guid(),
            path: Route::Directed(state.path(self.target)?),
            method: if self.payload.is_some() { Method::Set } else { Method::Get },
            attribute: A::ID,
            modifier: self.modifier,
            payload: self.payload.as_ref().map_or([0; PAYLOAD_SIZE], A::payload),
            m_key,
            tries,
        })
    }

    /// Whether this is the PortInfo of `port` itself. An HCA also answers for its other ports, which have their own
    /// M_Keys. Port number 0 means the HCA port that received the SMP.
    pub(super) fn is_port_info_of(&self, port: PortRef) -> bool {
        let named = PortInfoModifier::from_bits(self.modifier).port;
        A::ID == AttributeId::PortInfo && [port.number, PortNum::MANAGEMENT].contains(&named)
    }

    /// The SMA that answers: the target, with all ports of a switch counted as one.
    pub(super) fn sma(&self, state: &SweepState) -> Target {
        match self.target {
            Target::Node(port) => Target::Node(state.topology().end_port_of(port)),
            behind => behind,
        }
    }
}

pub(super) fn tries(state: &SweepState, target: Target) -> Tries {
    match target {
        Target::Behind(egress_port) if state.health.failures.is_failed_link(egress_port) => Tries::One,
        _ => Tries::LoadedConfiguration,
    }
}
