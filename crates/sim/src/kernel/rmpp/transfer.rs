//! The sending side of RMPP.

use weft_mad::{HEADER_SIZE, MAD_SIZE, MadHeader};

use super::{AbortStatus, FIRST, Header, LAST, SEGMENT_PAYLOAD, SegmentType};
use crate::kernel::class;
use crate::packet::{Mad, padded};

/// Segments are numbered from 1.
pub(crate) struct Transfer {
    message: Vec<u8>,
    data_offset: usize,
    acknowledged: u32,
    sent: u32,
    window_last: u32,
}

pub(crate) enum TransferProgress {
    None,
    Made,
    /// The receiver sent a stop or an abort.
    Stopped,
    Violated(AbortStatus),
}

impl Transfer {
    /// `header` replaces the start of `written`.
    pub(crate) fn new(header: &MadHeader, written: &[u8]) -> Self {
        let message = [&header.0, &written[HEADER_SIZE..]].concat();
        Self { message, data_offset: class::data_offset(header.class()), acknowledged: 0, sent: 0, window_last: 1 }
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.acknowledged == self.segment_count()
    }

    pub(crate) fn unacknowledged_segments(&mut self) -> Vec<Mad> {
        self.sent = self.acknowledged;
        self.unsent_segments()
    }

    pub(crate) fn unsent_segments(&mut self) -> Vec<Mad> {
        let numbers = self.sent + 1..=self.window_last.min(self.segment_count());
        self.sent = *numbers.end();
        numbers.map(|number| self.segment(number)).collect()
    }

    /// `control` is an acknowledgement, a stop or an abort.
    pub(crate) fn handle_control(&mut self, control: &Mad) -> TransferProgress {
        let Header { kind, status, segment, extent: window_last, .. } = Header::of(control);
        let before = (self.acknowledged, self.window_last);
        if self.is_complete() {
            TransferProgress::None
        } else if kind != SegmentType::Ack as u8 {
            TransferProgress::Stopped
        } else if status != 0 {
            TransferProgress::Violated(AbortStatus::IllegalStatus)
        } else if window_last < segment {
            TransferProgress::Violated(AbortStatus::WindowTooSmall)
        } else if segment > self.segment_count().min(self.window_last) {
            TransferProgress::Violated(AbortStatus::SegmentTooBig)
        } else if segment < self.acknowledged || window_last < self.window_last || (segment, window_last) == before {
            TransferProgress::None
        } else {
            self.acknowledged = segment;
            self.window_last = window_last;
            TransferProgress::Made
        }
    }

    /// A message without data has one segment too.
    fn segment_count(&self) -> u32 {
        (self.message.len() - self.data_offset).div_ceil(MAD_SIZE - self.data_offset).max(1) as u32
    }

    fn segment(&self, number: u32) -> Mad {
        let (headers, data) = self.message.split_at(self.data_offset);
        let room = MAD_SIZE - self.data_offset;
        let count = self.segment_count() as usize;
        let part = data.chunks(room).nth(number as usize - 1).unwrap_or_default();
        let mut mad = padded(headers);
        mad[self.data_offset..][..part.len()].copy_from_slice(part);

        let padding = count * room - data.len();
        let mut header = Header::new(SegmentType::Data, number, 0);
        if number == 1 {
            header.flags |= FIRST;
            header.extent = (count * SEGMENT_PAYLOAD - padding) as u32;
        }
        if number as usize == count {
            header.flags |= LAST;
            header.extent = (SEGMENT_PAYLOAD - padding) as u32;
        }
        header.write(&mut mad);
        mad
    }
}
