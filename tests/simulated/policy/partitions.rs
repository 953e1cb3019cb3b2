//! P_Key tables and enforcement. H5 is on port 2 of S1, H6 on port 3, and H9 on port 2 of S2.

use weft_config::Settings;
use weft_mad::{AttributeId, Lid, Method, PKey, PortState};
use weft_sim::Verdict;
use weft_subnet::SaLink;

use crate::harness::{AT_ONCE, SECOND, World, settings};

pub(crate) const LAB: &str = "Default=0x7fff, ipoib : ALL=limited, SELF=full; lab=0x10 : <H5>=full, <H9>;";

impl World {
    pub(super) fn with_rules(lines: &str, rules: &str) -> Self {
        let mut world = Self::small();
        world.bring_up(world.partitioned(settings(lines), rules));
        world
    }

    fn change_rules(&mut self, rules: &str) {
        self.reload_and_settle(self.partitioned(self.sms[0].configuration.settings.clone(), rules));
    }

    /// The port's P_Key table, up to the last slot in use.
    pub(crate) fn pkey_table(&self, name: &str, number: u8) -> Vec<u16> {
        let port = self.port(name, number);
        let mut keys: Vec<u16> = self.fabric().pkeys(port).iter().map(|key| key.0).collect();
        keys.truncate(keys.iter().rposition(|&key| key != 0).map_or(0, |last| last + 1));
        keys
    }

    /// Whether the port enforces partitions inbound and outbound.
    pub(super) fn enforcement(&self, name: &str, number: u8) -> (bool, bool) {
        let info = self.port_info(name, number);
        (info.enforces_inbound(), info.enforces_outbound())
    }
}

#[test]
fn hcas_and_their_switch_ports_get_the_same_pkeys() {
    let world = World::with_rules("", LAB);
    for (host, switch, number, keys) in [
        ("H0", "S0", 1, &[0xffff][..]),
        ("H5", "S1", 2, &[0x7fff, 0x8010]),
        ("H6", "S1", 3, &[0x7fff]),
        ("H9", "S2", 2, &[0x7fff, 0x0010]),
    ] {
        assert_eq!((&*world.pkey_table(host, 1), &*world.pkey_table(switch, number)), (keys, keys), "{host}");
        assert_eq!(world.enforcement(switch, number), (true, true));
    }
    assert_eq!((world.pkey_table("S1", 0), world.enforcement("S1", 5)), (vec![0x7fff], (false, false)));
    assert_eq!(world.log().matching("ERR"), [""; 0]);
}

#[test]
fn enforcement_follows_its_settings_at_a_reload() {
    let mut world = World::with_rules("", LAB);
    for (lines, wanted) in [
        ("part_enforce in", (true, false)),
        ("part_enforce off", (false, false)),
        ("part_enforce out", (false, true)),
        ("no_partition_enforcement TRUE", (false, false)),
    ] {
        world.reload_and_settle(world.partitioned(settings(lines), LAB));
        assert_eq!(world.enforcement("S1", 2), wanted, "{lines}");
    }
}

#[test]
fn no_link_goes_active_before_both_its_ends_have_their_keys() {
    for seed in 0..8 {
        let mut world = World::new(weft_fabric::shapes::fat_tree2(8), seed);
        let mut seen = seed;
        world.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            seen += u64::from(header.attribute() == AttributeId::PKeyTable);
            // Lose enough SMPs in a row to exhaust the retries.
            let is_lost =
                header.attribute() == AttributeId::PKeyTable && (100 + 9 * seed..160 + 9 * seed).contains(&seen);
            if is_lost { Verdict::DropRequest } else { Verdict::Deliver }
        });
        world.start_with("H0", world.partitioned(Settings::default(), "all=0x10 : ALL=full;"));
        let hosts: Vec<_> = (1..32).map(|it| (format!("H{it}"), format!("S{}", it / 4), it % 4 + 1)).collect();
        let all_are_up = world.run_until(60 * SECOND, |world| {
            let mut active = 0;
            for (host, switch, number) in &hosts {
                if world.port_info(host, 1).state() == PortState::Active {
                    assert_eq!([world.pkey_table(host, 1), world.pkey_table(switch, *number)], [[0x7fff, 0x8010]; 2]);
                    assert_eq!(world.enforcement(switch, *number), (true, true));
                    active += 1;
                }
            }
            active == hosts.len()
        });
        assert!(all_are_up, "seed {seed}");
    }
}

