//! Urgent work waits for about one batch of any backlog. A wait is counted in SMPs, beyond those on a quiet fabric.

use std::time::Duration;

use weft_fabric::shapes;
use weft_mad::{AttributeId, Lid, Method};
use weft_routing::{Engine, Options};
use weft_sim::{Simulator, Verdict};
use weft_sm::{Configuration, Control, SweepRequest};

use crate::excluded_links::switch_tables::egress_ports_between_hosts;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::BROADCAST;
use crate::harness::sa::messages::{create_group, join, test_mgid};
use crate::harness::{SECOND, World, configuration};

/// The sweep's batch, in blocks.
const BATCH: u64 = 512;
const HOSTS: u128 = 128;

fn smps_so_far(world: &World) -> u64 {
    let counters = world.fabric().counters();
    counters.gets + counters.sets
}

#[track_caller]
fn run_for_smps(world: &mut World, count: u64) {
    let end = smps_so_far(world) + count;
    assert!(world.run_until(5 * SECOND, |world| smps_so_far(world) >= end), "there is no backlog");
}

/// A master that has kept another engine's routes. With LMC 5 they fill 65 LFT blocks on each of 80 switches.
fn quiet(lmc: u8) -> SaWorld {
    let mut world = SaWorld::without_sm(shapes::fat_tree3(8));
    let configuration = configuration(&format!("lmc {lmc}; sweep_interval 0"));
    world.bring_up(Configuration { routing: Options::with_engine(Engine::UpDown), ..configuration.clone() });
    world.kill(0);
    world.bring_up_within(5 * SECOND, configuration);
    world.join_broadcast("H1");
    world.run_for(40 * SECOND);
    world
}

fn rebalance(world: &mut SaWorld) {
    world.ask_for_sweep(SweepRequest::Reroute);
    let end = world.fabric().counters().lft_writes + 50;
    assert!(world.run_until(SECOND, |world| world.fabric().counters().lft_writes >= end));
}

fn join_thousands_of_groups(world: &mut SaWorld) {
    for group in 0..3000 {
        for host in [group % HOSTS, (group * 37 + 64) % HOSTS] {
            let host = &*format!("H{host}");
            world.query_instantly(host, create_group(test_mgid(group), world.gid(host), 1)).record();
        }
    }
    world.sms[0].with_control(Control::note_sa_changes);
    run_for_smps(world, 50);
}

/// The blocks that were written while SMPs were being lost are read back a second later.
fn audit_all_lfts(world: &mut SaWorld) {
    let mut writes = 0;
    world.fabric().set_tap(move |delivery| {
        let header = delivery.smp.header();
        if (header.method(), header.attribute()) != (Method::Set, AttributeId::LinearForwardingTable) {
            return Verdict::Deliver;
        }
        writes += 1;
        if writes % 400 == 1 { Verdict::DropResponse } else { Verdict::Deliver }
    });
    world.ask_for_sweep(SweepRequest::Reroute);
    world.expect_up(20 * SECOND, &[]);
    world.fabric().set_tap(|_| Verdict::Deliver);
    run_for_smps(world, 50);
}

fn reboot_a_host(world: &mut SaWorld, host: &str) -> bool {
    world.with_node(host, Simulator::reboot);
    world.run_until(SECOND, |world| world.is_active(host, 1))
}

fn lose_a_link(world: &mut SaWorld, leaf: &str) -> bool {
    world.with_port(leaf, 7, Simulator::unplug);
    assert!(egress_ports_between_hosts(&world.fabric()).is_none());
    let mut checked = smps_so_far(world);
    // Following all routes after every SMP would take too long.
    let is_repaired = world.run_until(Duration::from_millis(500), |world| {
        let is_due = smps_so_far(world) >= checked + 32;
        if is_due {
            checked = smps_so_far(world);
        }
        is_due && egress_ports_between_hosts(&world.fabric()).is_some()
    });
    is_repaired || egress_ports_between_hosts(&world.fabric()).is_some()
}

fn join_the_broadcast_group(world: &mut SaWorld, host: &str) -> bool {
    let (sender, receiver) = (world.end_port("H1"), world.end_port(host));
    world.send(world.client(receiver), &join(BROADCAST, world.gid(receiver), 1), 1);
    world.run_until(SECOND, |world| {
        world.fabric().multicast_reach(sender, Lid::MIN_MULTICAST).unwrap().contains(&receiver)
    })
}

/// All three events happen on the quiet fabric, and then elsewhere during one backlog.
fn assert_nothing_urgent_waits(mut world: SaWorld, start_backlog: fn(&mut SaWorld)) -> SaWorld {
    let costs = |world: &mut SaWorld, (host, leaf)| {
        [
            world.count_smps_of(join_the_broadcast_group, host),
            world.count_smps_of(reboot_a_host, host),
            world.count_smps_of(lose_a_link, leaf),
        ]
    };
    let usual = costs(&mut world, ("H100", "S20"));
    world.run_for(SECOND);
    start_backlog(&mut world);
    let busy = costs(&mut world, ("H77", "S25"));
    let left = world.count_smps(|world| world.run_for(SECOND));
    world.assert_up(&[]);
    let waits = |(&busy, usual): (&u64, u64)| busy <= usual + BATCH * 5 / 4;
    assert!(busy.iter().zip(usual).all(waits), "{busy:?} SMPs against {usual:?}");
    assert!(left > 2 * BATCH, "the backlog was too short: {left} SMPs were left");
    world
}

impl SaWorld {
    #[track_caller]
    fn count_smps_of(&mut self, event: fn(&mut Self, &str) -> bool, node: &str) -> u64 {
        let before = smps_so_far(self);
        assert!(event(self, node), "{:#?}", self.log().lines());
        smps_so_far(self) - before
    }
}

#[test]
fn during_a_large_rebalancing_which_is_finished_afterwards() {
    let interrupted = assert_nothing_urgent_waits(quiet(5), rebalance);
    let mut undisturbed = quiet(5);
    undisturbed.with_port("S20", 7, Simulator::unplug);
    undisturbed.run_for(SECOND);
    rebalance(&mut undisturbed);
    undisturbed.run_for(SECOND);
    undisturbed.with_port("S25", 7, Simulator::unplug);
    undisturbed.run_for(SECOND);
    let lfts = |world: &SaWorld| world.sms[0].runtime.published.get().unwrap().lfts.clone();
    assert!(lfts(&interrupted) == lfts(&undisturbed));
}

#[test]
fn during_thousands_of_joins() {
    assert_nothing_urgent_waits(quiet(0), join_thousands_of_groups);
}

#[test]
fn during_an_audit() {
    assert_nothing_urgent_waits(quiet(5), audit_all_lfts);
}
