//! A switch's MFT, which holds junk wherever it was never written, and multicast forwarding through the MFTs.

use std::collections::{BTreeMap, BTreeSet};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_fabric::{NodeId, PortRef};
use weft_mad::{Lid, MftBlock, MftCell, PortNum, PortState};

use super::Hardware;

#[derive(Default)]
pub(crate) struct Mft {
    written: BTreeMap<MftCell, MftBlock>,
    junk_seed: u64,
    port_count: u8,
}

impl Mft {
    pub(crate) fn new(junk_seed: u64, port_count: u8) -> Self {
        Self { written: BTreeMap::new(), junk_seed, port_count }
    }

    pub(crate) fn clear(&mut self) {
        self.written.clear();
    }

    pub(crate) fn block(&self, cell: MftCell) -> MftBlock {
        self.written.get(&cell).copied().unwrap_or_else(|| {
            let mut junk = MftBlock::EMPTY;
            Pcg64Mcg::seed_from_u64(self.junk_seed ^ u64::from(cell.modifier()) << 32).fill(&mut junk.0);
            self.without_missing_ports(cell, junk)
        })
    }

    pub(crate) fn set_block(&mut self, cell: MftCell, block: MftBlock) {
        self.written.insert(cell, self.without_missing_ports(cell, block));
    }

    fn ports(&self, mlid: Lid) -> impl Iterator<Item = PortNum> {
        MftCell::across(MftBlock::number_of(mlid), self.port_count).flat_map(move |cell| {
            let mask = self.block(cell).mask(mlid);
            let bits = (0..MftCell::PORTS).filter(move |bit| mask >> bit & 1 == 1);
            bits.map(move |bit| PortNum(cell.position * MftCell::PORTS + bit))
        })
    }

    fn without_missing_ports(&self, cell: MftCell, block: MftBlock) -> MftBlock {
        let last_bit = (self.port_count - cell.position * MftCell::PORTS).min(MftCell::PORTS - 1);
        let present = (u16::MAX >> (MftCell::PORTS - 1 - last_bit)).to_be_bytes();
        MftBlock(std::array::from_fn(|byte| block.0[byte] & present[byte % 2]))
    }
}

impl Hardware {
    /// The egress ports for `mlid`: none beyond MulticastFDBCap or MulticastFDBTop. A top of zero sets no limit.
    pub(crate) fn mft_ports(&self, switch: NodeId, mlid: Lid) -> Vec<PortNum> {
        let info = &self.topology.node(switch).switch_info;
        let is_in_force = mlid.is_multicast()
            && mlid.0 - Lid::MIN_MULTICAST.0 < info.multicast_fdb_cap()
            && (mlid <= info.multicast_fdb_top() || info.multicast_fdb_top() == Lid::UNASSIGNED);
        if is_in_force { self.device(switch).mft.ports(mlid).collect() } else { Vec::new() }
    }

    /// The end ports that a multicast packet reaches. `passes(ingress, egress, next)` may drop it on any hop.
    pub(crate) fn flood(
        &self,
        sender: PortRef,
        mlid: Lid,
        passes: impl Fn(PortRef, PortNum, PortRef) -> bool,
    ) -> Result<Vec<PortRef>, String> {
        let next_ingress = |ingress: PortRef, egress: PortNum| {
            self.next_ingress(ingress.node.port(egress)).filter(|&next| passes(ingress, egress, next))
        };
        if !mlid.is_multicast() {
            return Err(format!("{:#06x} is not a multicast LID", mlid.0));
        }
        let mut reached = Vec::new();
        let mut visited_switches = BTreeSet::new();
        let mut pending = Vec::from_iter(next_ingress(sender, sender.number));
        while let Some(ingress) = pending.pop() {
            if !self.topology.node(ingress.node).is_switch() {
                reached.push(ingress);
                continue;
            }
            let is_first_visit = visited_switches.insert(ingress.node);
            if !is_first_visit {
                let port = self.topology.name(ingress);
                return Err(format!("{port} gets a packet for MLID {:#06x} that its switch already forwarded", mlid.0));
            }
            for egress in self.mft_ports(ingress.node, mlid).into_iter().filter(|&egress| egress != ingress.number) {
                let receivers = if egress == PortNum::MANAGEMENT { &mut reached } else { &mut pending };
                receivers.extend(next_ingress(ingress, egress));
            }
        }
        reached.sort();
        Ok(reached)
    }

    /// The port at which a data packet from `port` arrives. Port 0 joins a switch to its own end port.
    fn next_ingress(&self, port: PortRef) -> Option<PortRef> {
        let far = if port.number == PortNum::MANAGEMENT { port } else { self.topology.peer(port)? };
        [port, far].iter().all(|&end| self.info(end).state() == PortState::Active).then_some(far)
    }
}
