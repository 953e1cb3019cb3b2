//! Tenants: orders, merging, and the export as partitions.conf.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use weft_config::tenants::{
    NewMember, Selector, Stamp, TenantAction, TenantMembership, TenantOrder, TenantRefusal, TenantSettings, Tenants,
};
use weft_config::{MemberPort, Partitions, PortPKeys, Settings, Source, parse_yaml};
use weft_mad::sa::Rate;
use weft_mad::{Guid, Mtu, NodeType, PKey, Sl};

use crate::partitions::hca;

const FILE: &str = "Default=0x7fff, ipoib, sl=1 : ALL=limited, ALL_VCAS=full;
    lab=0x10, ipoib, indx0, mtu=5, TClass=3 : 1=full, 2=both, 3, mgid=ff12::7, sl=2, scope=5
    ; 0x11 : NONE;";

fn file(text: &str) -> Partitions {
    Partitions::parse(Source { path: Path::new("p.conf"), text }, &mut Vec::new()).unwrap()
}

fn create(name: &str, pkey: u16) -> TenantOrder {
    TenantOrder::new(TenantAction::Create { name: name.into(), pkey: PKey(pkey) })
}

fn add(pkey: u16, guid: u64, index0: bool) -> TenantOrder {
    let action = TenantAction::CreateOrChange { name: format!("t{pkey}"), pkey: PKey(pkey) };
    let member = NewMember { guid: Guid(guid), index0: Some(index0), ..NewMember::default() };
    TenantOrder { add: vec![member], ..TenantOrder::new(action) }
}

fn delete(pkey: u16) -> TenantOrder {
    TenantOrder::new(TenantAction::Delete(Selector::PKey(PKey(pkey))))
}

fn after(defined: &Partitions, mut tenants: Tenants, now: u64, orders: &[TenantOrder]) -> Tenants {
    for order in orders {
        let record = defined.with(&tenants).carry_out(order, Stamp(now)).unwrap();
        tenants.extend([Arc::new(record)]);
    }
    tenants
}

fn sorted(PortPKeys { mut keys, first }: PortPKeys) -> (Vec<PKey>, Option<PKey>) {
    keys.sort();
    (keys, first)
}

#[test]
fn a_clash_and_a_name_that_is_not_plain_text_are_refused() {
    let defined = file(FILE);
    let tenants = after(&defined, Tenants::default(), 0, &[create("a", 0x8100)]);
    let refusal = |name: &str, pkey| defined.with(&tenants).carry_out(&create(name, pkey), Stamp(0)).unwrap_err();
    for (name, pkey) in [("lab", 0x200), ("b", 0x10), ("b", 0x8011), ("Default", 0x200), ("b", 0xffff)] {
        assert!(matches!(refusal(name, pkey), TenantRefusal::InFile(_)), "{name} {pkey:#x}");
    }
    for (name, pkey) in [("a", 0x200), ("b", 0x100)] {
        assert_eq!(refusal(name, pkey).to_string(), "partition 0x0100 \"a\" exists already");
    }
    for name in ["", "0x1", "a b", "a:ALL=full;b", "a\n", "#a", "a\u{202e}", "-a", &"a".repeat(65)] {
        assert_eq!(refusal(name, 0x200), TenantRefusal::BadName, "{name:?}");
    }
    assert_eq!(refusal("b", 0x8000), TenantRefusal::BadPKey);
}

#[test]
fn the_last_tenant_to_ask_gets_index_0_and_gives_it_back() {
    let defined = file(FILE);
    let first = |orders: &[TenantOrder]| {
        defined.with(&after(&defined, Tenants::default(), 0, orders)).pkeys_of(hca(1), false).first.unwrap().0
    };
    assert_eq!(first(&[add(0x200, 1, false)]), 0x8010);
    assert_eq!(first(&[add(0x200, 1, true), add(0x100, 1, true), add(0x200, 2, true)]), 0x8100);
    assert_eq!(first(&[add(0x200, 1, true), add(0x100, 1, true), delete(0x100)]), 0x8200);
}

#[test]
fn an_order_that_changes_nothing_keeps_its_stamp() {
    let defined = Partitions::default();
    let tenants = after(&defined, Tenants::default(), 5, &[add(0x100, 1, true)]);
    assert_eq!(after(&defined, tenants.clone(), 9, &[add(0x100, 1, true)]), tenants);
}

#[test]
fn two_sms_that_were_apart_merge_to_the_latest_of_each_tenant_and_nothing_deleted_returns() {
    let defined = Partitions::default();
    let shared = after(&defined, Tenants::default(), 100, &[add(1, 1, false), add(2, 2, false), add(3, 3, false)]);
    let one = after(&defined, shared.clone(), 200, &[delete(1), add(3, 4, false)]);
    let other = after(&defined, shared, 300, &[add(2, 5, false), add(3, 6, false), add(4, 7, false)]);
    for (mut merged, second) in [(one.clone(), &other), (other.clone(), &one)] {
        merged.extend(second.records().cloned());
        let members = |guid| Vec::from_iter(merged.of_port(Guid(guid)).map(|(pkey, _)| pkey.0));
        assert_eq!([1, 2, 3, 4, 5, 6, 7].map(members), [&[][..], &[2], &[3], &[], &[2], &[3], &[4]]);
    }
}

