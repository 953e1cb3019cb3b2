//! Checks from the hardware's state alone whether a subnet is up. The check shares no logic with any SM.

mod routes;
mod vports;

use std::collections::BTreeSet;
use std::fmt::Display;

use weft_fabric::{NodeId, PortRef};
use weft_mad::{Lid, PKey, PortNum, PortState, VlCount};

use crate::hardware::Hardware;

pub(crate) fn check_subnet_up(hardware: &Hardware, sm_port: PortRef, excluded: &[NodeId]) -> Result<(), String> {
    let subnet = Subnet::around(hardware, sm_port, excluded);
    routes::check(&subnet, &subnet.check_ports(sm_port)?)
}

pub(crate) fn check_vports_up(hardware: &Hardware, sm_port: PortRef, excluded: &[NodeId]) -> Result<(), String> {
    let subnet = Subnet::around(hardware, sm_port, excluded);
    let mut owners = subnet.check_ports(sm_port)?;
    vports::check(&subnet, &mut owners)?;
    routes::check(&subnet, &owners)
}

/// Everything that is linked to the SM's port. HCAs do not forward, so each HCA port needs its own link to belong.
struct Subnet<'a> {
    hardware: &'a Hardware,
    end_ports: Vec<PortRef>,
    /// Every link appears twice, once from each end.
    links: Vec<(PortRef, PortRef)>,
}

impl<'a> Subnet<'a> {
    fn around(hardware: &'a Hardware, sm_port: PortRef, excluded: &[NodeId]) -> Self {
        let topology = &hardware.topology;
        let mut subnet = Self { hardware, end_ports: vec![sm_port], links: Vec::new() };
        let mut seen = BTreeSet::from([sm_port]);
        let mut next = 0;
        while let Some(&end_port) = subnet.end_ports.get(next) {
            next += 1;
            for (port, peer) in topology.links_of(end_port.node) {
                let is_present = hardware.device(peer.node).powered && !excluded.contains(&peer.node);
                if is_present && topology.end_port_of(port) == end_port {
                    subnet.links.push((port, peer));
                    let found = topology.end_port_of(peer);
                    if seen.insert(found) {
                        subnet.end_ports.push(found);
                    }
                }
            }
        }
        subnet
    }

    fn fault<T>(&self, port: PortRef, fault: impl Display) -> Result<T, String> {
        Err(format!("{} {fault}", self.hardware.topology.name(port)))
    }

    /// Checks every physical port, and returns the end port that each LID belongs to.
    fn check_ports(&self, sm_port: PortRef) -> Result<Vec<Option<PortRef>>, String> {
        for &(port, peer) in &self.links {
            self.check_link(port, peer)?;
        }
        let owners = self.lid_owners()?;
        for &port in &self.end_ports {
            self.check_end_port(port, sm_port)?;
        }
        Ok(owners)
    }

    fn check_active(&self, port: PortRef) -> Result<(), String> {
        match self.hardware.info(port).state() {
            PortState::Active => Ok(()),
            state => self.fault(port, format_args!("is {state}, not Active")),
        }
    }

    fn check_link(&self, port: PortRef, peer: PortRef) -> Result<(), String> {
        self.check_active(port)?;
        let ours = self.hardware.info(port);
        let theirs = self.hardware.info(peer);
        let mtu = ours.neighbor_mtu();
        let cap = ours.mtu_cap();
        let other = theirs.neighbor_mtu();
        if mtu != other || mtu > cap || mtu.bytes().is_none() {
            return self.fault(port, format_args!("has MTU code {mtu}, with a cap of {cap} and {other} at its peer"));
        }
        let vls = ours.operational_vls();
        let cap = ours.vl_cap();
        let other = theirs.operational_vls();
        if vls != other || !(VlCount::ONE..=cap).contains(&vls) {
            return self.fault(port, format_args!("has VL code {vls}, with a cap of {cap} and {other} at its peer"));
        }
        Ok(())
    }

    /// The end port that each LID belongs to.
    fn lid_owners(&self) -> Result<Vec<Option<PortRef>>, String> {
        let mut owners = vec![None; Lid::MAX_UNICAST.index() + 1];
        for &port in &self.end_ports {
            let info = self.hardware.info(port);
            let Some(range) = info.lids() else {
                return self.fault(port, format_args!("has the invalid LID {} with LMC {}", info.lid(), info.lmc()));
            };
            for lid in range.lids() {
                if let Some(other) = owners[lid.index()].replace(port) {
                    return self
                        .fault(port, format_args!("shares LID {lid} with {}", self.hardware.topology.name(other)));
                }
            }
        }
        Ok(owners)
    }

    fn check_end_port(&self, port: PortRef, sm_port: PortRef) -> Result<(), String> {
        if port.number == PortNum::MANAGEMENT || !self.hardware.device(port.node).powered {
            self.check_active(port)?;
        }
        let named = self.hardware.info(port).master_sm_lid();
        let expected = self.hardware.info(sm_port).lid();
        if named != expected {
            return self.fault(port, format_args!("names LID {named} as its SM, not {expected}"));
        }
        // Limited members can talk only to a full member, so the SM's port must be one.
        let suffices = |&key: &PKey| key == PKey::DEFAULT_FULL || key == PKey::DEFAULT_LIMITED && port != sm_port;
        if !self.hardware.pkeys(port).iter().any(suffices) {
            return self.fault(port, "lacks the default P_Key");
        }
        Ok(())
    }
}
