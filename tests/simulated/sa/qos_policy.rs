//! What the QoS policy, the partitions and the SL2VL tables do to paths. `served/path_records.rs` tests the grammar.

use std::sync::Arc;

use weft_config::{Partitions, Policy, QosPolicy, Settings};
use weft_fabric::{Topology, shapes};
use weft_mad::{Guid, NodeDescription};
use weft_routing::Engine;
use weft_sm::Configuration;

use super::path_records::{between, multi_path};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{SECOND, source};

const PARTITIONS: &str = "Default=0x7fff, sl=1 : ALL=full ; Blue=2, sl=2 : ALL=full ;";

/// A QoS policy that limits the paths to H2, and gives all other paths SL 4.
const TO_H2: &str = "
    port-groups port-group name: G
        port-name: H2/P1
    end-port-group end-port-groups
    qos-levels qos-level name: slow sl: 3 mtu-limit: 3 rate-limit: 3 packet-life: 9 pkey: 2 end-qos-level end-qos-levels
    qos-match-rules qos-match-rule destination: G qos-level-name: slow end-qos-match-rule end-qos-match-rules
    qos-ulps default: 4 end-qos-ulps";

fn configuration(qos: &str) -> Configuration {
    let partitions = Partitions::parse(source(PARTITIONS), &mut Vec::new()).unwrap();
    let qos = QosPolicy::parse(source(qos), &partitions, &mut Vec::new()).unwrap();
    let policy = Arc::new(Policy { partitions, qos, ..Policy::default() });
    Configuration { settings: Settings { qos: true, ..Settings::default() }, policy, ..Configuration::default() }
}

pub(crate) fn start(topology: Topology, configuration: Configuration) -> SaWorld {
    let mut world = SaWorld::without_sm(topology);
    world.bring_up_within(20 * SECOND, configuration);
    world.log().clear();
    world
}

pub(crate) fn reload(world: &mut SaWorld, configuration: Configuration) {
    world.reload(configuration);
    world.run_for(2 * SECOND);
}

fn running(configuration: Configuration) -> SaWorld {
    start(shapes::fat_tree2(4), configuration)
}

fn sl(world: &mut SaWorld, source: &str, destination: &str) -> Option<u128> {
    let request = between(world, source, destination);
    world.query_table("H0", request).first().map(|found| found.get(path::SL))
}

#[test]
fn a_qos_level_gives_its_sl_limits_and_pkey_to_paths_and_multi_paths() {
    let mut world = running(configuration(TO_H2));
    let shown = [path::SL, path::MTU, path::RATE, path::LIFETIME, path::PKEY];
    let limited = [3, EXACTLY | 3, EXACTLY | 3, EXACTLY | 9, 0x0002];
    let free = [4, EXACTLY | 5, EXACTLY | 17, EXACTLY | 18, 0x8002];
    let [there, back] = [between(&world, "H1", "H2"), between(&world, "H2", "H1")];
    assert_eq!([there, back].map(|request| world.query_record("H1", request).get_all(shown)), [limited, free]);
    let request = multi_path(&[world.gid("H1")], &[world.gid("H2"), world.gid("H3")]);
    assert_eq!(
        Vec::from_iter(world.query("H1", request).records().iter().map(|it| it.get_all(shown))),
        [limited, free]
    );
    let to_itself = between(&world, "H2", "H2");
    assert_eq!(world.query_record("H2", to_itself).get(path::LIFETIME), EXACTLY);
}

#[test]
fn a_query_that_contradicts_its_qos_level_has_no_path_and_the_log_says_why() {
    for (field, value, cause) in [
        (path::SL, 4, "it asks for SL 4, and the QoS policy gives SL 3"),
        (path::PKEY, 0xffff, "its level in the QoS policy allows none of the P_Keys"),
    ] {
        let mut world = running(configuration(TO_H2));
        world.assert_refused("H1", between(&world, "H1", "H2").with(field, value), NO_RECORDS);
        assert_eq!(world.log().count(cause), 1, "{:#?}", world.log().lines());

        // The opposite direction has a path, but that path is not reversible.
        let back = between(&world, "H2", "H1").with(field, value);
        assert_eq!(world.query_record("H1", back.clone()).get(path::REVERSIBLE), 0);
        world.assert_refused("H1", back.with(path::REVERSIBLE, 1), NO_RECORDS);
    }
}

