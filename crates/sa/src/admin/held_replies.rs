//! The replies to send-only joins that wait until the sweep has written the MFTs.

use std::collections::VecDeque;
use std::sync::Arc;

use weft_mad::Moment;
use weft_subnet::ChangeSerial;

use super::queue::Request;
use crate::limits::{HELD_REPLIES, LONGEST_HOLD};

#[derive(Debug)]
pub(crate) struct HeldReply {
    pub request: Arc<Request>,
    pub mad: Vec<u8>,
    serial: ChangeSerial,
    deadline: Moment,
}

pub(crate) enum Hold {
    Held,
    /// The reply to an earlier copy of the request is still held, and answers this copy too.
    Repeat,
    SendNow(Vec<u8>),
}

#[derive(Debug, Default)]
pub(crate) struct HeldReplies {
    /// The oldest comes first.
    waiting: VecDeque<HeldReply>,
    released: Vec<HeldReply>,
    written: ChangeSerial,
}

impl HeldReplies {
    pub(crate) fn hold(&mut self, request: Arc<Request>, mad: Vec<u8>, serial: ChangeSerial, now: Moment) -> Hold {
        if let Some(original) = self.waiting.iter_mut().find(|held| held.request == request) {
            (original.mad, original.serial) = (mad, serial);
            Hold::Repeat
        } else if serial <= self.written || self.waiting.len() + self.released.len() >= HELD_REPLIES {
            Hold::SendNow(mad)
        } else {
            self.waiting.push_back(HeldReply { request, mad, serial, deadline: now + LONGEST_HOLD });
            Hold::Held
        }
    }

    pub(crate) fn note_written(&mut self, serial: ChangeSerial) {
        self.written = self.written.max(serial);
        let (released, waiting): (Vec<_>, Vec<_>) = self.waiting.drain(..).partition(|held| held.serial <= serial);
        self.released.extend(released);
        self.waiting = waiting.into();
    }

    pub(crate) fn take_due(&mut self, now: Moment) -> Vec<HeldReply> {
        let expired = self.waiting.iter().take_while(|held| held.deadline <= now).count();
        self.released.drain(..).chain(self.waiting.drain(..expired)).collect()
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        if self.released.is_empty() { self.waiting.front().map(|held| held.deadline) } else { Some(Moment::START) }
    }
}
