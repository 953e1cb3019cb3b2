//! The answer to a send-only join waits for the MFTs.

use std::time::Duration;

use weft_mad::Lid;
use weft_sa::limits::{HELD_REPLIES, LONGEST_HOLD};
use weft_subnet::SaLink;

use crate::harness::SECOND;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::sa::{Client, SaWorld};

const MILLISECOND: Duration = Duration::from_millis(1);

fn with_receiver() -> SaWorld {
    let mut world = SaWorld::running();
    world.query_record("H1", join(BROADCAST, world.gid("H1"), 1));
    world.settle();
    world
}

fn time_to_join(world: &mut SaWorld, host: &str, state: u128) -> Duration {
    let start = world.now();
    world.query_record(host, join(BROADCAST, world.gid(host), state));
    world.now() - start
}

#[test]
fn the_first_packet_after_the_answer_reaches_the_receivers() {
    let mut world = with_receiver();
    for (host, state) in [("H20", 4), ("H30", 8)] {
        assert!(time_to_join(&mut world, host, state) < 10 * MILLISECOND);
        let (sender, receiver) = (world.end_port(host), world.end_port("H1"));
        assert_eq!(world.fabric().multicast_reach(sender, Lid::MIN_MULTICAST), Ok(vec![receiver]));
    }
}

#[test]
fn only_a_sender_that_is_not_in_the_tree_yet_waits_for_a_stuck_sweep_and_not_for_long() {
    let mut world = with_receiver();
    time_to_join(&mut world, "H9", 4);
    world.sms[0].sweep_is_stuck = true;
    assert!((LONGEST_HOLD..LONGEST_HOLD + MILLISECOND).contains(&time_to_join(&mut world, "H20", 8)));
    for (host, state) in [("H9", 4), ("H9", 8), ("H1", 4), ("H30", 1)] {
        assert!(time_to_join(&mut world, host, state) < MILLISECOND, "{host} {state}");
    }
    assert!(time_to_join(&mut world, "H30", 4) >= LONGEST_HOLD);
}

#[test]
fn resends_get_no_early_answer_and_no_second_one_and_the_ports_other_requests_go_on() {
    let mut world = with_receiver();
    world.sms[0].sweep_is_stuck = true;
    let before = world.sms[0].runtime.sa.statistics();
    let client = Client { timeout: 15 * MILLISECOND, retries: 20, ..world.client("H20") };
    world.send(client, &join(BROADCAST, world.gid("H20"), 8), 1);
    world.query_record("H20", Request::new(GET, CLASS_PORT_INFO));
    world.run_for(50 * MILLISECOND);
    assert!(world.fabric().receive(client.descriptor).unwrap().is_none());

    world.sms[0].sweep_is_stuck = false;
    let start = world.now();
    assert_eq!(world.wait(client).unwrap().status(), 0);
    assert!(world.now() - start < 10 * MILLISECOND);
    world.run_for(SECOND);
    let after = world.sms[0].runtime.sa.statistics();
    assert_eq!((after.answered - before.answered, after.repeats - before.repeats), (2, 3));
}

#[test]
fn a_write_releases_only_the_joins_that_were_taken_for_it() {
    let world = with_receiver();
    let sa = &world.sms[0].runtime.sa;
    let serials = ["H20", "H30"].map(|host| {
        assert!(world.inject(world.address_of(host), join(BROADCAST, world.gid(host), 4).bytes(1)).is_none());
        (host, sa.take_changes().serial)
    });
    for (host, serial) in serials {
        sa.note_mfts_written(serial);
        assert_eq!(Vec::from_iter(sa.due_replies(world.now()).iter().map(|it| it.to)), [world.address_of(host)]);
    }
}

#[test]
fn replies_beyond_the_bound_are_not_held_and_a_former_master_sends_none() {
    let world = with_receiver();
    let (from, request) = (world.address_of("H20"), join(BROADCAST, world.gid("H20"), 4));
    let is_answered = |&transaction: &u32| world.inject(from, request.bytes(transaction)).is_some();
    assert_eq!((0..10_000).find(is_answered), Some(HELD_REPLIES as u32));
    let sa = &world.sms[0].runtime.sa;
    sa.resign();
    assert_eq!(sa.tick(world.now() + SECOND), []);
}
