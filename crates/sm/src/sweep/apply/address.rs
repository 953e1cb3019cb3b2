//! Decides each end port's LIDs, within what the switches can forward.

use weft_config::Settings;
use weft_fabric::{Node, PortRef};
use weft_mad::{Lid, Lmc, PortNum, PortState};

use crate::Host;
use crate::lids::{Applicant, LidManager};
use crate::sweep::known::{Cause, Known};

/// Leaves out what does not fit, so that every end port that remains has LIDs. Returns the highest usable LID.
pub fn assign_lids(host: &impl Host, known: &mut Known, lids: &mut LidManager, settings: &Settings) -> Lid {
    leave_out_small_switches(known, lids, settings);
    let limit =
        known.topology.switches().map(|(_, switch)| highest_forwarded(switch)).min().unwrap_or(Lid::MAX_UNICAST);

    // If LIDs run out, we need one most, and then the switches, nearest first.
    known.refresh_paths();
    let mut ports: Vec<PortRef> = known.topology.end_ports().collect();
    let is_tight = demand(known, settings) > limit.index();
    ports.sort_by_cached_key(|&port| {
        (port != known.root, is_tight.then(|| (!known.is_switch(port), known.distance(port))))
    });
    let applicants: Vec<Applicant> = ports.iter().map(|&port| applicant(known, port, settings)).collect();
    let changes = lids.assign(&applicants, limit);
    if !changes.is_empty() {
        host.store_lids(changes);
    }
    for (port, applicant) in ports.into_iter().zip(applicants) {
        if lids.lids_of(applicant.guid).is_none() {
            known.blame_node(port, Cause::NoLid { limit });
        }
    }
    known.give_up_cables();
    limit
}

/// One switch with a small table must not renumber the subnet, or cap its size.
fn leave_out_small_switches(known: &mut Known, lids: &LidManager, settings: &Settings) {
    let switches: Vec<_> = known.topology.switches().map(|(id, switch)| (id, highest_forwarded(switch))).collect();
    let Some(best) = switches.iter().map(|&(_, highest)| highest).max() else { return };
    let needed = Lid(demand(known, settings).min(best.index()) as u16).max(lids.highest_held());
    for (switch, highest) in switches {
        if highest < needed && switch != known.root.node {
            known.blame_node(switch.port(PortNum::MANAGEMENT), Cause::TableTooSmall { highest, needed });
        }
    }
    known.give_up_cables();
}

fn highest_forwarded(switch: &Node) -> Lid {
    Lid(switch.switch_info.linear_fdb_cap().saturating_sub(1)).min(Lid::MAX_UNICAST)
}

fn demand(known: &Known, settings: &Settings) -> usize {
    known.topology.end_ports().map(|port| usize::from(lmc(known, port, settings).lid_count())).sum()
}

fn lmc(known: &Known, port: PortRef, settings: &Settings) -> Lmc {
    let takes_lmc = !known.is_switch(port) || settings.lmc_esp0 && !known.is_base_port0(port);
    if takes_lmc { settings.lmc } else { Lmc(0) }
}

fn applicant(known: &Known, port: PortRef, settings: &Settings) -> Applicant {
    // A switch's port 0 reads Active even after a reboot, so its cables tell.
    let mut cabled = known.topology.links_of(port.node).filter(|&(own, _)| known.topology.end_port_of(own) == port);
    Applicant {
        guid: known.topology.port(port).guid,
        lmc: lmc(known, port, settings),
        found: known.info(port).lid(),
        in_use: cabled.any(|(own, _)| known.info(own).state() == PortState::Active),
    }
}
