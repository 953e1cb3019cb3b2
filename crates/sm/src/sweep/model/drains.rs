//! Carries out the operator's orders to drain and undrain.

use tracing::info;
use weft_fabric::{PortKey, PortRef};
use weft_mad::PortNum;
use weft_subnet::kept_out::{Drain, DrainChanges, KeptTrunk, NamedPort, Usage, find_port};

use super::Known;
use crate::kept_out::{Action, DrainOrder, Refusal, Stage};

#[derive(Debug, Default)]
pub struct DrainOrders {
    /// They are judged once the fabric has been observed.
    pub new: Vec<DrainOrder>,
    /// Each with whether it changed anything.
    under_way: Vec<(DrainOrder, bool)>,
}

impl DrainOrders {
    pub fn tell(&mut self, stage: &Stage) {
        self.under_way.retain(|(order, _)| (order.tell)(stage.clone()));
    }

    pub fn conclude(&mut self) {
        self.under_way.drain(..).for_each(|(order, has_changed)| _ = (order.tell)(Stage::Done { has_changed }));
    }
}

impl Known {
    /// Returns what to store.
    pub fn follow_drain_orders(&mut self) -> DrainChanges {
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

    /// No engine can route. The drains under way are taken back, or else every trunk is used. Returns what to store.
    pub fn give_way_to_routing(&mut self) -> DrainChanges {
        let is_new_drain =
            |(order, has_changed): &mut (DrainOrder, bool)| order.action == Action::Drain && *has_changed;
        let (refused, mut stored) =
            (Vec::from_iter(self.drain_orders.under_way.extract_if(.., is_new_drain)), DrainChanges::new());
        if refused.is_empty() {
            self.set_overruled(true);
        }
        for (order, _) in refused {
            self.undrain(order.port, &mut stored);
            (order.tell)(Stage::Refused(Refusal::Unroutable));
        }
        stored
    }

    /// Returns whether that is new.
    fn drain(&mut self, at: PortKey, stored: &mut DrainChanges) -> Result<bool, Refusal> {
        let (topology, manager) = (&self.topology, self.topology.port(self.root).guid);
        let cuts_off = |hosts: &mut dyn Iterator<Item = PortRef>| {
            Refusal::CutsOff(hosts.map(|host| NamedPort::of(topology, host)).collect())
        };
        let port = find_port(topology, at).ok_or(Refusal::Absent)?;
        let far = topology.peer(port);
        if let Some(host) = far.filter(|&far| !self.is_switch(far)) {
            return Err(cuts_off(&mut [host].into_iter()));
        }
        let far = far.map(|far| NamedPort::of(topology, far));
        let earlier = self.drains_at(at).first().copied();
        let drain = earlier.unwrap_or(Drain { port: NamedPort::of(topology, port), far, manager });
        let mut drains = self.kept_out().drains.clone();
        drains.insert(drain.port.at, drain);

        let chosen = self.choose(drains);
        let [before, after] = [self.kept_out(), &chosen].map(|it| it.dependent_hosts(topology, self.root));
        if !after.is_subset(&before) {
            return Err(cuts_off(&mut after.difference(&before).copied()));
        }
        // These hosts hang by something drained already.
        let is_needed = |trunk: &KeptTrunk| trunk.usage == Usage::Hosts && drain.covers(trunk);
        if chosen.trunks.iter().any(is_needed) {
            return Err(cuts_off(&mut after.into_iter()));
        }
        if earlier.is_none() {
            info!(target: "system", "Draining {drain}");
            stored.insert(drain.port.at, Some(drain));
            self.keep_out(chosen.drains);
            self.set_moving(true);
        }
        Ok(earlier.is_none())
    }

    /// Returns whether anything was drained or held down there.
    fn undrain(&mut self, at: PortKey, stored: &mut DrainChanges) -> bool {
        let (ended, was_held) = (self.drains_at(at), self.keeper.flaps.forgive(at));
        let mut drains = self.kept_out().drains.clone();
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
            self.keep_out(drains);
            self.set_moving(true);
        }
        has_changed
    }

    /// Those of this switch, or of the cable at this port.
    fn drains_at(&self, at: PortKey) -> Vec<Drain> {
        let port = find_port(&self.topology, at).filter(|port| port.number != PortNum::MANAGEMENT);
        let far = port.and_then(|port| self.topology.peer(port)).map(|far| PortKey::of(&self.topology, far));
        let is_here = |drain: &Drain| drain.ends().any(|end| end.at == at || Some(end.at) == far);
        self.kept_out().drains.values().copied().filter(is_here).collect()
    }
}
