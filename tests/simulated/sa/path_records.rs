//! PathRecord and MultiPathRecord.

use std::collections::BTreeSet;

use weft_config::Settings;
use weft_fabric::{PortRef, shapes};
use weft_mad::LinkSpeed::*;
use weft_mad::LinkWidth::*;
use weft_mad::{Lid, Lmc, SubnetPrefix};
use weft_sim::Simulator;

use super::fabrics::{line, mixed, partitioned, rate};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

/// Each rate of the `mixed` fabric in Mb/s, with its code, from the slowest up.
const RATES: [(u32, u128); 8] =
    [(2_500, 2), (25_000, 15), (40_000, 7), (60_000, 8), (56_000, 12), (100_000, 16), (200_000, 17), (400_000, 21)];

fn with_lmc(lmc: u8) -> Settings {
    Settings { lmc: Some(Lmc(lmc)), ..Settings::default() }
}

pub(crate) fn between(world: &SaWorld, source: &str, destination: &str) -> Request {
    path_between(world.gid(source), world.gid(destination))
}

/// Follows the LFTs from `source` to `dlid`, and returns the smallest MTU code and the slowest rate code on the path.
fn walk(fabric: &Simulator, source: PortRef, dlid: u128) -> (u128, u128) {
    let topology = fabric.topology();
    let dlid = Lid(dlid as u16);
    let mut at = source;
    let mut passed = vec![source];
    let is_loopback = topology.port(source).info.lids().unwrap().contains(dlid);
    if !topology.node(source.node).is_switch() {
        at = topology.peer(source).unwrap();
        passed.push(at);
    }
    while !is_loopback && topology.node(at.node).is_switch() {
        let egress = at.node.port(fabric.lft_entry(at.node, dlid));
        passed.push(egress);
        let Some(next) = topology.peer(egress) else { break };
        passed.push(next);
        at = next;
    }
    let mtu = passed.iter().map(|&port| topology.port(port).info.mtu_cap().0).min().unwrap();
    let is_passed = |megabits| passed.iter().any(|&port| topology.rate(port).megabits() == megabits);
    (mtu.into(), RATES.iter().find(|&&(megabits, _)| is_passed(megabits)).unwrap().1)
}

#[test]
fn every_path_has_the_smallest_mtu_and_rate_of_its_programmed_route() {
    let mut world = SaWorld::without_sm(mixed()).brought_up(with_lmc(1));
    for pulled in [("S0", 7), ("S2", 5), ("S2", 5)] {
        let owner = |world: &SaWorld, gid| world.end_ports().into_iter().find(|&port| world.gid(port) == gid).unwrap();
        let paths = world.query_table("H1", get_table(PATH));
        let mut kinds = BTreeSet::new();
        assert_eq!(paths.len(), (8 * 2 + 3usize).pow(2));
        for found in paths {
            let [sgid, dgid, slid, dlid] = found.get_all([path::SGID, path::DGID, path::SLID, path::DLID]);
            let source = owner(&world, sgid);
            let destination = owner(&world, dgid);
            assert!(slid - world.lid(source) < 2 && dlid - world.lid(destination) < 2);
            let (mtu, rate) = walk(&world.fabric(), source, dlid);
            let mtu = mtu.min(walk(&world.fabric(), destination, slid).0);
            let lifetime = if source == destination { 0 } else { 18 };
            let expected = [EXACTLY | mtu, EXACTLY | rate, EXACTLY | lifetime, 1, 0];
            let shown = [path::MTU, path::RATE, path::LIFETIME, path::REVERSIBLE, path::HOP_LIMIT];
            assert_eq!(found.get_all(shown), expected, "from {slid} to {dlid}");
            kinds.insert((mtu, rate));
        }
        assert!(kinds.len() > 10);
        world.with_port(pulled.0, pulled.1, Simulator::unplug);
        world.settle();
    }
}

