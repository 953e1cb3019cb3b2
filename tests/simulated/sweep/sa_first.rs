//! The SA can answer before a Set makes a running host ask.

use std::collections::BTreeMap;
use std::sync::mpsc;

use weft_config::Settings;
use weft_mad::{AttributeId, Method, PKey, PortInfo, SmState};
use weft_sim::Verdict;

use crate::excluded_links::switch_tables::hosts;
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::{BROADCAST, member};
use crate::harness::sa::messages::join;
use crate::harness::{SECOND, Standbys, reordering, with_priority};

const DEFAULT: &str = "Default=0x7fff, ipoib : ALL=full;";
const BLUE_BROADCAST: u128 = 0xff12_401b_8001_0000_0000_0000_ffff_ffff;

#[test]
fn a_host_can_join_the_moment_that_it_gets_a_pkey() {
    for before in ["", "blue=1, ipoib : <H1>=full;"] {
        let mut world = SaWorld::running();
        world.reload(world.partitioned(Settings::default(), &format!("{DEFAULT}{before}")));
        world.run_for(SECOND);
        let (host, switch_port) = (world.end_port("H5"), world.port("S1", 2));
        let request = join(BLUE_BROADCAST, world.gid(host), 1).with(member::PKEY, 0x8001);
        assert_ne!(world.query_instantly(host, request.clone()).status(), 0);

        world.fabric().set_faults(reordering(0.0));
        world.reload(world.partitioned(Settings::default(), &format!("{DEFAULT}blue=1, ipoib : ALL=full;")));
        assert!(world.run_until(SECOND, |world| world.fabric().pkeys(host).contains(&PKey(0x8001))));
        assert!(world.fabric().pkeys(switch_port).contains(&PKey(0x8001)));
        assert_eq!(world.query_instantly(host, request).status(), 0);
        world.expect_up(SECOND, &[]);
        assert_eq!(world.members(BLUE_BROADCAST), [[world.gid(host), 1]]);
    }
}

#[test]
fn a_new_master_tells_each_running_host_once_and_only_when_its_sa_answers() {
    let mut world = SaWorld::running_with(with_priority(9));
    world.standbys = Standbys::WithoutReplica;
    world.start("H30", with_priority(5));
    world.run_for(2 * SECOND);
    let own_port = world.end_port("H30");
    let hosts = Vec::from_iter(hosts(&world.fabric()).into_iter().filter(|&host| host != own_port));
    let (sender, sets) = mpsc::channel();
    let watched = hosts.clone();
    world.fabric().set_tap(move |delivery| {
        let header = delivery.smp.header();
        if (header.method(), header.attribute()) == (Method::Set, AttributeId::PortInfo)
            && watched.contains(&delivery.at)
        {
            let info: PortInfo = delivery.smp.attribute();
            sender.send((delivery.at, (info.master_sm_lid(), info.client_reregister()))).unwrap();
        }
        Verdict::Deliver
    });
    world.sms[1].runtime.hold_routing();
    world.kill(0);
    world.run_for(8 * SECOND);
    assert_eq!((world.sm_states(), Vec::from_iter(sets.try_iter())), (vec![SmState::Master], vec![]));

    world.sms[0].runtime.finish_routing();
    let mut told = Vec::new();
    assert!(world.run_until(SECOND, |_| {
        told.extend(sets.try_iter());
        !told.is_empty()
    }));
    let first = told[0].0;
    assert_eq!(world.query_instantly(first, join(BROADCAST, world.gid(first), 1)).status(), 0);
    world.run_for(60 * SECOND);
    told.extend(sets.try_iter());
    let master = world.port_info("H30", 1).lid();
    assert_eq!(told.len(), hosts.len());
    assert_eq!(BTreeMap::from_iter(told), hosts.iter().map(|&host| (host, (master, true))).collect());
}
