//! The light sweep: a glance at every switch, and an audit of a few.
//!
//! The audit catches what leaves no trace: a change by another tool, or an old write that arrived after a newer one.

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{BlockNum, ForwardingBlock, Guid, MulticastBlock, MulticastCell, PKeyBlock, PortNum};

use super::program::is_filter;
use super::model::Known;
use super::smp_client::{Query, Wire};
use crate::Host;
use crate::agenda::Look;

/// Every port is read once in this many light sweeps, or sooner in a fabric of fewer switches.
const SWEEPS_PER_PORT_AUDIT: usize = 60;
/// The most forwarding blocks that one light sweep reads.
const BLOCKS_PER_AUDIT: usize = 512;

#[derive(Default)]
pub struct LightSweeps {
    count: usize,
    /// How often each switch has had its turn.
    turn: usize,
    /// The switches whose turn it is, until their tables have been read.
    unaudited: Vec<Guid>,
}

impl LightSweeps {
    pub fn start_next(&mut self, known: &mut Known) {
        self.count += 1;
        let switches: Vec<PortRef> = known.topology.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)).collect();
        let period = switches.len().clamp(1, SWEEPS_PER_PORT_AUDIT);
        let audited: Vec<PortRef> = switches.iter().copied().skip(self.count % period).step_by(period).collect();
        switches.iter().for_each(|&switch| known.look(switch, Look::Glance));
        let depth = |known: &Known, port, usual| if known.is_described(port) { usual } else { Look::Full };
        for &switch in &audited {
            known.look(switch, depth(known, switch, Look::Ports));
            let neighbors: Vec<PortRef> = known.topology.links_of(switch.node).map(|(_, far)| far).collect();
            for neighbor in neighbors {
                // Two hosts that trade cables while their links are in Init leave no other trace.
                let usual = if known.is_switch(neighbor) { Look::Glance } else { Look::Ports };
                known.look(neighbor, depth(known, neighbor, usual));
            }
        }
        // Back to back there is no switch to tell of the neighbour.
        if let Some(neighbor) = known.topology.peer(known.root).filter(|_| switches.is_empty()) {
            known.look(neighbor, Look::Ports);
        }
        known.look(known.root, Look::Glance);
        known.doubt_managers();
        self.unaudited = audited.iter().map(|switch| known.topology.node(switch.node).guid()).collect();
        self.turn = self.count / period;
    }

    /// Comes after the glances, so that its paths are sound.
    pub async fn audit_tables(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known) {
        let switches = std::mem::take(&mut self.unaudited);
        self.audit_linear_tables(wire, known, &switches).await;
        self.audit_multicast_tables(wire, known, &switches).await;
        self.audit_pkeys(wire, known, &switches).await;
    }

    async fn audit_linear_tables(&self, wire: &Wire<'_, impl Host>, known: &mut Known, switches: &[Guid]) {
        let blocks = known.tables.contents.blocks();
        let share = (BLOCKS_PER_AUDIT / switches.len().max(1)).min(blocks.clone().count());
        let blocks = blocks.clone().cycle().skip(self.turn * share % blocks.count().max(1)).take(share);
        let present =
            switches.iter().filter_map(|&guid| known.tables.find_programmed(guid).and(known.topology.find(guid)));
        let cells: Vec<(PortRef, BlockNum)> =
            present.flat_map(|node| blocks.clone().map(move |block| (node.port(PortNum::MANAGEMENT), block))).collect();
        let read = |_: &Known, (switch, block): (PortRef, BlockNum)| Query::get(switch, block.0.into());
        wire.demand(known, cells, read, |known, (switch, block), contents: ForwardingBlock| {
            let (guid, tables) = (known.topology.node(switch.node).guid(), &known.tables.contents);
            let Some(column) = tables.find(guid).filter(|&it| known.tables.is_certain(it, block)) else { return };
            // A switch may read back anything for LID 0, and above its top.
            let mut in_force = block.lids().filter(|&lid| lid.is_unicast() && lid <= tables.top());
            if in_force.any(|lid| contents.port(lid) != tables.port(column, lid)) {
                warn!("The forwarding table of {} is not as we wrote it; repairing it", known.topology.name(switch));
                known.tables.forget(guid);
                known.needs_writes = true;
            }
        })
        .await;
    }

    /// One block of each switch, and the next at its next turn.
    async fn audit_multicast_tables(&self, wire: &Wire<'_, impl Host>, known: &mut Known, switches: &[Guid]) {
        let mut cells: Vec<(PortRef, MulticastCell)> = Vec::new();
        for id in switches.iter().filter_map(|&guid| known.topology.find(guid)) {
            let (node, multicast) = (known.topology.node(id), &mut known.tables.multicast);
            multicast.retry_if_refused(node.guid());
            let block = self.turn % usize::from(multicast.block_count(node).max(1));
            let across = MulticastCell::across(block as u16, node.info.port_count());
            let certain = across.filter(|&cell| multicast.is_certain(node.guid(), cell));
            cells.extend(certain.map(|cell| (id.port(PortNum::MANAGEMENT), cell)));
        }
        let read = |_: &Known, (switch, cell): (PortRef, MulticastCell)| Query::get(switch, cell.modifier());
        wire.sample(known, &cells, read, |known, (switch, cell), answer: Result<MulticastBlock, _>| {
            let guid = known.topology.node(switch.node).guid();
            if answer.is_ok_and(|contents| contents != known.tables.multicast.contents.block(guid, cell)) {
                warn!("The multicast table of {} is not as we wrote it; repairing it", known.topology.name(switch));
                known.tables.multicast.forget(guid);
            }
        })
        .await;
    }

    /// One block of each of the switches, their hosts and the ports between. The administrator judges requests by these keys.
    async fn audit_pkeys(&self, wire: &Wire<'_, impl Host>, known: &mut Known, switches: &[Guid]) {
        let mut ports: Vec<PortRef> = Vec::new();
        for id in switches.iter().filter_map(|&guid| known.topology.find(guid)) {
            for (gate, host) in known.topology.links_of(id).filter(|&(_, far)| !known.is_switch(far)) {
                ports.push(host);
                ports.extend(is_filter(known, &wire.configuration.settings, gate).then_some(gate));
            }
            ports.push(id.port(PortNum::MANAGEMENT));
        }
        ports.retain(|&port| known.pkey_slots(port) > 0 && !known.unkeyed.contains(&port));
        for gate in ports.extract_if(.., |port| known.unenforceable.contains(port)).collect::<Vec<_>>() {
            known.unkeyed.insert(gate);
            known.needs_writes = true;
        }
        let block = |known: &Known, port| self.turn % known.pkey_slots(port).div_ceil(PKeyBlock::SLOTS);
        let read = |known: &Known, port| Query::get(port, known.pkey_modifier(port, block(known, port)));
        wire.sample(known, &ports, read, |known, port, answer: Result<PKeyBlock, _>| {
            let expected = PKeyBlock::of_table(&known.topology.port(port).pkeys, block(known, port)).keys();
            let slots = PKeyBlock::SLOTS.min(known.pkey_slots(port) - block(known, port) * PKeyBlock::SLOTS);
            if answer.is_ok_and(|contents| contents.keys()[..slots] != expected[..slots]) {
                known.unkeyed.insert(port);
                known.needs_writes = true;
            }
        })
        .await;
    }
}
