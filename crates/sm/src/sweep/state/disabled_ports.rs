//! Carries out the operator's orders to disable and enable switch ports. A disabled port is a drain with a mark.

use tracing::info;
use weft_fabric::{PortKey, PortRef};
use weft_mad::{PhysicalState, PortNum};
use weft_subnet::excluded::{Drain, DrainChanges, IslUsage, NamedPort, find_switch_port};

use super::{SweepState, Task};
use crate::drains::DrainRefusal;

impl SweepState {
    /// The ports that are to be disabled and are not, as after a reboot of their switch. A sweep returns each port
    /// once, so that a switch which ignores the Set cannot keep the sweep from ending.
    pub(crate) fn take_ports_to_disable(&mut self) -> Vec<PortRef> {
        self.routed_graph();
        let wanted = self.excluded_links().drains.values().filter(|drain| drain.is_disabled);
        let mut ports = Vec::from_iter(wanted.filter_map(|drain| find_switch_port(self.topology(), drain.port.key)));
        ports.retain(|&port| !self.is_disabled(port) && self.is_managed(port) && self.check_disabling(port).is_ok());
        ports.retain(|&port| self.exclusion.tried_ports.insert(PortKey::of(self.model.topology(), port)));
        ports
    }

    /// Called when a sweep ends.
    pub(crate) fn forget_tried_ports(&mut self) {
        self.exclusion.tried_ports.clear();
    }

    /// Returns whether the port was not yet to be kept disabled.
    pub(super) fn disable(&mut self, at: PortKey, stored: &mut DrainChanges) -> Result<bool, DrainRefusal> {
        let port = find_switch_port(self.topology(), at).ok_or(DrainRefusal::Absent)?;
        if self.topology().is_isl(port) {
            self.drain(at, stored)?;
        }
        self.check_disabling(port)?;
        let earlier = self.drains_at(at);
        self.exclusion.tried_ports.remove(&at);
        if earlier.iter().any(|drain| drain.is_disabled) {
            return Ok(false);
        }
        let drain = Drain {
            port: NamedPort::of(self.topology(), port),
            remote: earlier.iter().flat_map(Drain::ends).find(|end| end.key != at),
            sm_guid: self.topology().port(self.own_port()).guid,
            is_disabled: true,
        };
        info!(target: "system", "Disabling {}", drain.port);
        let removals = earlier.iter().map(|drain| (drain.port.key, None));
        self.change_drains(removals.chain([(at, Some(drain))]), stored);
        Ok(true)
    }

    /// Returns whether the port was disabled, or was to be.
    pub(super) fn enable(&mut self, at: PortKey, stored: &mut DrainChanges) -> bool {
        let mut ended = self.drains_at(at);
        ended.retain(|drain| drain.is_disabled);
        let keys = ended.iter().map(|drain| drain.port.key).chain([at]);
        let ports = keys.filter_map(|key| find_switch_port(self.topology(), key)).filter(|&it| self.is_disabled(it));
        let ports = Vec::from_iter(ports);
        let has_changed = !ended.is_empty() || !ports.is_empty();
        self.work[Task::Enable].extend(ports);
        // The link that comes back has not flapped.
        self.exclusion.flaps.clear_history(at);
        let still_drained = |drain: Drain| drain.remote.map(|_| Drain { is_disabled: false, ..drain });
        self.change_drains(ended.into_iter().map(|drain| (drain.port.key, still_drained(drain))), stored);
        has_changed
    }

    fn is_disabled(&self, port: PortRef) -> bool {
        self.info(port).physical_state() == PhysicalState::Disabled
    }

    /// The SM must still reach every switch afterwards, or it could not enable the port again.
    fn check_disabling(&self, port: PortRef) -> Result<(), DrainRefusal> {
        let isl = self.excluded_links().isl_at(self.topology(), port);
        if port.number == PortNum::MANAGEMENT || self.topology().peer(port) == Some(self.own_port()) {
            Err(DrainRefusal::OwnLink)
        } else if isl.is_some_and(|isl| isl.usage != IslUsage::Unused) {
            Err(DrainRefusal::OnlyPath)
        } else {
            Ok(())
        }
    }

    fn change_drains(&mut self, changes: impl Iterator<Item = (PortKey, Option<Drain>)>, stored: &mut DrainChanges) {
        let mut drains = self.excluded_links().drains.clone();
        for (port, drain) in changes {
            drains.remove(&port);
            drains.extend(drain.map(|drain| (port, drain)));
            stored.insert(port, drain);
        }
        self.apply_exclusions(drains);
        self.subnet_up_due = true;
    }
}
