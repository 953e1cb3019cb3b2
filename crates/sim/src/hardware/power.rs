//! A node's built-in capabilities, and the state that it loses at power-off.

use weft_fabric::{NodeId, PortRef};
use weft_mad::{
    CapabilityMask, Guid, Key, Lid, Lmc, Moment, Mtu, PhysicalState, PortNum, PortState, Sl, SubnetPrefix, VlCount,
};

use super::{Hardware, Lft, Mft, PortMemory};

/// Switches and HCAs differ in VLCap, as real ones do, so that an SM must make the ends of a link agree.
const SWITCH_VL_CAP: VlCount = VlCount(4);
const HCA_VL_CAP: VlCount = VlCount(3);
const LINEAR_FDB_CAP: u16 = Lid::MAX_UNICAST.0 + 1;
const MULTICAST_FDB_CAP: u16 = Lid::MAX_MULTICAST.0 - Lid::MAX_UNICAST.0;
const PARTITION_CAP: u16 = 32;
const HCA_GUID_CAP: u8 = 32;
/// How far a replacement's GUIDs lie from the former ones.
const GUID_STEP: u64 = 1 << 32;
const ARBITRATION_CAP: u8 = 8;
const END_PORT_CAPABILITIES: CapabilityMask = CapabilityMask::TRAP
    .union(CapabilityMask::SL_MAPPING)
    .union(CapabilityMask::SYSTEM_IMAGE_GUID)
    .union(CapabilityMask::CAPABILITY_MASK_NOTICE);

impl Hardware {
    /// Fills in the capabilities that the topology leaves at zero. The node is left powered off, but keeps its LIDs.
    pub(super) fn install(&mut self, id: NodeId, seed: u64) {
        let node = self.topology.node_mut(id);
        let is_switch = node.is_switch();
        let port_count = node.info.port_count();
        let guid = node.guid();
        if node.info.partition_cap() == 0 {
            node.info.set_partition_cap(PARTITION_CAP);
        }
        if is_switch && node.switch_info.linear_fdb_cap() == 0 {
            node.switch_info.set_linear_fdb_cap(LINEAR_FDB_CAP).set_partition_enforcement_cap(PARTITION_CAP);
            node.switch_info.set_inbound_enforcement_cap(true).set_outbound_enforcement_cap(true);
        }
        if is_switch && node.switch_info.multicast_fdb_cap() == 0 {
            node.switch_info.set_multicast_fdb_cap(MULTICAST_FDB_CAP).set_optimized_sl_to_vl(true);
        }
        let device = self.device_mut(id);
        device.mft = Mft::new(!seed ^ guid.0, port_count);
        device.lft = Lft::new(seed ^ guid.0, port_count);
        device.ports = vec![PortMemory::default(); usize::from(port_count) + 1];

        let mut addresses = Vec::new();
        for port in self.ports(id) {
            let is_end_port = self.is_end_port(port);
            let info = self.info_mut(port);
            if info.mtu_cap() == Mtu::default() {
                info.set_mtu_cap(Mtu::BYTES_4096);
            }
            if info.vl_cap() == VlCount::default() {
                info.set_vl_cap(if is_switch { SWITCH_VL_CAP } else { HCA_VL_CAP });
            }
            if (info.vl_arbitration_low_cap(), info.vl_arbitration_high_cap()) == (0, 0) {
                info.set_vl_arbitration_low_cap(ARBITRATION_CAP).set_vl_arbitration_high_cap(ARBITRATION_CAP);
            }
            if is_end_port && info.guid_cap() == 0 {
                info.set_guid_cap(if is_switch { 1 } else { HCA_GUID_CAP });
            }
            if is_end_port {
                let mut capabilities = info.capabilities() | END_PORT_CAPABILITIES;
                capabilities.set(CapabilityMask::CLIENT_REREGISTRATION, !is_switch);
                capabilities.set(CapabilityMask::MULTICAST_FDB_TOP, is_switch);
                info.set_capabilities(capabilities);
                addresses.push((port, info.lid(), info.lmc()));
            }
        }
        self.reset_node(id);
        for (port, lid, lmc) in addresses {
            self.info_mut(port).set_lid(lid).set_lmc(lmc);
        }
    }

