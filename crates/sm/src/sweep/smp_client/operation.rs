//! One SMP as a phase states it: whom it is for, and not how it gets there.

use weft_fabric::PortRef;
use weft_mad::{Attribute, AttributeId, Key, Method, PAYLOAD_SIZE, PortInfoModifier, PortNum};

use crate::dispatch::{Request, Tries};
use crate::sweep::model::Known;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// The node that owns this port, by a path that we know.
    Node(PortRef),
    /// Whatever is at the far end of this port's cable.
    Behind(PortRef),
}

pub struct Query<A> {
    pub(super) target: Target,
    modifier: u32,
    pub(super) payload: Option<A>,
}

impl<A> Query<A> {
    pub fn get(port: PortRef, modifier: u32) -> Self {
        Self { target: Target::Node(port), modifier, payload: None }
    }

    pub fn set(port: PortRef, modifier: u32, value: A) -> Self {
        Self { target: Target::Node(port), modifier, payload: Some(value) }
    }

    pub fn probe(gate: PortRef) -> Self {
        Self { target: Target::Behind(gate), modifier: 0, payload: None }
    }
}

impl<A: Attribute> Query<A> {
    pub(super) fn request(&self, known: &Known, m_key: Key, tries: Tries) -> Option<Request> {
        let port = match self.target {
            Target::Node(port) => port,
            // An unknown node counts as the switch before it.
            Target::Behind(gate) => known.topology.peer(gate).unwrap_or(gate),
        };
        Some(Request {
            node: known.topology.node(port.node).guid(),
            path: known.path(self.target)?,
            method: if self.payload.is_some() { Method::Set } else { Method::Get },
            attribute: A::ID,
            modifier: self.modifier,
            payload: self.payload.as_ref().map_or([0; PAYLOAD_SIZE], A::payload),
            m_key,
            tries,
        })
    }

    /// An adapter also tells of its other ports, which have their own M_Keys. To it, 0 is the port that was asked.
    pub(super) fn is_port_info_of(&self, port: PortRef) -> bool {
        let named = PortInfoModifier::from_bits(self.modifier).port;
        A::ID == AttributeId::PortInfo && [port.number, PortNum::MANAGEMENT].contains(&named)
    }

    /// The target, with all ports of a switch counted as one.
    pub(super) fn agent(&self, known: &Known) -> Target {
        match self.target {
            Target::Node(port) => Target::Node(known.topology.end_port_of(port)),
            behind => behind,
        }
    }
}

pub(super) fn tries(known: &Known, target: Target) -> Tries {
    match target {
        Target::Behind(gate) if known.troubles.is_left_out(gate) => Tries::One,
        _ => Tries::Configured,
    }
}
