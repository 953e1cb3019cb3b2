//! Answers the operator's inquiries. Nothing here writes to the fabric, or blames a node.

use std::collections::BTreeSet;
use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::{Moment, PortInfo, PortInfoModifier};

use super::program::{Plan, forecast};
use super::model::Known;
use super::smp_client::{Query, Wire};
use crate::Host;
use crate::fabric_policy::FabricPolicy;
use crate::inquiry::{Inquiry, SparePort, SpareReading};

/// Any user may ask, so a reading serves for this long.
const READING_LIFETIME: Duration = Duration::from_secs(5);
/// One that met silence has held the sweep up until its SMPs timed out.
const SLOW_READING_LIFETIME: Duration = Duration::from_secs(30);
/// Of one adapter. None is sold with more, and a host may claim 254.
const MAX_SPARE_PORTS: usize = 7;

#[derive(Debug, Default)]
pub struct Inquiries {
    /// With the end of its lifetime.
    spare_ports: Option<(Moment, SpareReading)>,
}

impl Inquiries {
    pub async fn answer(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known, plan: &Plan, policy: &FabricPolicy) {
        for inquiry in wire.host().control(|control, _| control.take_inquiries()) {
            match inquiry {
                Inquiry::SparePorts(recipient) => recipient.0(self.spare_ports(wire, known).await),
                Inquiry::Reload(next, recipient) => {
                    recipient.0(forecast(known, plan, &wire.configuration, &policy.after_reload(next)))
                }
            }
        }
    }

    async fn spare_ports(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known) -> SpareReading {
        if let Some((_, reading)) = self.spare_ports.as_ref().filter(|(end, _)| wire.now() < *end) {
            return reading.clone();
        }
        let (wanted, mut ports) = (uncabled_ports(known), Vec::new());
        let mut unread = BTreeSet::from_iter(wanted.iter().map(|&(_, spare)| spare));
        let read = |_: &Known, (way_in, spare): (PortRef, PortRef)| {
            Query::<PortInfo>::get(way_in, PortInfoModifier { port: spare.number, extended_speeds: false }.bits())
        };
        wire.sample(known, &wanted, read, |known, (_, spare @ PortRef { node, number }), answer| {
            let node_guid = known.topology.node(node).guid();
            ports.extend(answer.map(|info| SparePort { node_guid, number, info }));
            unread.remove(&spare);
        })
        .await;
        let lifetime = if unread.is_empty() { READING_LIFETIME } else { SLOW_READING_LIFETIME };
        let unread = unread.iter().map(|spare| known.topology.node(spare.node).guid()).collect();
        self.spare_ports.insert((wire.now() + lifetime, SpareReading { ports, unread })).1.clone()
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
