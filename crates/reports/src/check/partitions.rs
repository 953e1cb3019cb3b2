//! Partitions that cannot do what their definitions seem to mean.

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::Endpoint;
use weft_mad::PKey;
use weft_subnet::Snapshot;

use crate::listings::partitions::{label, members};
use crate::naming::Names;

pub(super) fn find(subnet: &Snapshot, names: &Names<'_>) -> Vec<Finding> {
    let topology = &subnet.topology;
    let mut findings = Vec::new();
    for (pkey, members) in members(subnet, topology.nodes().map(|(id, _)| id)) {
        let label = label(subnet, pkey);
        let limited = members.limited.len();
        if members.full.is_empty() && limited > 1 && pkey != PKey::DEFAULT_LIMITED {
            let message = format!("partition {label} has {limited} limited members and no full one, so none can talk");
            findings.push(FindingKind::Partition.warning(message, []));
        }
        // Report only node GUIDs listed by mistake: any other absent GUID may belong to a host that is switched off.
        for (guid, node) in members.absent.iter().filter_map(|&guid| Some((guid, topology.find(guid)?))) {
            let Some(Endpoint { port, guid: port_guid, .. }) = topology.endpoints_of(node).next() else { continue };
            let name = names.port(port);
            let message =
                format!("partition {label} lists the node GUID {guid}; the port GUID of {name} is {port_guid}");
            findings.push(FindingKind::Partition.warning(message, [name]));
        }
    }
    for (pkey, tenant) in subnet.partitions().displaced_tenants() {
        let message = format!(
            "partition {} is not in force, since the partition file has its P_Key {pkey}; delete one of the two",
            tenant.name
        );
        findings.push(FindingKind::Partition.warning(message, []));
    }
    findings
}
