//! Who gets the stream, what it never holds, and what a standby does with a bad one.

use std::cell::RefCell;
use std::rc::Rc;

use weft_config::Settings;
use weft_mad::transport::Incoming;
use weft_mad::{Key, Priority, SmState};
use weft_replication::frame::{self, Image};
use weft_sim::Simulator;
use weft_sm::Runtime;

use super::{Ending, WARM_TAKEOVER, pair};
use crate::harness::sa::SaWorld;
use crate::harness::sa::layout::*;
use crate::harness::sa::messages::*;
use crate::harness::{SECOND, Standbys, World, settings, with_priority};

/// The offsets in a replication MAD.
const TRANSACTION: std::ops::Range<usize> = 8..16;
const VERSION: usize = 56;
const BODY: usize = 77;

fn fault_of(world: &World, index: usize) -> String {
    world.sms[index].overview(world.now()).replica_fault.unwrap_or_default()
}

fn set_tap(world: &World, index: usize, mut edit: impl FnMut(&mut Vec<u8>) + 'static) {
    *world.sms[index].runtime.replication_tap.borrow_mut() = Box::new(move |mut incoming| {
        if let Incoming::Mad { mad, .. } = &mut incoming {
            edit(mad);
        }
        Some(incoming)
    });
}

#[test]
fn an_sm_with_other_keys_or_that_is_not_allowed_gets_nothing() {
    let allowed = format!("allowed_sm_guids {}", World::small().hca_guid("H0"));
    for (master, standby) in [("sa_key 5", "sa_key 6"), ("sm_key 5", "sm_key 6"), (&allowed, "")] {
        let mut world = SaWorld::running_with(Settings { sm_priority: Priority(9), ..settings(master) });
        world.start("H30", settings(standby));
        world.run_for(15 * SECOND);
        assert_eq!((world.replica_status(1), world.sms[1].runtime.sa.has_registry()), (None, false), "{master}");
        assert_ne!(fault_of(&world, 1), "", "{master}");
    }
}

#[test]
fn a_request_is_answered_once_and_only_to_the_port_that_it_names() {
    let mut world = pair();
    let last = Rc::new(RefCell::new(None));
    let seen = last.clone();
    *world.sms[0].runtime.replication_tap.borrow_mut() = Box::new(move |incoming| {
        seen.replace(Some(incoming));
        None
    });
    world.run_until(SECOND, |_| last.borrow().is_some());
    let Some(Incoming::Mad { from, mad }) = last.take() else { panic!("the standby does not poll") };
    let runtime = &world.sms[0].runtime;
    let status = |from| {
        let reply = runtime.replicator.borrow_mut().receive(&**runtime, &Incoming::Mad { from, mad: mad.clone() });
        Reply { peer: from, mad: reply.unwrap().mad }.status()
    };
    assert_eq!([world.address_of("H5"), from, from].map(status), [DENIED, 0, INVALID]);
}

#[test]
fn no_frame_holds_a_key() {
    let keys = [0x1111_2233_4455_6677_u64, 0x2222_2233_4455_6677, 0x3333_2233_4455_6677];
    let [m_key, sm_key, sa_key] = keys.map(Key);
    let site = |priority| Settings { m_key: Some(m_key), sm_key, sa_key, ..with_priority(priority) };
    let mut world = SaWorld::running_with(site(9));
    world.start("H30", site(5));
    world.run_for(2 * SECOND);
    let (standby, lid) = (world.hca_guid("H30"), world.port_info("H30", 1).lid());
    let runtime = &world.sms[0].runtime;
    let state = runtime.control(|control, now| control.state_for(standby, lid, now)).unwrap().state;
    let registry = runtime.sa.registry_since(None, world.now()).unwrap();
    let image = Image { state, cursor: registry.cursor, history: Default::default() };
    let frame = frame::write(None, &image, registry.changes, world.now()).unwrap();
    let mut bytes = Vec::new();
    std::io::copy(&mut lz4_flex::frame::FrameDecoder::new(&frame[..]), &mut bytes).unwrap();

    let holds = |number: u64| {
        let varint = postcard::to_stdvec(&number).unwrap();
        let texts = [format!("{number:x}").into_bytes(), number.to_string().into_bytes()];
        let mut forms = [number.to_be_bytes().to_vec(), number.to_le_bytes().to_vec(), varint].into_iter().chain(texts);
        forms.any(|form| bytes.windows(form.len()).any(|window| window == form))
    };
    assert_eq!((holds(standby.0), keys.map(holds)), (true, [false; 3]));
    world.replace_master(Ending::Kill);
    world.assert_log_count(0, WARM_TAKEOVER, 1);
}