#[test]
fn with_lmc_each_pair_of_lids_is_a_path_and_the_disjoint_ones_come_first() {
    let mut world = SaWorld::running_with(with_lmc(2));
    let request = between(&world, "H1", "H9");
    let slid = world.lid("H1");
    let dlid = world.lid("H9");
    let mut offsets = |request: Request| {
        let paths = world
            .query_table("H1", request)
            .into_iter()
            .map(|it| it.get_all([path::SLID, path::DLID, path::PREFERENCE]));
        Vec::from_iter(paths.map(|[source, destination, rank]| (source - slid, destination - dlid, rank)))
    };
    let all = offsets(request.clone());
    assert_eq!(BTreeSet::from_iter(all.iter().map(|it| (it.0, it.1))).len(), 16);
    assert_eq!((all.len(), &all[..4]), (16, &[(0, 0, 0), (1, 1, 0), (2, 2, 0), (3, 3, 0)][..]));
    assert!(all[4..].iter().all(|&(source, destination, rank)| source < 4 && destination < 4 && rank > 0));
    assert_eq!(offsets(request.clone().with(path::COUNT, 5)), all[..5]);
    let to_one = offsets(request.clone().with(path::DLID, dlid + 3));
    assert!(to_one.len() == 4 && to_one.iter().all(|it| it.1 == 3));

    assert_eq!(world.query_record("H1", request.clone()).get_all([path::SLID, path::DLID]), [slid, dlid]);
    let by_lids = Request::new(GET, PATH).with(path::SLID, slid + 1).with(path::DLID, dlid + 2);
    assert_eq!(world.query_record("H1", by_lids).get_all([path::SLID, path::DLID]), [slid + 1, dlid + 2]);
    assert_ne!(world.query("H1", request.with(path::DLID, slid)).status(), 0, "a LID and a GID of different ports");
}

#[test]
fn selectors_choose_or_rule_out_a_path() {
    // 4096 bytes, 100 Gb/s (code 16) and a lifetime of 18.
    let mut world = SaWorld::running_on(line([rate(X4, Edr); 3]));
    let request = between(&world, "H0", "H1");
    for (field, asked, expected) in [
        (path::MTU, ABOVE | 4, Some(5)),
        (path::MTU, ABOVE | 5, None),
        (path::MTU, BELOW | 5, Some(4)),
        (path::MTU, BELOW | 1, None),
        (path::MTU, EXACTLY | 3, Some(3)),
        (path::MTU, BEST, Some(5)),
        (path::RATE, ABOVE | 20, Some(16)),
        (path::RATE, ABOVE | 16, None),
        (path::RATE, ABOVE | 13, None),
        (path::RATE, BELOW | 13, Some(16)),
        (path::RATE, BELOW | 3, Some(5)),
        (path::RATE, BELOW | 2, None),
        (path::RATE, EXACTLY | 16, Some(16)),
        (path::RATE, EXACTLY | 3, None),
        (path::RATE, BEST, Some(16)),
        (path::LIFETIME, ABOVE | 17, Some(18)),
        (path::LIFETIME, ABOVE | 18, None),
        (path::LIFETIME, BELOW | 18, Some(17)),
        (path::LIFETIME, EXACTLY | 12, Some(12)),
        (path::LIFETIME, BEST, Some(18)),
    ] {
        let found = world.query_table("H0", request.clone().with(field, asked)).first().map(|it| it.get(field));
        assert_eq!(found, expected.map(|code| EXACTLY | code), "{field:x?} {asked:#x}");
    }
    for half in [0x1_0000, 0x2_0000] {
        let alone = request.clone().with(path::MTU, EXACTLY | 2).mask(0xc | half);
        assert_eq!(world.query_record("H0", alone).get(path::MTU), EXACTLY | 5);
    }
    for (field, reserved) in [(path::MTU, 0), (path::MTU, 6), (path::RATE, 1), (path::RATE, 60)] {
        world.assert_refused("H0", request.clone().with(field, EXACTLY | reserved), INVALID);
    }
}

#[test]
fn a_rate_code_is_one_that_both_ends_know() {
    let qdr = rate(X4, Qdr);
    let edr = rate(X4, Edr);
    let hdr = rate(X4, Hdr);
    let ndr = rate(X4, Ndr);
    for (links, code) in [
        ([edr, rate(X1, Edr), edr], 15),
        ([edr, rate(X1, Edr), qdr], 6),
        ([qdr, rate(X1, Fdr), edr], 3),
        ([edr, rate(X2, Fdr), edr], 15),
        ([rate(X2, Hdr), rate(X2, Fdr), rate(X2, Hdr)], 19),
        ([hdr, rate(X1, Hdr), hdr], 20),
        ([hdr, rate(X1, Hdr), edr], 7),
        ([ndr, ndr, ndr], 21),
        ([rate(X4, Xdr); 3], 23),
        ([rate(X12, Ndr); 3], 23),
    ] {
        let mut world = SaWorld::running_on(line(links));
        for request in [between(&world, "H0", "H1"), between(&world, "H1", "H0")] {
            assert_eq!(world.query_record("H0", request).get(path::RATE), EXACTLY | code, "{links:?}");
        }
    }
}