#[test]
fn a_change_writes_only_the_ports_that_it_touches() {
    let mut world = World::with_rules("", LAB);
    let sets = world.sets_during(|world| world.change_rules(&LAB.replace("H9", "H6")));
    let mut written: Vec<_> =
        sets.iter().map(|&(at, attribute, modifier)| (at.node, attribute, modifier >> 16)).collect();
    let mut wanted = [("H6", 0), ("H9", 0), ("S1", 3), ("S2", 2)]
        .map(|(name, port)| (world.node(name), AttributeId::PKeyTable, port));
    written.sort();
    wanted.sort();
    assert_eq!(written, wanted);
    assert_eq!([world.pkey_table("H6", 1), world.pkey_table("H9", 1)], [vec![0x7fff, 0x0010], vec![0x7fff]]);
    assert_eq!(world.log().matching("ERR"), [""; 0]);
}

#[test]
fn indexes_hold_through_reloads_and_reboots() {
    let mut world = World::with_rules("", "a=1 : <H5>; b=2 : <H5>; c=3 : <H5>;");
    assert_eq!(world.pkey_table("H5", 1), [0x7fff, 1, 2, 3]);
    world.change_rules("b=2 : <H5>=full; d=4 : <H5>;");
    assert_eq!(
        (world.pkey_table("H5", 1), world.pkey_table("S1", 2)),
        (vec![0x7fff, 0, 0x8002, 0, 4], vec![0x7fff, 0x8002, 4])
    );
    world.change_rules("b=2 : <H5>=full; c=3 : <H5>; d=4 : <H5>;");
    for _ in 0..2 {
        assert_eq!(world.pkey_table("H5", 1), [0x7fff, 0, 0x8002, 3, 4]);
        world.with_node("H5", |fabric, node| fabric.reboot(node));
        world.expect_up(SECOND, &[]);
    }
}

#[test]
fn a_key_in_the_first_slot_is_there_again_after_a_reboot() {
    let mut world = World::with_rules("", "a=1, indx0 : <H5>=full;");
    for _ in 0..3 {
        assert_eq!(world.pkey_table("H5", 1), [0x8001, 0x7fff]);
        world.with_node("H5", |fabric, node| fabric.reboot(node));
        world.expect_up(SECOND, &[]);
    }
}

#[test]
fn without_keep_pkey_indexes_the_gaps_close() {
    let mut world = World::with_rules("keep_pkey_indexes FALSE", "a=1 : <H5>; b=2 : <H5>;");
    world.change_rules("b=2 : <H5>;");
    assert_eq!(world.pkey_table("H5", 1), [0x7fff, 2]);
}

#[test]
fn a_takeover_with_the_same_policy_writes_no_key() {
    let mut world = World::with_rules("sm_priority 9", "Default=0x7fff : ALL=full; a=1 : <H5>; b=2 : <H5>;");
    let rules = "Default=0x7fff : ALL=full; b=2 : <H5>;";
    world.change_rules(rules);
    world.start_with("H30", world.partitioned(Settings::default(), rules));
    world.run_for(20 * SECOND);
    assert_eq!(world.sms[1].log.count("A takeover would"), 0);
    let sets = world.sets_during(|world| {
        world.kill(0);
        world.expect_up(2 * SECOND, &[]);
    });
    assert!(!sets.is_empty() && sets.iter().all(|&(_, attribute, _)| attribute != AttributeId::PKeyTable));
    assert_eq!((world.pkey_table("H5", 1), world.log().count("ERR")), (vec![0xffff, 0, 2], 0));
}

