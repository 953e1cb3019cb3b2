//! Subscriptions, and the Reports that they get.

use std::collections::BTreeMap;
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{
    AttributeId, Key, ManagementClass, Method, NodeDescription, PortState, ServiceLevel, Smp, TransactionId,
};
use weft_sa::limits::SUBSCRIPTIONS_PER_PORT;
use weft_sim::{Descriptor, Faults, Registration, Rmpp, Simulator};

use super::bench::Bench;
use super::fabrics::partitioned;
use super::layout::*;
use super::messages::*;
use crate::world::{AT_ONCE, SECOND, World};

const ANY: u128 = 0xffff;
const REPORT: u8 = 6;
const DEAD_SUBSCRIPTIONS: usize = 1024;

/// Subscribes, and returns the descriptor that the Reports come to.
fn listen(bench: &mut Bench, host: &str, wish: Request) -> Descriptor {
    bench.one(host, wish);
    let (port, class) = (bench.at(host), ManagementClass::SubnetAdministration);
    let descriptor = bench.fabric().open_device(port).unwrap();
    let methods = 1 << REPORT;
    let registration =
        Registration { queue_pair: QueuePair::Gsi, class, class_version: 2, methods, oui: 0, rmpp: Rmpp::Off };
    bench.fabric().register(descriptor, registration).unwrap();
    descriptor
}

fn receive(world: &World, listener: Descriptor) -> Option<Reply> {
    let Incoming::Mad { from, mad } = world.fabric().receive(listener).unwrap()? else { panic!("a timeout") };
    let report = Reply { peer: from, mad };
    assert_eq!((report.method(), report.attribute()), (REPORT, 0x02));
    Some(report)
}

fn acknowledge(world: &World, listener: Descriptor, report: &Reply) {
    let mut mad = report.mad.clone();
    mad[3] = 0x86;
    world.fabric().send(listener, &Outgoing { to: report.peer, mad, timeout: Duration::ZERO, retries: 0 }).unwrap();
}

/// The notices that come within `time`, without repeats. Each Report is answered.
fn notices(bench: &mut Bench, listener: Descriptor, time: Duration) -> Vec<Record> {
    let mut reports: Vec<Reply> = Vec::new();
    bench.run_until(time, |world| {
        while let Some(report) = receive(world, listener) {
            acknowledge(world, listener, &report);
            reports.push(report);
        }
        false
    });
    reports.dedup_by_key(|report| report.transaction());
    reports.iter().map(Reply::record).collect()
}

/// The trap number and the GID of each notice that comes at once.
fn news(bench: &mut Bench, listener: Descriptor) -> Vec<[u128; 2]> {
    notices(bench, listener, AT_ONCE).iter().map(|it| it.all([notice::TRAP, notice::GID])).collect()
}

/// Creates and deletes `count` groups, and returns the news that this makes.
fn churn(bench: &Bench, count: u128) -> Vec<[u128; 2]> {
    let gid = bench.gid("H1");
    for number in 0..count {
        bench.ask_instantly("H1", create(group(number), gid, 1)).record();
        bench.ask_instantly("H1", leave(group(number), gid, 1)).record();
    }
    (0..count).flat_map(|number| [[66, group(number)], [67, group(number)]]).collect()
}

#[test]
fn the_manager_reports_ports_and_groups_that_come_and_go() {
    let mut bench = Bench::running();
    let (listener, gid) = (listen(&mut bench, "H5", subscribe(ANY).with(inform::PRODUCER, 4)), bench.gid("H9"));
    bench.one("H9", create(group(1), gid, 1));
    bench.with_port("H9", 1, Simulator::unplug);
    let mut all = notices(&mut bench, listener, AT_ONCE);
    bench.with_port("H9", 1, Simulator::plug);
    all.extend(notices(&mut bench, listener, 30 * SECOND));

    let subjects = Vec::from_iter(all.iter().map(|it| it.all([notice::TRAP, notice::GID])));
    assert_eq!(subjects, [[66, group(1)], [65, gid], [67, group(1)], [64, gid]]);
    let origin = [notice::IS_GENERIC, notice::TYPE, notice::PRODUCER, notice::ISSUER_LID, notice::ISSUER_GID];
    assert!(all.iter().all(|it| it.all(origin) == [1, 3, 4, bench.lid("H0"), bench.gid("H0")]), "{all:?}");
}

