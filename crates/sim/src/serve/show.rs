//! The state of the fabric, as text for the operator.

use std::collections::BTreeSet;
use std::fmt::Write;

use rustix::process::Pid;
use weft_fabric::{NodeId, PortRef};
use weft_mad::{Guid, PortNum};
use weft_text::counted;

use super::devices::{DeviceFile, FileKind};
use crate::{Behaviour, Counters, Simulator, VPortStatus};

pub(crate) fn show<'a>(
    simulator: &Simulator,
    files: impl Iterator<Item = (&'a DeviceFile, Pid)>,
    written: u64,
) -> String {
    let topology = simulator.topology();
    let mut text = format!("{:<18} {:>4} {:>5} {:>6} {:<6} NODE\n", "PORT GUID", "PORT", "LID", "SM LID", "STATE");
    for (id, node) in topology.nodes() {
        let numbers: Vec<PortNum> =
            if node.is_switch() { vec![PortNum::MANAGEMENT] } else { node.external_ports().collect() };
        let is_off = simulator.local_ports(id).is_empty();
        let notes = notes(simulator, id);
        for number in numbers {
            let port = topology.port(id.port(number));
            let state = if is_off { "Off".to_owned() } else { port.info.state().to_string() };
            let guid = port.guid;
            let lid = port.info.lid().0;
            let sm_lid = port.info.master_sm_lid().0;
            let name = node.description;
            _ = writeln!(text, "{guid} {:>4} {lid:>5} {sm_lid:>6} {state:<6} \"{name}\"{notes}", number.0);
        }
    }
    text += &vport_table(simulator);

    let describe = |(file, process): (&DeviceFile, Pid)| -> (Guid, PortRef, i32, &str) {
        let holds = match file.kind {
            FileKind::UmadFile(_) => "has umad open",
            FileKind::IsSm => "holds issm",
            FileKind::AwaitsIsSm => "waits for issm",
        };
        (topology.node(file.port.node).guid(), file.port, process.as_raw_pid(), holds)
    };
    let programs: BTreeSet<_> = files.map(describe).collect();
    text += if programs.is_empty() { "\nNo program is attached.\n" } else { "\n" };
    for (_, port, process, holds) in programs {
        let program = std::fs::read(format!("/proc/{process}/comm")).unwrap_or_default();
        let program = program.trim_ascii_end().escape_ascii();
        _ = writeln!(text, "{program} (process {process}) {holds} on {}", topology.name(port));
    }

    let Counters { gets, sets, refused_sets, refused_sends, traps_raised, traps_repressed, .. } = simulator.counters();
    _ = writeln!(text, "\nMADs from programs: {written} sent, {refused_sends} refused by the kernel");
    let gets = counted(gets, "Get");
    let sets = counted(sets, "Set");
    let refused_sets = counted(refused_sets, "Set");
    _ = writeln!(text, "SMPs at nodes: {gets}, {sets}, {refused_sets} refused");
    _ = writeln!(text, "Traps: {traps_raised} raised, {traps_repressed} repressed");
    _ = writeln!(text, "Loss: {}%", (simulator.faults().loss * 100.0) as f32);
    text
}

/// Empty for a fabric without virtual ports.
fn vport_table(simulator: &Simulator) -> String {
    let topology = simulator.topology();
    let ports = topology.nodes().flat_map(|(id, node)| node.external_ports().map(move |number| id.port(number)));
    let mut rows = String::new();
    for at in ports.flat_map(|port| simulator.vports(port)) {
        let Some(VPortStatus { config, state, lid, pkeys, .. }) = simulator.vport(at) else { continue };
        let state = state.to_string();
        let pkeys = Vec::from_iter(pkeys.iter().map(|key| format!("{:#06x}", key.0))).join(",");
        let port = topology.name(at.port);
        _ = writeln!(rows, "{} {:>5} {:>5} {state:<6} {port}, P_Keys {pkeys}", config.guid, at.index.0, lid.0);
    }
    if rows.is_empty() {
        return rows;
    }
    format!("\n{:<18} {:>5} {:>5} {:<6} PORT\n{rows}", "VIRTUAL PORT GUID", "INDEX", "LID", "STATE")
}

fn notes(simulator: &Simulator, id: NodeId) -> String {
    let topology = simulator.topology();
    let mut notes = String::new();
    if topology.node(id).is_switch() {
        let links_up = topology.links_of(id).filter(|&(port, _)| topology.port(port).info.state().is_up()).count();
        _ = write!(notes, ", switch with {links_up} of {} up", counted(topology.node(id).info.port_count(), "link"));
    }
    if simulator.behaviour(id) == Behaviour::Silent {
        notes += ", muted";
    }
    if simulator.is_busy(id) {
        notes += ", busy";
    }
    notes
}
