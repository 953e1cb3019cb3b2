//! The PortInfo attribute (IBA 14.2.5.6). On a switch, only port 0 has addresses, keys and capability masks.

use crate::{
    Key, Lid, LidRange, LinkRate, LinkSpeed, LinkWidth, Lmc, Mtu, PAYLOAD_SIZE, PhysicalState, PortNum, PortState, Sl,
    SubnetPrefix, VlCount,
};

wire_flags! {
    CapabilityMask(u32) {
        IS_SM = 0x2,
        TRAP = 0x8,
        SL_MAPPING = 0x40,
        SM_DISABLED = 0x400,
        SYSTEM_IMAGE_GUID = 0x800,
        EXTENDED_SPEEDS = 0x4000,
        CAPABILITY_MASK2 = 0x8000,
        CAPABILITY_MASK_NOTICE = 0x40_0000,
        CLIENT_REREGISTRATION = 0x200_0000,
        MULTICAST_FDB_TOP = 0x4000_0000,
    }
}

wire_flags! {
    CapabilityMask2(u16) {
        VIRTUALIZATION = 0x04,
        WIDTH_2X = 0x10,
        SPEED_HDR = 0x20,
        SPEED_NDR = 0x400,
        EXTENDED_SPEEDS2 = 0x800,
        SPEED_XDR = 0x1000,
    }
}

/// The modifier of a PortInfo request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortInfoModifier {
    pub port: PortNum,
    /// The sender understands extended speeds. A port may hide them otherwise.
    pub extended_speeds: bool,
}

impl PortInfoModifier {
    pub fn from_bits(modifier: u32) -> Self {
        Self { port: PortNum(modifier as u8), extended_speeds: modifier >> 31 == 1 }
    }

    pub fn bits(self) -> u32 {
        u32::from(self.extended_speeds) << 31 | u32::from(self.port.0)
    }
}

wire_struct! {
    PortInfo[PAYLOAD_SIZE] {
        m_key, set_m_key: Key = [0, 0], 64;
        subnet_prefix, set_subnet_prefix: SubnetPrefix = [8, 0], 64;
        lid, set_lid: Lid = [16, 0], 16;
        master_sm_lid, set_master_sm_lid: Lid = [18, 0], 16;
        capabilities, set_capabilities: CapabilityMask = [20, 0], 32;
        m_key_lease_period, set_m_key_lease_period: u16 = [26, 0], 16;
        local_port, set_local_port: PortNum = [28, 0], 8;
        widths_enabled, set_widths_enabled: u8 = [29, 0], 8;
        widths_supported, set_widths_supported: u8 = [30, 0], 8;
        width_active, set_width_active: LinkWidth = [31, 0], 8;
        speeds_supported, set_speeds_supported: u8 = [32, 0], 4;
        state, set_state: PortState = [32, 4], 4;
        physical_state, set_physical_state: PhysicalState = [33, 0], 4;
        link_down_default_state, set_link_down_default_state: PhysicalState = [33, 4], 4;
        m_key_protection, set_m_key_protection: u8 = [34, 0], 2;
        lmc, set_lmc: Lmc = [34, 5], 3;
        speed_active, set_speed_active: u8 = [35, 0], 4;
        speeds_enabled, set_speeds_enabled: u8 = [35, 4], 4;
        neighbor_mtu, set_neighbor_mtu: Mtu = [36, 0], 4;
        master_sm_sl, set_master_sm_sl: Sl = [36, 4], 4;
        vl_cap, set_vl_cap: VlCount = [37, 0], 4;
        vl_high_limit, set_vl_high_limit: u8 = [38, 0], 8;
        vl_arbitration_high_cap, set_vl_arbitration_high_cap: u8 = [39, 0], 8;
        vl_arbitration_low_cap, set_vl_arbitration_low_cap: u8 = [40, 0], 8;
        mtu_cap, set_mtu_cap: Mtu = [41, 4], 4;
        vl_stall_count, set_vl_stall_count: u8 = [42, 0], 3;
        head_of_queue_life, set_head_of_queue_life: u8 = [42, 3], 5;
        operational_vls, set_operational_vls: VlCount = [43, 0], 4;
        enforces_inbound, set_enforces_inbound: bool = [43, 4], 1;
        enforces_outbound, set_enforces_outbound: bool = [43, 5], 1;
        m_key_violations, set_m_key_violations: u16 = [44, 0], 16;
        p_key_violations, set_p_key_violations: u16 = [46, 0], 16;
        q_key_violations, set_q_key_violations: u16 = [48, 0], 16;
        guid_cap, set_guid_cap: u8 = [50, 0], 8;
        client_reregister, set_client_reregister: bool = [51, 0], 1;
        subnet_timeout, set_subnet_timeout: u8 = [51, 3], 5;
        response_time, set_response_time: u8 = [52, 3], 5;
        local_phy_errors, set_local_phy_errors: u8 = [53, 0], 4;
        overrun_errors, set_overrun_errors: u8 = [53, 4], 4;
        extended_speed2_active, set_extended_speed2_active: u8 = [56, 1], 2;
        extended_speeds2_supported, set_extended_speeds2_supported: u8 = [56, 3], 2;
        extended_speeds2_enabled, set_extended_speeds2_enabled: u8 = [56, 5], 3;
        /// Valid only with [`CapabilityMask::CAPABILITY_MASK2`].
        capabilities2, set_capabilities2: CapabilityMask2 = [60, 0], 16;
        extended_speed_active, set_extended_speed_active: u8 = [62, 0], 4;
        extended_speeds_supported, set_extended_speeds_supported: u8 = [62, 4], 4;
        extended_speeds_enabled, set_extended_speeds_enabled: u8 = [63, 3], 5;
    }
}

