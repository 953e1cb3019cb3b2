//! Cables, and the links that train over them. Training takes no time.

use weft_fabric::PortRef;
use weft_mad::pm::Counter;
use weft_mad::{LinkRate, LinkSpeed, LinkWidth, PhysicalState, PortInfo, PortState};

use super::Hardware;

/// The rate of a link between two ports that have never had a link.
const FALLBACK_RATE: LinkRate = LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Sdr };

impl Hardware {
    pub(crate) fn unplug(&mut self, port: PortRef) {
        let Some(peer) = self.topology.disconnect(port) else { return };
        for (end, other) in [(port, peer), (peer, port)] {
            self.memory_mut(end).former_peer = Some(other);
            self.drop_link(end);
        }
    }

    pub(crate) fn plug(&mut self, port: PortRef) {
        if let (None, Some(peer)) = (self.topology.peer(port), self.memory_mut(port).former_peer) {
            self.connect(port, peer);
        }
    }

    pub(crate) fn connect(&mut self, one: PortRef, other: PortRef) {
        self.unplug(one);
        self.unplug(other);
        self.topology.connect(one, other);
        self.train_link(one);
    }

    /// Takes the link down and leaves `port` in `physical`. The link comes back in Init unless a port is disabled.
    pub(crate) fn restart_link(&mut self, port: PortRef, physical: PhysicalState) {
        self.drop_link(port);
        if let Some(peer) = self.topology.peer(port) {
            self.drop_link(peer);
        }
        self.info_mut(port).set_physical_state(physical);
        self.train_link(port);
    }

    /// Restarts the link at `rate`. Its ports keep the rates that they have enabled.
    pub(crate) fn retrain(&mut self, port: PortRef, rate: LinkRate) {
        for end in [Some(port), self.topology.peer(port)].into_iter().flatten() {
            self.drop_link(end);
            self.info_mut(end).set_rate(rate);
            self.info_mut(self.topology.end_port_of(end)).declare_rate(rate);
        }
        self.train_link(port);
    }

    /// Takes only this end of the link down.
    pub(super) fn drop_link(&mut self, port: PortRef) {
        if self.info(port).state().is_up() {
            self.info_mut(port).set_state(PortState::Down).set_physical_state(PhysicalState::Polling);
            self.count(port, Counter::LinkDownedCounter, 1);
            self.report_link_change(port.node);
            self.update_vport_states(port);
        }
    }

    pub(super) fn train_link(&mut self, port: PortRef) {
        let Some(peer) = self.topology.peer(port) else { return };
        let can_train = |end: PortRef| {
            let info = self.info(end);
            self.device(end.node).powered && !info.state().is_up() && info.physical_state() != PhysicalState::Disabled
        };
        if !can_train(port) || !can_train(peer) {
            return;
        }
        let last_rates = [port, peer].map(|end| self.topology.rate(end));
        let known = last_rates.into_iter().filter(|rate| rate.width.lanes().is_some());
        let rate = known.min_by_key(|rate| rate.megabits()).unwrap_or(FALLBACK_RATE);
        for end in [port, peer] {
            let info = self.info_mut(end).set_state(PortState::Init).set_physical_state(PhysicalState::LinkUp);
            run_at(info, rate);
            let end_port = self.topology.end_port_of(end);
            let info = self.info_mut(end_port).declare_rate(rate);
            // A switch's port 0 has no link of its own, and shows the rate of the switch's first link.
            if info.width_active().lanes().is_none() {
                run_at(info, rate);
            }
            self.report_link_change(end.node);
        }
    }
}

/// Sets the active rate. The port then also supports that rate and every slower speed.
fn run_at(info: &mut PortInfo, rate: LinkRate) {
    let up_to = |bit: u8| (2 * bit).saturating_sub(1);
    let before = *info.set_rate(rate);
    info.set_widths_supported(info.widths_supported() | LinkWidth::X1.code() | rate.width.code());
    info.set_speeds_supported(info.speeds_supported() | up_to(info.speed_active()));
    info.set_extended_speeds_supported(info.extended_speeds_supported() | up_to(info.extended_speed_active()));
    info.set_extended_speeds2_supported(info.extended_speeds2_supported() | up_to(info.extended_speed2_active()));
    if *info != before {
        enable_all_supported(info);
    }
}

pub(super) fn enable_all_supported(info: &mut PortInfo) {
    info.set_widths_enabled(info.widths_supported());
    info.set_speeds_enabled(info.speeds_supported());
    info.set_extended_speeds_enabled(info.extended_speeds_supported());
    info.set_extended_speeds2_enabled(info.extended_speeds2_supported());
}
