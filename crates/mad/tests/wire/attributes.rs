//! Each decoded field equals what the tool printed for the same bytes.

use weft_mad::*;

use crate::capture::Capture;

const WIDTHS: [&str; 5] = ["1X", "4X", "8X", "12X", "2X"];
const SPEEDS: [&str; 3] = ["2.5 Gbps", "5.0 Gbps", "10.0 Gbps"];
const EXTENDED_SPEEDS: [&str; 3] = ["14.0625 Gbps", "25.78125 Gbps", "53.125 Gbps"];

/// A mask in the words of `smpquery`. `names` begins with the lowest bit.
fn spelled(mask: u8, names: &[&str]) -> String {
    assert_eq!(mask >> names.len(), 0);
    let set = (0..).zip(names).filter(|(bit, _)| mask >> bit & 1 == 1);
    set.map(|(_, &name)| name).collect::<Vec<_>>().join(" or ")
}

fn spelled_vls(vls: VlCount) -> String {
    format!("VL0-{}", (1 << (vls.0 - 1)) - 1)
}

#[test]
fn node_info() {
    for (name, node_type, printed_type) in [
        ("node_info_switch", NodeType::Switch, "Switch"),
        ("node_info_by_lid", NodeType::ChannelAdapter, "Channel Adapter"),
    ] {
        let capture = Capture::load(name);
        let info: NodeInfo = capture.attribute();
        assert_eq!(info.node_type(), node_type);
        capture.assert_field("NodeType", printed_type);
        capture.assert_field("BaseVers", info.base_version());
        capture.assert_field("ClassVers", info.class_version());
        capture.assert_field("NumPorts", info.port_count());
        capture.assert_field("SystemGuid", info.system_image_guid());
        capture.assert_field("Guid", info.node_guid());
        capture.assert_field("PortGuid", info.port_guid());
        capture.assert_field("PartCap", info.partition_cap());
        capture.assert_field("DevId", format!("{:#06x}", info.device_id()));
        capture.assert_field("Revision", format!("{:#010x}", info.revision()));
        capture.assert_field("LocalPort", info.local_port());
        capture.assert_field("VendorId", format!("{:#08x}", info.vendor_id()));
    }
}

#[test]
fn node_description() {
    let capture = Capture::load("node_description");
    capture.assert_field("Node Description", capture.attribute::<NodeDescription>());
}

#[test]
fn port_info() {
    for capture in ["port_info_ddr", "port_info_edr", "port_info_hdr"].map(Capture::load) {
        let info: PortInfo = capture.attribute();
        capture.assert_field("GidPrefix", info.subnet_prefix());
        capture.assert_field("Lid", info.lid());
        capture.assert_field("SMLid", info.master_sm_lid());
        capture.assert_field("CapMask", format!("{:#x}", info.capabilities().bits()));
        capture.assert_field("MkeyLeasePeriod", info.m_key_lease_period());
        capture.assert_field("LocalPort", info.local_port());
        capture.assert_field("LinkWidthEnabled", spelled(info.widths_enabled(), &WIDTHS));
        capture.assert_field("LinkWidthSupported", spelled(info.widths_supported(), &WIDTHS));
        capture.assert_field("LinkWidthActive", format!("{}X", info.width_active().lanes().unwrap()));
        capture.assert_field("LinkSpeedSupported", spelled(info.speeds_supported(), &SPEEDS));
        capture.assert_field("LinkState", info.state());
        capture.assert_field("PhysLinkState", info.physical_state());
        capture.assert_field("LinkDownDefState", info.link_down_default_state());
        capture.assert_field("ProtectBits", info.m_key_protection());
        capture.assert_field("LMC", info.lmc());
        capture.assert_field("LinkSpeedActive", spelled(info.speed_active(), &SPEEDS));
        capture.assert_field("NeighborMTU", info.neighbor_mtu().bytes().unwrap());
        capture.assert_field("SMSL", info.master_sm_sl());
        capture.assert_field("VLCap", spelled_vls(info.vl_cap()));
        capture.assert_field("VLHighLimit", info.vl_high_limit());
        capture.assert_field("VLArbHighCap", info.vl_arbitration_high_cap());
        capture.assert_field("VLArbLowCap", info.vl_arbitration_low_cap());
        capture.assert_field("MtuCap", info.mtu_cap().bytes().unwrap());
        capture.assert_field("VLStallCount", info.vl_stall_count());
        capture.assert_field("HoqLife", info.head_of_queue_life());
        capture.assert_field("OperVLs", spelled_vls(info.operational_vls()));
        capture.assert_field("PartEnforceInb", u8::from(info.enforces_inbound()));
        capture.assert_field("PartEnforceOutb", u8::from(info.enforces_outbound()));
        capture.assert_field("MkeyViolations", info.m_key_violations());
        capture.assert_field("PkeyViolations", info.p_key_violations());
        capture.assert_field("QkeyViolations", info.q_key_violations());
        capture.assert_field("GuidCap", info.guid_cap());
        capture.assert_field("ClientReregister", u8::from(info.client_reregister()));
        capture.assert_field("SubnetTimeout", info.subnet_timeout());
        capture.assert_field("RespTimeVal", info.response_time());
        capture.assert_field("LocalPhysErr", info.local_phy_errors());
        capture.assert_field("OverrunErr", info.overrun_errors());
        capture.assert_field("CapabilityMask2", format!("{:#x}", info.capabilities2().bits()));
    }
}

