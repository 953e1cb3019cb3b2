//! The receiving side of RMPP.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use weft_mad::{Lid, MAD_SIZE, ManagementClass, Method, Moment, TransactionId};

use super::{AbortStatus, FIRST, HEADER, Header, LAST, MAX_MESSAGE_SIZE, SEGMENT_PAYLOAD, SegmentType, abort};
use crate::kernel::class;
use crate::packet::{Mad, header_of};

/// How many segments the sender may send between two acknowledgements.
const WINDOW: u32 = 64;
/// The longest time from the first segment to the last.
const TIME_LIMIT: Duration = Duration::from_secs(40);
/// For this long after a message is complete, another message with its TID counts as a repeat.
const LINGER: Duration = Duration::from_secs(10);

/// The receiving agent's upper TID half, the sender's LID, and the message's TID, class and method.
type Key = (u32, Lid, TransactionId, ManagementClass, Method);

#[derive(Default)]
pub(crate) struct Reassembly {
    messages: BTreeMap<Key, Message>,
    expiries: BTreeSet<(Moment, Key)>,
}

#[derive(Default)]
struct Message {
    /// The headers of the first segment, then the data of all segments that have arrived in order.
    bytes: Vec<u8>,
    joined: u32,
    /// Segments that arrived out of order.
    early: BTreeMap<u32, Mad>,
    acknowledged: u32,
    window_last: u32,
    is_complete: bool,
    expires: Moment,
}

impl Reassembly {
    /// Returns the reply to the sender of `segment`, if one is due, and the message, if this segment completes it.
    pub(crate) fn add(
        &mut self,
        agent: u32,
        sender: Lid,
        segment: &Mad,
        now: Moment,
    ) -> (Option<Mad>, Option<Vec<u8>>) {
        self.forget_expired(now);
        let common = header_of(segment);
        let header = Header::of(segment);
        if header.status != 0 {
            return (Some(abort(segment, AbortStatus::IllegalStatus)), None);
        }
        if (header.segment == 1) != (header.flags & FIRST != 0) {
            return (Some(abort(segment, AbortStatus::InconsistentFirst)), None);
        }
        let key = (agent, sender, common.transaction(), common.class(), common.method());
        if header.segment == 1 && !self.messages.contains_key(&key) {
            self.messages.insert(key, Message { window_last: 1, expires: now + TIME_LIMIT, ..Message::default() });
            self.expiries.insert((now + TIME_LIMIT, key));
        }
        let Some(message) = self.messages.get_mut(&key).filter(|message| header.segment <= message.window_last) else {
            return (None, None);
        };
        if header.segment <= message.acknowledged || message.is_complete {
            return (Some(message.acknowledge(segment)), None);
        }

        message.join(header.segment, segment);
        if message.bytes.len() > MAX_MESSAGE_SIZE {
            self.expiries.remove(&(message.expires, key));
            self.messages.remove(&key);
            (Some(abort(segment, AbortStatus::Unspecified)), None)
        } else if message.is_complete {
            self.expiries.remove(&(message.expires, key));
            message.expires = now + LINGER;
            self.expiries.insert((message.expires, key));
            message.early = BTreeMap::new();
            (Some(message.acknowledge(segment)), Some(std::mem::take(&mut message.bytes)))
        } else if message.joined == message.window_last {
            message.window_last += WINDOW;
            (Some(message.acknowledge(segment)), None)
        } else {
            (None, None)
        }
    }

    fn forget_expired(&mut self, now: Moment) {
        while let Some(&(_, key)) = self.expiries.first().filter(|(expires, _)| *expires <= now) {
            self.expiries.pop_first();
            self.messages.remove(&key);
        }
    }
}

impl Message {
    fn join(&mut self, number: u32, segment: &Mad) {
        if number > self.joined {
            self.early.insert(number, *segment);
        }
        let data_offset = class::data_offset(header_of(segment).class());
        while !self.is_complete
            && let Some(next) = self.early.remove(&(self.joined + 1))
        {
            let header = Header::of(&next);
            self.is_complete = header.flags & LAST != 0;
            let is_short = self.is_complete && (header.extent as usize) < SEGMENT_PAYLOAD;
            let end = if is_short { (HEADER.end + header.extent as usize).max(data_offset) } else { MAD_SIZE };
            let start = if self.joined == 0 { 0 } else { data_offset };
            self.bytes.extend_from_slice(&next[start..end]);
            self.joined += 1;
        }
    }

    fn acknowledge(&mut self, segment: &Mad) -> Mad {
        self.acknowledged = self.joined;
        Header::new(SegmentType::Ack, self.joined, self.window_last).in_answer_to(segment)
    }
}