impl PortInfo {
    /// The value of LinkSpeedExtEnabled that disables all extended speeds. It is not a mask.
    pub const NO_EXTENDED_SPEEDS: u8 = 30;

    pub fn lids(&self) -> Option<LidRange> {
        LidRange::new(self.lid(), self.lmc())
    }

    /// MTUCap, clamped to the valid codes, because some ports report 0 or a reserved code.
    pub fn valid_mtu_cap(&self) -> Mtu {
        self.mtu_cap().clamp(Mtu::BYTES_256, Mtu::BYTES_4096)
    }

    /// Turns a response into a Set that changes nothing. Echoing it as it is would be refused, or repeat an action.
    pub fn unchanged(mut self) -> Self {
        self.set_state(PortState::NoChange).set_client_reregister(false);
        self.set_physical_state(PhysicalState::NoChange).set_link_down_default_state(PhysicalState::NoChange);
        self.set_widths_enabled(0).set_speeds_enabled(0);
        self.set_extended_speeds_enabled(0).set_extended_speeds2_enabled(0);
        self
    }

    /// The active rate. `end_port` holds the capability masks: port 0 on a switch, otherwise this port.
    pub fn rate(&self, end_port: &Self) -> LinkRate {
        let capabilities = end_port.capabilities();
        let extended = capabilities.contains(CapabilityMask::EXTENDED_SPEEDS);
        let extended2 = capabilities.contains(CapabilityMask::CAPABILITY_MASK2)
            && end_port.capabilities2().contains(CapabilityMask2::EXTENDED_SPEEDS2);
        let speed = match (self.extended_speed2_active(), self.extended_speed_active(), self.speed_active()) {
            (1, _, _) if extended2 => LinkSpeed::Xdr,
            (_, 8, _) if extended => LinkSpeed::Ndr,
            (_, 4, _) if extended => LinkSpeed::Hdr,
            (_, 2, _) if extended => LinkSpeed::Edr,
            (_, 1, _) if extended => LinkSpeed::Fdr,
            (_, _, 4) => LinkSpeed::Qdr,
            (_, _, 2) => LinkSpeed::Ddr,
            _ => LinkSpeed::Sdr,
        };
        LinkRate { width: self.width_active(), speed }
    }

