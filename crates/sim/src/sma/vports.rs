//! Gets and Sets of NVIDIA's attributes for virtual ports.

use weft_mad::{
    AttributeId, Lid, Method, PKeyBlock, PortNum, PortState, Smp, Status, VNodeInfo, VPortIndex, VPortInfo,
    VPortStateBlock, VendorCapabilities, VirtualizationInfo,
};

use super::{Sma, require};
use crate::hardware::VPortTable;
use crate::{VPortConfig, VPortLid, VPortQuirk, VPortRef, VirtualizationSets};

impl VirtualizationSets {
    /// Counts `request` if it is a Set of a virtualization attribute.
    pub(crate) fn count(&mut self, request: &Smp, response: Option<&Smp>) {
        use AttributeId::{VNodeDescription, VNodeInfo, VPortInfo, VPortPKeyTable, VPortState, VirtualizationInfo};

        let header = request.header();
        match (header.method(), header.attribute()) {
            (Method::Set, VirtualizationInfo) => self.to_port += 1,
            (Method::Set, VPortInfo | VPortState | VPortPKeyTable | VNodeInfo | VNodeDescription) => {
                self.to_vports += 1
            }
            _ => return,
        }
        self.refused += u64::from(response.is_none_or(|response| response.header().status() != Status::OK));
    }
}

