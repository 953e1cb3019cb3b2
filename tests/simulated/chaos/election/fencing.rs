//! Watches for a master that goes on writing after it has been replaced.

use weft_mad::{Moment, SmState};

use crate::harness::World;

#[derive(Clone, Copy, Default)]
struct Writer {
    last_seen_write: Option<Moment>,
    /// The SM's last Set in its current term as master.
    last_write: Option<Moment>,
    /// The SM has run without a break since that Set. An SM that has just resumed may be master only in its own view.
    is_active: bool,
}

pub(crate) struct FenceCheck(Vec<Writer>);

impl FenceCheck {
    pub(crate) fn new(sms: usize) -> Self {
        Self(vec![Writer::default(); sms])
    }

    /// Finds a master that has just written, although another active master has written since its previous Set.
    pub(crate) fn find_stale_writer(&mut self, world: &World) -> Option<usize> {
        for (writer, sm) in self.0.iter_mut().zip(&world.sms) {
            if sm.has_exited || sm.state() != SmState::Master {
                writer.last_write = None;
            }
            writer.is_active &= writer.last_write.is_some() && sm.is_running() && !sm.sweep_is_stuck;
        }
        let mut stale_writer = None;
        for (index, sm) in world.sms.iter().enumerate() {
            let before = self.0[index];
            let write = sm.runtime.last_write.get();
            if write.is_some() && write != before.last_seen_write {
                let has_replaced_it = |other: &Writer| other.is_active && other.last_write > before.last_write;
                let was_replaced = before.last_write.is_some() && self.0.iter().any(has_replaced_it);
                if was_replaced && stale_writer.is_none() {
                    stale_writer = Some(index);
                }
                self.0[index] = Writer { last_seen_write: write, last_write: write, is_active: true };
            }
        }
        stale_writer
    }
}
