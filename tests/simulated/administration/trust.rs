//! What a port may see, change and hold.

use weft_config::Settings;
use weft_fabric::shapes;
use weft_mad::Key;
use weft_mad::transport::Address;
use weft_sa::limits::*;
use weft_sim::Simulator;

use super::bench::Bench;
use super::fabrics::partitioned;
use super::layout::*;
use super::messages::*;
use crate::world::SECOND;

const M_KEY: Field = field(0x8, 4, 0, 64);

#[test]
fn an_m_key_shows_only_with_the_sa_key_and_cannot_be_guessed() {
    let mut bench = Bench::with(Settings { m_key: Some(Key(0x5ec2e7)), sa_key: Key(0x5a), ..Settings::default() });
    let request = Request::new(GET, PORT_INFO).with(LID, bench.lid("H9"));
    assert_eq!(bench.one("H1", Request { key: 0x5a, ..request.clone() }).get(M_KEY), 0x5ec2e7);
    assert_eq!(bench.one("H1", request.clone()).get(M_KEY), 0);
    assert_eq!(bench.ask("H1", request.with(M_KEY, 0x5ec2e7)).status(), NO_RECORDS);
}

#[test]
fn an_sa_key_that_everyone_knows_shows_no_m_key() {
    for key in [1, 1 << 56] {
        let mut bench = Bench::with(Settings { m_key: Some(Key(0x5ec2e7)), sa_key: Key(key), ..Settings::default() });
        let request = Request { key, ..Request::new(GET, PORT_INFO).with(LID, bench.lid("H9")) };
        assert_eq!(bench.one("H1", request.clone()).get(M_KEY), 0);
        assert_eq!(bench.ask("H1", request.with(M_KEY, 0x5ec2e7)).status(), NO_RECORDS);
    }
}

#[test]
fn service_keys_queue_pairs_members_and_pkey_tables_show_only_with_the_sa_key() {
    let mut bench = Bench::running();
    let [first, second] = ["H1", "H2"].map(|host| bench.gid(host));
    bench.one("H1", offer(7, first).with(service::KEY, 0x5ec2e7));
    bench.one("H1", subscribe(64));
    bench.one("H1", join(BROADCAST, first, 1));
    bench.one("H1", join(BROADCAST, second, 2).trusted());
    let mut shown = |request: Request, fields: &[Field]| {
        [request.clone().trusted(), request].map(|request| {
            let records = bench.list("H9", request);
            Vec::from_iter(records.iter().flat_map(|record| fields.iter().map(|&field| record.get(field))))
        })
    };
    assert_eq!(shown(table(SERVICE), &[service::KEY]), [[0x5ec2e7], [0]]);
    assert_eq!(
        shown(table(INFORM_INFO_RECORD), &[inform::SUBSCRIBER_GID, inform::SUBSCRIBER_QPN]),
        [[first, 1], [first, 0]]
    );
    let hidden = [member::PORT_GID, member::JOIN_STATE, member::PROXY_JOIN];
    assert_eq!(shown(table(MC_MEMBER), &hidden), [vec![first, 1, 0, second, 2, 1], vec![0; 3]]);
    assert_eq!(shown(table(MC_MEMBER).with(member::PORT_GID, second), &hidden), [[second, 2, 1], [0; 3]]);
    bench.assert_refused("H9", table(PKEY_TABLE), INVALID);
}

#[test]
fn a_port_sees_only_those_with_which_it_shares_a_partition() {
    let mut bench = partitioned();
    let (hidden, gid) = (bench.lid("H5"), bench.gid("H5"));
    bench.one("H5", create(group(1), gid, 1).with(member::PKEY, 0x8002));
    bench.one("H5", subscribe(64));
    let mut requests =
        Vec::from([NODE, PORT_INFO, LINK, GUID_INFO, SL_TO_VL, VL_ARBITRATION].map(|it| table(it).with(LID, hidden)));
    requests.extend([
        table(LINK).with(field(0x8, 4, 0, 16), hidden),
        table(PATH).with(path::SLID, hidden),
        table(PATH).with(path::DLID, hidden),
        path_between(bench.gid("H0"), gid),
        table(PATH).with(path::DGID, group(1)),
        table(MC_MEMBER).with(member::MGID, group(1)),
        table(INFORM_INFO_RECORD),
    ]);
    for request in requests {
        let is_shown = ["H5", "H0", "H1"].map(|host| !bench.list(host, request.clone()).is_empty());
        assert_eq!(is_shown, [true, true, false], "{request:x?}");
    }
    assert!(bench.list("H1", table(NODE)).iter().all(|node| node.get(LID) != hidden));
}

