//! The operator's commands that add and remove virtual ports. Errors are sentences for the operator.

use weft_fabric::PortRef;
use weft_mad::{Guid, Lid, NodeType, VPortIndex};

use super::names;
use crate::{MAX_VPORT_CAP, Simulator, VPortConfig, VPortError, VPortRef};

/// Generated GUIDs are locally administered, and apart from those of the shapes.
const FIRST_GUID: u64 = 0x0600_0000_0000_0000;
/// One command adds no more virtual ports than a subnet has LIDs.
const MAX_ADDED: usize = Lid::MAX_UNICAST.0 as usize;

pub(super) fn add(
    simulator: &mut Simulator,
    target: &str,
    index: VPortIndex,
    guid: Option<Guid>,
) -> Result<(), String> {
    let at = VPortRef { port: names::only_port(simulator.topology(), target)?, index };
    add_at(simulator, at, guid).map_err(|error| explain(simulator, at.port, error))
}

pub(super) fn remove(simulator: &mut Simulator, target: &str, index: VPortIndex) -> Result<(), String> {
    let at = VPortRef { port: names::only_port(simulator.topology(), target)?, index };
    simulator.remove_vport(at).map(drop).map_err(|error| explain(simulator, at.port, error))
}

/// Fills the lowest free indexes of each port of `target`, or else of each HCA port with a cable. Adds all or none.
pub(super) fn add_many(simulator: &mut Simulator, target: Option<&str>, count: u16) -> Result<(), String> {
    let topology = simulator.topology();
    let is_hca = |port: &PortRef| topology.node(port.node).info.node_type() == NodeType::ChannelAdapter;
    let ports = match target {
        Some(target) => names::cable_ends(topology, target)?,
        None => topology.links().map(|(port, _)| port).filter(is_hca).collect(),
    };
    let count = usize::from(count);
    if ports.len().saturating_mul(count) > MAX_ADDED {
        return Err(format!("one command can add at most {MAX_ADDED} virtual ports"));
    }
    let mut places = Vec::new();
    for port in ports {
        let indexes = 1..=simulator.vport_cap(port).unwrap_or(MAX_VPORT_CAP);
        let free = indexes.map(|index| VPortRef::new(port, index)).filter(|&at| simulator.vport(at).is_none());
        let free = Vec::from_iter(free.take(count));
        if free.len() < count {
            return Err(format!("{} has room for only {} more virtual ports", topology.name(port), free.len()));
        }
        places.extend(free);
    }
    for at in places {
        add_at(simulator, at, None).map_err(|error| explain(simulator, at.port, error))?;
    }
    Ok(())
}

fn add_at(simulator: &mut Simulator, at: VPortRef, guid: Option<Guid>) -> Result<(), VPortError> {
    let VPortRef { port, index } = at;
    if simulator.vport_cap(port).is_none() {
        // A refused command must leave the HCA as it was.
        if !(1..=MAX_VPORT_CAP).contains(&index.0) {
            return Err(VPortError::BadIndex { cap: MAX_VPORT_CAP });
        }
        simulator.support_vports(port.node, MAX_VPORT_CAP)?;
    }
    let place = (port.node.index() as u64) << 24 | u64::from(port.number.0) << 16 | u64::from(index.0);
    let description = format!("{} vport {index}", simulator.topology().node(port.node).description);
    simulator.add_vport(at, VPortConfig::new(guid.unwrap_or(Guid(FIRST_GUID | place)), &description))
}

fn explain(simulator: &Simulator, port: PortRef, error: VPortError) -> String {
    format!("{}: {error}", simulator.topology().name(port))
}
