//! Decides each end port's LIDs, within what the switches can forward.

use std::collections::BTreeSet;

use weft_config::Settings;
use weft_fabric::{Node, PortRef};
use weft_mad::{Guid, Lid, Lmc, PortState};
use weft_subnet::Cause;

use crate::Host;
use crate::lids::{Applicant, LidManager};
use crate::sweep::model::Known;
use crate::sweep::change_tracking::Watch;

/// Follows the end ports, so that only those that come or go are put to the LID manager.
#[derive(Debug, Default)]
pub struct Addresser {
    ports: Watch<(Guid, Lmc), (Lmc, bool)>,
    /// How many LIDs they need together.
    demand: usize,
    /// Each switch, with the highest LID that it can forward.
    capacities: Watch<(PortRef, Lid)>,
    /// The GUIDs of those that have come, gone or got no LIDs.
    due: BTreeSet<Guid>,
    limit: Lid,
}

impl Addresser {
    /// Leaves out what does not fit, so that every end port that remains has LIDs. Returns the highest usable LID.
    pub fn assign_lids(
        &mut self,
        host: &impl Host,
        known: &mut Known,
        lids: &mut LidManager,
        settings: &Settings,
    ) -> Lid {
        self.follow(known, settings);
        self.leave_out_small_switches(known, lids);
        self.follow(known, settings);
        let limit = self.capacities.facts().map(|&(_, highest)| highest).min().unwrap_or(Lid::MAX_UNICAST);
        if std::mem::replace(&mut self.limit, limit) != limit {
            self.due.extend(self.ports.facts().map(|&(guid, _)| guid));
        }
        let due = Vec::from_iter(std::mem::take(&mut self.due));

        // If LIDs run out, we need one most, and then the switches, nearest first.
        known.refresh_paths();
        let mut ports: Vec<PortRef> = due.iter().filter_map(|&guid| known.find_port(guid)).collect();
        ports.retain(|&port| port != known.root || !known.is_isolated());
        let is_tight = self.demand > limit.index();
        ports.sort_by_cached_key(|&port| {
            let need = (port != known.root, is_tight.then(|| (!known.is_switch(port), known.distance(port))));
            (need, known.topology.node(port.node).guid(), port.number)
        });
        let applicants: Vec<Applicant> = ports.iter().map(|&port| applicant(known, port, settings)).collect();
        let changes = lids.assign(&applicants, &due, limit);
        if !changes.is_empty() {
            host.store_lids(changes);
        }
        for (port, applicant) in ports.into_iter().zip(applicants) {
            match lids.lids_of(applicant.guid) {
                None => {
                    self.due.insert(applicant.guid);
                    known.blame_node(port, Cause::NoLid { limit });
                }
                granted if granted != known.info(port).lids() => _ = known.unconfigured.insert(port),
                Some(_) => {}
            }
        }
        known.give_up_cables();
        limit
    }

    fn follow(&mut self, known: &Known, settings: &Settings) {
        let capacity = |port| known.is_switch(port).then(|| (port, highest_forwarded(known.topology.node(port.node))));
        self.capacities.refresh(&known.topology, (), capacity);
        let facts = |port| Some((known.topology.port(port).guid, lmc(known, port, settings)));
        let changes = self.ports.refresh(&known.topology, (settings.lmc(), settings.lmc_esp0), facts);
        let count = |ports: &[(Guid, Lmc)]| ports.iter().map(|(_, lmc)| usize::from(lmc.lid_count())).sum::<usize>();
        self.demand = self.demand + count(&changes.new) - count(&changes.old);
        self.due.extend(changes.old.iter().chain(&changes.new).map(|&(guid, _)| guid));
    }

    /// One switch with a small table must not renumber the subnet, or cap its size.
    fn leave_out_small_switches(&self, known: &mut Known, lids: &LidManager) {
        let Some(best) = self.capacities.facts().map(|&(_, highest)| highest).max() else { return };
        let needed = Lid(self.demand.min(best.index()) as u16).max(lids.highest_held());
        for &(switch, highest) in self.capacities.facts() {
            if highest < needed && switch.node != known.root.node {
                known.blame_node(switch, Cause::TableTooSmall { highest, needed });
            }
        }
        known.give_up_cables();
    }
}

fn highest_forwarded(switch: &Node) -> Lid {
    Lid(switch.switch_info.linear_fdb_cap().saturating_sub(1)).min(Lid::MAX_UNICAST)
}

pub fn lmc(known: &Known, port: PortRef, settings: &Settings) -> Lmc {
    let takes_lmc = !known.is_switch(port) || settings.lmc_esp0 && !known.is_base_port0(port);
    if takes_lmc { settings.lmc() } else { Lmc(0) }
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
