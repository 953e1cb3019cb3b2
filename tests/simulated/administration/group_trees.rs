//! What joins and leaves do to the switches.

use weft_config::Settings;
use weft_fabric::NodeId;
use weft_mad::{Lid, PortNum};
use weft_sim::Simulator;

use super::bench::Bench;
use super::layout::*;
use super::messages::*;

fn join_as(bench: &mut Bench, host: &str, mgid: u128, state: u128) -> u128 {
    let request = create(mgid, bench.gid(host), state);
    bench.one(host, request).get(member::MLID)
}

fn switches(bench: &Bench) -> Vec<NodeId> {
    bench.fabric().topology().switches().map(|(id, _)| id).collect()
}

fn entries(bench: &Bench, mlid: u16) -> Vec<Vec<PortNum>> {
    switches(bench).into_iter().map(|switch| bench.fabric().multicast_ports(switch, Lid(mlid))).collect()
}

#[test]
fn every_member_can_send_but_send_only_members_receive_nothing() {
    let mut bench = Bench::running();
    for (host, state) in [("H1", 1), ("H9", 2), ("H10", 4), ("H20", 4), ("H30", 8), ("H31", 9)] {
        join_as(&mut bench, host, BROADCAST, state);
    }
    bench.assert_reach("H1", 0xc000, &["H9", "H31"]);
    bench.assert_reach("H9", 0xc000, &["H1", "H31"]);
    for sender in ["H10", "H20", "H30"] {
        bench.assert_reach(sender, 0xc000, &["H1", "H9", "H31"]);
    }
    let request = leave(BROADCAST, bench.gid("H31"), 1);
    bench.one("H31", request);
    join_as(&mut bench, "H20", BROADCAST, 1);
    bench.assert_reach("H1", 0xc000, &["H9", "H20"]);
    bench.assert_reach("H31", 0xc000, &["H1", "H9", "H20"]);
}

#[test]
fn a_join_or_a_leave_writes_only_the_cells_that_differ() {
    let mut bench = Bench::running();
    let mut costs = Vec::new();
    for (host, method) in [("H1", SET), ("H9", SET), ("H10", SET), ("H10", SET), ("H20", SET), ("H20", DELETE)] {
        let (before, counters) = (entries(&bench, 0xc000), bench.fabric().counters());
        let request = join(BROADCAST, bench.gid(host), 1).method(method);
        bench.one(host, request);
        bench.settle();
        let changed = entries(&bench, 0xc000).iter().zip(&before).filter(|(new, old)| new != old).count() as u64;
        let after = bench.fabric().counters();
        let smps = (after.mft_writes - counters.mft_writes, after.sets - counters.sets, after.gets - counters.gets);
        assert_eq!(smps, (changed, changed, 0), "{host}");
        costs.push(changed);
    }
    assert_eq!(costs[2..], [1, 0, 2, 2]);
}

#[test]
fn a_group_that_ends_leaves_no_entry() {
    let mut bench = Bench::running();
    join_as(&mut bench, "H1", group(1), 1);
    join_as(&mut bench, "H9", group(1), 2);
    bench.assert_reach("H1", 0xc001, &["H9"]);
    let request = leave(group(1), bench.gid("H1"), 1);
    bench.one("H1", request);
    bench.settle();
    assert_eq!(entries(&bench, 0xc001).concat(), []);
}

#[test]
fn multicast_fdb_top_covers_the_groups_and_no_unwritten_block() {
    let mut bench = Bench::running();
    let tops = |bench: &Bench| {
        let top = |switch| bench.fabric().topology().node(switch).switch_info.multicast_fdb_top().0;
        Vec::from_iter(switches(bench).into_iter().map(top))
    };
    assert_eq!(tops(&bench), [0xc01f; 12]);
    for number in 1..=32 {
        join_as(&mut bench, "H1", group(number), 1);
    }
    assert_eq!(join_as(&mut bench, "H30", group(32), 1), 0xc020);
    bench.assert_reach("H1", 0xc020, &["H30"]);
    assert_eq!(tops(&bench), [0xc03f; 12]);
    assert!((0xc021..0xc100).all(|mlid| entries(&bench, mlid).concat().is_empty()));

    let mut bench = Bench::with(Settings { use_mfttop: false, ..Settings::default() });
    ["H1", "H30"].into_iter().for_each(|host| _ = join_as(&mut bench, host, BROADCAST, 1));
    bench.assert_reach("H1", 0xc000, &["H30"]);
    assert_eq!(tops(&bench), [0; 12]);
}

#[test]
fn a_rebooted_host_loses_its_memberships_and_aliases_and_is_told_to_register_again() {
    let mut bench = Bench::running();
    assert_eq!(bench.fabric().take_reregistrations().len(), 32, "every host hears of a new manager");
    let (port, lid, alias_gid) = (bench.at("H9"), bench.lid("H9"), LINK_LOCAL | spare_guid(1));
    ["H1", "H9", "H30"].into_iter().for_each(|host| _ = join_as(&mut bench, host, BROADCAST, 1));
    bench.one("H9", alias(lid, 1, spare_guid(1)));
    bench.one("H9", create(group(1), alias_gid, 1));
    bench.assert_reach("H1", 0xc000, &["H9", "H30"]);

    bench.with_node("H9", Simulator::reboot);
    bench.assert_reach("H1", 0xc000, &["H30"]);
    assert_eq!(bench.fabric().take_reregistrations(), [port]);
    assert_eq!((bench.list("H1", table(MC_MEMBER)).len(), bench.fabric().guids(port).len()), (1, 1));
    let request = path_between(bench.gid("H1"), alias_gid);
    assert_eq!(bench.ask("H1", request).status(), NO_RECORDS);

    join_as(&mut bench, "H9", BROADCAST, 1);
    bench.assert_reach("H1", 0xc000, &["H9", "H30"]);
}
