//! Finds ports that lack a table, and switch ports that let their hosts into any partition.

use weft_api::finding::{Finding, FindingKind};
use weft_fabric::PortRef;
use weft_mad::{PKey, PortState};
use weft_subnet::{Snapshot, TableFault};

use super::grouped;
use crate::naming::Names;

pub(super) fn find(subnet: &Snapshot, names: &Names<'_>) -> Vec<Finding> {
    let topology = &subnet.topology;
    let is_unenforced = |port: PortRef| {
        let info = &topology.port(port).info;
        let faces_hca = topology.peer(port).is_some_and(|far| !topology.node(far.node).is_switch());
        faces_hca && info.state() == PortState::Active && !info.enforces_inbound() && !info.enforces_outbound()
    };
    let cause = |port: PortRef| {
        let cause = match topology.node(port.node).switch_info.partition_enforcement_cap() {
            0 => "the switch cannot do that",
            _ if subnet.table_faults.contains(&(port, TableFault::RefusesPKeys)) => "the P_Key table is refused",
            _ => "the P_Key table is too small, or is not written yet",
        };
        (format!("no partition is enforced, since {cause}"), port)
    };
    // If all hosts are full members of the default partition alone, nothing is kept apart.
    let mut hca_ports = topology.end_ports().filter(|port| !topology.node(port.node).is_switch());
    let is_restricted =
        |port| topology.port(port).pkeys.iter().filter(|key| key.partition() != 0).ne([&PKey::DEFAULT_FULL]);
    let needs_enforcement = subnet.needs_enforcement && hca_ports.any(is_restricted);
    let switches = topology.switches().filter(|_| needs_enforcement);
    let unenforced =
        switches.flat_map(|(id, _)| topology.links_of(id)).map(|(port, _)| port).filter(|&it| is_unenforced(it));

    let faults = subnet.table_faults.iter().filter_map(|&(port, fault)| {
        let cause = match fault {
            TableFault::RefusesMft => "the switch refuses its MFT, so no multicast passes".into(),
            TableFault::RefusesPKeys if needs_enforcement && is_unenforced(port) => return None,
            TableFault::RefusesPKeys => "the P_Key table is refused".into(),
            TableFault::NoRoomFor(key) => format!("the P_Key table has no room for {key}"),
        };
        Some((cause, port))
    });
    [
        grouped(FindingKind::UnenforcedPort, names, unenforced.map(cause)),
        grouped(FindingKind::TableFault, names, faults),
    ]
    .concat()
}
