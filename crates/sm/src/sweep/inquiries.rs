//! Answers the operator's inquiries. Nothing here writes to the fabric, or blames a node.

use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::{Moment, PortInfo, PortInfoModifier};

use super::apply::{Plan, forecast};
use super::known::Known;
use super::wire::{Query, Wire};
use crate::Host;
use crate::inquiry::{Inquiry, SparePort};

/// Any user may ask, so a reading serves for this long.
const READING_LIFETIME: Duration = Duration::from_secs(5);
/// Of one adapter. None is sold with more, and a host may claim 254.
const MAX_SPARE_PORTS: usize = 7;

#[derive(Debug, Default)]
pub struct Inquiries {
    spare_ports: Option<(Moment, Vec<SparePort>)>,
}

impl Inquiries {
    pub async fn answer(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known, plan: &Plan) {
        for inquiry in wire.host().control(|control, _| control.take_inquiries()) {
            match inquiry {
                Inquiry::SparePorts(recipient) => recipient.0(self.spare_ports(wire, known).await),
                Inquiry::Reload(next, recipient) => recipient.0(forecast(known, plan, &wire.configuration, &next)),
            }
        }
    }

    async fn spare_ports(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known) -> Vec<SparePort> {
        if let Some((_, ports)) = self.spare_ports.as_ref().filter(|(read, _)| wire.now() - *read < READING_LIFETIME) {
            return ports.clone();
        }
        let (wanted, mut ports) = (uncabled_ports(known), Vec::new());
        let read = |_: &Known, (way_in, spare): (PortRef, PortRef)| {
            Query::<PortInfo>::get(way_in, PortInfoModifier { port: spare.number, extended_speeds: false }.bits())
        };
        wire.sample(known, &wanted, read, |known, (_, PortRef { node, number }), answer| {
            let node_guid = known.topology.node(node).guid();
            ports.extend(answer.map(|info| SparePort { node_guid, number, info }));
        })
        .await;
        self.spare_ports.insert((wire.now(), ports)).1.clone()
    }
}

/// Each with a port of its node that can be reached.
fn uncabled_ports(known: &Known) -> Vec<(PortRef, PortRef)> {
    let topology = &known.topology;
    let adapters = topology.nodes().filter(|(_, node)| !node.is_switch());
    let of_node = adapters.filter_map(|(id, node)| {
        let way_in = topology.end_ports_of(id).find(|&port| known.is_readable(port))?;
        let ports = node.external_ports().map(move |number| id.port(number));
        Some(ports.filter(|&port| topology.peer(port).is_none()).take(MAX_SPARE_PORTS).map(move |port| (way_in, port)))
    });
    of_node.flatten().collect()
}
