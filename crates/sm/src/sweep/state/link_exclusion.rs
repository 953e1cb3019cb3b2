//! Recomputes which ISLs are excluded from routing when the topology, the drains or the flap hold-downs change.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::{info, warn};
use weft_config::Settings;
use weft_fabric::{Endpoint, PortKey, PortRef, SwitchGraph};
use weft_mad::{Guid, Moment, PortNum, PortState};
use weft_subnet::excluded::{
    Drain, Drains, ExcludedIsl, ExcludedLinks, IslUsage, NamedPort, find_switch_port, is_hca_port,
};

use super::SweepState;
use crate::drains::FlapDetector;
use crate::replica::MasterState;
use crate::sweep::change_tracking::EndpointCache;

#[derive(Clone, Debug, Default)]
pub(crate) struct LinkExclusion {
    pub(super) flaps: FlapDetector,
    /// The ports that this sweep has tried to disable.
    pub(super) tried_ports: BTreeSet<PortKey>,
    /// Drains that other SMs stored for switches that we have not seen. Those switches are probably in other subnets.
    foreign_drains: Drains,
    excluded_links: Arc<ExcludedLinks>,
    /// The graph that the exclusions were computed for.
    graph: Arc<SwitchGraph>,
    /// For each switch, whether it has HCAs.
    has_hcas_cache: EndpointCache<bool>,
    /// The switches whose SMAs are silent, and that routes would otherwise lead through. By node GUID.
    silent_switches: BTreeSet<Guid>,
    /// No engine could route without the excluded ISLs, so all of them are in use until something changes.
    is_suspended: bool,
    /// `graph` without the excluded ISLs.
    routed: Arc<SwitchGraph>,
}

impl SweepState {
    /// Starts a term with the stored drains, and with the exclusions and flap history of the former master.
    pub(crate) fn restore_exclusions(&mut self, mut stored: Drains, former: Option<&MasterState>) {
        self.exclusion = LinkExclusion::default();
        if let Some(former) = former {
            let ExcludedLinks { drains, silent_switches, .. } = &*former.snapshot.excluded_links;
            for (port, drain) in drains {
                stored.remove(port);
                info!("Still drained: {drain}");
            }
            Arc::make_mut(&mut self.exclusion.excluded_links).drains = drains.clone();
            self.exclusion.flaps = former.memory.flaps.clone();
            self.exclusion.silent_switches = silent_switches.clone();
            self.avoid_silent_switches(BTreeSet::new());
        }
        self.exclusion.foreign_drains = stored;
        self.recompute_exclusions();
    }

    pub(crate) fn flaps(&self) -> &FlapDetector {
        &self.exclusion.flaps
    }

    /// The excluded links as of the last [`Self::routed_graph`].
    pub(crate) fn excluded_links(&self) -> &Arc<ExcludedLinks> {
        &self.exclusion.excluded_links
    }

    pub(crate) fn is_excluded(&self, port: PortRef) -> bool {
        self.excluded_links().excludes(self.topology(), port)
    }

    /// The switches, and the ISLs that routes may use. Returns the same `Arc` until those change.
    pub(crate) fn routed_graph(&mut self) -> Arc<SwitchGraph> {
        let have_hcas_moved = self.have_hcas_moved();
        if have_hcas_moved || !Arc::ptr_eq(&self.switch_graph(), &self.exclusion.graph) {
            self.recompute_exclusions();
        }
        self.exclusion.routed.clone()
    }

    /// While exclusion is suspended, routes may use every ISL. Afterwards, the engines try again without the excluded
    /// ISLs.
    pub(crate) fn set_exclusion_suspended(&mut self, is_suspended: bool) {
        if self.exclusion.is_suspended != is_suspended {
            self.exclusion.is_suspended = is_suspended;
            self.recompute_exclusions();
        }
    }

    /// Counts a flap if the port, just read with this state, belonged to an Active link and is no longer Active.
    pub(crate) fn note_link_state(&mut self, port: PortRef, port_state: PortState) {
        let was_active = |far| self.lowest_state((port, far)) == PortState::Active;
        if port_state < PortState::Active && self.topology().peer(port).is_some_and(was_active) {
            self.exclusion.flaps.note_loss(self.model.topology(), port);
        }
    }

    /// Notes that `source` keeps reporting errors on its port `number`.
    pub(crate) fn note_link_errors(&mut self, source: PortRef, number: PortNum) {
        self.exclusion.flaps.note_errors(self.model.topology(), source, number);
    }

    /// Begins and ends hold-downs.
    pub(crate) fn review_flaps(&mut self, settings: &Settings) {
        let must_migrate = self.exclusion.flaps.review(self.model.topology(), settings, self.pass_start);
        if must_migrate {
            self.set_migrating(true);
        }
        if !self.exclusion.flaps.hold_downs().eq(&self.excluded_links().hold_downs) {
            self.recompute_exclusions();
        }
    }