    pub(crate) fn power_off(&mut self, node: NodeId) {
        self.device_mut(node).powered = false;
        self.device_mut(node).busy_until = Moment::START;
        self.reset_node(node);
        for port in self.ports(node) {
            if let Some(peer) = self.topology.peer(port) {
                self.drop_link(peer);
            }
        }
    }

    pub(crate) fn power_on(&mut self, node: NodeId) {
        let device = self.device_mut(node);
        if device.powered {
            return;
        }
        device.powered = true;
        device.boots += 1;
        self.start_port0(node);
        for port in self.ports(node) {
            self.train_link(port);
        }
    }

    /// Moves all of the node's GUIDs up by the same amount, to ones that no node has.
    pub(crate) fn renew_guids(&mut self, id: NodeId) {
        let shifted = |guid: Guid| Guid(guid.0.wrapping_add(GUID_STEP));
        let mut is_free = false;
        let mut node_guid = self.topology.node(id).guid();
        while !is_free {
            node_guid = shifted(node_guid);
            is_free = self.topology.set_guid(id, node_guid);
            let info = &mut self.topology.node_mut(id).info;
            info.set_port_guid(shifted(info.port_guid()));
            info.set_system_image_guid(shifted(info.system_image_guid()));
            for port in self.end_ports(id) {
                self.topology.port_mut(port).guid = shifted(self.topology.port(port).guid);
            }
        }
    }

    /// An enhanced port 0 waits in Init for an SM, like any other port. A base port 0 is Active from the start.
    pub(crate) fn start_port0(&mut self, switch: NodeId) {
        if !self.topology.node(switch).is_switch() || !self.device(switch).powered {
            return;
        }
        let port = switch.port(PortNum::MANAGEMENT);
        let is_base = self.is_base_port0(port);
        let info = self.info_mut(port).set_physical_state(PhysicalState::LinkUp);
        if is_base {
            info.set_state(PortState::Active).set_lmc(Lmc(0));
        } else {
            info.set_state(PortState::Init);
        }
    }

    /// Lowers each port's MTU and VLs to its capabilities, which a test may just have changed.
    pub(crate) fn keep_within_capabilities(&mut self, node: NodeId) {
        for port in self.ports(node) {
            let info = self.info_mut(port);
            info.set_neighbor_mtu(info.neighbor_mtu().min(info.mtu_cap()));
            info.set_operational_vls(info.operational_vls().min(info.vl_cap()));
        }
    }

    fn reset_node(&mut self, node: NodeId) {
        self.device_mut(node).lft.clear();
        self.device_mut(node).mft.clear();
        let switch = &mut self.topology.node_mut(node).switch_info;
        switch.set_linear_fdb_top(Lid::UNASSIGNED).set_multicast_fdb_top(Lid::UNASSIGNED);
        switch.set_default_port(PortNum::MANAGEMENT).set_life_time(0).set_port_state_change(false);
        for port in self.ports(node) {
            self.reset_port(port);
        }
    }

    fn reset_port(&mut self, port: PortRef) {
        let memory = self.memory_mut(port);
        let vport_table = memory.vport_table.take();
        *memory = PortMemory { former_peer: memory.former_peer, vport_table, ..PortMemory::default() };
        if let Some(table) = &mut memory.vport_table {
            table.reset();
        }

        let prefix = if self.is_end_port(port) { SubnetPrefix::LINK_LOCAL } else { SubnetPrefix::default() };
        let info = self.info_mut(port);
        info.set_state(PortState::Down).set_physical_state(PhysicalState::Polling);
        info.set_link_down_default_state(PhysicalState::Polling);
        info.set_subnet_prefix(prefix).set_lid(Lid::UNASSIGNED).set_lmc(Lmc(0));
        info.set_master_sm_lid(Lid::UNASSIGNED).set_master_sm_sl(Sl(0)).set_subnet_timeout(0);
        info.set_m_key(Key::NONE).set_m_key_protection(0).set_m_key_lease_period(0);
        info.set_m_key_violations(0).set_p_key_violations(0).set_q_key_violations(0);
        info.set_capabilities(info.capabilities() - CapabilityMask::IS_SM);
        info.set_neighbor_mtu(info.mtu_cap());
        info.set_operational_vls(info.vl_cap());
        info.set_vl_high_limit(0).set_vl_stall_count(0).set_head_of_queue_life(0);
        info.set_enforces_inbound(false).set_enforces_outbound(false).set_local_phy_errors(0).set_overrun_errors(0);
        super::links::enable_all_supported(info);
    }
}
