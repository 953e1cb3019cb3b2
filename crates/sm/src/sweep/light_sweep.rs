//! The light sweep: checks PortStateChange on every switch, and audits the ports and tables of a few switches.
//!
//! The audit catches what leaves no trace: a change by another tool, or an old write that arrived after a newer one.

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{BlockNum, Guid, LftBlock, MftBlock, MftCell, PKeyBlock, PortNum};

use super::model::SubnetModel;
use super::program::should_enforce;
use super::smp_client::{SmpClient, SmpOp};
use crate::Runtime;
use crate::sweep_triggers::ReadDepth;

/// Every port is read once in this many light sweeps, or sooner in a fabric of fewer switches.
const SWEEPS_PER_PORT_AUDIT: usize = 60;
/// The most LFT blocks that one light sweep reads.
const BLOCKS_PER_AUDIT: usize = 512;

#[derive(Default)]
pub(crate) struct LightSweeps {
    count: usize,
    /// How many times each switch has been audited.
    turn: usize,
    /// The switches to audit in this sweep, until their tables have been read.
    unaudited: Vec<Guid>,
}

impl LightSweeps {
    pub(crate) fn start_next(&mut self, model: &mut SubnetModel) {
        self.count += 1;
        let switches: Vec<PortRef> = model.topology.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)).collect();
        let period = switches.len().clamp(1, SWEEPS_PER_PORT_AUDIT);
        let audited: Vec<PortRef> = switches.iter().copied().skip(self.count % period).step_by(period).collect();
        for &switch in &switches {
            model.mark_stale(switch, ReadDepth::ChangeBit);
        }
        let depth_for =
            |model: &SubnetModel, port, usual| if model.is_described(port) { usual } else { ReadDepth::Full };
        for &switch in &audited {
            model.mark_stale(switch, depth_for(model, switch, ReadDepth::Ports));
            let neighbors: Vec<PortRef> = model.topology.links_of(switch.node).map(|(_, far)| far).collect();
            for neighbor in neighbors {
                // Two HCAs that swap cables while their links are in Init leave no other trace.
                let usual = if model.is_switch(neighbor) { ReadDepth::ChangeBit } else { ReadDepth::Ports };
                model.mark_stale(neighbor, depth_for(model, neighbor, usual));
            }
        }
        // With two HCAs back to back, no switch reports changes of the neighbor.
        if switches.is_empty()
            && let Some(neighbor) = model.topology.peer(model.own_port)
        {
            model.mark_stale(neighbor, ReadDepth::Ports);
        }
        model.mark_stale(model.own_port, ReadDepth::ChangeBit);
        model.mark_sms_stale();
        self.unaudited = audited.iter().map(|switch| model.topology.node(switch.node).guid()).collect();
        self.turn = self.count / period;
    }

    /// Called after discovery, so that the directed routes are up to date.
    pub(crate) async fn audit_tables(&mut self, client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
        let switches = std::mem::take(&mut self.unaudited);
        self.audit_lfts(client, model, &switches).await;
        self.audit_mfts(client, model, &switches).await;
        self.audit_pkeys(client, model, &switches).await;
    }

    async fn audit_lfts(&self, client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, switches: &[Guid]) {
        let blocks = model.tables.lfts.blocks();
        let share = (BLOCKS_PER_AUDIT / switches.len().max(1)).min(blocks.clone().count());
        let blocks = blocks.clone().cycle().skip(self.turn * share % blocks.count().max(1)).take(share);
        let present =
            switches.iter().filter_map(|&guid| model.tables.find_programmed(guid).and(model.topology.find(guid)));
        let cells: Vec<(PortRef, BlockNum)> =
            present.flat_map(|node| blocks.clone().map(move |block| (node.port(PortNum::MANAGEMENT), block))).collect();
        let read = |_: &SubnetModel, (switch, block): (PortRef, BlockNum)| SmpOp::get(switch, block.0.into());
        client
            .send_required(model, cells, read, |model, (switch, block), contents: LftBlock| {
                let guid = model.topology.node(switch.node).guid();
                let tables = &model.tables.lfts;
                let Some(column) = tables.find(guid).filter(|&it| model.tables.is_block_known(it, block)) else {
                    return;
                };
                // A switch may read back anything for LID 0, and above its LinearFDBTop.
                let mut in_force = block.lids().filter(|&lid| lid.is_unicast() && lid <= tables.top());
                if in_force.any(|lid| contents.port(lid) != tables.port(column, lid)) {
                    warn!("The LFT of {} is not as we wrote it; repairing it", model.topology.name(switch));
                    model.tables.forget(guid);
                    model.needs_writes = true;
                }
            })
            .await;
    }

    /// Reads one MFT block of each switch. The switch's next audit reads the next block.
    async fn audit_mfts(&self, client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, switches: &[Guid]) {
        let mut cells: Vec<(PortRef, MftCell)> = Vec::new();
        for id in switches.iter().filter_map(|&guid| model.topology.find(guid)) {
            let node = model.topology.node(id);
            let mfts = &mut model.tables.mfts;
            mfts.retry_if_refused(node.guid());
            let block = self.turn % usize::from(mfts.block_count(node).max(1));
            let across = MftCell::across(block as u16, node.info.port_count());
            let known_cells = across.filter(|&cell| mfts.is_cell_known(node.guid(), cell));
            cells.extend(known_cells.map(|cell| (id.port(PortNum::MANAGEMENT), cell)));
        }
        let read = |_: &SubnetModel, (switch, cell): (PortRef, MftCell)| SmpOp::get(switch, cell.modifier());
        client
            .send_best_effort(model, &cells, read, |model, (switch, cell), answer: Result<MftBlock, _>| {
                let guid = model.topology.node(switch.node).guid();
                if answer.is_ok_and(|contents| contents != model.tables.mfts.contents.block(guid, cell)) {
                    warn!("The MFT of {} is not as we wrote it; repairing it", model.topology.name(switch));
                    model.tables.mfts.forget(guid);
                }
            })
            .await;
    }

    /// Reads one P_Key block of each switch, its HCA ports and the ports facing them.
    /// The SA checks requests by these keys.
    async fn audit_pkeys(&self, client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, switches: &[Guid]) {
        let mut ports: Vec<PortRef> = Vec::new();
        for id in switches.iter().filter_map(|&guid| model.topology.find(guid)) {
            for (switch_port, hca_port) in model.topology.links_of(id).filter(|&(_, far)| !model.is_switch(far)) {
                ports.push(hca_port);
                if should_enforce(model, &client.configuration.settings, switch_port) {
                    ports.push(switch_port);
                }
            }
            ports.push(id.port(PortNum::MANAGEMENT));
        }
        ports.retain(|&port| model.pkey_slots(port) > 0 && !model.pkeys_due.contains(&port));
        for switch_port in ports.extract_if(.., |port| model.unenforceable.contains(port)).collect::<Vec<_>>() {
            model.pkeys_due.insert(switch_port);
            model.needs_writes = true;
        }
        let block = |model: &SubnetModel, port| self.turn % model.pkey_slots(port).div_ceil(PKeyBlock::SLOTS);
        let read = |model: &SubnetModel, port| SmpOp::get(port, model.pkey_modifier(port, block(model, port)));
        client
            .send_best_effort(model, &ports, read, |model, port, answer: Result<PKeyBlock, _>| {
                let expected = PKeyBlock::of_table(&model.topology.port(port).pkeys, block(model, port)).keys();
                let slots = PKeyBlock::SLOTS.min(model.pkey_slots(port) - block(model, port) * PKeyBlock::SLOTS);
                if answer.is_ok_and(|contents| contents.keys()[..slots] != expected[..slots]) {
                    model.pkeys_due.insert(port);
                    model.needs_writes = true;
                }
            })
            .await;
    }
}