#[test]
fn a_port_is_reported_in_service_once_it_is_active_and_has_paths() {
    let mut bench = Bench::running();
    let listener = listen(&mut bench, "H5", subscribe(64).with(inform::TYPE, 3).with(inform::PRODUCER, 4));
    bench.with_node("H9", Simulator::reboot);
    assert!(bench.run_until(AT_ONCE, |world| receive(world, listener).is_some()));
    assert_eq!([bench.info("H9", 1).state(), bench.info("S2", 2).state()], [PortState::Active; 2]);
    assert_eq!(bench.ask_instantly("H5", path_between(bench.gid("H5"), bench.gid("H9"))).status(), 0);
}

#[test]
fn trap_144_is_forwarded_once_the_records_show_the_change() {
    let mut bench = Bench::running();
    let listener = listen(&mut bench, "H5", subscribe(144).with(inform::TYPE, 4).with(inform::PRODUCER, 1));
    let port = bench.at("H9");
    bench.fabric().set_description(port.node, NodeDescription::new("target"));
    let mut report = None;
    bench.run_until(AT_ONCE, |world| {
        report = receive(world, listener);
        report.is_some()
    });
    let origin = report.unwrap().record().all([notice::TRAP, notice::ISSUER_LID, notice::ISSUER_GID]);
    assert_eq!(origin, [144, bench.lid(port), bench.gid(port)]);
    let node = bench.ask_instantly("H5", Request::new(GET, NODE).with(LID, bench.lid(port))).record();
    assert_eq!(&node.0[44..51], b"target\0");
}

#[test]
fn reports_go_to_the_queue_pair_that_subscribed_until_it_cancels() {
    let bench = Bench::running();
    let own = Address { queue_pair_number: 0x4a7, service_level: ServiceLevel(2), ..bench.address_of("H5") };
    let due = || bench.managers[0].host.administrator.tick(bench.now());
    bench.inject(own, subscribe(ANY).bytes(1)).unwrap().record();
    churn(&bench, 1);
    let reports = due();
    assert_eq!(Vec::from_iter(reports.iter().map(|it| (it.to, it.mad[3]))), [(own, REPORT)]);
    assert!(!reports[0].timeout.is_zero() && reports[0].retries > 0);

    let cancel = subscribe(ANY).with(inform::SUBSCRIBE, 0).with(inform::QPN, 0x4a7);
    bench.inject(own, cancel.bytes(2)).unwrap().record();
    let mut response = reports[0].mad.clone();
    response[3] = 0x86;
    assert!(bench.inject(own, response).is_none());
    assert_eq!(due(), []);
    assert_eq!(bench.inject(own, cancel.bytes(3)).unwrap().status(), INVALID);
}

#[test]
fn a_subscription_filters_by_trap_type_producer_and_subject() {
    let mut bench = Bench::running();
    let ([first, second], lid) = (["H9", "H20"].map(|host| bench.gid(host)), bench.lid("H20"));
    let wishes = [
        (subscribe(65), vec![first, second]),
        (subscribe(64), vec![]),
        (subscribe(65).with(inform::TYPE, 4), vec![]),
        (subscribe(65).with(inform::PRODUCER, 1), vec![]),
        (subscribe(65).with(inform::IS_GENERIC, 0), vec![]),
        (subscribe(65).with(inform::GID, first), vec![first]),
        (subscribe(65).with(inform::FIRST_LID, lid), vec![second]),
        (subscribe(65).with(inform::FIRST_LID, lid - 1).with(inform::LAST_LID, lid + 1), vec![second]),
    ];
    let listeners = (1..).zip(wishes).map(|(host, (wish, gids))| (listen(&mut bench, &format!("H{host}"), wish), gids));
    let listeners = Vec::from_iter(listeners);
    ["H9", "H20"].into_iter().for_each(|host| bench.with_port(host, 1, Simulator::unplug));
    for (number, (listener, gids)) in listeners.into_iter().enumerate() {
        let mut subjects = Vec::from_iter(news(&mut bench, listener).into_iter().map(|[_, gid]| gid));
        subjects.sort();
        assert_eq!(subjects, gids, "wish {number}");
    }
    bench.assert_refused("H1", subscribe(65).with(inform::GID, first + 7), INVALID);
    bench.assert_refused("H1", subscribe(65).with(inform::SUBSCRIBE, 2), INVALID);
}

