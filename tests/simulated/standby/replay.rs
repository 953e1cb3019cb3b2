//! After any changes and any losses in the stream, the frames that a standby has applied give the master's state.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_fabric::{PortKey, PortRef};
use weft_mad::Key;
use weft_sim::Simulator;
use weft_sm::Runtime;
use weft_sm::drains::DrainAction;
use weft_sm::replica::MasterState;

use super::{Ending, WARM_TAKEOVER, pair};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{SECOND, sharded_test, with_priority};

/// A request that may well be refused. The hosts on the SMs' leaves S0 and S7 take no part.
fn send_request(world: &mut SaWorld, random: &mut Pcg64) {
    let host = &*format!("H{}", random.random_range(4..10));
    let number = random.random_range(1..5);
    let gid = if random.random_bool(0.8) { world.gid(host) } else { LINK_LOCAL | spare_guid(number) };
    let state = *[1, 2, 8].choose(random).unwrap();
    let request = match random.random_range(0..10) {
        0..3 => create_group(test_mgid(number), gid, state),
        3 => leave(test_mgid(number), gid, state),
        4 => register_service(number, gid).with(service::FIRST_BYTE, state),
        5 => register_service(number, gid).method(DELETE),
        6 => set_alias(world.lid(host), state as usize, spare_guid(number)),
        7 => set_alias(world.lid(host), state as usize, 0).method(DELETE),
        _ => subscribe(63 + number).with(inform::SUBSCRIBE, random.random_range(0..2)),
    };
    world.inject(world.address_of(host), request.bytes(7));
    world.sms[0].with_control(weft_sm::Control::note_sa_changes);
}

fn change_fabric(world: &mut SaWorld, random: &mut Pcg64) {
    let leaf = format!("S{}", random.random_range(1..3));
    let port = world.port(&leaf, random.random_range(1..8));
    let node = *["S1", "S2", "S9", "H5", "H9"].choose(random).unwrap();
    match random.random_range(0..8) {
        0 => world.fabric().unplug(port),
        1 | 2 => world.fabric().plug(port),
        3 => world.with_node(node, Simulator::power_off),
        4 | 5 => world.with_node(node, Simulator::reboot),
        6 => {
            let action = *[DrainAction::Drain, DrainAction::Undrain].choose(random).unwrap();
            _ = world.request_drain(action, port, false, |_| {});
        }
        _ => {
            let rules = format!("Default=0x7fff, ipoib : ALL=full; p={}, ipoib : <H5>, <H9>;", port.number);
            world.reload(world.partitioned(with_priority(9), &rules));
        }
    }
}

/// Every value of a state, by a name that does not depend on how an SM numbers its nodes.
fn describe(MasterState { snapshot, configuration, memory }: &MasterState) -> BTreeMap<String, String> {
    let topology = &snapshot.topology;
    let key = |port: PortRef| PortKey::of(topology, port);
    let mut values = BTreeMap::new();
    for (id, node) in topology.nodes() {
        values.insert(node.name().to_string(), format!("{:?}", (node.info, node.switch_info)));
        for at in (0..=node.info.port_count()).map(|number| id.port(weft_mad::PortNum(number))) {
            let port = topology.port(at);
            let value = (port.guid, *{ port.info }.set_m_key(Key::NONE), &port.pkeys, topology.peer(at).map(key));
            values.insert(format!("{:?}", key(at)), format!("{value:?}"));
        }
    }
    for block in snapshot.lfts.blocks() {
        for (switch, cell) in snapshot.lfts.guids().iter().zip(snapshot.lfts.row(block).iter()) {
            values.insert(format!("{switch} {block:?}"), format!("{cell:?}"));
        }
    }
    let hold_downs = Vec::from_iter(snapshot.excluded_links.hold_downs.iter().map(|it| it.flaps));
    values.insert("excluded".into(), format!("{:?}", (&snapshot.excluded_links.drains, hold_downs)));
    values.insert("LIDs".into(), format!("{:?}", memory.lids));
    values.insert("partitions".into(), configuration.policy.partitions.canonical_members(false));
    values
}

fn run(seed: u64) -> Result<(), String> {
    let mut random = Pcg64::seed_from_u64(seed);
    let mut world = pair();
    for sm in &world.sms {
        let mut random = Pcg64::from_rng(&mut random);
        let loss = *[0.0, 0.3].choose(&mut random).unwrap();
        *sm.runtime.replication_tap.borrow_mut() = Box::new(move |it| random.random_bool(1.0 - loss).then_some(it));
    }
    for _ in 0..60 {
        if random.random_bool(0.25) {
            change_fabric(&mut world, &mut random)
        } else {
            send_request(&mut world, &mut random)
        }
        let longest = *[1, 100, 500].choose(&mut random).unwrap();
        world.run_for(Duration::from_millis(random.random_range(0..longest)));
    }
    for sm in &world.sms {
        *sm.runtime.replication_tap.borrow_mut() = Box::new(Some);
    }
    // Every hold-down ends, so that the state is at rest.
    world.run_for(5 * SECOND);
    world.run_until(1000 * SECOND, |world| world.excluded_links().hold_downs.is_empty());
    world.run_for(SECOND);

    let (standby, lid) = (world.hca_guid("H30"), world.port_info("H30", 1).lid());
    let original = world.sms[0].runtime.control(|control, now| control.state_for(standby, lid, now)).unwrap();
    let copy = world.sms[1].runtime.control(|control, now| control.current_replica(now).cloned());
    let [original, copy] = [original, copy.ok_or("the standby has no replica")?].map(|it| describe(&it.state));
    if let Some(name) = original.keys().chain(copy.keys()).find(|&name| original.get(name) != copy.get(name)) {
        return Err(format!("{name} is {:?}, and {:?} in the replica", original.get(name), copy.get(name)));
    }
    let registrations = world.registrations();
    world.replace_master(Ending::Kill);
    assert_eq!((world.log().count(WARM_TAKEOVER), world.registrations()), (1, registrations), "{}", world.all_logs());
    Ok(())
}

sharded_test!(a_standby_has_the_masters_state, 60, run);