#[test]
fn only_a_trusted_port_changes_what_another_has_registered() {
    let mut bench = Bench::running();
    let (gid, lid, guest) = (bench.gid("H1"), bench.lid("H1"), LINK_LOCAL | spare_guid(1));
    let of_group = offer(8, group(1));
    for request in
        [alias(lid, 1, spare_guid(1)), create(group(1), gid, 1), offer(7, gid), offer(7, guest), of_group.clone()]
    {
        bench.one("H1", request);
    }
    let named = bench.one("H1", create(0, gid, 1)).get(member::MGID);
    let changes = [
        (join(BROADCAST, gid, 1), INVALID),
        (join(BROADCAST, guest, 1), INVALID),
        (join(group(1), gid, 2), INVALID),
        (create(group(2), gid, 1), INVALID),
        (leave(group(1), gid, 1), INVALID),
        (leave(named, gid, 1), INVALID),
        (offer(9, gid), DENIED),
        (offer(7, gid).with(service::FIRST_BYTE, 1), DENIED),
        (offer(7, gid).method(DELETE), DENIED),
        (offer(7, guest).method(DELETE), DENIED),
        (of_group.method(DELETE), DENIED),
        (alias(lid, 2, 0), DENIED),
        (alias(lid, 2, 0).method(DELETE), DENIED),
    ];
    for (request, status) in changes {
        bench.assert_refused("H2", request.clone(), status);
        let before = bench.registrations();
        bench.one("H2", request.clone().trusted());
        assert_ne!(bench.registrations(), before, "{request:x?}");
    }
    // What it did for another port with the key, it cannot undo without.
    bench.assert_refused("H2", leave(BROADCAST, gid, 1), INVALID);
    let (named, third) = (bench.one("H1", create(0, gid, 1)).get(member::MGID), bench.gid("H3"));
    bench.one("H2", join(named, third, 1).trusted());
    bench.assert_refused("H2", leave(named, third, 1), INVALID);
    bench.one("H1", subscribe(64));
    bench.assert_refused("H2", subscribe(64).with(inform::SUBSCRIBE, 0).with(inform::QPN, 1), INVALID);
}

#[test]
fn the_service_of_a_port_that_is_away_stays_its_own() {
    let mut bench = Bench::running();
    let (gid, guid, lid) = (bench.gid("H1"), bench.guid("H1"), bench.lid("H2"));
    bench.one("H1", offer(7, gid));
    bench.with_port("H1", 1, Simulator::unplug);
    bench.settle();
    assert_eq!(bench.one("H2", alias(lid, 1, guid)).get(guid_info::slot(1)), 0);
    bench.assert_refused("H2", offer(7, gid).method(DELETE), DENIED);
}

/// osmtest does this.
#[test]
fn an_untrusted_port_may_make_a_new_group_for_another_and_undo_that() {
    let mut bench = Bench::running();
    let gid = bench.gid("H1");
    let [mgid, proxy_join] = bench.one("H2", create(0, gid, 1)).all([member::MGID, member::PROXY_JOIN]);
    assert_eq!((bench.members(mgid), proxy_join), (vec![[gid, 1]], 1));
    bench.assert_refused("H2", join(mgid, gid, 2), INVALID);
    bench.assert_refused("H3", leave(mgid, gid, 1), INVALID);
    bench.one("H2", leave(mgid, gid, 1));
    assert_eq!(bench.list("H2", table(MC_MEMBER)).len(), 1);
}

#[test]
fn such_a_membership_is_the_ports_own_once_it_has_joined_by_itself() {
    let mut bench = Bench::running();
    let (gid, proxy) = (bench.gid("H1"), bench.client("H2"));
    bench.send(proxy, &create(0, gid, 1), 1);
    let mgid = bench.wait(proxy).unwrap().record().get(member::MGID);
    assert_eq!(bench.one("H1", join(mgid, gid, 1)).get(member::PROXY_JOIN), 0);
    bench.assert_refused("H2", leave(mgid, gid, 1), INVALID);
    // Nor does the creator get at it by using its TID again.
    bench.send(proxy, &create(0, gid, 8), 1);
    bench.wait(proxy);
    assert_eq!(bench.members(mgid), [[gid, 1]]);
}

/// An alias cannot be deleted while it is a member.
#[test]
fn such_a_group_cannot_pin_down_the_alias_of_another_port() {
    let mut bench = Bench::running();
    let request = alias(bench.lid("H1"), 1, spare_guid(1));
    bench.one("H1", request.clone());
    bench.assert_refused("H2", create(0, LINK_LOCAL | spare_guid(1), 1), INVALID);
    bench.one("H1", request.method(DELETE));
}

