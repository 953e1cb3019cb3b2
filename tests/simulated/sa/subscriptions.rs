//! InformInfo subscriptions, and the Reports that subscribers get.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::transport::{Address, Outgoing, QueuePair};
use weft_mad::{AttributeId, Key, Method, NodeDescription, PortState, Sl, Smp, TransactionId};
use weft_sa::limits::SUBSCRIPTIONS_PER_PORT;
use weft_sim::{Descriptor, Faults, Simulator};

use super::fabrics::partitioned;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::sa::reports::*;
use crate::harness::{AT_ONCE, SECOND};

const ANY: u128 = 0xffff;
const DEAD_SUBSCRIPTIONS: usize = 1024;

/// Subscribes, and returns the descriptor that the Reports come to.
fn listen(world: &mut SaWorld, host: &str, subscription: Request) -> Descriptor {
    world.query_record(host, subscription);
    open_listener(world, world.end_port(host))
}

/// Creates and deletes `count` groups, and returns the trap numbers and MGIDs of the notices that this must cause.
fn churn(world: &SaWorld, count: u128) -> Vec<[u128; 2]> {
    let gid = world.gid("H1");
    for number in 0..count {
        world.query_instantly("H1", create_group(test_mgid(number), gid, 1)).record();
        world.query_instantly("H1", leave(test_mgid(number), gid, 1)).record();
    }
    (0..count).flat_map(|number| [[66, test_mgid(number)], [67, test_mgid(number)]]).collect()
}

#[test]
fn the_sm_reports_ports_and_groups_that_come_and_go() {
    let mut world = SaWorld::running();
    let listener = listen(&mut world, "H5", subscribe(ANY).with(inform::PRODUCER, 4));
    let gid = world.gid("H9");
    world.query_record("H9", create_group(test_mgid(1), gid, 1));
    world.with_port("H9", 1, Simulator::unplug);
    let mut all = notices(&mut world, listener, AT_ONCE);
    world.with_port("H9", 1, Simulator::plug);
    all.extend(notices(&mut world, listener, 30 * SECOND));

    let subjects = Vec::from_iter(all.iter().map(|it| it.get_all([notice::TRAP, notice::GID])));
    assert_eq!(subjects, [[66, test_mgid(1)], [65, gid], [67, test_mgid(1)], [64, gid]]);
    let origin = [notice::IS_GENERIC, notice::TYPE, notice::PRODUCER, notice::ISSUER_LID, notice::ISSUER_GID];
    assert!(all.iter().all(|it| it.get_all(origin) == [1, 3, 4, world.lid("H0"), world.gid("H0")]), "{all:?}");
}

#[test]
fn a_port_is_reported_in_service_once_it_is_active_and_has_paths() {
    let mut world = SaWorld::running();
    let listener = listen(&mut world, "H5", subscribe(64).with(inform::TYPE, 3).with(inform::PRODUCER, 4));
    world.with_node("H9", Simulator::reboot);
    assert!(world.run_until(AT_ONCE, |world| receive(world, listener).is_some()));
    assert_eq!([world.port_info("H9", 1).state(), world.port_info("S2", 2).state()], [PortState::Active; 2]);
    assert_eq!(world.query_instantly("H5", path_between(world.gid("H5"), world.gid("H9"))).status(), 0);
}

#[test]
fn trap_144_is_forwarded_once_the_records_show_the_change() {
    let mut world = SaWorld::running();
    let listener = listen(&mut world, "H5", subscribe(144).with(inform::TYPE, 4).with(inform::PRODUCER, 1));
    let port = world.end_port("H9");
    world.fabric().set_description(port.node, NodeDescription::new("target"));
    let mut report = None;
    world.run_until(AT_ONCE, |world| {
        report = receive(world, listener);
        report.is_some()
    });
    let origin = report.unwrap().record().get_all([notice::TRAP, notice::ISSUER_LID, notice::ISSUER_GID]);
    assert_eq!(origin, [144, world.lid(port), world.gid(port)]);
    let node = world.query_instantly("H5", Request::new(GET, NODE).with(LID, world.lid(port))).record();
    assert_eq!(&node.0[44..51], b"target\0");
}

