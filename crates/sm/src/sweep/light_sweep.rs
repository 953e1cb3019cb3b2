//! The light sweep: checks PortStateChange on every switch, and audits the ports and tables of a few switches.
//!
//! The audit catches what leaves no trace: a change by another tool, or an old write that arrived after a newer one.

use weft_fabric::PortRef;

use super::model::BlockRef;
use super::state::SweepState;
use crate::sweep_triggers::ReadDepth;

/// Every port is read once in this many light sweeps, or sooner in a fabric of fewer switches.
const SWEEPS_PER_PORT_AUDIT: usize = 60;
/// The most blocks of each kind of the switches' own tables that one light sweep reads.
const BLOCKS_PER_AUDIT: usize = 512;

#[derive(Default)]
pub(crate) struct LightSweeps {
    count: usize,
}

impl LightSweeps {
    pub(crate) fn start_next(&mut self, state: &mut SweepState) {
        self.count += 1;
        let switches: Vec<PortRef> = state.switches().collect();
        let period = switches.len().clamp(1, SWEEPS_PER_PORT_AUDIT);
        let audited: Vec<PortRef> = switches.iter().copied().skip(self.count % period).step_by(period).collect();
        for &switch in &switches {
            state.mark_stale(switch, ReadDepth::ChangeBit);
        }
        let depth_for =
            |state: &SweepState, port, usual| if state.is_described(port) { usual } else { ReadDepth::Full };
        for &switch in &audited {
            state.mark_stale(switch, depth_for(state, switch, ReadDepth::Ports));
            let neighbors: Vec<PortRef> = state.topology().links_of(switch.node).map(|(_, far)| far).collect();
            for neighbor in neighbors {
                // Two HCAs that swap cables while their links are in Init leave no other trace.
                let usual = if state.is_switch(neighbor) { ReadDepth::ChangeBit } else { ReadDepth::Ports };
                state.mark_stale(neighbor, depth_for(state, neighbor, usual));
            }
        }
        // With two HCAs back to back, no switch reports changes of the neighbor.
        if switches.is_empty()
            && let Some(neighbor) = state.topology().peer(state.own_port())
        {
            state.mark_stale(neighbor, ReadDepth::Ports);
        }
        state.mark_stale(state.own_port(), ReadDepth::ChangeBit);
        state.mark_sms_stale();
        for &switch in &audited {
            queue_audit(state, switch, self.count / period, BLOCKS_PER_AUDIT / audited.len());
        }
    }
}

/// Queues `share` blocks of each of the switch's own tables, and one block of each table of its ports and of the HCA
/// ports behind them. The switch's next `turn` takes the next blocks.
fn queue_audit(state: &mut SweepState, switch: PortRef, turn: usize, share: usize) {
    let model = &state.model;
    let hca_ports = model.topology().links_of(switch.node).map(|(_, far)| far).filter(|&far| !model.is_switch(far));
    for port in model.ports_in_use(switch.node).chain(hca_ports) {
        for (attribute, known) in model.known_blocks(port) {
            let count = if port == switch { share.max(1) } else { 1 }.min(known.len());
            let indexes = known.iter().cycle().skip(turn * count % known.len().max(1)).take(count);
            state.work.audit.extend(indexes.map(|&index| (attribute, BlockRef { index, port })));
        }
    }
}
