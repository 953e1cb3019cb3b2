//! Assigns LIDs to end ports, within the LFT capacity of the switches. `port_info.rs` writes them to the ports.

use std::collections::BTreeSet;

use weft_config::Settings;
use weft_fabric::{Node, PortRef};
use weft_mad::{Guid, Lid, Lmc, PortState};
use weft_subnet::FailureCause;

use crate::Runtime;
use crate::lids::{LidManager, LidRequest};
use crate::sweep::change_tracking::PortCache;
use crate::sweep::model::SubnetModel;

/// Tracks the end ports, so that only the ports that come or go are passed to the [`LidManager`].
#[derive(Debug, Default)]
pub(crate) struct LidAssigner {
    ports: PortCache<(Guid, Lmc), (Lmc, bool)>,
    /// How many LIDs the end ports need together.
    lids_needed: usize,
    /// Each switch, with the highest LID that it can forward.
    capacities: PortCache<(PortRef, Lid)>,
    /// The GUIDs of the end ports that have appeared, disappeared or got no LIDs.
    due: BTreeSet<Guid>,
    limit: Lid,
}

impl LidAssigner {
    /// Drops the nodes that do not fit, so that every remaining end port has LIDs. Returns the highest usable LID.
    pub(crate) fn assign_lids(
        &mut self,
        runtime: &impl Runtime,
        model: &mut SubnetModel,
        lids: &mut LidManager,
        settings: &Settings,
    ) -> Lid {
        self.refresh(model, settings);
        self.drop_small_switches(model, lids);
        self.refresh(model, settings);
        let limit = self.capacities.values().map(|&(_, highest)| highest).min().unwrap_or(Lid::MAX_UNICAST);
        if self.limit != limit {
            self.limit = limit;
            self.due.extend(self.ports.values().map(|&(guid, _)| guid));
        }
        let due = Vec::from_iter(std::mem::take(&mut self.due));

        // If LIDs run out, the SM's own port comes first, and then the switches, nearest first.
        model.refresh_paths();
        let mut ports: Vec<PortRef> = due.iter().filter_map(|&guid| model.find_port(guid)).collect();
        ports.retain(|&port| port != model.own_port || !model.is_isolated());
        let are_lids_short = self.lids_needed > limit.index();
        ports.sort_by_cached_key(|&port| {
            let need = (port != model.own_port, are_lids_short.then(|| (!model.is_switch(port), model.distance(port))));
            (need, model.topology.node(port.node).guid(), port.number)
        });
        let applicants: Vec<LidRequest> = ports.iter().map(|&port| applicant(model, port, settings)).collect();
        let changes = lids.assign(&applicants, &due, limit);
        if !changes.is_empty() {
            runtime.store_lids(changes);
        }
        for (port, applicant) in ports.into_iter().zip(applicants) {
            match lids.lids_of(applicant.guid) {
                None => {
                    self.due.insert(applicant.guid);
                    model.record_node_failure(port, FailureCause::NoLid { limit });
                }
                granted if granted != model.info(port).lids() => _ = model.port_info_due.insert(port),
                Some(_) => {}
            }
        }
        model.drop_failing_links();
        limit
    }

    fn refresh(&mut self, model: &SubnetModel, settings: &Settings) {
        let capacity = |port| model.is_switch(port).then(|| (port, highest_forwarded(model.topology.node(port.node))));
        self.capacities.refresh(&model.topology, (), capacity);
        let values = |port| Some((model.topology.port(port).guid, lmc(model, port, settings)));
        let changes = self.ports.refresh(&model.topology, (settings.lmc(), settings.lmc_esp0), values);
        let count = |ports: &[(Guid, Lmc)]| ports.iter().map(|(_, lmc)| usize::from(lmc.lid_count())).sum::<usize>();
        self.lids_needed = self.lids_needed + count(&changes.new) - count(&changes.old);
        self.due.extend(changes.old.iter().chain(&changes.new).map(|&(guid, _)| guid));
    }

    /// Drops switches whose LFT is too small: one such switch must not renumber the subnet, or cap its size.
    fn drop_small_switches(&self, model: &mut SubnetModel, lids: &LidManager) {
        let Some(best) = self.capacities.values().map(|&(_, highest)| highest).max() else { return };
        let needed = Lid(self.lids_needed.min(best.index()) as u16).max(lids.highest_assigned());
        for &(switch, highest) in self.capacities.values() {
            if highest < needed && switch.node != model.own_port.node {
                model.record_node_failure(switch, FailureCause::LftTooSmall { highest, needed });
            }
        }
        model.drop_failing_links();
    }
}

fn highest_forwarded(switch: &Node) -> Lid {
    Lid(switch.switch_info.linear_fdb_cap().saturating_sub(1)).min(Lid::MAX_UNICAST)
}

pub(crate) fn lmc(model: &SubnetModel, port: PortRef, settings: &Settings) -> Lmc {
    let takes_lmc = !model.is_switch(port) || settings.lmc_esp0 && !model.is_base_port0(port);
    if takes_lmc { settings.lmc() } else { Lmc(0) }
}

fn applicant(model: &SubnetModel, port: PortRef, settings: &Settings) -> LidRequest {
    // A switch's port 0 reads Active even after a reboot, so only its external ports show whether its LID is in use.
    let mut linked_ports =
        model.topology.links_of(port.node).filter(|&(own, _)| model.topology.end_port_of(own) == port);
    LidRequest {
        guid: model.topology.port(port).guid,
        lmc: lmc(model, port, settings),
        found: model.info(port).lid(),
        in_use: linked_ports.any(|(own, _)| model.info(own).state() == PortState::Active),
    }
}
