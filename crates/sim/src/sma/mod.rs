//! The subnet management agent (SMA) of a node: it answers Gets and Sets from the node's state.

mod guid_info;
mod m_key;
mod pkey_table;
mod port_info;
mod switch;
mod vendor;
mod vl_tables;
mod vports;

use m_key::Access;
use rand::Rng;
use rand_pcg::Pcg64Mcg;
use weft_fabric::PortRef;
use weft_mad::{
    AttributeId, CapabilityMask, Method, Moment, NodeInfo, PAYLOAD_SIZE, Payload, PortNum, SMP_CLASS_VERSION, Smp,
    Status,
};

use crate::hardware::Hardware;
use crate::packet::Packet;
use crate::{Behaviour, Counters};

/// A node's SMA, borrowed for the handling of one SMP.
pub(crate) struct Sma<'a> {
    pub hardware: &'a mut Hardware,
    pub counters: &'a mut Counters,
    pub random: &'a mut Pcg64Mcg,
    pub now: Moment,
    /// The port on which the SMP arrived.
    pub ingress: PortRef,
}

impl Sma<'_> {
    /// `None` if the node stays silent.
    pub(crate) fn handle(&mut self, packet: &Packet) -> Option<Smp> {
        let request = &packet.smp();
        let header = request.header();
        let is_set = header.method() == Method::Set;
        self.counters.gets += u64::from(header.method() == Method::Get);
        self.counters.sets += u64::from(is_set);
        self.counters.lft_writes += u64::from(is_set && header.attribute() == AttributeId::LinearForwardingTable);
        self.counters.mft_writes += u64::from(is_set && header.attribute() == AttributeId::MulticastForwardingTable);

        let behaviour = self.hardware.device(self.ingress.node).behaviour;
        if behaviour.ignores(header.attribute()) {
            return None;
        }
        if self.check_m_key(packet) == Access::Denied {
            self.counters.refused_sets += u64::from(is_set);
            return None;
        }
        let outcome = match header.method() {
            _ if header.class_version() != SMP_CLASS_VERSION => Err(Status::BAD_VERSION),
            Method::Get => Ok(()),
            Method::Set if behaviour == Behaviour::RefusesSets => Err(Status::INVALID_FIELD),
            Method::Set => self.set(request),
            _ => Err(Status::UNSUPPORTED_METHOD),
        };
        // The response to a Set carries the current value, even if the Set was refused.
        let value = self.get(request);
        let status = outcome.and(value).err().unwrap_or(Status::OK);
        self.counters.refused_sets += u64::from(is_set && status != Status::OK);
        let mut payload = value.unwrap_or([0; PAYLOAD_SIZE]);
        if behaviour == Behaviour::Garbles {
            self.random.fill(&mut payload);
        }
        Some(request.response(status, &payload))
    }

    pub(crate) fn accepts_repress(&mut self, repress: &Packet) -> bool {
        !self.hardware.device(self.ingress.node).behaviour.ignores(repress.header().attribute())
            && self.check_m_key(repress) == Access::Granted
    }

    pub(crate) fn get(&self, request: &Smp) -> Result<Payload, Status> {
        let header = request.header();
        match header.attribute() {
            AttributeId::NodeDescription => Ok(self.hardware.topology.node(self.ingress.node).description.0),
            AttributeId::NodeInfo => Ok(self.node_info().0),
            AttributeId::PortInfo => Ok(self.port_info(request)?.0),
            AttributeId::PKeyTable => Ok(self.pkey_block(header.modifier())?.0),
            AttributeId::SwitchInfo => Ok(self.switch_info()?.0),
            AttributeId::LinearForwardingTable => Ok(self.lft_block(header.modifier())?.0),
            AttributeId::MulticastForwardingTable => Ok(self.mft_block(header.modifier())?.0),
            AttributeId::GuidInfo => Ok(self.guid_block(header.modifier())?.0),
            AttributeId::SlToVlTable => self.sl_to_vl(header.modifier()),
            AttributeId::VlArbitrationTable => self.vl_arbitration_block(header.modifier()),
            AttributeId::ExtendedPortInfo => Ok(self.extended_port_info(header.modifier())?.0),
            AttributeId::GeneralInfo => Ok(self.general_info(header.modifier())?.0),
            AttributeId::VirtualizationInfo => Ok(self.virtualization_info(request)?.0),
            AttributeId::VPortState => Ok(self.vport_states(header.modifier())?.0),
            AttributeId::VPortInfo => Ok(self.vport_info(request)?.0),
            AttributeId::VNodeInfo => Ok(self.vnode_info(header.modifier())?.0),
            AttributeId::VNodeDescription => Ok(self.vport_config(header.modifier())?.description.0),
            AttributeId::VPortPKeyTable => Ok(self.vport_pkey_block(header.modifier())?.0),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
    }

    fn set(&mut self, request: &Smp) -> Result<(), Status> {
        let header = request.header();
        match header.attribute() {
            AttributeId::PortInfo => self.set_port_info(header.modifier(), &request.attribute()),
            AttributeId::PKeyTable => self.set_pkey_block(header.modifier(), &request.attribute()),
            AttributeId::SwitchInfo => self.set_switch_info(&request.attribute()),
            AttributeId::LinearForwardingTable => self.set_lft_block(header.modifier(), request.attribute()),
            AttributeId::MulticastForwardingTable => self.set_mft_block(header.modifier(), request.attribute()),
            AttributeId::GuidInfo => self.set_guid_block(header.modifier(), &request.attribute()),
            AttributeId::SlToVlTable => self.set_sl_to_vl(header.modifier(), &request.payload()),
            AttributeId::VlArbitrationTable => self.set_vl_arbitration_block(header.modifier(), &request.payload()),
            AttributeId::ExtendedPortInfo => self.set_extended_port_info(header.modifier(), &request.attribute()),
            AttributeId::VirtualizationInfo => self.set_virtualization_info(request),
            AttributeId::VPortInfo => self.set_vport_info(request),
            AttributeId::VPortPKeyTable => self.set_vport_pkey_block(header.modifier(), &request.attribute()),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
    }

    fn node_info(&self) -> NodeInfo {
        let (node_guid, port_guid) = self.hardware.reported_guids(self.ingress);
        let mut info = self.hardware.topology.node(self.ingress.node).info;
        *info.set_node_guid(node_guid).set_port_guid(port_guid).set_local_port(self.ingress.number)
    }

    /// The port whose table a modifier selects. Only a switch uses the port number in a modifier.
    fn table_owner(&self, number: u8) -> Result<PortRef, Status> {
        if !self.is_switch() {
            return Ok(self.ingress);
        }
        require(self.hardware.topology.node(self.ingress.node).has_port(PortNum(number)))?;
        Ok(self.ingress.node.port(PortNum(number)))
    }

    fn end_port(&self) -> PortRef {
        self.hardware.topology.end_port_of(self.ingress)
    }

    fn has_capability(&self, capability: CapabilityMask) -> bool {
        self.hardware.info(self.end_port()).capabilities().contains(capability)
    }

    fn is_switch(&self) -> bool {
        self.hardware.topology.node(self.ingress.node).is_switch()
    }
}

fn require(valid: bool) -> Result<(), Status> {
    if valid { Ok(()) } else { Err(Status::INVALID_FIELD) }
}