#[test]
fn reports_go_to_the_queue_pair_that_subscribed_until_it_cancels() {
    let world = SaWorld::running();
    let own = Address { queue_pair_number: 0x4a7, service_level: Sl(2), ..world.address_of("H5") };
    let due = || world.sms[0].runtime.sa.tick(world.now());
    world.inject(own, subscribe(ANY).bytes(1)).unwrap().record();
    churn(&world, 1);
    let reports = due();
    assert_eq!(Vec::from_iter(reports.iter().map(|it| (it.to, it.mad[3]))), [(own, REPORT)]);
    assert!(!reports[0].timeout.is_zero() && reports[0].retries > 0);

    let cancel = subscribe(ANY).with(inform::SUBSCRIBE, 0).with(inform::QPN, 0x4a7);
    world.inject(own, cancel.bytes(2)).unwrap().record();
    let mut response = reports[0].mad.clone();
    response[3] = 0x86;
    assert!(world.inject(own, response).is_none());
    assert_eq!(due(), []);
    assert_eq!(world.inject(own, cancel.bytes(3)).unwrap().status(), INVALID);
}

#[test]
fn a_subscription_filters_by_trap_type_producer_and_subject() {
    let mut world = SaWorld::running();
    let [first, second] = ["H9", "H20"].map(|host| world.gid(host));
    let lid = world.lid("H20");
    let subscriptions = [
        (subscribe(65), vec![first, second]),
        (subscribe(64), vec![]),
        (subscribe(65).with(inform::TYPE, 4), vec![]),
        (subscribe(65).with(inform::PRODUCER, 1), vec![]),
        (subscribe(65).with(inform::IS_GENERIC, 0), vec![]),
        (subscribe(65).with(inform::GID, first), vec![first]),
        (subscribe(65).with(inform::FIRST_LID, lid), vec![second]),
        (subscribe(65).with(inform::FIRST_LID, lid - 1).with(inform::LAST_LID, lid + 1), vec![second]),
    ];
    let listeners = (1..)
        .zip(subscriptions)
        .map(|(host, (subscription, gids))| (listen(&mut world, &format!("H{host}"), subscription), gids));
    let listeners = Vec::from_iter(listeners);
    for host in ["H9", "H20"] {
        world.with_port(host, 1, Simulator::unplug);
    }
    for (number, (listener, gids)) in listeners.into_iter().enumerate() {
        let mut subjects = Vec::from_iter(prompt_notices(&mut world, listener).into_iter().map(|[_, gid]| gid));
        subjects.sort();
        assert_eq!(subjects, gids, "wish {number}");
    }
    world.assert_refused("H1", subscribe(65).with(inform::GID, first + 7), INVALID);
    world.assert_refused("H1", subscribe(65).with(inform::SUBSCRIBE, 2), INVALID);
}

#[test]
fn a_report_is_sent_again_until_it_is_answered_and_the_next_one_waits() {
    let mut world = SaWorld::running();
    let listener = listen(&mut world, "H5", subscribe(ANY));
    let expected = churn(&world, 1);
    let mut copies = BTreeMap::new();
    let mut seen = Vec::new();
    world.run_until(10 * SECOND, |world| {
        if let Some(report) = receive(world, listener) {
            seen.push(report.record().get_all([notice::TRAP, notice::GID]));
            let copy_count = copies.entry(report.transaction()).or_insert(0);
            *copy_count += 1;
            if *copy_count == 3 {
                acknowledge(world, listener, &report);
            }
        }
        false
    });
    assert_eq!(seen, [[expected[0]; 3], [expected[1]; 3]].concat());
}

