//! Chooses the events that `weft events` asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use weft_api::commands::events::EventsRequest;
use weft_api::event::{Event, EventKind};
use weft_api::names::{NodeName, PortName};
use weft_fabric::{PortKey, Topology};
use weft_mad::{Guid, PortNum};

use crate::cabling::{End, absent};
use crate::naming::{NameError, Named, Names};

pub struct EventFilter {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    /// The nodes and ports that the request names. A whole node has no port number.
    named: Option<BTreeSet<(Guid, Option<PortNum>)>>,
}

impl EventFilter {
    /// A name may be that of a node in `topology`, or of one that only the events still know.
    pub fn new(request: &EventsRequest, topology: &Topology, events: &[Arc<Event>]) -> Result<Self, NameError> {
        let named = request.name.as_deref().map(|name| find(name, topology, events)).transpose()?;
        Ok(Self { since: request.since, until: request.until, named })
    }

    pub fn admits(&self, event: &Event) -> bool {
        // A `Missed` event stands for all times before its own, and for any node.
        let is_missed = event.kind == EventKind::Missed;
        self.since.is_none_or(|since| event.time >= since)
            && (is_missed || self.until.is_none_or(|until| event.time <= until) && self.concerns(event))
    }

    fn concerns(&self, event: &Event) -> bool {
        let Some(named) = &self.named else { return true };
        let has_node = |guid| named.contains(&(guid, None));
        let has_port = |PortKey { guid, number }| has_node(guid) || named.contains(&(guid, Some(number)));
        event.is_cut_short()
            || event.switches.iter().chain(&event.hosts).any(|node| has_node(node.node_guid.0))
            || event.cables.iter().flat_map(|cable| &cable.ends).any(|end| has_port(end.key()))
    }
}

fn find(
    name: &str,
    topology: &Topology,
    events: &[Arc<Event>],
) -> Result<BTreeSet<(Guid, Option<PortNum>)>, NameError> {
    let mut absent_ends = Vec::new();
    for event in events {
        let nodes = event.switches.iter().chain(&event.hosts).map(|NodeName { node, node_guid }| (node, *node_guid, 1));
        let ports = event.cables.iter().flat_map(|it| &it.ends).map(|end| (&end.node, end.node_guid, end.port));
        let ends = nodes.chain(ports).filter(|(_, guid, _)| topology.find(guid.0).is_none());
        let end = |(node, node_guid, port)| PortName::new(String::clone(node), node_guid, port);
        absent_ends.extend(ends.map(end).map(|name| End { name, is_switch: false }));
    }
    let whole = absent::with_nodes(topology, &absent_ends);
    let key = |named| match named {
        Named::Node(id) => (whole.node(id).guid(), None),
        Named::Port(port) => (whole.node(port.node).guid(), Some(port.number)),
    };
    Ok(Names::new(&whole).find(name)?.into_iter().map(key).collect())
}