#[test]
fn the_file_displaces_a_tenant_but_a_partition_that_was_found_on_the_fabric_does_not() {
    let tenants = after(&Partitions::default(), Tenants::default(), 0, &[add(0x10, 4, false), add(0x20, 4, false)]);
    let defined = file(FILE);
    assert_eq!(sorted(defined.with(&tenants).pkeys_of(hca(4), false)).0, [0x7fff, 0x8020].map(PKey));
    assert_eq!(Partitions::default().with(&tenants).new_clash_with(&defined).unwrap(), "partition 0x0010 \"t16\"");
    assert_eq!(defined.with(&tenants).new_clash_with(&defined), None);

    let held = Arc::new(PortPKeys { keys: [0x7fff, 0x8020, 0x8030].map(PKey).into(), first: Some(PKey(0x8020)) });
    let found = Partitions::inherit(&Partitions::default(), [(Guid(5), held)].into(), &[]);
    assert_eq!(sorted(found.with(&tenants).pkeys_of(hca(5), false)), ([0x7fff, 0x8030].map(PKey).into(), None));
    let refusal = found.with(&tenants).carry_out(&add(0x30, 4, false), Stamp(0));
    assert!(matches!(refusal, Err(TenantRefusal::Inherited(_))), "{refusal:?}");
}

fn files() -> [Partitions; 4] {
    let yaml = "version: 1\npartitions:\n- {name: 'a;b=c:ALL#', pkey: 0x12, members: [{full: [0x1]}]}\n";
    let keys = |keys: &[u16], first: Option<u16>| {
        Arc::new(PortPKeys { keys: keys.iter().copied().map(PKey).collect(), first: first.map(PKey) })
    };
    let by_port = [(1, keys(&[0xffff, 0x8010], Some(0x8010))), (2, keys(&[0x7fff, 0x13], None))];
    let by_port = BTreeMap::from(by_port.map(|(guid, keys)| (Guid(guid), keys)));
    let inherited = Partitions::inherit(&file(FILE), by_port, &file(FILE).groups());
    let of_yaml = parse_yaml(Path::new("a.yaml"), yaml.as_bytes()).unwrap().policy.partitions;
    [Partitions::default(), file(FILE), of_yaml, inherited]
}

fn order() -> impl Strategy<Value = TenantOrder> {
    (0x100..0x104u16, 1..6u64, any::<[bool; 4]>(), 0..16u8).prop_map(
        |(pkey, guid, [index0, full, ipoib, large], sl)| {
            let mut order = add(pkey, guid, index0);
            order.add[0].membership = Some(if full { TenantMembership::Full } else { TenantMembership::Limited });
            let (mtu, rate) = large.then_some((Mtu(5), Rate(17))).unzip();
            let settings =
                TenantSettings { ipoib: Some(ipoib), mtu, rate, sl: Some(Sl(sl)), ..TenantSettings::default() };
            TenantOrder { settings, ..order }
        },
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_export_gives_the_same_keys_and_groups(orders in prop::collection::vec(order(), 0..12), nth in 0..4usize) {
        let defined = &files()[nth];
        let tenants = after(defined, Tenants::default(), 0, &orders);
        let in_force = defined.with(&tenants);
        let text = in_force.export(&[Guid(9)]);
        let exported = file(&text);
        let others = [MemberPort::virtual_port(Guid(9)), MemberPort::physical(Guid(8), NodeType::Switch, true)];
        for port in (1..7).map(hca).chain(others) {
            prop_assert_eq!(sorted(exported.pkeys_of(port, true)), sorted(in_force.pkeys_of(port, true)), "{}", text);
        }
        let settings = Settings { qos: true, ..Settings::default() };
        let [mut got, mut wanted] = [exported.effective_groups(&settings), in_force.effective_groups(&settings)];
        got.sort_by_key(|group| group.mgid);
        wanted.sort_by_key(|group| group.mgid);
        prop_assert_eq!(got, wanted, "{}", text);
        for pkey in in_force.pkeys() {
            prop_assert_eq!(exported.sl(pkey), in_force.sl(pkey), "{}", text);
        }
    }
}

#[test]
fn only_the_removal_of_its_last_member_ends_a_tenant() {
    let order = || TenantOrder::new(TenantAction::CreateOrChange { name: "blue".into(), pkey: PKey(0x30) });
    let add = TenantOrder { add: vec![NewMember { guid: Guid(1), ..NewMember::default() }], ..order() };
    let remove = TenantOrder { remove: [Guid(1)].into(), deletes_if_empty: true, ..order() };
    let exists_after = |first: TenantOrder| {
        after(&Partitions::default(), Tenants::default(), 0, &[first, remove.clone()]).get(PKey(0x30)).is_some()
    };
    assert_eq!([exists_after(order()), exists_after(add)], [true, false]);
}
