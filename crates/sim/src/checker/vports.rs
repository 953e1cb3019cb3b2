//! Checks the states, GUIDs and LIDs of a subnet's virtual ports.

use std::collections::BTreeMap;
use std::fmt::Display;

use weft_fabric::PortRef;
use weft_mad::{Guid, PortState};

use super::Subnet;
use crate::hardware::Hardware;
use crate::{Behaviour, VPortLid, VPortRef};

/// Adds the LID of each Active virtual port to `owners`, so that its routes are checked too.
pub(super) fn check(subnet: &Subnet, owners: &mut [Option<PortRef>]) -> Result<(), String> {
    let hardware = subnet.hardware;
    let holders = count_guids(hardware, hardware.topology.nodes().flat_map(|(id, _)| hardware.end_ports(id)), |_| true);
    let active_holders = count_guids(hardware, subnet.end_ports.iter().copied(), |state| state == PortState::Active);
    let ports = subnet.end_ports.iter().filter(|&&port| is_well_behaved(hardware, port));
    let mut vports = Vec::from_iter(ports.flat_map(|&port| hardware.vports(port)).filter(|(_, it)| it.state.is_up()));
    // A LID must have its owner before the ports that share it are checked.
    vports.sort_by_key(|(_, vport)| vport.config.lid != VPortLid::Own);

    for (at, vport) in vports {
        let guid = vport.config.guid;
        match vport.state {
            PortState::Active if active_holders[&guid] > 1 => {
                return fault(subnet, at, format_args!("is Active, as is another port with its GUID {guid}"));
            }
            PortState::Active => {}
            _ if holders[&guid] > 1 => continue,
            state => return fault(subnet, at, format_args!("is {state}, not Active")),
        }
        // The host has tied this port to one that the SM must refuse, so no SM can give it a LID.
        if let VPortLid::SharedWith(index) = vport.config.lid
            && hardware.vport(VPortRef { index, ..at }).is_some_and(|owner| owner.state == PortState::Init)
        {
            continue;
        }
        let lid = hardware.lid_of(at.port, vport);
        let Some(owner) = owners.get_mut(lid.index()).filter(|_| lid.is_unicast()) else {
            return fault(subnet, at, format_args!("has the invalid LID {lid}"));
        };
        if let Some(other) = owner.replace(at.port)
            && (vport.config.lid == VPortLid::Own || other != at.port)
        {
            return fault(subnet, at, format_args!("shares LID {lid} with {}", hardware.topology.name(other)));
        }
    }
    Ok(())
}

fn is_well_behaved(hardware: &Hardware, port: PortRef) -> bool {
    let device = hardware.device(port.node);
    device.vport_quirk.is_none() && matches!(device.behaviour, Behaviour::Normal | Behaviour::Slow(_))
}

/// How often each GUID occurs in `ports`, and in those of their virtual ports whose state counts.
fn count_guids(
    hardware: &Hardware,
    ports: impl Iterator<Item = PortRef>,
    state_counts: impl Fn(PortState) -> bool,
) -> BTreeMap<Guid, usize> {
    let mut counts = BTreeMap::new();
    for port in ports {
        let vports = hardware.vports(port).filter(|(_, vport)| state_counts(vport.state));
        for guid in hardware.guid_slots(port).chain(vports.map(|(_, vport)| vport.config.guid)) {
            *counts.entry(guid).or_default() += 1;
        }
    }
    counts
}

fn fault(subnet: &Subnet, at: VPortRef, fault: impl Display) -> Result<(), String> {
    subnet.fault(at.port, format_args!("virtual port {} {fault}", at.index))
}