#[test]
fn a_response_that_is_damaged_or_replayed_is_refused_and_a_new_snapshot_follows() {
    let replay = || {
        let mut first: Option<Vec<u8>> = None;
        Box::new(move |mad: &mut Vec<u8>| {
            let mut earlier = first.get_or_insert(mad.clone()).clone();
            earlier[TRANSACTION].copy_from_slice(&mad[TRANSACTION]);
            *mad = earlier;
        })
    };
    type Edit = Box<dyn FnMut(&mut Vec<u8>)>;
    let flaws: [(Edit, &str); 4] = [
        (Box::new(|mad| mad[BODY] ^= 1), "not signed with our keys"),
        (Box::new(|mad| mad[VERSION] = 2), "another version"),
        (Box::new(|mad| *mad = [&mad[..=VERSION], &[0xff; 300]].concat()), "cut short"),
        (replay(), "not signed with our keys"),
    ];
    for (edit, cause) in flaws {
        let mut world = pair();
        set_tap(&world, 1, edit);
        world.query_record("H1", register_service(1, world.gid("H1")));
        world.run_for(5 * SECOND);
        assert!(!world.is_warm(1) && fault_of(&world, 1).contains(cause), "{cause}: {}", fault_of(&world, 1));

        set_tap(&world, 1, |_| {});
        world.with_port("S1", 5, Simulator::unplug);
        world.run_for(3 * SECOND);
        world.replace_master(Ending::Kill);
        assert_eq!((world.log().count(WARM_TAKEOVER), world.registrations()[1].len()), (1, 1));
    }
}

#[test]
fn sms_with_different_versions_of_the_stream_take_over_without_it() {
    let mut world = SaWorld::running_with(with_priority(9));
    set_tap(&world, 0, |mad| mad[VERSION] = 2);
    world.start("H30", with_priority(15));
    world.expect_up_under(1, 3 * SECOND);
    world.assert_log_count(1, WARM_TAKEOVER, 0);
}

#[test]
fn a_transport_without_rmpp_is_named_once_and_is_sent_no_frame() {
    let mut world = SaWorld::running_with(with_priority(9));
    world.standbys = Standbys::WithoutReplica;
    world.start("H30", with_priority(5));
    let requests = Rc::new(RefCell::new(0));
    let counted = requests.clone();
    set_tap(&world, 0, move |_| *counted.borrow_mut() += 1);
    world.run_for(100 * SECOND);
    world.assert_log_count(1, "the driver lacks RMPP", 1);
    assert_eq!(requests.take(), 2);
}

#[test]
fn a_standby_that_does_not_run_holds_up_nothing_and_catches_up() {
    let mut world = pair();
    world.sms[1].is_paused = true;
    for number in 0..5000 {
        let gid = world.gid("H1");
        world.query_instantly("H1", create_group(test_mgid(number), gid, 1)).record();
        world.query_instantly("H1", leave(test_mgid(number), gid, 1)).record();
    }
    world.query_record("H1", create_group(test_mgid(1), world.gid("H1"), 1));
    world.with_port("S1", 5, Simulator::unplug);
    // The election polls the standby before the first write, and that takes one round of timeouts.
    world.expect_up(SECOND, &[]);
    world.run_for(30 * SECOND);

    world.sms[1].is_paused = false;
    world.run_for(3 * SECOND);
    assert_eq!((world.sm_states(), world.is_warm(1)), (vec![SmState::Master, SmState::Standby], true));
    let before = world.registrations();
    world.replace_master(Ending::Kill);
    assert_eq!(world.registrations(), before);
}

#[test]
fn the_ninth_standby_is_told_that_there_are_too_many() {
    let mut world = SaWorld::running_with(with_priority(9));
    for number in 1..=8 {
        world.add_standby(&format!("H{number}"), 1);
    }
    world.start("H30", with_priority(1));
    world.run_for(5 * SECOND);
    assert_eq!((world.is_warm(9), &*fault_of(&world, 9)), (false, "the master has too many standbys"));
}