#[test]
fn a_report_is_sent_again_until_it_is_answered_and_the_next_one_waits() {
    let mut bench = Bench::running();
    let listener = listen(&mut bench, "H5", subscribe(ANY));
    let (expected, mut copies, mut seen) = (churn(&bench, 1), BTreeMap::new(), Vec::new());
    bench.run_until(10 * SECOND, |world| {
        if let Some(report) = receive(world, listener) {
            seen.push(report.record().all([notice::TRAP, notice::GID]));
            if *copies.entry(report.transaction()).and_modify(|count| *count += 1).or_insert(1) == 3 {
                acknowledge(world, listener, &report);
            }
        }
        false
    });
    assert_eq!(seen, [[expected[0]; 3], [expected[1]; 3]].concat());
}

#[test]
fn reports_keep_their_order_under_loss() {
    let mut bench = Bench::running();
    let listener = listen(&mut bench, "H5", subscribe(ANY));
    bench.fabric().set_faults(Faults { loss: 0.1, duplication: 0.1, ..Faults::default() });
    let expected = churn(&bench, 50);
    let found = notices(&mut bench, listener, 30 * SECOND);
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.all([notice::TRAP, notice::GID]))), expected);
}

#[test]
fn a_dead_subscriber_holds_up_nobody() {
    let mut bench = Bench::running();
    bench.one("H2", subscribe(ANY));
    let listener = listen(&mut bench, "H5", subscribe(ANY));
    let expected = churn(&bench, 20);
    assert_eq!(news(&mut bench, listener), expected);
}

/// Each restart of a subscribing daemon leaves a subscription with a queue pair that is gone.
#[test]
fn nor_do_more_dead_subscribers_than_there_can_be_reports_in_flight() {
    let mut bench = Bench::on(shapes::fat_tree2(24));
    for number in 0..DEAD_SUBSCRIPTIONS {
        let host = format!("H{}", 31 + number / 4);
        let from = Address { queue_pair_number: 0x100 + number as u32, ..bench.address_of(host.as_str()) };
        bench.inject(from, subscribe(ANY).bytes(1)).unwrap().record();
    }
    let listener = listen(&mut bench, "H30", subscribe(ANY));
    // The first notices show who is dead.
    churn(&bench, 1);
    assert_eq!(notices(&mut bench, listener, 10 * SECOND).len(), 2);
    let expected = churn(&bench, 20);
    assert_eq!(news(&mut bench, listener), expected);
}

/// The kernel lets the SA wait for only 16 responses, and the dead subscribers' turns come first.
fn behind_24_dead_subscribers() -> (Bench, Descriptor) {
    let mut bench = Bench::running();
    (1..=24).for_each(|host| _ = bench.one(format!("H{host}").as_str(), subscribe(ANY)));
    let listener = listen(&mut bench, "H30", subscribe(ANY));
    (bench, listener)
}

#[test]
fn nor_do_subscribers_that_are_not_yet_known_to_be_dead() {
    let (mut bench, listener) = behind_24_dead_subscribers();
    for _ in 0..10 {
        let expected = churn(&bench, 20);
        assert_eq!(news(&mut bench, listener), expected);
        bench.run_for(SECOND);
    }
}

#[test]
fn a_subscriber_that_misses_a_quick_try_gets_the_same_report_again() {
    let (mut bench, listener) = behind_24_dead_subscribers();
    let expected = churn(&bench, 1);
    bench.run_for(AT_ONCE);
    let missed = receive(&bench, listener).unwrap();
    let mut again = None;
    bench.run_until(3 * SECOND, |world| {
        again = receive(world, listener);
        again.is_some()
    });
    let again = again.unwrap();
    assert_eq!(
        (again.transaction(), again.record().all([notice::TRAP, notice::GID])),
        (missed.transaction(), expected[0])
    );
    acknowledge(&bench, listener, &again);
    assert_eq!(news(&mut bench, listener), expected[1..]);
}

#[test]
fn nor_do_ports_with_many_subscriptions_that_take_their_time() {
    let mut bench = Bench::running();
    for number in 0..DEAD_SUBSCRIPTIONS {
        let host = format!("H{}", 10 + number / SUBSCRIPTIONS_PER_PORT);
        let from = Address { queue_pair_number: 0x100 + number as u32, ..bench.address_of(host.as_str()) };
        bench.inject(from, subscribe(ANY).bytes(1)).unwrap().record();
    }
    let listener = listen(&mut bench, "H30", subscribe(ANY));
    let expected = churn(&bench, 20);
    assert_eq!(news(&mut bench, listener), expected);
}

