//! Trouble that operators have reported with the SA, and with two-port HCAs.

use weft_config::Settings;
use weft_mad::NodeDescription;
use weft_sim::Simulator;

use super::fabrics::mixed;
use crate::harness::SECOND;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;

/// Asserts that the log is one line that contains all of `parts`, and clears it.
#[track_caller]
fn assert_logged(world: &SaWorld, parts: &[&str]) {
    let lines = world.log().lines();
    assert!(lines.len() == 1 && parts.iter().all(|part| lines[0].contains(part)), "{lines:#?}");
    world.log().clear();
}

#[test]
fn the_log_names_the_host_the_group_and_the_value_that_differs() {
    let mut world = SaWorld::running_on(mixed());
    for (host, change, parts) in [
        ("H4", None, ["2.5 Gb/s", "1xSDR", "10 Gb/s"]),
        ("B", None, ["MTU", "1024", "2048"]),
        ("H1", Some((member::Q_KEY, 0x1234)), ["QKey", "0x1234", "0xb1b"]),
        ("H2", Some((member::RATE, EXACTLY | 7)), ["Rate", "40 Gb/s", "10 Gb/s"]),
        ("H3", Some((member::MTU, ABOVE | 4)), ["Mtu", "above 2048", "is 2048"]),
    ] {
        let mut request = join(BROADCAST, world.gid(host), 1);
        if let Some((field, value)) = change {
            request = request.with(field, value);
        }
        world.assert_refused(host, request, INVALID);
        assert_logged(
            &world,
            &[&["ERR ", &format!("\"{host}\" port 1"), "ff12:401b:ffff::ffff:ffff"][..], &parts].concat(),
        );
    }
    let request = join(test_mgid(1), world.gid("H1"), 1);
    world.assert_refused("H1", request, INSUFFICIENT_COMPONENTS);
    assert_logged(&world, &["\"H1\" port 1", "ff12:1::1", "no such group", "QKey"]);
}

#[test]
fn refusals_are_logged_once_a_minute_and_one_host_cannot_crowd_out_another() {
    let mut world = SaWorld::running_on(mixed());
    let slow = join(BROADCAST, world.gid("H4"), 1);
    let noisy = world.gid("H1");
    for number in 0..500 {
        assert_eq!(world.query("H1", join(test_mgid(number), noisy, 1)).status(), INSUFFICIENT_COMPONENTS);
    }
    for _ in 0..100 {
        assert_eq!(world.query("H4", slow.clone()).status(), INVALID);
    }
    assert_eq!([world.log().count("\"H1\""), world.log().count("\"H4\"")], [5, 1]);

    world.log().clear();
    world.run_for(60 * SECOND);
    assert_logged(&world, &["594 more"]);
    world.query("H4", slow);
    assert_logged(&world, &["\"H4\""]);
}

#[test]
fn a_hostile_description_stays_text() {
    let mut world = SaWorld::without_sm(mixed());
    let slow = world.end_port("H4");
    world.fabric().set_description(slow.node, NodeDescription::new("x\"\nSUBNET UP\x1b[2J%n{}"));
    world = world.brought_up(Settings::default());
    let request = join(BROADCAST, world.gid(slow), 1);
    world.assert_refused(slow, request, INVALID);
    assert_logged(&world, &[r#""x\x22\x0aSUBNET UP\x1b[2J%n{}" port 1"#]);
}

#[test]
fn a_gid_in_another_subnet_with_the_same_prefix_is_explained() {
    let mut world = SaWorld::running_on(mixed());
    let sgid = world.gid("H1");
    let second_port_of_b = world.gid("B") + 1;
    world.assert_refused("H1", path_between(sgid, second_port_of_b), NO_RECORDS);
    assert_logged(&world, &["\"H1\" port 1", "\"B\" port 2", "another subnet", "same prefix"]);
    world.assert_refused("H1", path_between(sgid, LINK_LOCAL | 0x0002_c903_0000_0777), NO_RECORDS);
    assert_logged(&world, &["\"H1\" port 1", "fe80::2:c903:0:777", "another subnet", "same prefix"]);
}

#[test]
fn a_path_starts_at_the_port_that_was_asked_for_whichever_port_asks() {
    let mut world = SaWorld::running_on(mixed());
    assert!(world.lid("D/1") != world.lid("D/2") && world.gid("D/1") != world.gid("D/2"));
    // The first port has 4096 bytes and 200 Gb/s, and the second 2048 bytes and 56 Gb/s.
    for (source, mtu, rate) in [("D/1", 5, 17), ("D/2", 4, 12)] {
        let expected = [world.gid(source), world.lid(source), EXACTLY | mtu, EXACTLY | rate];
        for requester in ["D/1", "D/2"] {
            let found = world.query_record(requester, path_between(expected[0], world.gid("H0")));
            assert_eq!(found.get_all([path::SGID, path::SLID, path::MTU, path::RATE]), expected);
        }
    }
    let across = world.query_record("D/1", path_between(world.gid("D/1"), world.gid("D/2")));
    assert_eq!(across.get_all([path::DLID, path::LIFETIME]), [world.lid("D/2"), EXACTLY | 18], "that is no loopback");
}

#[test]
fn each_port_of_a_host_has_its_own_memberships() {
    let mut world = SaWorld::running_on(mixed());
    let [sender, first, second] = ["H0", "D/1", "D/2"].map(|port| world.gid(port));
    world.query_record("H0", join(BROADCAST, sender, 1));
    world.query_record("D/2", join(BROADCAST, second, 1));
    world.assert_multicast_reach("H0", 0xc000, &["D/2"]);
    world.assert_refused("D/1", leave(BROADCAST, first, 1), INVALID);
    world.assert_refused("D/1", leave(BROADCAST, second, 1), INVALID);
    world.query_record("D/1", join(BROADCAST, first, 1));
    world.assert_multicast_reach("D/1", 0xc000, &["H0", "D/2"]);

    world.with_port("D", 1, Simulator::unplug);
    world.assert_multicast_reach("H0", 0xc000, &["D/2"]);
    assert_eq!(world.members(BROADCAST), [[sender, 1], [second, 1]]);
    assert_eq!(world.query_record("D/2", path_between(second, sender)).get(path::SLID), world.lid("D/2"));
    assert_eq!(world.query("H0", path_between(sender, first)).status(), NO_RECORDS);
}
