//! The reliable multi-packet protocol (RMPP), which carries a long message as numbered segments.

mod reassembly;
mod transfer;

use std::ops::Range;

pub(crate) use reassembly::Reassembly;
pub(crate) use transfer::{Transfer, TransferProgress};
use weft_mad::{HEADER_SIZE, MAD_SIZE, Method};

use super::class;
use crate::packet::{Mad, header_of, padded};

/// The longest message that RMPP carries here, with its headers. Linux has no limit but its memory.
pub const MAX_MESSAGE_SIZE: usize = 64 << 20;
/// Where the RMPP header lies in a MAD.
pub(crate) const HEADER: Range<usize> = HEADER_SIZE..HEADER_SIZE + 12;

/// What one segment adds to PayloadLength. The class's own header counts in every segment.
const SEGMENT_PAYLOAD: usize = MAD_SIZE - HEADER.end;
const VERSION: u8 = 1;
const ACTIVE: u8 = 1;
const FIRST: u8 = 2;
const LAST: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SegmentType {
    Data = 1,
    Ack = 2,
    Stop = 3,
    Abort = 4,
}

/// The RMPPStatus of an abort.
#[derive(Clone, Copy)]
pub(crate) enum AbortStatus {
    InconsistentFirst = 120,
    BadKind = 121,
    WindowTooSmall = 122,
    SegmentTooBig = 123,
    IllegalStatus = 124,
    UnsupportedVersion = 125,
    Unspecified = 127,
}

struct Header {
    version: u8,
    kind: u8,
    flags: u8,
    status: u8,
    segment: u32,
    /// The PayloadLength of a first or last segment, or the NewWindowLast of an acknowledgement.
    extent: u32,
}

impl Header {
    fn new(kind: SegmentType, segment: u32, extent: u32) -> Self {
        Self { version: VERSION, kind: kind as u8, flags: ACTIVE, status: 0, segment, extent }
    }

    fn of(mad: &Mad) -> Self {
        let word = |index: usize| -> [u8; 4] { std::array::from_fn(|byte| mad[HEADER.start + 4 * index + byte]) };
        let [version, kind, flags, status] = word(0);
        Self { version, kind, flags, status, segment: u32::from_be_bytes(word(1)), extent: u32::from_be_bytes(word(2)) }
    }

    fn write(&self, mad: &mut Mad) {
        let first = [self.version, self.kind, self.flags, self.status];
        mad[HEADER].copy_from_slice([first, self.segment.to_be_bytes(), self.extent.to_be_bytes()].as_flattened());
    }

    /// Builds the MAD that carries this header back to the sender of `received`, with the response bit inverted.
    fn in_answer_to(&self, received: &Mad) -> Mad {
        let mut header = header_of(received);
        header.set_method(Method::from_code(header.method().code() ^ 0x80));
        let mut answer = padded(&received[..class::data_offset(header.class())]);
        answer[..HEADER_SIZE].copy_from_slice(&header.0);
        self.write(&mut answer);
        answer
    }
}

pub(crate) fn is_active(mad: &Mad) -> bool {
    class::has_rmpp(header_of(mad).class()) && Header::of(mad).flags & ACTIVE != 0
}

pub(crate) fn kind(mad: &Mad) -> Result<SegmentType, AbortStatus> {
    let header = Header::of(mad);
    if header.version != VERSION {
        return Err(AbortStatus::UnsupportedVersion);
    }
    let mut kinds = [SegmentType::Data, SegmentType::Ack, SegmentType::Stop, SegmentType::Abort].into_iter();
    kinds.find(|&kind| kind as u8 == header.kind).ok_or(AbortStatus::BadKind)
}

pub(crate) fn abort(received: &Mad, fault: AbortStatus) -> Mad {
    Header { status: fault as u8, ..Header::new(SegmentType::Abort, 0, 0) }.in_answer_to(received)
}