#[test]
fn a_report_of_a_bad_m_key_does_not_hold_that_key() {
    let mut bench =
        Bench::with(Settings { m_key: Some(Key(0x5ec2e7)), m_key_protection_level: 2, ..Settings::default() });
    let listener = listen(&mut bench, "H5", subscribe(256).trusted());
    let (port, to) = (bench.at("H9"), Address::smi(bench.port_info("H6").lid()));
    let tool = bench.fabric().open_client(port, QueuePair::Smi).unwrap();
    let request = *Smp::lid_routed(Method::Get, AttributeId::NodeInfo, 0, TransactionId(1)).set_m_key(Key(0x7777));
    bench.fabric().send(tool, &Outgoing { to, mad: request.0.to_vec(), timeout: AT_ONCE, retries: 0 }).unwrap();
    let reports = notices(&mut bench, listener, SECOND);
    assert_eq!(Vec::from_iter(reports.iter().map(|it| (it.get(notice::TRAP), &it.0[24..32]))), [(256, &[0; 8][..])]);
}

#[test]
fn key_violations_are_reported_only_to_trusted_subscribers() {
    let mut bench = Bench::running();
    (256..=259).for_each(|trap| bench.assert_refused("H6", subscribe(trap), INVALID));
    let (trusted, untrusted) =
        (listen(&mut bench, "H5", subscribe(ANY).trusted()), listen(&mut bench, "H6", subscribe(ANY)));
    let (port, to) = (bench.at("H9"), Address::smi(bench.port_info("H0").lid()));
    let agent = bench.fabric().open_client(port, QueuePair::Smi).unwrap();
    // Only the manager issues trap 65, so it is not passed on from a port.
    for number in [256, 257, 258, 259, 65, 129] {
        let mut payload = Record(vec![0; 64]);
        let fields = [notice::IS_GENERIC, notice::TYPE, notice::PRODUCER, notice::TRAP, notice::ISSUER_LID];
        fields.into_iter().zip([1, 2, 1, number, bench.lid("H9")]).for_each(|(field, value)| payload.set(field, value));
        let mut trap = Smp::lid_routed(Method::Trap, AttributeId::Notice, 0, TransactionId(number as u64));
        let mad = trap.set_payload(&payload.0.try_into().unwrap()).0.to_vec();
        bench.fabric().send(agent, &Outgoing { to, mad, timeout: Duration::ZERO, retries: 0 }).unwrap();
        bench.run_for(SECOND / 1000);
    }
    let mut traps = |listener| Vec::from_iter(news(&mut bench, listener).into_iter().map(|[trap, _]| trap));
    assert_eq!((traps(trusted), traps(untrusted)), (vec![256, 257, 258, 259, 129], vec![129]));
}

#[test]
fn a_subscriber_hears_only_of_its_own_partitions() {
    let mut bench = partitioned();
    let [insider, outsider] =
        ["H3", "H5"].map(|host| listen(&mut bench, host, subscribe(ANY).with(inform::PRODUCER, 4)));
    let [first, second, open] = ["H1", "H2", "H6"].map(|host| bench.gid(host));
    bench.one("H1", create(group(1), first, 1).with(member::PKEY, 0x8001));
    for host in ["H2", "H4", "H6"] {
        bench.with_port(host, 1, Simulator::unplug);
        bench.run_for(AT_ONCE / 10);
    }
    assert_eq!(news(&mut bench, insider), [[66, group(1)], [65, second], [65, open]]);
    assert_eq!(news(&mut bench, outsider), [[65, open]]);
}

#[test]
fn subscriptions_outlast_an_absence_unless_the_setting_drops_them() {
    for drop_event_subscriptions in [false, true] {
        let mut bench = Bench::with(Settings { drop_event_subscriptions, ..Settings::default() });
        let listener = listen(&mut bench, "H5", subscribe(66));
        for event in [Simulator::unplug, Simulator::plug] {
            bench.with_port("H5", 1, event);
            bench.settle();
        }
        churn(&bench, 1);
        let kept = usize::from(!drop_event_subscriptions);
        assert_eq!((news(&mut bench, listener).len(), bench.list("H0", table(INFORM_INFO_RECORD)).len()), (kept, kept));
    }
}
