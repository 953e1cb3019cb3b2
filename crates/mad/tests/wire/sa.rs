//! The SA's header and records against the standard's layouts. Each field has a value that no other has.

use weft_mad::sa::*;
use weft_mad::*;

const FIRST_GID: Gid = Gid([0xaa; 16]);
const SECOND_GID: Gid = Gid([0xbb; 16]);

/// `A` and `B` stand for the two GIDs.
fn bytes(hex: &str) -> Vec<u8> {
    let digits = hex.replace(' ', "").replace('A', &"aa".repeat(16)).replace('B', &"bb".repeat(16));
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn a_response_keeps_the_transaction_and_the_mask_but_not_the_key_or_the_rmpp_header() {
    let request = bytes(
        "01030202 00000000 1122334455667788 00380000 80000000 010107000000000100000000 0102030405060708 00070000 \
         00000000000130c7 ee",
    );
    let (header, data) = SaHeader::decode(&request).unwrap();
    assert_eq!((header.attribute(), header.rmpp_active(), data), (SaAttribute::McMemberRecord, true, &[0xee][..]));
    assert_eq!((header.sa_key(), header.attribute_offset()), (Key(0x0102_0304_0506_0708), 7));
    let mut expected = bytes(
        "01030281 06000000 1122334455667788 00380000 80000000 000000000000000000000000 0000000000000000 00000000 \
         00000000000130c7 ee",
    );
    expected.resize(MAD_SIZE, 0);
    assert_eq!(header.response(Status::INSUFFICIENT_COMPONENTS).single_mad(data), expected);
    assert!(SaHeader::decode(&request[..55]).is_err());
}

#[test]
fn a_path_record() {
    let mut path = PathRecord::default();
    path.set_service_id(0x0102_0304_0506_0708).set_dgid(FIRST_GID).set_sgid(SECOND_GID);
    path.set_dlid(Lid(0x1112)).set_slid(Lid(0x1314)).set_raw_traffic(true).set_flow_label(0x1_5161).set_hop_limit(0x17);
    path.set_traffic_class(0x18).set_reversible(true).set_path_count(0x19).set_pkey(PKey(0x2122));
    path.set_qos_class(0x232).set_service_level(Sl(4)).set_preference(0x25);
    path.set_mtu_selector(Selector::Exactly).set_mtu(Mtu(5)).set_rate_selector(Selector::LessThan).set_rate(Rate(23));
    path.set_lifetime_selector(Selector::Best).set_lifetime(Lifetime(18));
    assert_eq!(path.bytes(), bytes("0102030405060708 A B 1112 1314 81516117 18 99 2122 2324 85 57 d2 25 000000000000"));
}

#[test]
fn a_multi_path_record_and_the_path_query_in_it() {
    let record = MultiPathRecord::from_bytes(&bytes("81516117 18 99 2122 2324 85 57 d2 01 40 03 09 02030405060708"));
    assert_eq!((record.sgid_count(), record.dgid_count(), record.path_count()), (3, 9, 0x19));
    let expected = format!("0102030405060708 {} 81516117 18 99 2122 2324 85 57 d2 00 000000000000", "00".repeat(36));
    for (own, of_path) in [(0x1, 0x40), (0x80, 0x2000), (0xfc00, 0x3f_0000), (0x21_0000, 0x3), (0x1a_0000, 0)] {
        let (path, mask) = record.as_path_query(ComponentMask(own));
        assert_eq!((path.bytes(), mask), (&bytes(&expected)[..], ComponentMask(of_path)));
    }
}

#[test]
fn a_member_record() {
    let mut member = McMemberRecord::default();
    member.set_mgid(FIRST_GID).set_port_gid(SECOND_GID).set_q_key(QKey(0x0102_0304)).set_mlid(Lid(0xc005));
    member.set_mtu_selector(Selector::Exactly).set_mtu(Mtu(4)).set_traffic_class(6).set_pkey(PKey(0x8007));
    member.set_rate_selector(Selector::LessThan).set_rate(Rate(3));
    member.set_lifetime_selector(Selector::Best).set_lifetime(Lifetime(18));
    member.set_service_level(Sl(9)).set_flow_label(0x1_1121).set_hop_limit(0x13).set_scope(Scope(5));
    member.set_join_state(JoinState::SEND_ONLY_FULL_MEMBER | JoinState::NON_MEMBER).set_proxy_join(true);
    assert_eq!(member.bytes(), bytes("A B 01020304 c005 84 06 8007 43 d2 91112113 5a 80 000000000000"));
}

#[test]
fn a_service_record() {
    let mut service = ServiceRecord::default();
    service.set_id(0x0102_0304_0506_0708).set_gid(FIRST_GID).set_pkey(PKey(0x1112)).set_lease(0x1314_1516);
    service.set_key(SECOND_GID.0).set_name(NodeDescription([0x6e; 64])).set_data([0xdd; 64]);
    let expected = format!("0102030405060708 A 1112 0000 13141516 B {} {}", "6e".repeat(64), "dd".repeat(64));
    assert_eq!(service.bytes(), bytes(&expected));
}

#[test]
fn inform_info_alone_and_in_its_record() {
    let mut inform_info = InformInfo::default();
    inform_info
        .set_gid(SECOND_GID)
        .set_first_lid(Lid(0x0102))
        .set_last_lid(Lid(0x0304))
        .set_is_generic(true)
        .set_subscribe(2);
    inform_info
        .set_notice_type(3)
        .set_trap_number(TrapNumber::GidInService)
        .set_queue_pair(0x11_1213)
        .set_response_time(0x14);
    inform_info.set_producer(Producer::ClassManager);
    let expected = "B 0102 0304 0000 01 02 0003 0040 111213 14 00 000004 00000000";
    assert_eq!(inform_info.bytes(), bytes(expected));
    let record =
        *InformInfoRecord::default().set_subscriber_gid(FIRST_GID).set_number(0x2122).set_inform_info(inform_info);
    assert_eq!(record.bytes(), bytes(&format!("A 2122 000000000000 {expected}")));
}

#[test]
fn class_port_info() {
    let mut info = ClassPortInfo::default();
    info.set_base_version(1).set_class_version(2).set_capabilities(SaCapabilities::MULTICAST | SaCapabilities::NOTICES);
    info.set_capabilities2(SaCapabilities2::SEND_ONLY_FULL_MEMBER).set_response_time(0x11);
    info.set_redirect_queue_pair(0x12_1314).set_redirect_q_key(QKey(0x1516_1718)).set_trap_q_key(QKey(0x2122_2324));
    let expected = format!("0102 0202 00020011 {} 121314 15161718 {} 21222324", "00".repeat(25), "00".repeat(28));
    assert_eq!(info.bytes(), bytes(&expected));
}

#[test]
fn components_have_the_mask_bits_that_the_kernel_sends() {
    {
        use PathComponent::*;
        assert_eq!(ComponentMask::of([Dgid, Sgid, TrafficClass, PathCount, PKey]).0, 0x340c);
        let rdma_cm = [ServiceIdHigh, ServiceIdLow, Dgid, Sgid, Reversible, PathCount, PKey, QosClass];
        assert_eq!(ComponentMask::of(rdma_cm).0, 0x780f);
    }
    use McMemberComponent::*;
    let creation = [Mgid, PortGid, QKey, TrafficClass, PKey, ServiceLevel, FlowLabel, JoinState];
    assert_eq!(ComponentMask::of(creation).0, 0x1_30c7);
    let ipoib = creation.into_iter().chain([MtuSelector, Mtu, RateSelector, Rate, HopLimit]);
    assert_eq!(ComponentMask::of(ipoib).0, 0x1_73f7);
    assert_eq!(ComponentMask::of(GuidInfoComponent::SLOTS).0, 0xff0);
}
