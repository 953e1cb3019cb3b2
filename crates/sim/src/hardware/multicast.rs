//! A switch's multicast forwarding table, which holds junk wherever it was never written, and the flood through them.

use std::collections::{BTreeMap, BTreeSet};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_fabric::{NodeId, PortRef};
use weft_mad::{Lid, MftBlock, MftCell, PortNum, PortState};

use super::Hardware;

#[derive(Default)]
pub struct MulticastTable {
    written: BTreeMap<MftCell, MftBlock>,
    junk_seed: u64,
    port_count: u8,
}

impl MulticastTable {
    pub fn new(junk_seed: u64, port_count: u8) -> Self {
        Self { written: BTreeMap::new(), junk_seed, port_count }
    }

    pub fn forget(&mut self) {
        self.written.clear();
    }

    pub fn block(&self, cell: MftCell) -> MftBlock {
        self.written.get(&cell).copied().unwrap_or_else(|| {
            let mut junk = MftBlock::EMPTY;
            Pcg64Mcg::seed_from_u64(self.junk_seed ^ u64::from(cell.modifier()) << 32).fill(&mut junk.0);
            self.without_missing_ports(cell, junk)
        })
    }

    pub fn set_block(&mut self, cell: MftCell, block: MftBlock) {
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
    /// The entry in force: none beyond MulticastFDBCap or MulticastFDBTop. A top of zero sets no limit.
    pub fn multicast_ports(&self, switch: NodeId, mlid: Lid) -> Vec<PortNum> {
        let info = &self.topology.node(switch).switch_info;
        let is_in_force = mlid.is_multicast()
            && mlid.0 - Lid::MIN_MULTICAST.0 < info.multicast_fdb_cap()
            && (mlid <= info.multicast_fdb_top() || info.multicast_fdb_top() == Lid::UNASSIGNED);
        if is_in_force { self.device(switch).multicast.ports(mlid).collect() } else { Vec::new() }
    }

    pub fn flood(&self, sender: PortRef, mlid: Lid) -> Result<Vec<PortRef>, String> {
        if !mlid.is_multicast() {
            return Err(format!("{:#06x} is not a multicast LID", mlid.0));
        }
        let (mut reached, mut passed) = (Vec::new(), BTreeSet::new());
        let mut entries = Vec::from_iter(self.beyond(sender));
        while let Some(entry) = entries.pop() {
            if !self.topology.node(entry.node).is_switch() {
                reached.push(entry);
                continue;
            }
            if !passed.insert(entry.node) {
                let port = self.topology.name(entry);
                return Err(format!("{port} gets a packet for MLID {:#06x} that its switch has had already", mlid.0));
            }
            for exit in self.multicast_ports(entry.node, mlid).into_iter().filter(|&exit| exit != entry.number) {
                let receivers = if exit == PortNum::MANAGEMENT { &mut reached } else { &mut entries };
                receivers.extend(self.beyond(entry.node.port(exit)));
            }
        }
        reached.sort();
        Ok(reached)
    }

    /// Where a data packet that leaves `port` comes in. Port 0 joins a switch to its own end port.
    fn beyond(&self, port: PortRef) -> Option<PortRef> {
        let far = if port.number == PortNum::MANAGEMENT { port } else { self.topology.peer(port)? };
        [port, far].iter().all(|&end| self.info(end).state() == PortState::Active).then_some(far)
    }
}
