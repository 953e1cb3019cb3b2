//! Trouble that administrators have had with the SA, and with hosts that have two ports.

use weft_config::Settings;
use weft_mad::NodeDescription;
use weft_sim::Simulator;

use super::bench::Bench;
use super::fabrics::mixed;
use super::layout::*;
use super::messages::*;
use crate::world::SECOND;

/// The log has one line, with all of these in it.
#[track_caller]
fn assert_logged(bench: &Bench, parts: &[&str]) {
    let lines = bench.log().lines();
    assert!(lines.len() == 1 && parts.iter().all(|part| lines[0].contains(part)), "{lines:#?}");
    bench.log().clear();
}

#[test]
fn the_log_names_the_host_the_group_and_the_value_that_differs() {
    let mut bench = Bench::on(mixed());
    for (host, change, parts) in [
        ("H4", None, ["2.5 Gb/s", "1xSDR", "10 Gb/s"]),
        ("B", None, ["MTU", "1024", "2048"]),
        ("H1", Some((member::Q_KEY, 0x1234)), ["QKey", "0x1234", "0xb1b"]),
        ("H2", Some((member::RATE, EXACTLY | 7)), ["Rate", "40 Gb/s", "10 Gb/s"]),
        ("H3", Some((member::MTU, ABOVE | 4)), ["Mtu", "above 2048", "is 2048"]),
    ] {
        let request = join(BROADCAST, bench.gid(host), 1);
        bench.assert_refused(
            host,
            change.into_iter().fold(request, |it, (field, value)| it.with(field, value)),
            INVALID,
        );
        assert_logged(
            &bench,
            &[&["ERR ", &format!("\"{host}\" port 1"), "ff12:401b:ffff::ffff:ffff"][..], &parts].concat(),
        );
    }
    let request = join(group(1), bench.gid("H1"), 1);
    bench.assert_refused("H1", request, INSUFFICIENT_COMPONENTS);
    assert_logged(&bench, &["\"H1\" port 1", "ff12:1::1", "no such group", "QKey"]);
}

#[test]
fn refusals_are_logged_once_a_minute_and_one_host_cannot_crowd_out_another() {
    let mut bench = Bench::on(mixed());
    let (slow, noisy) = (join(BROADCAST, bench.gid("H4"), 1), bench.gid("H1"));
    for number in 0..500 {
        assert_eq!(bench.ask("H1", join(group(number), noisy, 1)).status(), INSUFFICIENT_COMPONENTS);
    }
    (0..100).for_each(|_| assert_eq!(bench.ask("H4", slow.clone()).status(), INVALID));
    assert_eq!([bench.log().count("\"H1\""), bench.log().count("\"H4\"")], [5, 1]);

    bench.log().clear();
    bench.run_for(60 * SECOND);
    assert_logged(&bench, &["594 more"]);
    bench.ask("H4", slow);
    assert_logged(&bench, &["\"H4\""]);
}

#[test]
fn a_hostile_description_stays_text() {
    let mut bench = Bench::unmanaged(mixed());
    let slow = bench.at("H4");
    bench.fabric().set_description(slow.node, NodeDescription::new("x\"\nSUBNET UP\x1b[2J%n{}"));
    bench = bench.up(Settings::default());
    let request = join(BROADCAST, bench.gid(slow), 1);
    bench.assert_refused(slow, request, INVALID);
    assert_logged(&bench, &[r#""x\x22\x0aSUBNET UP\x1b[2J%n{}" port 1"#]);
}

#[test]
fn a_gid_in_another_subnet_with_the_same_prefix_is_explained() {
    let mut bench = Bench::on(mixed());
    let (sgid, second_port_of_b) = (bench.gid("H1"), bench.gid("B") + 1);
    bench.assert_refused("H1", path_between(sgid, second_port_of_b), NO_RECORDS);
    assert_logged(&bench, &["\"H1\" port 1", "\"B\" port 2", "another subnet", "same prefix"]);
    bench.assert_refused("H1", path_between(sgid, LINK_LOCAL | 0x0002_c903_0000_0777), NO_RECORDS);
    assert_logged(&bench, &["\"H1\" port 1", "fe80::2:c903:0:777", "another subnet", "same prefix"]);
}

#[test]
fn a_path_starts_at_the_port_that_was_asked_for_whichever_port_asks() {
    let mut bench = Bench::on(mixed());
    assert!(bench.lid("D/1") != bench.lid("D/2") && bench.gid("D/1") != bench.gid("D/2"));
    // The first port has 4096 bytes and 200 Gb/s, and the second 2048 bytes and 56 Gb/s.
    for (source, mtu, rate) in [("D/1", 5, 17), ("D/2", 4, 12)] {
        let expected = [bench.gid(source), bench.lid(source), EXACTLY | mtu, EXACTLY | rate];
        for asker in ["D/1", "D/2"] {
            let found = bench.one(asker, path_between(expected[0], bench.gid("H0")));
            assert_eq!(found.all([path::SGID, path::SLID, path::MTU, path::RATE]), expected);
        }
    }
    let across = bench.one("D/1", path_between(bench.gid("D/1"), bench.gid("D/2")));
    assert_eq!(across.all([path::DLID, path::LIFETIME]), [bench.lid("D/2"), EXACTLY | 18], "that is no loopback");
}

#[test]
fn each_port_of_a_host_has_its_own_memberships() {
    let mut bench = Bench::on(mixed());
    let [sender, first, second] = ["H0", "D/1", "D/2"].map(|port| bench.gid(port));
    bench.one("H0", join(BROADCAST, sender, 1));
    bench.one("D/2", join(BROADCAST, second, 1));
    bench.assert_reach("H0", 0xc000, &["D/2"]);
    bench.assert_refused("D/1", leave(BROADCAST, first, 1), INVALID);
    bench.assert_refused("D/1", leave(BROADCAST, second, 1), INVALID);
    bench.one("D/1", join(BROADCAST, first, 1));
    bench.assert_reach("D/1", 0xc000, &["H0", "D/2"]);

    bench.with_port("D", 1, Simulator::unplug);
    bench.assert_reach("H0", 0xc000, &["D/2"]);
    assert_eq!(bench.members(BROADCAST), [[sender, 1], [second, 1]]);
    assert_eq!(bench.one("D/2", path_between(second, sender)).get(path::SLID), bench.lid("D/2"));
    assert_eq!(bench.ask("H0", path_between(sender, first)).status(), NO_RECORDS);
}