#[test]
fn reports_keep_their_order_under_loss() {
    let mut world = SaWorld::running();
    let listener = listen(&mut world, "H5", subscribe(ANY));
    world.fabric().set_faults(Faults { loss: 0.1, duplication: 0.1, ..Faults::default() });
    let expected = churn(&world, 50);
    let found = notices(&mut world, listener, 30 * SECOND);
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.get_all([notice::TRAP, notice::GID]))), expected);
}

#[test]
fn a_dead_subscriber_holds_up_nobody() {
    let mut world = SaWorld::running();
    world.query_record("H2", subscribe(ANY));
    let listener = listen(&mut world, "H5", subscribe(ANY));
    let expected = churn(&world, 20);
    assert_eq!(prompt_notices(&mut world, listener), expected);
}

/// Each restart of a subscribing daemon leaves a subscription with a queue pair that is gone.
#[test]
fn more_dead_subscribers_than_reports_in_flight_hold_up_nobody() {
    let mut world = SaWorld::running_on(shapes::fat_tree2(24));
    for number in 0..DEAD_SUBSCRIPTIONS {
        let host = format!("H{}", 31 + number / 4);
        let from = Address { queue_pair_number: 0x100 + number as u32, ..world.address_of(host.as_str()) };
        world.inject(from, subscribe(ANY).bytes(1)).unwrap().record();
    }
    let listener = listen(&mut world, "H30", subscribe(ANY));
    // The first notices show the SA which subscribers are dead.
    churn(&world, 1);
    assert_eq!(notices(&mut world, listener, 10 * SECOND).len(), 2);
    let expected = churn(&world, 20);
    assert_eq!(prompt_notices(&mut world, listener), expected);
}

/// The kernel lets the SA wait for only 16 responses, and the Reports to the dead subscribers are sent first.
fn behind_24_dead_subscribers() -> (SaWorld, Descriptor) {
    let mut world = SaWorld::running();
    for host in 1..=24 {
        world.query_record(format!("H{host}").as_str(), subscribe(ANY));
    }
    let listener = listen(&mut world, "H30", subscribe(ANY));
    (world, listener)
}

#[test]
fn subscribers_that_are_not_yet_known_to_be_dead_hold_up_nobody() {
    let (mut world, listener) = behind_24_dead_subscribers();
    for _ in 0..10 {
        let expected = churn(&world, 20);
        assert_eq!(prompt_notices(&mut world, listener), expected);
        world.run_for(SECOND);
    }
}

#[test]
fn a_subscriber_that_misses_a_quick_try_gets_the_same_report_again() {
    let (mut world, listener) = behind_24_dead_subscribers();
    let expected = churn(&world, 1);
    world.run_for(AT_ONCE);
    let missed = receive(&world, listener).unwrap();
    let mut again = None;
    world.run_until(3 * SECOND, |world| {
        again = receive(world, listener);
        again.is_some()
    });
    let again = again.unwrap();
    assert_eq!(
        (again.transaction(), again.record().get_all([notice::TRAP, notice::GID])),
        (missed.transaction(), expected[0])
    );
    acknowledge(&world, listener, &again);
    assert_eq!(prompt_notices(&mut world, listener), expected[1..]);
}

#[test]
fn slow_ports_with_many_subscriptions_hold_up_nobody() {
    let mut world = SaWorld::running();
    for number in 0..DEAD_SUBSCRIPTIONS {
        let host = format!("H{}", 10 + number / SUBSCRIPTIONS_PER_PORT);
        let from = Address { queue_pair_number: 0x100 + number as u32, ..world.address_of(host.as_str()) };
        world.inject(from, subscribe(ANY).bytes(1)).unwrap().record();
    }
    let listener = listen(&mut world, "H30", subscribe(ANY));
    let expected = churn(&world, 20);
    assert_eq!(prompt_notices(&mut world, listener), expected);
}

