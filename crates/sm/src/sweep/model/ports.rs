//! Questions about ports and links, answered from the facts.

use std::collections::BTreeSet;

use weft_config::{MemberPort, PortKind};
use weft_fabric::{NodeId, PortKey, PortRef};
use weft_mad::Lid;
use weft_mad::{CapabilityMask, Mtu, PortInfo, PortInfoModifier, PortNum, PortState, VlCount};
use weft_subnet::grants::member_port;

use super::SubnetModel;

pub(crate) type Link = (PortRef, PortRef);

impl SubnetModel {
    pub(crate) fn info(&self, port: PortRef) -> &PortInfo {
        &self.topology.port(port).info
    }

    /// All end ports, plus the SM's own port even when its link is down, because that port is never rediscovered.
    pub(crate) fn end_ports(&self) -> BTreeSet<PortRef> {
        self.topology.end_ports().chain([self.own_port]).collect()
    }

    pub(crate) fn has_sm(&self, end_port: PortRef) -> bool {
        self.sm_ports.contains(&end_port)
    }

    /// Whether the port's MasterSMLID is its own LID.
    pub(crate) fn is_own_master(&self, end_port: PortRef) -> bool {
        let info = self.info(end_port);
        info.lid().is_unicast() && info.master_sm_lid() == info.lid()
    }

    pub(crate) fn is_switch(&self, port: PortRef) -> bool {
        self.topology.node(port.node).is_switch()
    }

    pub(crate) fn is_end_port(&self, port: PortRef) -> bool {
        self.topology.end_port_of(port) == port
    }

    pub(crate) fn kind(&self, port: PortRef) -> PortKind {
        PortKind::of(self.topology.node(port.node).info.node_type(), port.number)
    }

    pub(crate) fn candidate(&self, end_port: PortRef) -> MemberPort {
        member_port(&self.topology, self.topology.endpoint(end_port), self.own_port)
    }

    /// Whether this switch port has an Active link to an HCA that is not in the topology. Only ports that face HCAs
    /// ever enforce P_Keys, so enforcement also shows that an HCA was there.
    pub(crate) fn faces_lost_hca(&self, port: PortRef) -> bool {
        let info = self.info(port);
        let had_hca = self.lost_hcas.contains_key(&port) || info.enforces_inbound() || info.enforces_outbound();
        had_hca && info.state() == PortState::Active && !self.is_end_port(port) && self.topology.peer(port).is_none()
    }

    /// Whether we write the port's PortInfo.
    pub(crate) fn is_in_use(&self, port: PortRef) -> bool {
        let is_port0 = port.number == PortNum::MANAGEMENT && self.is_switch(port);
        is_port0 || self.topology.peer(port).is_some() || self.faces_lost_hca(port)
    }

    pub(crate) fn cable_end(&self, port: PortRef) -> PortKey {
        PortKey { guid: self.topology.port(self.topology.end_port_of(port)).guid, number: port.number }
    }

    pub(crate) fn is_egress_port(&self, port: PortRef) -> bool {
        if self.is_switch(port) { port.number != PortNum::MANAGEMENT } else { port == self.own_port }
    }

    pub(crate) fn own_link_is_up(&self) -> bool {
        self.is_switch(self.own_port) || self.info(self.own_port).state().is_up()
    }

    /// Whether the SM is on an HCA port that leads to no usable node.
    pub(crate) fn is_isolated(&self) -> bool {
        !self.is_switch(self.own_port) && self.topology.peer(self.own_port).is_none()
    }

    pub(crate) fn pkey_slots(&self, port: PortRef) -> usize {
        self.topology.pkey_slots(port)
    }

    /// Whether this is a base switch port 0, which has no usable state or LMC.
    pub(crate) fn is_base_port0(&self, port: PortRef) -> bool {
        port.number == PortNum::MANAGEMENT && !self.topology.node(port.node).switch_info.enhanced_port0()
    }

    pub(crate) fn port_info_modifier(&self, port: PortRef) -> PortInfoModifier {
        let capabilities = self.info(self.topology.end_port_of(port)).capabilities();
        PortInfoModifier { port: port.number, extended_speeds: capabilities.contains(CapabilityMask::EXTENDED_SPEEDS) }
    }

    pub(crate) fn lowest_state(&self, (one, other): Link) -> PortState {
        self.info(one).state().min(self.info(other).state())
    }

    /// The largest MTU and VL count that both ends of this port's link support.
    pub(crate) fn link_capacity(&self, port: PortRef) -> Option<(Mtu, VlCount)> {
        let near = self.info(port);
        let far = self.info(self.topology.peer(port)?);
        let vls = near.vl_cap().min(far.vl_cap()).clamp(VlCount::ONE, VlCount::FIFTEEN);
        Some((near.valid_mtu_cap().min(far.valid_mtu_cap()), vls))
    }

    /// Identifies a link by one end, the same from both sides. The HCA's end is preferred, so that the name follows an
    /// HCA that moves to another switch port.
    pub(crate) fn link_name(&self, port: PortRef) -> PortKey {
        let named = |port| (self.is_switch(port), self.cable_end(port));
        named(port).min(named(self.topology.peer(port).unwrap_or(port))).1
    }

    /// Whether an SM has brought the switch up since it last booted. Otherwise its tables may hold anything.
    pub(crate) fn is_running(&self, switch: NodeId) -> bool {
        self.topology.node(switch).switch_info.top_in_force().is_some()
            && self.topology.links_of(switch).any(|(port, _)| self.info(port).state() == PortState::Active)
    }

    /// The lowest LinearFDBTop among the running switches, so that one wild value does not enlarge every LFT.
    pub(crate) fn lowest_running_top(&self) -> Lid {
        let running = self.topology.switches().filter(|&(switch, _)| self.is_running(switch));
        running.map(|(_, switch)| switch.switch_info.linear_fdb_top()).min().unwrap_or_default()
    }

    pub(crate) fn is_described(&self, port: PortRef) -> bool {
        !self.topology.node(port.node).description.bytes().is_empty()
    }

    /// The links of an end port, each as the near end and the far end.
    pub(crate) fn links_of_end_port(&self, end_port: PortRef) -> Vec<(PortRef, PortRef)> {
        self.topology.links_of(end_port.node).filter(|&(port, _)| self.topology.end_port_of(port) == end_port).collect()
    }

    pub(crate) fn is_enhanced_port0(&self, port: PortRef) -> bool {
        port.number == PortNum::MANAGEMENT && self.is_switch(port) && !self.is_base_port0(port)
    }

    /// Whether a switch port enforces partitions in either direction.
    pub(crate) fn is_enforcing(&self, switch_port: PortRef) -> bool {
        self.info(switch_port).enforces_inbound() || self.info(switch_port).enforces_outbound()
    }

    pub(crate) fn has_hcas(&self, switch: NodeId) -> bool {
        self.topology.links_of(switch).any(|(_, far)| !self.is_switch(far))
    }

    /// Port 0 of each switch.
    pub(crate) fn switches(&self) -> impl Iterator<Item = PortRef> {
        self.topology.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT))
    }

    /// The node's ports that we configure. Empty if the node has been removed.
    pub(crate) fn ports_in_use(&self, id: NodeId) -> impl Iterator<Item = PortRef> {
        let numbers = self.topology.get(id).into_iter().flat_map(|node| 0..=node.info.port_count());
        numbers.map(move |number| id.port(PortNum(number))).filter(|&port| self.is_in_use(port))
    }
}