#[test]
fn a_partition_that_a_reload_removes_is_no_error_even_on_a_host_that_was_away() {
    let mut world = World::with_rules("", LAB);
    world.with_port("H5", 1, |fabric, port| fabric.unplug(port));
    world.expect_up(SECOND, &[]);
    world.change_rules("Default=0x7fff : ALL=limited;");
    world.with_port("H5", 1, |fabric, port| fabric.plug(port));
    world.expect_up(SECOND, &[]);
    assert_eq!((world.pkey_table("H5", 1), world.log().count("ERR")), (vec![0x7fff], 0));
}

#[test]
fn a_cable_that_moves_takes_its_keys_along_and_a_new_isl_enforces_nothing() {
    let mut world = World::with_rules("", LAB);
    let [host, leaf, other_leaf, former] =
        [("H5", 1), ("S2", 2), ("S3", 1), ("S1", 2)].map(|(name, number)| world.port(name, number));
    world.fabric().connect(host, leaf);
    world.fabric().connect(former, other_leaf);
    world.run_for(2 * SECOND);
    world.assert_up(&[]);
    assert_eq!(world.pkey_table("S2", 2), [0x7fff, 0x8010]);
    assert_eq!([world.enforcement("S1", 2), world.enforcement("S3", 1)], [(false, false); 2]);
}

