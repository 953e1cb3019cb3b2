//! The facts about virtual ports: which there are, who holds a GUID, and their P_Key tables.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{EndpointRef, PortRef, VirtualPort};
use weft_mad::{Guid, Lid, PKeyBlock, VPortIndex, VPortPKeyBlock};

use super::{BlockIndex, BlockRef, SubnetModel};

/// The P_Key tables of a port's virtual ports are one table, in which each has this many blocks.
const BLOCKS_PER_VPORT: u16 = 16;
/// Beyond this many, the GUIDs of absent physical ports are forgotten.
const MAX_PHYSICAL_GUIDS: usize = 2 * Lid::MAX_UNICAST.0 as usize;

#[derive(Clone, Debug, Default)]
pub(super) struct VPortFacts {
    pub by_guid: BTreeMap<Guid, EndpointRef>,
    /// Every GUID that a physical port has had. No virtual port gets it while that port reboots.
    physical_guids: BTreeSet<Guid>,
    /// The ports that were running when we found them, and whose virtual ports have not been read yet.
    unread: BTreeSet<PortRef>,
}

impl BlockRef {
    pub(crate) fn of_vport(EndpointRef { port, index }: EndpointRef, block: u16) -> Self {
        Self { index: BlockIndex(index.0 * BLOCKS_PER_VPORT + block), port }
    }

    /// The reverse of [`Self::of_vport`].
    pub(crate) fn vport(self) -> (EndpointRef, u16) {
        let index = VPortIndex(self.index.0 / BLOCKS_PER_VPORT);
        (EndpointRef { port: self.port, index }, self.index.0 % BLOCKS_PER_VPORT)
    }
}

/// The blocks of a virtual port's P_Key table.
pub(crate) fn pkey_blocks_of(port: PortRef, vport: &VirtualPort) -> impl Iterator<Item = BlockRef> + use<> {
    let at = EndpointRef { port, index: vport.index };
    (0..vport.pkey_slots().div_ceil(PKeyBlock::SLOTS) as u16).map(move |block| BlockRef::of_vport(at, block))
}

impl SubnetModel {
    pub(crate) fn vports(&self, port: PortRef) -> &[VirtualPort] {
        &self.topology.port(port).vports
    }

    pub(crate) fn vport(&self, at: EndpointRef) -> Option<&VirtualPort> {
        self.topology.port(at.port).vport(at.index)
    }

    pub(crate) fn find_vport(&self, guid: Guid) -> Option<EndpointRef> {
        self.virtual_ports.by_guid.get(&guid).copied().filter(|at| self.is_attached(at.port))
    }

    /// The attached end port that has this GUID itself, or in one of its virtual ports.
    pub(crate) fn find_physical_port(&self, guid: Guid) -> Option<PortRef> {
        self.find_port(guid).or_else(|| Some(self.find_vport(guid)?.port))
    }

    pub(crate) fn is_guid_taken(&self, guid: Guid) -> bool {
        self.virtual_ports.physical_guids.contains(&guid) || self.virtual_ports.by_guid.contains_key(&guid)
    }

    /// Whether the port may have virtual ports in use that we know nothing of.
    pub(crate) fn has_unread_vports(&self, port: PortRef) -> bool {
        self.virtual_ports.unread.contains(&port) && self.is_managed(port)
    }

    /// While some virtual ports are unread, any LID up to this one may be in use by them.
    pub(crate) fn top_of_unread_vports(&self) -> Lid {
        let has_unread = self.virtual_ports.unread.iter().any(|&port| self.has_unread_vports(port));
        if has_unread { self.lowest_running_top() } else { Lid::default() }
    }

    pub(crate) fn note_unread_vports(&mut self, port: PortRef) {
        self.virtual_ports.unread.insert(port);
    }

    pub(crate) fn note_vports_read(&mut self, port: PortRef) {
        self.virtual_ports.unread.remove(&port);
    }

    pub(crate) fn unknown_vport_blocks(&self, port: PortRef) -> impl Iterator<Item = BlockRef> {
        let blocks = self.vports(port).iter().flat_map(move |vport| pkey_blocks_of(port, vport));
        blocks.filter(|&at| self.held::<VPortPKeyBlock>(at).is_none())
    }

    /// `vports` are sorted by index, and no other port has their GUIDs. Those that are new have unknown P_Key tables.
    pub(crate) fn store_vports(&mut self, port: PortRef, vports: Vec<VirtualPort>) {
        if self.vports(port) == vports {
            return;
        }
        let former = std::mem::replace(&mut self.topology.port_mut(port).vports, vports.into());
        for old in former.iter() {
            let at = EndpointRef { port, index: old.index };
            if self.virtual_ports.by_guid.get(&old.guid()) == Some(&at) {
                self.virtual_ports.by_guid.remove(&old.guid());
            }
            if self.vport(at).is_none_or(|new| (new.guid(), new.node) != (old.guid(), old.node)) {
                pkey_blocks_of(port, old).for_each(|block| self.forget_block::<VPortPKeyBlock>(block));
            }
        }
        self.list_vports(port);
    }

    /// `change` must leave the index and the GUID as they are.
    pub(crate) fn change_vport(&mut self, at: EndpointRef, change: impl FnOnce(&mut VirtualPort)) {
        self.topology.change_vport(at, change);
    }

    pub(super) fn list_vports(&mut self, port: PortRef) {
        let entry = |vport: &VirtualPort| (vport.guid(), EndpointRef { port, index: vport.index });
        self.virtual_ports.by_guid.extend(self.topology.port(port).vports.iter().map(entry));
    }

    /// A physical port takes its GUID from a virtual port, whose host has only claimed it.
    pub(super) fn note_physical_guid(&mut self, guid: Guid) {
        if let Some(&at) = self.virtual_ports.by_guid.get(&guid) {
            self.store_vports(
                at.port,
                self.vports(at.port).iter().filter(|it| it.index != at.index).cloned().collect(),
            );
        }
        let known = &mut self.virtual_ports.physical_guids;
        if known.len() >= MAX_PHYSICAL_GUIDS {
            known.retain(|guid| self.by_port_guid.contains_key(guid));
        }
        known.insert(guid);
    }

    /// A port that is not Active has no virtual ports.
    pub(super) fn clear_vports(&mut self, port: PortRef) {
        self.note_vports_read(port);
        self.store_vports(port, Vec::new());
    }
}
