//! Keeps [`KeptOut`] true to the topology, the drains and the flaps.

use std::sync::Arc;

use tracing::{info, warn};
use weft_config::Settings;
use weft_fabric::{PortKey, PortRef, SwitchGraph};
use weft_mad::{Moment, PortState};
use weft_subnet::kept_out::{Drain, Drains, KeptOut, KeptTrunk, NamedPort, Usage, find_port, is_host};

use super::Known;
use crate::kept_out::Flaps;
use crate::sweep::change_tracking::Watch;

#[derive(Debug, Default)]
pub struct Keeper {
    pub(super) flaps: Flaps,
    /// Stored by other managers for switches that we have not seen. They are likely to be in other subnets.
    foreign: Drains,
    kept_out: Arc<KeptOut>,
    /// What the choice was made for.
    graph: Arc<SwitchGraph>,
    /// Of each switch, whether it has hosts.
    hosts: Watch<bool>,
    /// No engine could route without the trunks, so all are in use until something changes.
    is_overruled: bool,
    /// That graph without the trunks that are excluded.
    routed: Arc<SwitchGraph>,
}

impl Known {
    /// At the start of a term.
    pub fn restore_drains(&mut self, stored: Drains) {
        self.keeper = Keeper { foreign: stored, ..Keeper::default() };
        self.choose_again();
    }

    /// As of the last [`Self::routed_graph`].
    pub fn kept_out(&self) -> &Arc<KeptOut> {
        &self.keeper.kept_out
    }

    pub fn is_kept_out(&self, port: PortRef) -> bool {
        self.kept_out().excludes(&self.topology, port)
    }

    /// The switches, and the trunks that routes may use. The same one, until those change.
    pub fn routed_graph(&mut self) -> Arc<SwitchGraph> {
        if self.have_hosts_moved() || !Arc::ptr_eq(&self.switch_graph(), &self.keeper.graph) {
            self.choose_again();
        }
        self.keeper.routed.clone()
    }

    /// Lets the routes use every trunk, or gives the engines another try without those that are kept out.
    pub fn set_overruled(&mut self, is_overruled: bool) {
        if std::mem::replace(&mut self.keeper.is_overruled, is_overruled) != is_overruled {
            self.choose_again();
        }
    }

    /// The port has been read with this state.
    pub fn note_link_state(&mut self, port: PortRef, state: PortState) {
        let was_active = |far| self.lowest_state((port, far)) == PortState::Active;
        if state < PortState::Active && self.topology.peer(port).is_some_and(was_active) {
            self.keeper.flaps.note_loss(&self.topology, port);
        }
    }

    /// Begins and ends hold-downs.
    pub fn review_flaps(&mut self, settings: &Settings) {
        if self.keeper.flaps.review(&self.topology, settings, self.pass_start) {
            self.set_moving(true);
        }
        if !self.keeper.flaps.hold_downs().eq(&self.kept_out().hold_downs) {
            self.choose_again();
        }
    }

    pub fn next_release(&self) -> Option<Moment> {
        self.keeper.flaps.hold_downs().map(|hold_down| hold_down.until).min()
    }

    pub fn set_moving(&mut self, is_moving: bool) {
        Arc::make_mut(&mut self.keeper.kept_out).is_moving = is_moving;
        (self.needs_writes, self.has_news) = (self.needs_writes || is_moving, self.has_news || is_moving);
    }

    /// What would be kept out with these drains.
    pub(super) fn choose(&self, drains: Drains) -> KeptOut {
        let hold_downs = Vec::from_iter(self.keeper.flaps.hold_downs().copied());
        KeptOut { is_moving: self.kept_out().is_moving, ..KeptOut::new(&self.topology, self.root, drains, hold_downs) }
    }

    /// Which switches have hosts matters only to a trunk that is needed.
    fn have_hosts_moved(&mut self) -> bool {
        let topology = &self.topology;
        let has_hosts = |port: PortRef| {
            let switch = Some(port.node).filter(|&id| topology.node(id).is_switch())?;
            Some(topology.links_of(switch).any(|(_, far)| is_host(topology, far)))
        };
        self.keeper.kept_out.trunks.iter().any(|trunk| trunk.usage != Usage::Nothing)
            && !self.keeper.hosts.refresh(topology, (), has_hosts).is_empty()
    }

    fn choose_again(&mut self) {
        let (topology, mut drains) = (&self.topology, self.kept_out().drains.clone());
        let is_here = |end: NamedPort| find_port(topology, end.at).is_some();
        let is_ours = |drain: &Drain| drain.manager == topology.port(self.root).guid || drain.ends().any(is_here);
        for (port, drain) in self.keeper.foreign.extract_if(.., |_, drain| is_ours(drain)) {
            info!("Still drained: {drain}");
            drains.insert(port, drain);
        }
        self.keep_out(drains);
    }

    pub(super) fn keep_out(&mut self, drains: Drains) {
        let (graph, mut chosen) = (self.switch_graph(), self.choose(drains));
        let KeptOut { drains, hold_downs, .. } = &*self.keeper.kept_out;
        self.keeper.is_overruled &=
            Arc::ptr_eq(&graph, &self.keeper.graph) && (drains, hold_downs) == (&chosen.drains, &chosen.hold_downs);
        if self.keeper.is_overruled {
            chosen.trunks.iter_mut().for_each(|trunk| trunk.usage = Usage::Hosts);
        }
        self.report_needs(&chosen);
        let routed = if chosen.trunks.is_empty() { graph.clone() } else { Arc::new(chosen.graph(&self.topology)) };
        let keeper = &mut self.keeper;
        // A trunk that comes or goes while it is kept out must not look like a change.
        if chosen.trunks.is_empty() || routed != keeper.routed {
            keeper.routed = routed;
        }
        self.needs_writes |= Arc::ptr_eq(&graph, &keeper.graph) && chosen.trunks != keeper.kept_out.trunks;
        (keeper.kept_out, keeper.graph) = (Arc::new(chosen), graph);
        // The choice is for the hosts as they are now.
        self.have_hosts_moved();
    }

    fn report_needs(&self, chosen: &KeptOut) {
        let name = |trunk: &KeptTrunk| {
            let end = |at: PortKey| find_port(&self.topology, at).map(|port| NamedPort::of(&self.topology, port));
            Some(format!("{} <-> {}", end(trunk.ends[0])?, end(trunk.ends[1])?))
        };
        let was_needed = |trunk: &KeptTrunk| {
            let former = &self.kept_out().trunks;
            former.binary_search_by_key(&trunk.ends, |it| it.ends).is_ok_and(|at| former[at].usage == Usage::Hosts)
        };
        let changed = chosen.trunks.iter().filter(|&trunk| (trunk.usage == Usage::Hosts) != was_needed(trunk));
        for (&KeptTrunk { reason, usage, .. }, link) in changed.filter_map(|trunk| Some((trunk, name(trunk)?))) {
            match usage {
                Usage::Hosts => warn!("Link in use although it is {reason}, since hosts have no other way: {link}"),
                _ => info!("Hosts no longer need the link that is {reason}: {link}"),
            }
        }
    }
}