#[test]
fn the_partitions_sl_and_the_qos_bit_need_the_qos_setting() {
    for (qos, expected) in [(true, [1, 2, 0x2]), (false, [0; 3])] {
        let mut configuration = configuration(if qos { "" } else { TO_H2 });
        configuration.settings.qos = qos;
        let mut world = running(configuration);
        let request = between(&world, "H1", "H2");
        let [default, blue] =
            [0xffff, 0x8002].map(|key| world.query_record("H1", request.clone().with(path::PKEY, key)));
        let capabilities2 = world.query_record("H1", Request::new(GET, CLASS_PORT_INFO)).0[7] >> 5;
        assert_eq!([default.get(path::SL), blue.get(path::SL), u128::from(capabilities2 & 0x2)], expected);
    }
}

#[test]
fn an_sl_that_a_port_on_the_path_maps_to_vl15_has_no_path() {
    let mut configuration = configuration(TO_H2);
    configuration.settings.qos_swe_sl2vl = vec![0, 1, 2, 15, 4];
    let mut world = running(configuration.clone());
    assert_eq!([("H2", "H1"), ("H2", "H2")].map(|(from, to)| sl(&mut world, from, to)), [Some(4), Some(3)]);
    world.assert_refused("H1", between(&world, "H1", "H2"), NO_RECORDS);
    assert_eq!(world.log().count("maps its SL 3 to VL15"), 1);

    // qos_ca_sl2vl and qos_swe_sl2vl each override qos_sl2vl.
    configuration.settings.qos_sl2vl = vec![15; 16];
    configuration.settings.qos_ca_sl2vl = vec![0, 1, 2, 3, 15];
    configuration.settings.qos_swe_sl2vl = vec![0];
    reload(&mut world, configuration);
    let pairs = [("H1", "H2"), ("H2", "H1"), ("S0", "H1")];
    assert_eq!(pairs.map(|(from, to)| sl(&mut world, from, to)), [Some(3), None, Some(4)]);
}

#[test]
fn port_groups_follow_the_fabric_and_reloads() {
    let mut world = running(configuration(TO_H2));
    let sls = |world: &mut SaWorld| ["H2", "H3", "H4"].map(|host| sl(world, "H1", host).unwrap());
    assert_eq!(sls(&mut world), [3, 4, 4]);

    let renamed = TO_H2.replace("H2/", "disk/");
    reload(&mut world, configuration(&renamed));
    assert_eq!(sls(&mut world), [4, 4, 4]);

    let host = world.node("H3");
    let port = world.end_port("H3");
    let node_guid = Guid(world.guid("H4") as u64 - 1);
    world.fabric().unplug(port);
    world.run_for(2 * SECOND);
    world.fabric().edit_node(host, |node| node.description = NodeDescription::new("disk"));
    world.fabric().plug(port);
    world.run_for(2 * SECOND);
    world.fabric().edit_node(host, |node| node.description = NodeDescription::new("H3"));
    assert_eq!(sls(&mut world), [4, 3, 4]);

    let mut mapped = configuration(&TO_H2.replace("H2/", "tape/"));
    Arc::make_mut(&mut mapped.policy).node_names.0.insert(node_guid, "tape".into());
    reload(&mut world, mapped);
    assert_eq!(sls(&mut world), [4, 4, 3]);
}

#[test]
fn layered_routes_dictate_the_sl_and_the_policy_still_gives_the_limits() {
    let all_paths = |policy: &str| {
        let mut configuration = configuration(policy);
        configuration.routing.engines = [Engine::Dfsssp].into();
        let mut world = start(shapes::torus(&[5], 1), configuration);
        let paths = world.query_table("H0", get_table(PATH));
        let limited = between(&world, "H1", "H2");
        let own = world.query_record("H1", limited.clone());
        assert_eq!(world.query_table("H1", limited.clone().with(path::SL, own.get(path::SL))).len(), 1);
        assert_eq!(world.query_table("H1", limited.with(path::SL, 3)), []);
        (Vec::from_iter(paths.iter().map(|it| it.get_all([path::SGID, path::DGID, path::SL]))), own.get(path::MTU))
    };
    let (with_policy, limited_mtu) = all_paths(TO_H2);
    let (without, free_mtu) = all_paths("");
    assert_eq!(with_policy, without);
    assert_eq!(without.iter().map(|&[.., sl]| sl).max(), Some(1));
    assert_eq!([limited_mtu, free_mtu], [EXACTLY | 3, EXACTLY | 5]);
}
