//! Any frame of the replication stream is refused, or gives a state that an SA can serve and a master can pass on.
//!
//! The first byte chooses between raw bytes and damage to a valid frame, which gets past the compression.

#![no_main]

mod master;

use std::io::{Read, Write};
use std::sync::{Arc, LazyLock};

use libfuzzer_sys::fuzz_target;
use lz4_flex::frame::{FrameDecoder, FrameEncoder};
use master::Presence;
use weft_config::Settings;
use weft_mad::{Lid, Moment};
use weft_replication::frame::{self, Image};
use weft_sa::SubnetAdmin;
use weft_sm::replica::MasterState;
use weft_subnet::{Predecessor, SaLink};

/// The whole state, and then the loss of a host. Both are unpacked.
static FRAMES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let sa = master::with_registrations();
    let mut former: Option<Image> = None;
    [Presence::Active, Presence::Absent].map(|presence| {
        let snapshot = master::snapshot(presence);
        sa.update(snapshot.clone());
        let registry = sa.registry_since(former.as_ref().map(|it| it.cursor), Moment::START).unwrap();
        let state = Arc::new(MasterState { snapshot, configuration: Arc::default(), memory: Default::default() });
        let image = Image { state, cursor: registry.cursor, history: Default::default() };
        let frame = frame::write(former.as_ref(), &image, registry.changes, Moment::START).unwrap();
        former = Some(image);
        let mut entries = Vec::new();
        FrameDecoder::new(&frame[..]).read_to_end(&mut entries).unwrap();
        entries
    })
});

fn packed(entries: &[u8]) -> Vec<u8> {
    let mut encoder = FrameEncoder::new(Vec::new());
    encoder.write_all(entries).unwrap();
    encoder.finish().unwrap()
}

fn follow(frames: &[Vec<u8>]) -> Option<()> {
    let sa = SubnetAdmin::new(&Settings::default());
    let mut copy = None;
    for bytes in frames {
        let (next, registry) = frame::apply(copy, bytes, Moment::START).ok()?;
        sa.copy_registry(Lid(2), &registry, Some(next.state.snapshot.clone()), Moment::START).ok()?;
        copy = Some(next);
    }
    let copy = copy?;
    let registry = sa.registry_since(None, Moment::START)?;
    master::serve(&sa, Predecessor::Replicated, copy.state.snapshot.clone());
    let image = Image { state: copy.state, cursor: registry.cursor, history: copy.history };
    frame::write(None, &image, registry.changes, Moment::START).map(drop)
}

fuzz_target!(|bytes: &[u8]| {
    let [whole, change] = &*FRAMES;
    let Some((kind, rest)) = bytes.split_first() else {
        return follow(&[packed(whole), packed(change)]).expect("the valid frames apply");
    };
    follow(&match kind % 4 {
        0 => vec![rest.to_vec()],
        1 => vec![packed(whole), packed(rest)],
        2 => vec![packed(&master::damaged(whole, rest)), packed(change)],
        _ => vec![packed(whole), packed(&master::damaged(change, rest))],
    });
});