    /// The speeds that the link may train to, slowest first.
    pub fn enabled_speeds(&self, end_port: &Self) -> Vec<LinkSpeed> {
        let extends = end_port.capabilities().contains(CapabilityMask::EXTENDED_SPEEDS)
            && self.extended_speeds_enabled() != Self::NO_EXTENDED_SPEEDS;
        let extended = if extends { self.extended_speeds_enabled() & self.extended_speeds_supported() } else { 0 };
        let extended2 = if extends { self.extended_speeds2_enabled() & self.extended_speeds2_supported() } else { 0 };
        // One bit for each speed.
        let mask = self.speeds_enabled() & self.speeds_supported() & 0x7 | extended << 3 | (extended2 & 1) << 7;
        LinkSpeed::ALL.into_iter().filter(|&speed| mask >> speed as u8 & 1 == 1).collect()
    }

    /// The widths that the link may train to, narrowest first.
    pub fn enabled_lane_counts(&self) -> Vec<u8> {
        let mask = self.widths_enabled() & self.widths_supported();
        LinkWidth::ALL.into_iter().filter(|width| mask & width.code() != 0).filter_map(LinkWidth::lanes).collect()
    }

    /// Fills the active width and speed fields as a port running at `rate` does.
    pub fn set_rate(&mut self, rate: LinkRate) -> &mut Self {
        let (speed, extended, extended2) = match rate.speed {
            LinkSpeed::Sdr => (1, 0, 0),
            LinkSpeed::Ddr => (2, 0, 0),
            LinkSpeed::Qdr => (4, 0, 0),
            LinkSpeed::Fdr => (4, 1, 0),
            LinkSpeed::Edr => (4, 2, 0),
            LinkSpeed::Hdr => (4, 4, 0),
            LinkSpeed::Ndr => (4, 8, 0),
            LinkSpeed::Xdr => (4, 8, 1),
        };
        self.set_width_active(rate.width).set_speed_active(speed);
        self.set_extended_speed_active(extended).set_extended_speed2_active(extended2)
    }

    /// Adds the capability bits without which an end port's links cannot be seen to run at `rate`.
    pub fn declare_rate(&mut self, rate: LinkRate) -> &mut Self {
        let mut second = self.capabilities2();
        second |= if rate.width == LinkWidth::X2 { CapabilityMask2::WIDTH_2X } else { CapabilityMask2::empty() };
        for (speed, bits) in [
            (LinkSpeed::Hdr, CapabilityMask2::SPEED_HDR),
            (LinkSpeed::Ndr, CapabilityMask2::SPEED_NDR),
            (LinkSpeed::Xdr, CapabilityMask2::EXTENDED_SPEEDS2 | CapabilityMask2::SPEED_XDR),
        ] {
            if rate.speed >= speed {
                second |= bits;
            }
        }
        let mut first = self.capabilities();
        if rate.speed >= LinkSpeed::Fdr {
            first |= CapabilityMask::EXTENDED_SPEEDS;
        }
        if !second.is_empty() {
            first |= CapabilityMask::CAPABILITY_MASK2;
        }
        self.set_capabilities(first).set_capabilities2(second)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_speed_is_told_from_the_others() {
        for speed in LinkSpeed::ALL {
            let rate = LinkRate { width: LinkWidth::X2, speed };
            let mut port = PortInfo::default();
            port.set_rate(rate).declare_rate(rate);
            assert_eq!(port.rate(&port), rate);
        }
    }

    #[test]
    fn extended_speeds_count_only_with_their_capability() {
        let mut port = PortInfo::default();
        port.set_rate(LinkRate { width: LinkWidth::X4, speed: LinkSpeed::Xdr });
        assert_eq!(port.rate(&port).speed, LinkSpeed::Qdr);
    }
}