#[test]
fn a_table_that_is_too_small_is_an_error_and_the_link_comes_up() {
    let mut world = World::small();
    world.edit_node("H5", |node| _ = node.info.set_partition_cap(2));
    world.edit_node("S2", |node| _ = node.switch_info.set_partition_enforcement_cap(2));
    world.bring_up(world.partitioned(Settings::default(), "a=1 : <H5>, <H9>; b=2 : <H5>, <H9>;"));
    assert_eq!([world.pkey_table("H5", 1), world.pkey_table("H9", 1)], [vec![0x7fff, 1], vec![0x7fff, 1, 2]]);
    assert_eq!([world.enforcement("S2", 2), world.enforcement("S2", 1)], [(false, false), (true, true)]);
    assert_eq!(world.log().count(r#"ERR 0512: The P_Key table of "H5""#), 1);
    assert_eq!(world.log().count(r#"ERR 0507: "S2" port 2"#), 1);
}

#[test]
fn keys_beyond_the_first_block_are_written_and_removed() {
    let mut world = World::small();
    world.edit_node("H5", |node| _ = node.info.set_partition_cap(128));
    world.edit_node("S1", |node| _ = node.switch_info.set_partition_enforcement_cap(128));
    let rules = |count| String::from_iter((1..=count).map(|key| format!("p{key}={key} : <H5>;\n")));
    world.bring_up(world.partitioned(Settings::default(), &rules(70)));
    for count in [70, 3] {
        world.change_rules(&rules(count));
        let keys: Vec<u16> = [0x7fff].into_iter().chain(1..=count).collect();
        assert_eq!([world.pkey_table("H5", 1), world.pkey_table("S1", 2)], [keys.clone(), keys]);
    }
}

#[test]
fn a_switch_that_refuses_to_filter_keeps_its_hosts() {
    let mut world = World::small();
    let switch = world.node("S1");
    world.fabric().set_tap(move |delivery| {
        let header = delivery.smp.header();
        let is_filter = header.attribute() == AttributeId::PKeyTable && header.modifier() >> 16 != 0;
        if delivery.at.node == switch && is_filter && header.method() == Method::Set {
            Verdict::Refuse
        } else {
            Verdict::Deliver
        }
    });
    world.bring_up(world.partitioned(Settings::default(), LAB));
    assert_eq!((world.pkey_table("H5", 1), world.enforcement("S1", 2)), (vec![0x7fff, 0x8010], (false, false)));
    assert_eq!(world.log().count("enforces no partitions"), 4);
}

#[test]
fn the_audit_repairs_a_switch_port_that_another_tool_has_opened() {
    let mut world = World::with_rules("", LAB);
    world.with_port("S1", 3, |fabric, port| {
        fabric.set_pkeys(port, &[PKey(0xffff), PKey(0x8010)]);
        fabric.edit_port(port, |info| _ = info.set_enforces_inbound(false));
    });
    world.run_for(130 * SECOND + AT_ONCE);
    assert_eq!((world.pkey_table("S1", 3), world.enforcement("S1", 3)), (vec![0x7fff], (true, true)));
}

#[test]
fn a_standby_asks_the_master_with_the_default_key_wherever_that_is() {
    let rules = "Default=0x7fff, ipoib : ALL=limited; own=1, indx0 : <H30>=full;";
    let mut world = World::with_rules("sm_priority 9", rules);
    world.start_with("H30", world.partitioned(Settings::default(), rules));
    world.run_for(3 * SECOND);
    assert_eq!(world.sms[1].runtime.sa.highest_former_mlid(), Some(Lid::MIN_MULTICAST));
}

#[test]
fn one_refusal_neither_ends_enforcement_nor_keeps_it_from_starting() {
    for is_running in [true, false] {
        let mut world = if is_running { World::with_rules("", LAB) } else { World::small() };
        let switch = world.node("S1");
        let mut has_refused = false;
        world.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            let is_port3 = header.attribute() == AttributeId::PKeyTable && header.modifier() >> 16 == 3;
            let refuses = delivery.at.node == switch && is_port3 && !has_refused;
            has_refused |= refuses;
            if refuses { Verdict::Refuse } else { Verdict::Deliver }
        });
        let configuration = world.partitioned(Settings::default(), LAB);
        if is_running {
            world.reload(configuration);
            assert!(!world.run_until(SECOND, |world| world.enforcement("S1", 3) != (true, true)));
        } else {
            world.bring_up(configuration);
        }
        world.run_for(130 * SECOND);
        assert_eq!((world.pkey_table("S1", 3), world.enforcement("S1", 3)), (vec![0x7fff], (true, true)));
    }
}

#[test]
fn a_switch_that_has_no_tables_to_enforce_is_named_once() {
    let mut world = World::small();
    world.edit_node("S1", |it| _ = it.switch_info.set_partition_enforcement_cap(0));
    world.bring_up(world.partitioned(Settings::default(), LAB));
    world.change_rules(LAB);
    assert_eq!(world.log().count(r#"cannot enforce partitions, such as that of "S1""#), 1);
}

#[test]
fn a_rebooted_switch_gets_the_keys_of_its_port_0() {
    let mut world = World::with_rules("", LAB);
    world.with_node("S1", |fabric, node| fabric.reboot(node));
    world.expect_up(2 * SECOND, &[]);
    assert_eq!(world.pkey_table("S1", 0), [0x7fff]);
}

#[test]
fn a_reboot_in_the_midst_of_a_pass_leaves_no_link_active_without_its_keys() {
    for (name, nth) in ["H5", "S1"].into_iter().flat_map(|name| (1..14).map(move |nth| (name, nth))) {
        let mut world = World::with_rules("", LAB);
        let node = world.node(name);
        let mut sets = 0;
        world.fabric().set_tap(move |delivery| {
            let is_set = delivery.at.node == node && delivery.smp.header().method() == Method::Set;
            sets += usize::from(is_set);
            if is_set && sets == nth { Verdict::RebootFirst } else { Verdict::Deliver }
        });
        world.with_node("H5", |fabric, node| fabric.reboot(node));
        let is_active = |world: &World| world.port_info("H5", 1).state() == PortState::Active;
        let has_keys = |world: &World| {
            [world.pkey_table("H5", 1), world.pkey_table("S1", 2)] == [[0x7fff, 0x8010]; 2]
                && world.enforcement("S1", 2).0
        };
        assert!(!world.run_until(5 * SECOND, |world| is_active(world) && !has_keys(world)), "{name}, Set {nth}");
        assert!(is_active(&world), "{name}, Set {nth}");
    }
}
