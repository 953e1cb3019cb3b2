//! SMAs that are busy, slow or refusing for a while must cost no link and no route.

use std::time::Duration;

use weft_config::Settings;
use weft_mad::{AttributeId, Method, PortNum, PortState, Priority, SmState};
use weft_sim::{Behaviour, Simulator, Verdict};

use crate::harness::ipoib::IpoibHosts;
use crate::harness::{AT_ONCE, SECOND, World, configuration};

const FOR_EVER: Duration = Duration::MAX;

fn make_busy(world: &World, name: &str, duration: Duration) {
    world.with_node(name, |fabric, node| fabric.set_busy(node, duration));
}

#[track_caller]
fn assert_no_alarm(world: &World) {
    for sm in &world.sms {
        for text in ["given up", "Left out", "Unmanaged", "Removed port", "ERR", "refuses", "Entering"] {
            assert_eq!(sm.log.count(text), 0, "{:#?}", sm.log.lines());
        }
    }
}

/// The SM's own leaf, another leaf, a spine and an HCA.
const PLACES: [&str; 4] = ["S0", "S2", "S8", "H9"];

#[test]
fn a_node_that_is_busy_for_seconds_keeps_its_links_and_routes() {
    for name in PLACES.into_iter().chain(["H0"]) {
        for duration in [SECOND / 5, 2 * SECOND, 5 * SECOND] {
            let mut world = World::running();
            let lft_writes = world.fabric().counters().lft_writes;
            make_busy(&world, name, duration);
            world.reload(Default::default());
            world.expect_up(duration + 2 * SECOND, &[]);
            assert_eq!(world.fabric().counters().lft_writes, lft_writes, "{name} for {duration:?}");
            if name != "H0" || duration < SECOND {
                assert_no_alarm(&world);
            }
            assert_eq!(world.log().count("Entering"), 0);
        }
    }
}

#[test]
fn a_new_master_waits_for_a_busy_leaf() {
    let mut world = World::running();
    let lft_writes = world.fabric().counters().lft_writes;
    world.kill(0);
    make_busy(&world, "S2", 4 * SECOND);
    world.start("H30", Settings::default());
    world.expect_up(6 * SECOND, &[]);
    assert_eq!((world.fabric().counters().lft_writes, world.log().count("Left out")), (lft_writes, 0));
}

#[test]
fn busy_nodes_change_no_sm_state() {
    for name in ["H0", "S0", "S7", "H30"] {
        let mut world = World::running();
        world.sms[0].reload(configuration("sm_priority 9"));
        world.start("H30", Settings { sm_priority: Priority(5), ..Settings::default() });
        world.run_for(3 * SECOND);
        for sm in &world.sms {
            sm.log.clear();
        }
        for _ in 0..20 {
            make_busy(&world, name, 7 * AT_ONCE);
            world.run_for(13 * AT_ONCE);
        }
        assert_no_alarm(&world);
        assert_eq!([0, 1].map(|index| world.sms[index].state()), [SmState::Master, SmState::Standby]);
        world.assert_up(&[]);
    }
}

#[test]
fn a_handover_waits_for_a_busy_standby() {
    let mut world = World::running();
    world.sms[0].reload(configuration("sm_priority 9"));
    world.start("H30", Settings::default());
    world.run_for(3 * SECOND);
    make_busy(&world, "H30", 3 * AT_ONCE);
    world.sms[0].with_control(|control, now| control.step_aside(None, now)).unwrap();
    world.run_for(3 * SECOND);
    assert_eq!([0, 1].map(|index| world.sms[index].state()), [SmState::Standby, SmState::Master]);
    assert_eq!(world.log().count("is master again"), 0, "{:#?}", world.log().lines());
}