#[test]
fn the_settings_can_hold_back_new_rate_codes_from_paths_and_groups() {
    for (settings, code) in [
        (Settings { max_rate_enum: 17, ..Settings::default() }, 17),
        (Settings { max_rate_enum: 10, ..Settings::default() }, 10),
        (Settings { use_original_extended_sa_rates_only: true, ..Settings::default() }, 18),
    ] {
        let mut world = SaWorld::without_sm(line([rate(X4, Ndr); 3])).brought_up(settings);
        let path = between(&world, "H0", "H1");
        let group = create_group(test_mgid(1), world.gid("H0"), 1);
        assert_eq!(world.query_record("H0", path).get(path::RATE), EXACTLY | code);
        assert_eq!(world.query_record("H0", group).get(member::RATE), EXACTLY | code);
    }
}

#[test]
fn two_hosts_back_to_back_have_paths_and_groups() {
    let mut world = SaWorld::running_on(shapes::back_to_back());
    let found = world.query_record("H1", between(&world, "H1", "H0"));
    assert_eq!(found.get_all([path::DLID, path::MTU, path::RATE]), [world.lid("H0"), EXACTLY | 5, EXACTLY | 17]);
    assert_eq!(world.query_table("H1", get_table(PATH)).len(), 4);
    for host in ["H0", "H1"] {
        let request = join(BROADCAST, world.gid(host), 1);
        assert_eq!(world.query_record(host, request).get(member::MLID), 0xc000);
    }
}

#[test]
fn a_path_needs_a_full_member_at_one_end() {
    let mut world = partitioned();
    for (source, destination, asked, expected) in [
        ("H3", "H1", Some(0x8001), Some(0x8001)),
        ("H3", "H1", None, Some(0x0001)),
        ("H1", "H3", None, Some(0x8001)),
        ("H3", "H6", Some(0xffff), Some(0xffff)),
        ("H3", "H1", Some(0xffff), None),
        ("H3", "H4", Some(0x8001), None),
        ("H3", "H4", None, None),
        ("H1", "H5", None, None),
        ("H1", "H2", Some(0x8002), None),
        ("H1", "H2", Some(0x8000), None),
    ] {
        let mut request = between(&world, source, destination);
        if let Some(key) = asked {
            request = request.with(path::PKEY, key);
        }
        for requester in [source, "H0"] {
            let found = world.query_table(requester, request.clone()).first().map(|it| it.get(path::PKEY));
            assert_eq!(found, expected, "{source} to {destination} with {asked:x?}");
        }
    }
}

#[test]
fn a_gid_has_the_subnets_prefix_or_the_link_local_one() {
    let mut world =
        SaWorld::running_with(Settings { subnet_prefix: Some(SubnetPrefix(0xfec0 << 48 | 7)), ..Settings::default() });
    let sgid = world.gid("H1");
    let dgid = world.gid("H9");
    let guid = world.guid("H9");
    assert_eq!(dgid >> 64, 0xfec0 << 48 | 7);
    for (source, destination) in [(sgid, dgid), (LINK_LOCAL | world.guid("H1"), LINK_LOCAL | guid)] {
        let found = world.query_record("H1", path_between(source, destination));
        assert_eq!(found.get_all([path::DLID, path::HOP_LIMIT]), [world.lid("H9"), 0]);
    }
    let foreign = (0xfec0 << 48 | 8) << 64 | guid;
    for (source, destination) in [(sgid, foreign), (foreign, dgid), (sgid, dgid + 7), (sgid + 7, dgid), (sgid, 0)] {
        world.assert_refused("H1", path_between(source, destination), NO_RECORDS);
    }
}

#[test]
fn a_port_that_has_left_has_no_path_until_it_is_back() {
    let mut world = SaWorld::running();
    let request = between(&world, "H1", "H9");
    for (event, status) in [(Simulator::unplug as fn(&mut Simulator, PortRef), NO_RECORDS), (Simulator::plug, 0)] {
        world.with_port("H9", 1, event);
        world.settle();
        assert_eq!(world.query("H1", request.clone()).status(), status);
    }
    assert_eq!(world.log().count("another subnet"), 0);
}

