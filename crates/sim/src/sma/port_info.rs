//! PortInfo: the checks on each field of a Set, and the port's state machine.

use rand::Rng;
use weft_fabric::PortRef;
use weft_mad::{
    CapabilityMask, Key, Method, PhysicalState, PortInfo, PortInfoModifier, PortNum, PortState, Smp, Status, VlCount,
};

use super::m_key::HIDES_KEY;
use super::{Sma, require};

impl Sma<'_> {
    pub(super) fn port_info(&self, request: &Smp) -> Result<PortInfo, Status> {
        let modifier = PortInfoModifier::from_bits(request.header().modifier());
        let mut info = *self.hardware.info(self.port_named(modifier)?);
        info.set_local_port(self.ingress.number);
        if !modifier.extended_speeds && !self.hardware.always_shows_extended_speeds {
            info.set_extended_speed_active(0).set_extended_speeds_supported(0).set_extended_speeds_enabled(0);
            info.set_extended_speed2_active(0).set_extended_speeds2_supported(0).set_extended_speeds2_enabled(0);
        }
        if request.header().method() == Method::Set {
            // Echo ClientReregister, as some firmware does, to catch an SM that copies a response into its next Set.
            let capable = info.capabilities().contains(CapabilityMask::CLIENT_REREGISTRATION);
            info.set_client_reregister(capable && request.attribute::<PortInfo>().client_reregister());
        } else if request.m_key() != info.m_key() && info.m_key_protection() >= HIDES_KEY {
            info.set_m_key(Key::NONE);
        }
        Ok(info)
    }

    pub(super) fn set_port_info(&mut self, modifier: u32, wanted: &PortInfo) -> Result<(), Status> {
        let modifier = PortInfoModifier::from_bits(modifier);
        let port = self.port_named(modifier)?;
        if !self.is_switch() && port != self.ingress {
            // An HCA answers a Set for another of its ports as if it were a Get.
            self.counters.refused_sets += 1;
            return Ok(());
        }
        let is_base_port0 = self.hardware.is_base_port0(port);
        let mut update = Update { info: *self.hardware.info(port), wanted, valid: self.allows_states(port, wanted) };
        if self.hardware.is_end_port(port) {
            update.addresses_and_keys(!is_base_port0);
        } else {
            update.switch_port_settings();
        }
        if !is_base_port0 {
            update.link_settings();
            update.enabled_rates(modifier.extended_speeds);
        }
        // Some firmware ignores a refused Set, and some applies its valid fields.
        if update.valid || self.random.random() {
            *self.hardware.info_mut(port) = update.info;
        }
        require(update.valid)?;
        if wanted.client_reregister() && update.info.capabilities().contains(CapabilityMask::CLIENT_REREGISTRATION) {
            self.hardware.reregistered.insert(port);
        }
        self.change_states(port, wanted);
        Ok(())
    }

    /// On an HCA, port 0 means the port on which the request arrived.
    fn port_named(&self, modifier: PortInfoModifier) -> Result<PortRef, Status> {
        if !self.is_switch() && modifier.port == PortNum::MANAGEMENT {
            return Ok(self.ingress);
        }
        require(self.hardware.topology.node(self.ingress.node).has_port(modifier.port))?;
        Ok(self.ingress.node.port(modifier.port))
    }

    fn allows_states(&self, port: PortRef, wanted: &PortInfo) -> bool {
        use PhysicalState::{Disabled, Polling, Sleep};
        use PortState::{Active, Armed, Down, Init, NoChange};

        let state = self.hardware.info(port).state();
        let peer_state = self.hardware.topology.peer(port).map(|peer| self.hardware.info(peer).state());
        match (wanted.state(), wanted.physical_state()) {
            (NoChange, PhysicalState::NoChange) => true,
            _ if self.hardware.is_base_port0(port) => false,
            (Down, PhysicalState::NoChange) => true,
            (Armed, PhysicalState::NoChange) => state == Init,
            (Active, PhysicalState::NoChange) => state == Armed && peer_state != Some(Init),
            (NoChange | Down, Sleep | Polling | Disabled) => port.number != PortNum::MANAGEMENT,
            _ => false,
        }
    }

    fn change_states(&mut self, port: PortRef, wanted: &PortInfo) {
        match (wanted.state(), wanted.physical_state()) {
            (PortState::NoChange, PhysicalState::NoChange) => {}
            (state @ (PortState::Armed | PortState::Active), _) => {
                self.hardware.info_mut(port).set_state(state);
                self.hardware.update_vport_states(port);
            }
            _ if port.number == PortNum::MANAGEMENT => self.hardware.start_port0(port.node),
            (_, PhysicalState::NoChange) if !self.hardware.info(port).state().is_up() => {}
            (_, PhysicalState::NoChange) => self.hardware.restart_link(port, PhysicalState::Polling),
            (_, physical) => self.hardware.restart_link(port, physical),
        }
    }
}

/// Copies the valid fields of a Set into `info`, and records whether all were valid.
struct Update<'a> {
    info: PortInfo,
    wanted: &'a PortInfo,
    valid: bool,
}