impl Sma<'_> {
    pub(super) fn general_info(&self, modifier: u32) -> Result<VendorCapabilities, Status> {
        if !self.hardware.device(self.ingress.node).has_general_info {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        require(modifier == VendorCapabilities::MODIFIER)?;
        Ok(*VendorCapabilities::default().set_has_virtualization(self.vport_table().is_ok()))
    }

    pub(super) fn virtualization_info(&self, request: &Smp) -> Result<VirtualizationInfo, Status> {
        let table = self.vport_table()?;
        require(request.header().modifier() == 0)?;
        let mut info = VirtualizationInfo::default();
        info.set_vport_cap(table.cap).set_top(table.top());
        info.set_is_enabled(table.is_enabled).set_state_change(table.has_state_change);
        // A Set's response echoes the bit, as that of PortInfo does.
        info.set_client_reregister(is_set(request) && request.attribute::<VirtualizationInfo>().client_reregister());
        Ok(info)
    }

    pub(super) fn set_virtualization_info(&mut self, request: &Smp) -> Result<(), Status> {
        self.virtualization_info(request)?;
        let wanted: VirtualizationInfo = request.attribute();
        let table = self.vport_table_mut()?;
        table.is_enabled = wanted.is_enabled();
        table.has_state_change &= !wanted.state_change();
        self.hardware.update_vport_states(self.ingress);
        for vport in self.vport_table_mut()?.vports.values_mut().filter(|vport| vport.state.is_up()) {
            vport.reregistrations += u64::from(wanted.client_reregister());
        }
        Ok(())
    }

    /// An index without a virtual port is Down, and the entries beyond VPortCap are zero.
    pub(super) fn vport_states(&self, modifier: u32) -> Result<VPortStateBlock, Status> {
        let cap = self.vport_table()?.cap;
        let block = if self.has_quirk(VPortQuirk::StateBlockInHighBits) { modifier >> 16 } else { modifier };
        let first = (block as usize).saturating_mul(VPortStateBlock::ENTRIES);
        require(first <= cap.into())?;
        let swap = usize::from(self.has_quirk(VPortQuirk::SwappedStateNibbles));
        Ok(VPortStateBlock::from_states(std::array::from_fn(|entry| match (first + (entry ^ swap)) as u16 {
            index if index > cap => PortState::NoChange,
            index => self.state_of(VPortRef::new(self.ingress, index)),
        })))
    }

    pub(super) fn vport_info(&self, request: &Smp) -> Result<VPortInfo, Status> {
        let at = self.vport_named(request.header().modifier())?;
        let config = self.config_of(at);
        let mut info = VPortInfo::default();
        info.set_state(self.state_of(at)).set_guid_cap(1).set_port_guid(config.guid);
        info.set_lid(self.hardware.vport(at).map_or(self.hardware.info(at.port).lid(), |vport| vport.own_lid));
        match config.lid {
            VPortLid::Own => info.set_needs_lid(true),
            VPortLid::SharedWith(owner) => info.set_lid_owner(owner),
        };
        Ok(*info.set_client_reregister(is_set(request) && request.attribute::<VPortInfo>().client_reregister()))
    }

    /// A refused Set changes nothing. A port that is set Down comes back in Init at once.
    pub(super) fn set_vport_info(&mut self, request: &Smp) -> Result<(), Status> {
        let at = self.vport_named(request.header().modifier())?;
        let current = self.vport_info(request)?;
        let wanted: VPortInfo = request.attribute();
        require(current.state().is_up())?;
        let state = match wanted.state() {
            PortState::NoChange => current.state(),
            PortState::Down if !at.is_physical() => PortState::Init,
            PortState::Active if current.state() == PortState::Init => PortState::Active,
            _ => return Err(Status::INVALID_FIELD),
        };
        let lid = wanted.lid();
        if current.needs_lid() && !at.is_physical() {
            let is_usable = lid.is_unicast() && !self.hardware.has_lid(at.port, lid);
            require(is_usable || lid == Lid::UNASSIGNED && state != PortState::Active)?;
        } else {
            require(lid == current.lid())?;
        }
        if let Ok(vport) = self.hardware.vport_mut(at) {
            vport.state = state;
            vport.own_lid = lid;
            vport.reregistrations += u64::from(wanted.client_reregister());
        } else if wanted.client_reregister() {
            self.hardware.reregistered.insert(at.port);
        }
        Ok(())
    }

    pub(super) fn vnode_info(&self, modifier: u32) -> Result<VNodeInfo, Status> {
        let config = self.vport_config(modifier)?;
        let mut info = VNodeInfo::default();
        info.set_partition_cap(config.pkey_capacity).set_node_guid(config.node_guid);
        Ok(*info.set_local_port(PortNum(1)).set_port_count(1))
    }

    pub(super) fn vport_config(&self, modifier: u32) -> Result<VPortConfig, Status> {
        Ok(self.config_of(self.vport_named(modifier)?))
    }

    pub(super) fn vport_pkey_block(&self, modifier: u32) -> Result<PKeyBlock, Status> {
        let (at, block) = self.vport_pkey_block_named(modifier)?;
        self.read_pkey_block(at, block)
    }

    /// Index 0 shows the physical port's table, which only a quirky HCA lets this attribute write.
    pub(super) fn set_vport_pkey_block(&mut self, modifier: u32, keys: &PKeyBlock) -> Result<(), Status> {
        let (at, block) = self.vport_pkey_block_named(modifier)?;
        let may_alias = self.has_quirk(VPortQuirk::AliasedPKeyTable) || self.has_quirk(VPortQuirk::IndexInLowBits);
        require(self.state_of(at).is_up() && (may_alias || !at.is_physical()))?;
        self.write_pkey_block(at, block, keys)
    }

    fn vport_pkey_block_named(&self, modifier: u32) -> Result<(VPortRef, u16), Status> {
        let (index, block) = self.index_and_block(modifier);
        let index = if self.has_quirk(VPortQuirk::AliasedPKeyTable) { VPortIndex::PHYSICAL } else { index };
        Ok((self.vport_at(index)?, block))
    }

    /// The virtual port that the modifier of an attribute without blocks names.
    fn vport_named(&self, modifier: u32) -> Result<VPortRef, Status> {
        let (index, block) = self.index_and_block(modifier);
        let at = self.vport_at(index)?;
        require(block == 0 || self.has_quirk(VPortQuirk::IndexInLowBits))?;
        Ok(at)
    }

    fn index_and_block(&self, modifier: u32) -> (VPortIndex, u16) {
        let modifier = if self.has_quirk(VPortQuirk::IndexInLowBits) { modifier.rotate_left(16) } else { modifier };
        (VPortIndex((modifier >> 16) as u16), modifier as u16)
    }

    fn vport_at(&self, index: VPortIndex) -> Result<VPortRef, Status> {
        require(self.vport_table()?.vports.contains_key(&index) || index == VPortIndex::PHYSICAL)?;
        Ok(VPortRef { port: self.ingress, index })
    }

    /// Index 0 is the physical port, and so needs no activation of its own.
    fn state_of(&self, at: VPortRef) -> PortState {
        match self.hardware.vport(at) {
            Some(vport) => vport.state,
            None if at.is_physical() && self.hardware.allows_vports_up(at.port) => PortState::Active,
            None => PortState::Down,
        }
    }

    fn config_of(&self, at: VPortRef) -> VPortConfig {
        if let Some(vport) = self.hardware.vport(at) {
            return vport.config;
        }
        let node = self.hardware.topology.node(at.port.node);
        let (node_guid, guid) = self.hardware.reported_guids(at.port);
        let pkey_capacity = node.info.partition_cap();
        VPortConfig { guid, node_guid, description: node.description, pkey_capacity, lid: VPortLid::Own }
    }

    fn has_quirk(&self, quirk: VPortQuirk) -> bool {
        self.hardware.device(self.ingress.node).vport_quirk == Some(quirk)
    }

    fn vport_table(&self) -> Result<&VPortTable, Status> {
        self.hardware.vport_table(self.ingress).ok_or(Status::UNSUPPORTED_ATTRIBUTE)
    }

    fn vport_table_mut(&mut self) -> Result<&mut VPortTable, Status> {
        self.hardware.vport_table_mut(self.ingress).ok_or(Status::UNSUPPORTED_ATTRIBUTE)
    }
}

fn is_set(request: &Smp) -> bool {
    request.header().method() == Method::Set
}