/// H1 can make `cap` requests but no more, apart from repeats, until it has undone one. H2 is not held to account.
#[track_caller]
fn assert_cap(
    bench: &mut Bench,
    cap: usize,
    make: impl Fn(&Bench, &str, u128) -> Request,
    undo: fn(Request) -> Request,
) {
    let status = |bench: &Bench, host, number| bench.ask_instantly(host, make(bench, host, number as u128)).status();
    assert_eq!((0..cap).find(|&number| status(bench, "H1", number) != 0), None);
    assert_eq!(bench.ask("H1", make(bench, "H1", cap as u128)).status(), NO_RESOURCES);
    assert_eq!((bench.log().count(r#""H1" port 1"#), bench.log().count("its limit")), (1, 1));
    assert_eq!([status(bench, "H1", 1), status(bench, "H2", cap)], [0, 0]);
    bench.ask_instantly("H1", undo(make(bench, "H1", 1))).record();
    assert_eq!([status(bench, "H1", cap + 1), status(bench, "H1", cap + 2)], [0, NO_RESOURCES]);
}

fn deleted(request: Request) -> Request {
    request.method(DELETE)
}

fn nth_group(bench: &Bench, host: &str, number: u128) -> Request {
    create(group(number), bench.gid(host), 1)
}

#[test]
fn a_port_has_a_cap_on_the_groups_that_it_creates() {
    assert_cap(&mut Bench::on(shapes::fat_tree2(4)), GROUPS_PER_PORT, nth_group, deleted);
}

#[test]
fn nor_can_it_take_more_than_half_of_few_mlids() {
    let bench = Bench::unmanaged(shapes::fat_tree2(4));
    bench.with_node("S1", |fabric, id| fabric.edit_node(id, |node| _ = node.switch_info.set_multicast_fdb_cap(64)));
    assert_cap(&mut bench.up(Settings::default()), 32, nth_group, deleted);
}

#[test]
fn a_port_and_its_aliases_have_one_cap_on_memberships_but_can_always_join_the_broadcast_group() {
    let mut bench = Bench::on(shapes::fat_tree2(4));
    let guest = |bench: &Bench, host: &str, number| spare_guid(bench.lid(host) * 16 + number % 16);
    for (host, index) in ["H1", "H2"].into_iter().flat_map(|host| (0..16).map(move |index| (host, index))) {
        bench.ask_instantly(host, alias(bench.lid(host), index + 1, guest(&bench, host, index as u128))).record();
    }
    let make =
        |bench: &Bench, host: &str, number| create(group(number / 16), LINK_LOCAL | guest(bench, host, number), 1);
    assert_cap(&mut bench, MEMBERSHIPS_PER_PORT, make, deleted);
    bench.ask_instantly("H1", join(BROADCAST, bench.gid("H1"), 1)).record();
}

#[test]
fn a_port_has_a_cap_on_services() {
    assert_cap(&mut Bench::running(), SERVICES_PER_PORT, |bench, host, id| offer(id, bench.gid(host)), deleted);
}

#[test]
fn a_port_has_a_cap_on_subscriptions() {
    let cancelled = |request: Request| request.with(inform::SUBSCRIBE, 0);
    assert_cap(&mut Bench::running(), SUBSCRIPTIONS_PER_PORT, |_, _, number| subscribe(1000 + number), cancelled);
}

#[test]
fn at_that_cap_a_subscription_that_has_stopped_answering_makes_way() {
    let mut bench = Bench::running();
    let subscribe_from = |bench: &Bench, queue_pair: usize| {
        let from = Address { queue_pair_number: 0x100 + queue_pair as u32, ..bench.address_of("H1") };
        bench.inject(from, subscribe(66).bytes(1)).unwrap().status()
    };
    let refused = (0..=SUBSCRIPTIONS_PER_PORT).find(|&queue_pair| subscribe_from(&bench, queue_pair) != 0);
    assert_eq!(refused, Some(SUBSCRIPTIONS_PER_PORT));
    bench.ask_instantly("H2", nth_group(&bench, "H2", 1)).record();
    bench.run_for(5 * SECOND);
    assert_eq!(subscribe_from(&bench, SUBSCRIPTIONS_PER_PORT), 0);
    assert_eq!(bench.list("H0", table(INFORM_INFO_RECORD)).len(), SUBSCRIPTIONS_PER_PORT);
}