#[test]
fn an_active_link_outlasts_passes_that_fail_at_once() {
    for name in PLACES {
        let mut world = World::running();
        world.with_node(name, |fabric, node| {
            fabric.set_tap(move |delivery| if delivery.at.node == node { Verdict::Refuse } else { Verdict::Deliver });
        });
        world.reload(Default::default());
        world.run_for(18 * AT_ONCE);
        world.fabric().set_tap(|_| Verdict::Deliver);
        world.expect_up(2 * SECOND, &[]);
        assert_no_alarm(&world);
    }
}

#[test]
fn a_table_is_written_after_its_node_has_been_busy_for_longer_than_one_request_waits() {
    use AttributeId::{MulticastForwardingTable, PKeyTable, SlToVlTable, VlArbitrationTable};
    for attribute in [SlToVlTable, VlArbitrationTable, MulticastForwardingTable, PKeyTable] {
        let mut world = World::small();
        let leaf = world.node("S1");
        let configuration = configuration("qos TRUE; qos_sl2vl 1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1; qos_vlarb_low 1:77");
        let configuration = world.partitioned(configuration.settings, "Default=0x7fff, ipoib : ALL=full; p=1 : ALL;");
        // A Set gets 14 tries in 0.8 s, so the first Sets fail and are sent again in the next pass.
        let mut count = 0;
        world.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            let is_target = (delivery.at.node, header.attribute(), header.method()) == (leaf, attribute, Method::Set);
            count += usize::from(is_target);
            if is_target && count <= 28 { Verdict::Busy } else { Verdict::Deliver }
        });
        world.start_with("H0", configuration);
        let mut hosts = IpoibHosts::everywhere(&world, |_| Vec::new());
        hosts.run_for(&mut world, 8 * SECOND, AT_ONCE);
        world.assert_up(&[]);
        hosts.assert_multicast_works(&world);
        assert_eq!(world.log().count("refuses"), 0, "{:#?}", world.log().lines());
        for port in (1..=8).map(|number| world.port("S1", number)) {
            assert_eq!(world.fabric().sl_to_vl(PortNum(0), port), [0x11; 8]);
            assert_eq!(world.fabric().vl_arbitration(port)[0][..2], [1, 77]);
        }
    }
}

#[test]
fn a_node_that_stays_busy_is_marked_failed_and_hardly_delays_the_others() {
    for name in ["S8", "H20"] {
        let mut world = World::running();
        make_busy(&world, name, FOR_EVER);
        world.reload(Default::default());
        world.run_for(SECOND);
        world.with_node("H9", Simulator::reboot);
        assert!(world.run_until(2 * SECOND, |world| world.port_info("H9", 1).state() == PortState::Active));
        world.expect_up(12 * SECOND, &[name]);
        let errors = world.log().matching("ERR");
        // A spine is dropped, and a host stays on the tables that it has.
        let start = if name == "S8" { "ERR 3111: Left out" } else { "ERR 3111: Unmanaged" };
        let is_right = |line: &String| line.starts_with(start) && line.contains("busy");
        assert!(!errors.is_empty() && errors.iter().all(is_right), "{errors:#?}");
        for _ in 0..30 {
            world.with_node("H9", Simulator::reboot);
            world.expect_up(SECOND, &[name]);
            world.run_for(7 * AT_ONCE);
        }
        make_busy(&world, name, Duration::ZERO);
        world.run_for(11 * SECOND);
        world.assert_up(&[]);
    }
}

#[test]
fn a_slow_sma_is_waited_for() {
    for (name, milliseconds) in PLACES.into_iter().flat_map(|name| [90, 150].map(|time| (name, time))) {
        let mut world = World::running();
        let behaviour = Behaviour::Slow(Duration::from_millis(milliseconds));
        world.set_behaviour(name, behaviour);
        let start = world.now();
        world.reload(Default::default());
        world.expect_up(u32::try_from(milliseconds).unwrap() * SECOND / 3, &[]);
        assert!(world.now() - start > 3 * AT_ONCE);
        assert_no_alarm(&world);
    }
}
