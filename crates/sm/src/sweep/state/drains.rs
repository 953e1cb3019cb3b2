//! Carries out the operator's orders to drain and undrain.

use tracing::info;
use weft_fabric::{PortKey, PortRef};
use weft_mad::PortNum;
use weft_subnet::excluded::{Drain, DrainChanges, ExcludedIsl, IslUsage, NamedPort, find_switch_port};

use super::SweepState;
use crate::drains::{DrainAction, DrainRefusal, DrainRequest, DrainStage};

#[derive(Debug, Default)]
pub(crate) struct DrainOrders {
    /// The orders that are checked after the next discovery.
    pub new: Vec<DrainRequest>,
    /// The accepted orders, each with whether it changed anything.
    under_way: Vec<(DrainRequest, bool)>,
}

impl DrainOrders {
    /// Reports progress to each order's sender, and drops the orders whose sender no longer listens.
    pub(crate) fn tell(&mut self, stage: &DrainStage) {
        self.under_way.retain(|(order, _)| (order.report)(stage.clone()));
    }

    /// Whether a drain is under way that must lose no packet.
    pub(crate) fn has_unforced_drain(&self) -> bool {
        self.under_way.iter().any(|(order, has_changed)| is_new_drain(order, *has_changed) && !order.is_forced)
    }

    pub(crate) fn conclude(&mut self) {
        for (order, has_changed) in self.under_way.drain(..) {
            (order.report)(DrainStage::Done { has_changed });
        }
    }
}

fn is_new_drain(order: &DrainRequest, has_changed: bool) -> bool {
    order.action == DrainAction::Drain && has_changed
}

impl SweepState {
    /// Accepts or refuses the new orders. Returns the changes to store.
    pub(crate) fn apply_drain_orders(&mut self, orders: &mut DrainOrders) -> DrainChanges {
        let mut stored = DrainChanges::new();
        for order in std::mem::take(&mut orders.new) {
            let outcome = match order.action {
                DrainAction::Drain => self.drain(order.port, &mut stored),
                DrainAction::Undrain if self.drains_at(order.port).iter().any(|drain| drain.is_disabled) => {
                    Err(DrainRefusal::Disabled)
                }
                DrainAction::Undrain => Ok(self.undrain(order.port, &mut stored)),
                DrainAction::Disable => self.disable(order.port, &mut stored),
                DrainAction::Enable => Ok(self.enable(order.port, &mut stored)),
            };
            match outcome {
                Ok(has_changed) => orders.under_way.push((order, has_changed)),
                Err(refusal) => _ = (order.report)(DrainStage::Refused(refusal)),
            }
            orders.tell(&DrainStage::Routing);
        }
        stored
    }

    /// Called when no engine can route. Undoes the drains under way or, if there are none, uses every excluded ISL.
    /// Returns the changes to store.
    pub(crate) fn relax_exclusions(&mut self, orders: &mut DrainOrders) -> DrainChanges {
        let stored = self.refuse_drains(orders, DrainRefusal::Unroutable);
        if stored.is_empty() {
            self.set_exclusion_suspended(true);
        }
        stored
    }

    /// Undoes the drains under way that `refusal` applies to. Returns the changes to store.
    pub(crate) fn refuse_drains(&mut self, orders: &mut DrainOrders, refusal: DrainRefusal) -> DrainChanges {
        let is_refused = |(order, has_changed): &mut (DrainRequest, bool)| {
            is_new_drain(order, *has_changed) && !(order.is_forced && refusal == DrainRefusal::LosesPackets)
        };
        let mut stored = DrainChanges::new();
        for (order, _) in orders.under_way.extract_if(.., is_refused) {
            self.undrain(order.port, &mut stored);
            (order.report)(DrainStage::Refused(refusal.clone()));
        }
        stored
    }

    /// Returns whether the drain is new.
    pub(super) fn drain(&mut self, at: PortKey, stored: &mut DrainChanges) -> Result<bool, DrainRefusal> {
        let topology = self.topology();
        let own_guid = topology.port(self.own_port()).guid;
        let cuts_off = |hca_ports: &mut dyn Iterator<Item = PortRef>| {
            DrainRefusal::CutsOff(hca_ports.map(|hca_port| NamedPort::of(topology, hca_port)).collect())
        };
        let port = find_switch_port(topology, at).ok_or(DrainRefusal::Absent)?;
        let far = topology.peer(port);
        if let Some(hca_port) = far.filter(|&far| !self.is_switch(far)) {
            return Err(cuts_off(&mut [hca_port].into_iter()));
        }
        let far = far.map(|far| NamedPort::of(topology, far));
        let earlier = self.drains_at(at).first().copied();
        let drain = earlier.unwrap_or(Drain {
            port: NamedPort::of(topology, port),
            remote: far,
            sm_guid: own_guid,
            is_disabled: false,
        });
        let mut drains = self.excluded_links().drains.clone();
        drains.insert(drain.port.key, drain);

        let chosen = self.exclusions_for(drains);
        let [before, after] =
            [self.excluded_links(), &chosen].map(|it| it.dependent_hca_ports(topology, self.own_port()));
        if !after.is_subset(&before) {
            return Err(cuts_off(&mut after.difference(&before).copied()));
        }
        // The ISL is needed by HCAs that already depend on another drained ISL.
        let is_needed = |isl: &ExcludedIsl| isl.usage == IslUsage::Hosts && drain.covers(isl);
        if chosen.isls.iter().any(is_needed) {
            return Err(cuts_off(&mut after.into_iter()));
        }
        if earlier.is_none() {
            info!(target: "system", "Draining {drain}");
            stored.insert(drain.port.key, Some(drain));
            self.apply_exclusions(chosen.drains);
            self.set_migrating(true);
        }
        Ok(earlier.is_none())
    }

    /// Returns whether anything was drained or held down there.
    fn undrain(&mut self, at: PortKey, stored: &mut DrainChanges) -> bool {
        let ended = self.drains_at(at);
        let was_held = self.exclusion.flaps.clear_history(at);
        let mut drains = self.excluded_links().drains.clone();
        for drain in &ended {
            info!(target: "system", "No longer drained: {drain}");
            drains.remove(&drain.port.key);
            stored.insert(drain.port.key, None);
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
    pub(super) fn drains_at(&self, at: PortKey) -> Vec<Drain> {
        let port = find_switch_port(self.topology(), at).filter(|port| port.number != PortNum::MANAGEMENT);
        let far = port.and_then(|port| self.topology().peer(port)).map(|far| PortKey::of(self.topology(), far));
        let is_here = |drain: &Drain| drain.ends().any(|end| end.key == at || Some(end.key) == far);
        self.excluded_links().drains.values().copied().filter(is_here).collect()
    }
}