#[test]
fn port_capabilities() {
    for capture in ["port_info_ddr", "port_info_edr", "port_info_hdr"].map(Capture::load) {
        let info: PortInfo = capture.attribute();
        let first = info.capabilities();
        let second = info.capabilities2();
        for (name, is_set) in [
            ("IsSM\n", first.contains(CapabilityMask::IS_SM)),
            ("IsTrapSupported", first.contains(CapabilityMask::TRAP)),
            ("IsSLMappingSupported", first.contains(CapabilityMask::SL_MAPPING)),
            ("IsExtendedSpeedsSupported", first.contains(CapabilityMask::EXTENDED_SPEEDS)),
            ("IsCapabilityMask2Supported", first.contains(CapabilityMask::CAPABILITY_MASK2)),
            ("IsCapabilityMaskNoticeSupported", first.contains(CapabilityMask::CAPABILITY_MASK_NOTICE)),
            ("IsLinkWidth2xSupported", second.contains(CapabilityMask2::WIDTH_2X)),
            ("IsLinkSpeedHDRSupported", second.contains(CapabilityMask2::SPEED_HDR)),
        ] {
            assert_eq!(is_set, capture.has_printed(name), "{name}");
        }
    }
}

#[test]
fn extended_speeds() {
    for capture in ["port_info_edr", "port_info_hdr"].map(Capture::load) {
        let info: PortInfo = capture.attribute();
        capture.assert_field("LinkSpeedEnabled", spelled(info.speeds_enabled(), &SPEEDS));
        capture.assert_field("LinkSpeedExtActive", spelled(info.extended_speed_active(), &EXTENDED_SPEEDS));
        capture.assert_field("LinkSpeedExtSupported", spelled(info.extended_speeds_supported(), &EXTENDED_SPEEDS));
        capture.assert_field("LinkSpeedExtEnabled", spelled(info.extended_speeds_enabled(), &EXTENDED_SPEEDS));
    }
}

#[test]
fn the_rate_is_that_of_the_link() {
    for (name, rate) in [("port_info_ddr", "1xDDR"), ("port_info_edr", "4xEDR"), ("port_info_hdr", "4xHDR")] {
        let info: PortInfo = Capture::load(name).attribute();
        assert_eq!(info.rate(&info).to_string(), rate);
    }
}

