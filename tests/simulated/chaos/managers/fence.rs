//! Watches for a master that goes on writing after it has been replaced.

use weft_mad::{Moment, SmState};

use crate::world::World;

#[derive(Clone, Copy, Default)]
struct Writer {
    last_seen_write: Option<Moment>,
    /// Its last write in its present time as master.
    last_write: Option<Moment>,
    /// It has run without a break since then. One that has just woken still shows a role that it may have lost.
    is_in_charge: bool,
}

pub struct Fence(Vec<Writer>);

impl Fence {
    pub fn new(managers: usize) -> Self {
        Self(vec![Writer::default(); managers])
    }

    /// A master that has just written, although one that is still in charge has done so since its own last write.
    pub fn find_intruder(&mut self, world: &World) -> Option<usize> {
        for (writer, manager) in self.0.iter_mut().zip(&world.managers) {
            writer.last_write.take_if(|_| manager.has_ended || manager.state() != SmState::Master);
            writer.is_in_charge &= writer.last_write.is_some() && manager.is_awake() && !manager.sweep_is_stuck;
        }
        let mut intruder = None;
        for (index, manager) in world.managers.iter().enumerate() {
            let (before, write) = (self.0[index], manager.host.last_write.get());
            if write.is_some() && write != before.last_seen_write {
                let has_replaced_it = |other: &Writer| other.is_in_charge && other.last_write > before.last_write;
                intruder =
                    intruder.or((before.last_write.is_some() && self.0.iter().any(has_replaced_it)).then_some(index));
                self.0[index] = Writer { last_seen_write: write, last_write: write, is_in_charge: true };
            }
        }
        intruder
    }
}