    /// Excludes the ISLs of these switches too, for as long as each is unmanaged. Returns whether that changes anything.
    pub(crate) fn avoid_silent_switches(&mut self, mut switches: BTreeSet<Guid>) -> bool {
        let is_unmanaged = |&&guid: &&Guid| self.find_switch(guid).is_some_and(|switch| !self.is_managed(switch));
        switches.extend(self.exclusion.silent_switches.iter().filter(is_unmanaged));
        let has_changed = switches != self.exclusion.silent_switches;
        if has_changed {
            self.exclusion.silent_switches = switches;
            self.recompute_exclusions();
        }
        has_changed
    }

    pub(crate) fn next_hold_down_end(&self) -> Option<Moment> {
        self.exclusion.flaps.hold_downs().map(|hold_down| hold_down.until).min()
    }

    pub(crate) fn set_migrating(&mut self, is_moving: bool) {
        Arc::make_mut(&mut self.exclusion.excluded_links).is_rerouting = is_moving;
        self.subnet_up_due |= is_moving;
    }

    /// The links that would be excluded with these drains.
    pub(super) fn exclusions_for(&self, drains: Drains) -> ExcludedLinks {
        let hold_downs = Vec::from_iter(self.exclusion.flaps.hold_downs().copied());
        ExcludedLinks {
            is_rerouting: self.excluded_links().is_rerouting,
            ..ExcludedLinks::new(
                self.topology(),
                self.own_port(),
                drains,
                hold_downs,
                self.exclusion.silent_switches.clone(),
            )
        }
    }

    /// Whether a switch has gained its first HCA or lost its last. Checked only while an excluded ISL is still needed.
    fn have_hcas_moved(&mut self) -> bool {
        let topology = self.model.topology();
        let has_hcas = |Endpoint { port, .. }: Endpoint<'_>| {
            let switch = Some(port.node).filter(|&id| topology.node(id).is_switch())?;
            Some(topology.links_of(switch).any(|(_, far)| is_hca_port(topology, far)))
        };
        self.exclusion.excluded_links.isls.iter().any(|isl| isl.usage != IslUsage::Unused)
            && !self.exclusion.has_hcas_cache.refresh(topology, (), has_hcas).is_empty()
    }

    fn recompute_exclusions(&mut self) {
        let topology = self.model.topology();
        let mut drains = self.excluded_links().drains.clone();
        let is_here = |end: NamedPort| find_switch_port(topology, end.key).is_some();
        let is_ours =
            |drain: &Drain| drain.sm_guid == topology.port(self.model.own_port()).guid || drain.ends().any(is_here);
        for (port, drain) in self.exclusion.foreign_drains.extract_if(.., |_, drain| is_ours(drain)) {
            info!("Still drained: {drain}");
            drains.insert(port, drain);
        }
        self.apply_exclusions(drains);
    }

    pub(super) fn apply_exclusions(&mut self, drains: Drains) {
        let graph = self.switch_graph();
        let mut chosen = self.exclusions_for(drains);
        let ExcludedLinks { drains, hold_downs, silent_switches, .. } = &*self.exclusion.excluded_links;
        self.exclusion.is_suspended &= Arc::ptr_eq(&graph, &self.exclusion.graph)
            && (drains, hold_downs, silent_switches) == (&chosen.drains, &chosen.hold_downs, &chosen.silent_switches);
        if self.exclusion.is_suspended {
            for isl in &mut chosen.isls {
                isl.usage = IslUsage::Hosts;
            }
        }
        self.report_links_in_use(&chosen);
        let routed = if chosen.isls.is_empty() { graph.clone() } else { Arc::new(chosen.graph(self.topology())) };
        let exclusion = &mut self.exclusion;
        // An ISL that comes or goes while it is excluded must not look like a change to routing.
        if chosen.isls.is_empty() || routed != exclusion.routed {
            exclusion.routed = routed;
        }
        exclusion.excluded_links = Arc::new(chosen);
        exclusion.graph = graph;
        // Refresh the cache of switches with HCAs, since the new exclusions already allow for them.
        self.have_hcas_moved();
    }

    fn report_links_in_use(&self, chosen: &ExcludedLinks) {
        let name = |isl: &ExcludedIsl| {
            let end =
                |at: PortKey| find_switch_port(self.topology(), at).map(|port| NamedPort::of(self.topology(), port));
            Some(format!("{} <-> {}", end(isl.ends[0])?, end(isl.ends[1])?))
        };
        let was_needed = |isl: &ExcludedIsl| {
            let former = &self.excluded_links().isls;
            former.binary_search_by_key(&isl.ends, |it| it.ends).is_ok_and(|at| former[at].usage == IslUsage::Hosts)
        };
        let changed = chosen.isls.iter().filter(|&isl| (isl.usage == IslUsage::Hosts) != was_needed(isl));
        for (&ExcludedIsl { reason, usage, .. }, link) in changed.filter_map(|isl| Some((isl, name(isl)?))) {
            match usage {
                IslUsage::Hosts => warn!("Link in use although it is {reason}, since hosts have no other way: {link}"),
                _ => info!("Hosts no longer need the link that is {reason}: {link}"),
            }
        }
    }
}