impl Update<'_> {
    fn apply<T>(&mut self, set: fn(&mut PortInfo, T) -> &mut PortInfo, valid_value: Option<T>) {
        match valid_value {
            Some(value) => _ = set(&mut self.info, value),
            None => self.valid = false,
        }
    }

    fn addresses_and_keys(&mut self, has_lmc: bool) {
        let wanted = self.wanted;
        self.apply(PortInfo::set_lid, Some(wanted.lid()).filter(|lid| lid.is_unicast()));
        self.apply(PortInfo::set_master_sm_lid, Some(wanted.master_sm_lid()).filter(|lid| lid.is_unicast()));
        let info = &mut self.info;
        if has_lmc {
            info.set_lmc(wanted.lmc());
        }
        info.set_subnet_prefix(wanted.subnet_prefix()).set_subnet_timeout(wanted.subnet_timeout());
        info.set_master_sm_sl(wanted.master_sm_sl()).set_m_key(wanted.m_key());
        info.set_m_key_protection(wanted.m_key_protection()).set_m_key_lease_period(wanted.m_key_lease_period());

        let cleared_by = |written: u16, count: u16| if written == 0 { 0 } else { count };
        info.set_m_key_violations(cleared_by(wanted.m_key_violations(), info.m_key_violations()));
        info.set_p_key_violations(cleared_by(wanted.p_key_violations(), info.p_key_violations()));
        info.set_q_key_violations(cleared_by(wanted.q_key_violations(), info.q_key_violations()));
    }

    fn switch_port_settings(&mut self) {
        let info = &mut self.info;
        let wanted = self.wanted;
        info.set_vl_stall_count(wanted.vl_stall_count()).set_head_of_queue_life(wanted.head_of_queue_life());
        info.set_enforces_inbound(wanted.enforces_inbound()).set_enforces_outbound(wanted.enforces_outbound());
    }

    fn link_settings(&mut self) {
        let before = self.info;
        let wanted = self.wanted;
        let mtu = Some(wanted.neighbor_mtu()).filter(|&mtu| mtu.bytes().is_some() && mtu <= before.mtu_cap());
        self.apply(PortInfo::set_neighbor_mtu, mtu);
        if wanted.operational_vls() != VlCount::default() {
            let vls = Some(wanted.operational_vls()).filter(|&vls| vls <= before.vl_cap());
            self.apply(PortInfo::set_operational_vls, vls);
        }
        match wanted.link_down_default_state() {
            PhysicalState::NoChange => {}
            state @ (PhysicalState::Sleep | PhysicalState::Polling) => _ = self.info.set_link_down_default_state(state),
            _ => self.valid = false,
        }
        self.info.set_vl_high_limit(wanted.vl_high_limit());
        self.info.set_local_phy_errors(wanted.local_phy_errors()).set_overrun_errors(wanted.overrun_errors());
    }

    fn enabled_rates(&mut self, with_extended_speeds: bool) {
        let before = self.info;
        let wanted = self.wanted;
        let widths = enabled(wanted.widths_enabled(), before.widths_enabled(), before.widths_supported(), WIDTHS);
        self.apply(PortInfo::set_widths_enabled, widths);
        let speeds = enabled(wanted.speeds_enabled(), before.speeds_enabled(), before.speeds_supported(), SPEEDS);
        self.apply(PortInfo::set_speeds_enabled, speeds);
        if with_extended_speeds {
            let current = before.extended_speeds_enabled();
            let supported = before.extended_speeds_supported();
            let speeds = enabled(wanted.extended_speeds_enabled(), current, supported, EXTENDED_SPEEDS);
            self.apply(PortInfo::set_extended_speeds_enabled, speeds);
            let current = before.extended_speeds2_enabled();
            let supported = before.extended_speeds2_supported();
            let speeds = enabled(wanted.extended_speeds2_enabled(), current, supported, EXTENDED_SPEEDS2);
            self.apply(PortInfo::set_extended_speeds2_enabled, speeds);
        }
    }
}

/// The values of a LinkWidthEnabled or LinkSpeedEnabled field that are not bit masks.
struct SpecialCodes {
    all_supported: u8,
    none: Option<u8>,
}

const WIDTHS: SpecialCodes = SpecialCodes { all_supported: 255, none: None };
const SPEEDS: SpecialCodes = SpecialCodes { all_supported: 15, none: None };
const EXTENDED_SPEEDS: SpecialCodes = SpecialCodes { all_supported: 31, none: Some(30) };
const EXTENDED_SPEEDS2: SpecialCodes = SpecialCodes { all_supported: 7, none: Some(6) };

/// The enabled mask after a Set. `None` if the Set asks for something unsupported.
fn enabled(written: u8, current: u8, supported: u8, codes: SpecialCodes) -> Option<u8> {
    match written {
        0 => Some(current),
        code if code == codes.all_supported => Some(supported),
        code if Some(code) == codes.none => Some(0),
        mask => (mask & !supported == 0).then_some(mask),
    }
}