#[test]
fn a_path_to_a_group_has_the_groups_values() {
    let mut world = SaWorld::running();
    let member = world.gid("H1");
    let outsider = world.gid("H2");
    world.query_record("H1", create_group(test_mgid(1), member, 1).with(member::SL, 3).with(member::MTU, EXACTLY | 3));
    let found = world.query_record("H1", path_between(member, test_mgid(1)));
    let shown = [path::DGID, path::DLID, path::SLID, path::SL, path::PKEY, path::MTU, path::RATE];
    assert_eq!(found.get_all(shown), [test_mgid(1), 0xc001, world.lid("H1"), 3, 0xffff, EXACTLY | 3, EXACTLY | 17]);
    assert_eq!(world.query_record("H2", path_between(0, BROADCAST).without(path::SGID)).get(path::DLID), 0xc000);
    world.assert_refused("H2", path_between(outsider, test_mgid(1)), NO_RECORDS);
    world.assert_refused("H1", path_between(member, test_mgid(2)), NO_RECORDS);
}

pub(crate) fn multi_path(sources: &[u128], destinations: &[u128]) -> Request {
    let request = Request { is_rmpp: true, ..Request::new(GET_MULTI, MULTI_PATH) };
    let request = request.with(multi_path::SGID_COUNT, sources.len() as u128);
    let mut request = request.with(multi_path::DGID_COUNT, destinations.len() as u128);
    request.record.0.resize(24, 0);
    request.record.0.extend(sources.iter().chain(destinations).flat_map(|gid| gid.to_be_bytes()));
    request
}

#[test]
fn multi_path_gives_the_paths_between_two_lists() {
    let mut world = SaWorld::running();
    let gids = Vec::from_iter((0..32).map(|number| world.gid(format!("H{number}").as_str())));
    let ends = |reply: Reply| Vec::from_iter(reply.records().iter().map(|it| it.get_all([path::SGID, path::DGID])));

    // The request and the reply are both longer than one MAD.
    let sources = &gids[..8];
    let destinations = &gids[20..30];
    let reply = world.query("H1", multi_path(sources, destinations).with(multi_path::PKEY, 0xffff));
    assert_eq!((reply.attribute(), reply.stride()), (PATH, 64));
    assert_eq!(reply.records()[0].0, world.query_record("H1", path_between(gids[0], gids[20])).0[..64]);
    let mut found = ends(reply);
    found.sort();
    assert_eq!(found, Vec::from_iter(sources.iter().flat_map(|&from| destinations.iter().map(move |&to| [from, to]))));

    let square = multi_path(&gids[..2], &gids[8..10]);
    let disjoint = ends(world.query("H1", square.clone().with(multi_path::COUNT, 2)));
    assert_eq!(disjoint, [[gids[0], gids[8]], [gids[1], gids[9]]]);
    let lowered = world.query("H1", square.clone().with(multi_path::MTU, BELOW | 4)).records();
    assert_eq!(Vec::from_iter(lowered.iter().map(|it| it.get(path::MTU))), [EXACTLY | 3; 4]);
    assert_eq!(world.query("H1", square.clone().with(multi_path::PKEY, 0x8009)).records(), []);

    world.assert_refused("H1", multi_path(&gids[..1], &[gids[1] + 7]), INVALID_GID);
    world.assert_refused("H1", multi_path(&gids[..1], &[]), INVALID);
    world.assert_refused("H1", square.clone().with(multi_path::DGID_COUNT, 200), INVALID);
    world.assert_refused("H1", square.without(multi_path::SGID_COUNT), INSUFFICIENT_COMPONENTS);
}

#[test]
fn all_paths_of_a_large_fabric_are_refused_but_not_those_of_one_port() {
    // 1,036 LIDs, and so a million paths.
    let mut world = SaWorld::running_with(with_lmc(5));
    world.assert_refused("H1", get_table(PATH), NO_RESOURCES);
    assert_eq!(world.log().count(r#"from "H1" port 1"#), 1);
    let from_one = get_table(PATH).with(path::SLID, world.lid("H1"));
    assert_eq!(world.query_table("H1", from_one).len(), 32 * 32 + 12);
}