#[test]
fn a_report_of_a_bad_m_key_does_not_hold_that_key() {
    let mut world = SaWorld::running_with(Settings {
        m_key: Some(Key(0x5ec2e7)),
        m_key_protection_level: 2,
        ..Settings::default()
    });
    let listener = listen(&mut world, "H5", subscribe(256).trusted());
    let port = world.end_port("H9");
    let to = Address::smi(world.port_info_at("H6").lid());
    let tool = world.fabric().open_client(port, QueuePair::Smi).unwrap();
    let request = *Smp::lid_routed(Method::Get, AttributeId::NodeInfo, 0, TransactionId(1)).set_m_key(Key(0x7777));
    world.fabric().send(tool, &Outgoing { to, mad: request.0.to_vec(), timeout: AT_ONCE, retries: 0 }).unwrap();
    let reports = notices(&mut world, listener, SECOND);
    assert_eq!(Vec::from_iter(reports.iter().map(|it| (it.get(notice::TRAP), &it.0[24..32]))), [(256, &[0; 8][..])]);
}

#[test]
fn key_violations_are_reported_only_to_trusted_subscribers() {
    let mut world = SaWorld::running();
    for trap in 256..=259 {
        world.assert_refused("H6", subscribe(trap), INVALID);
    }
    let trusted = listen(&mut world, "H5", subscribe(ANY).trusted());
    let untrusted = listen(&mut world, "H6", subscribe(ANY));
    let port = world.end_port("H9");
    let to = Address::smi(world.port_info_at("H0").lid());
    let sma = world.fabric().open_client(port, QueuePair::Smi).unwrap();
    // Only the SM issues trap 65, so the SA does not forward one that comes from a port.
    for number in [256, 257, 258, 259, 65, 129] {
        let mut payload = Record(vec![0; 64]);
        let fields = [notice::IS_GENERIC, notice::TYPE, notice::PRODUCER, notice::TRAP, notice::ISSUER_LID];
        for (field, value) in fields.into_iter().zip([1, 2, 1, number, world.lid("H9")]) {
            payload.set(field, value);
        }
        let mut trap = Smp::lid_routed(Method::Trap, AttributeId::Notice, 0, TransactionId(number as u64));
        let mad = trap.set_payload(&payload.0.try_into().unwrap()).0.to_vec();
        world.fabric().send(sma, &Outgoing { to, mad, timeout: Duration::ZERO, retries: 0 }).unwrap();
        world.run_for(SECOND / 1000);
    }
    let mut traps = |listener| Vec::from_iter(prompt_notices(&mut world, listener).into_iter().map(|[trap, _]| trap));
    assert_eq!((traps(trusted), traps(untrusted)), (vec![256, 257, 258, 259, 129], vec![129]));
}

#[test]
fn a_subscriber_hears_only_of_its_own_partitions() {
    let mut world = partitioned();
    let [insider, outsider] =
        ["H3", "H5"].map(|host| listen(&mut world, host, subscribe(ANY).with(inform::PRODUCER, 4)));
    let [first, second, open] = ["H1", "H2", "H6"].map(|host| world.gid(host));
    world.query_record("H1", create_group(test_mgid(1), first, 1).with(member::PKEY, 0x8001));
    for host in ["H2", "H4", "H6"] {
        world.with_port(host, 1, Simulator::unplug);
        world.run_for(AT_ONCE / 10);
    }
    assert_eq!(prompt_notices(&mut world, insider), [[66, test_mgid(1)], [65, second], [65, open]]);
    assert_eq!(prompt_notices(&mut world, outsider), [[65, open]]);
}

#[test]
fn subscriptions_outlast_an_absence_unless_the_setting_drops_them() {
    for drop_event_subscriptions in [false, true] {
        let mut world = SaWorld::running_with(Settings { drop_event_subscriptions, ..Settings::default() });
        let listener = listen(&mut world, "H5", subscribe(66));
        for event in [Simulator::unplug, Simulator::plug] {
            world.with_port("H5", 1, event);
            world.settle();
        }
        churn(&world, 1);
        let kept = usize::from(!drop_event_subscriptions);
        assert_eq!(
            (prompt_notices(&mut world, listener).len(), world.query_table("H0", get_table(INFORM_INFO_RECORD)).len()),
            (kept, kept)
        );
    }
}