#[test]
fn switch_info() {
    let capture = Capture::load("switch_info");
    let info: SwitchInfo = capture.attribute();
    capture.assert_field("LinearFdbCap", info.linear_fdb_cap());
    capture.assert_field("RandomFdbCap", info.random_fdb_cap());
    capture.assert_field("McastFdbCap", info.multicast_fdb_cap());
    capture.assert_field("LinearFdbTop", info.linear_fdb_top());
    capture.assert_field("DefPort", info.default_port());
    capture.assert_field("LifeTime", info.life_time());
    capture.assert_field("StateChange", u8::from(info.port_state_change()));
    capture.assert_field("LidsPerPort", info.lids_per_port());
    capture.assert_field("PartEnforceCap", info.partition_enforcement_cap());
    capture.assert_field("InboundPartEnf", u8::from(info.inbound_enforcement_cap()));
    capture.assert_field("OutboundPartEnf", u8::from(info.outbound_enforcement_cap()));
    capture.assert_field("EnhancedPort0", u8::from(info.enhanced_port0()));
    capture.assert_field("MulticastFDBTop", format!("{:#06x}", info.multicast_fdb_top().0));
}

#[test]
fn pkey_table() {
    let capture = Capture::load("pkey_table");
    let block: PKeyBlock = capture.attribute();
    let row: Vec<String> = block.keys()[..8].iter().map(PKey::to_string).collect();
    capture.assert_printed(&format!("   0: {}\n", row.join(" ")));
    assert_eq!(PKeyBlock::from_keys(block.keys()), block);
}

#[test]
fn forwarding_block() {
    let capture = Capture::load("forwarding_block");
    let block: LftBlock = capture.attribute();
    let routed = (0..64).map(Lid).filter(|&lid| block.port(lid) != PortNum::NONE);
    let rows: Vec<String> = routed.map(|lid| format!("{:#06x} {:03}\n", lid.0, block.port(lid).0)).collect();
    capture.assert_printed(&format!("Info\n{}{} valid lids dumped", rows.concat(), rows.len()));
}

#[test]
fn sm_info() {
    for capture in ["sm_info_by_lid", "sm_info_directed"].map(Capture::load) {
        let info: SmInfo = capture.attribute();
        let guid = info.guid().0;
        let count = info.activity_count();
        let priority = info.priority();
        let code = info.state().code();
        let state = info.state().to_string().to_uppercase();
        capture.assert_printed(&format!(
            "sm guid {guid:#x}, activity count {count} priority {priority} state {code} SMINFO_{state}"
        ));
        assert_eq!(info.sm_key(), Key(0x1122_3344_5566_7788));
    }
}

/// Checks the fields that all notices have.
fn generic_notice(capture: &Capture) -> Notice {
    let notice: Notice = capture.request.attribute();
    assert!(notice.is_generic());
    let kind = notice.notice_type().code();
    let number = notice.trap_number().code();
    capture.assert_printed(&format!("Received Generic Notice type:{kind} num:{number} ("));
    capture.assert_printed(&format!(") Producer:{} (", notice.producer().code()));
    capture.assert_printed(&format!(") from LID:{} ", notice.issuer_lid()));
    notice
}

#[test]
fn trap_128() {
    let notice = generic_notice(&Capture::load("trap_128"));
    assert_eq!((notice.trap_number(), notice.notice_type()), (TrapNumber::LinkStateChange, NoticeType::Urgent));
    assert_eq!((notice.producer(), notice.switch_lid()), (Producer::Switch, Lid(5)));
}

#[test]
fn trap_144() {
    let capture = Capture::load("trap_144");
    let notice = generic_notice(&capture);
    assert_eq!((notice.trap_number(), notice.notice_type()), (TrapNumber::LocalChange, NoticeType::Informational));
    assert_eq!((notice.producer(), notice.port_lid()), (Producer::ChannelAdapter, Lid(6)));
    capture.assert_printed(&format!("new CapabilityMask {:#010x}", notice.capabilities().bits()));
    assert!(notice.capabilities().contains(CapabilityMask::IS_SM) && !notice.has_local_changes());
}
