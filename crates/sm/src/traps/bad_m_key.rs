//! Names the two ports in a Bad M_Key trap. The operator needs to find the port that sent the wrong key.

use weft_fabric::{PortRef, Topology};
use weft_mad::{Lid, Notice, PortNum};

pub(crate) fn describe(notice: &Notice, source: Lid, topology: &Topology) -> String {
    let name = |lid| find_lid(topology, lid).map_or(format!("LID {lid}"), |port| topology.name(port).to_string());
    let sender = if !notice.is_directed() {
        name(notice.offender_lid())
    } else if notice.dr_slid().is_unicast() {
        name(notice.dr_slid())
    } else if let Some(port) = find_lid(topology, source).and_then(|port| follow_return_path(topology, port, notice)) {
        topology.name(port).to_string()
    } else {
        format!("a port that is {} away by directed route", weft_text::counted(notice.hop_count(), "hop"))
    };
    format!("{sender} sent {}({}) to {}", notice.offending_method(), notice.offending_attribute(), name(source))
}

fn find_lid(topology: &Topology, lid: Lid) -> Option<PortRef> {
    let has_lid =
        |&port: &PortRef| topology.port(port).info.lids().is_some_and(|it| (it.base()..=it.last()).contains(&lid));
    topology.end_ports().find(has_lid)
}

/// Entry N of a return path is the port by which the SMP came in at hop N.
fn follow_return_path(topology: &Topology, target: PortRef, notice: &Notice) -> Option<PortRef> {
    let path = notice.return_path();
    let entries = path.get(1..usize::from(notice.hop_count()) + 1).filter(|_| !notice.is_path_truncated())?;
    let sender = entries.iter().rev().try_fold(target, |at, &entry| {
        let number = Some(PortNum(entry)).filter(|&number| topology.node(at.node).has_port(number))?;
        topology.peer(at.node.port(number))
    })?;
    Some(topology.end_port_of(sender))
}
