//! Carries out the operator's orders to drain and undrain.

use tracing::info;
use weft_fabric::{PortKey, PortRef};
use weft_mad::PortNum;
use weft_subnet::kept_out::{Drain, DrainChanges, KeptTrunk, NamedPort, Usage, find_port};

use super::SubnetModel;
use crate::kept_out::{Action, DrainOrder, Refusal, Stage};

#[derive(Debug, Default)]
pub struct DrainOrders {
    /// The orders that are checked after the next discovery.
    pub new: Vec<DrainOrder>,
    /// The accepted orders, each with whether it changed anything.
    under_way: Vec<(DrainOrder, bool)>,
}

impl DrainOrders {
    /// Reports progress to each order's sender, and drops the orders whose sender no longer listens.
    pub fn tell(&mut self, stage: &Stage) {
        self.under_way.retain(|(order, _)| (order.tell)(stage.clone()));
    }

    pub fn conclude(&mut self) {
        for (order, has_changed) in self.under_way.drain(..) {
            (order.tell)(Stage::Done { has_changed });
        }
    }
}

impl SubnetModel {
    /// Accepts or refuses the new orders. Returns the changes to store.
    pub fn apply_drain_orders(&mut self) -> DrainChanges {
        let mut stored = DrainChanges::new();
        for order in std::mem::take(&mut self.drain_orders.new) {
            let outcome = match order.action {
                Action::Drain => self.drain(order.port, &mut stored),
                Action::Undrain => Ok(self.undrain(order.port, &mut stored)),
            };
            match outcome {
                Ok(has_changed) => self.drain_orders.under_way.push((order, has_changed)),
                Err(refusal) => _ = (order.tell)(Stage::Refused(refusal)),
            }
            self.drain_orders.tell(&Stage::Routing);
        }
        stored
    }

    /// Called when no engine can route. Undoes the drains under way or, if there are none, uses every excluded ISL.
    /// Returns the changes to store.
    pub fn relax_exclusions(&mut self) -> DrainChanges {
        let is_new_drain =
            |(order, has_changed): &mut (DrainOrder, bool)| order.action == Action::Drain && *has_changed;
        let refused = Vec::from_iter(self.drain_orders.under_way.extract_if(.., is_new_drain));
        let mut stored = DrainChanges::new();
        if refused.is_empty() {
            self.set_exclusion_suspended(true);
        }
        for (order, _) in refused {
            self.undrain(order.port, &mut stored);
            (order.tell)(Stage::Refused(Refusal::Unroutable));
        }
        stored
    }

    /// Returns whether the drain is new.
    fn drain(&mut self, at: PortKey, stored: &mut DrainChanges) -> Result<bool, Refusal> {
        let topology = &self.topology;
        let own_guid = topology.port(self.own_port).guid;
        let cuts_off = |hca_ports: &mut dyn Iterator<Item = PortRef>| {
            Refusal::CutsOff(hca_ports.map(|hca_port| NamedPort::of(topology, hca_port)).collect())
        };
        let port = find_port(topology, at).ok_or(Refusal::Absent)?;
        let far = topology.peer(port);
        if let Some(hca_port) = far.filter(|&far| !self.is_switch(far)) {
            return Err(cuts_off(&mut [hca_port].into_iter()));
        }
        let far = far.map(|far| NamedPort::of(topology, far));
        let earlier = self.drains_at(at).first().copied();
        let drain = earlier.unwrap_or(Drain { port: NamedPort::of(topology, port), far, manager: own_guid });
        let mut drains = self.excluded_links().drains.clone();
        drains.insert(drain.port.at, drain);

        let chosen = self.exclusions_for(drains);
        let [before, after] = [self.excluded_links(), &chosen].map(|it| it.dependent_hosts(topology, self.own_port));
        if !after.is_subset(&before) {
            return Err(cuts_off(&mut after.difference(&before).copied()));
        }
        // The ISL is needed by HCAs that already depend on another drained ISL.
        let is_needed = |isl: &KeptTrunk| isl.usage == Usage::Hosts && drain.covers(isl);
        if chosen.trunks.iter().any(is_needed) {
            return Err(cuts_off(&mut after.into_iter()));
        }
        if earlier.is_none() {
            info!(target: "system", "Draining {drain}");
            stored.insert(drain.port.at, Some(drain));
            self.apply_exclusions(chosen.drains);
            self.set_migrating(true);
        }
        Ok(earlier.is_none())
    }

    /// Returns whether anything was drained or held down there.
    fn undrain(&mut self, at: PortKey, stored: &mut DrainChanges) -> bool {
        let ended = self.drains_at(at);
        let was_held = self.exclusion.flaps.forgive(at);
        let mut drains = self.excluded_links().drains.clone();
        for drain in &ended {
            info!(target: "system", "No longer drained: {drain}");
            drains.remove(&drain.port.at);
            stored.insert(drain.port.at, None);
        }
        if was_held {
            info!(target: "system", "No longer held down, as the operator asks: port {} of {}", at.number, at.guid);
        }
        let has_changed = was_held || !ended.is_empty();
        if has_changed {
            self.apply_exclusions(drains);
            self.set_migrating(true);
        }
        has_changed
    }

    /// The drains of this switch, or of the link at this port.
    fn drains_at(&self, at: PortKey) -> Vec<Drain> {
        let port = find_port(&self.topology, at).filter(|port| port.number != PortNum::MANAGEMENT);
        let far = port.and_then(|port| self.topology.peer(port)).map(|far| PortKey::of(&self.topology, far));
        let is_here = |drain: &Drain| drain.ends().any(|end| end.at == at || Some(end.at) == far);
        self.excluded_links().drains.values().copied().filter(is_here).collect()
    }
}
