//! The master's side: answers each standby's requests with the changes that it lacks.

use std::collections::BTreeMap;
use std::time::Duration;

use tracing::debug;
use weft_mad::sa::SaHeader;
use weft_mad::transport::{Address, Outgoing};
use weft_mad::{Guid, Key, MAD_SIZE, Moment, Status};
use weft_sm::replica::{Denial, Replica};

use crate::ReplicationRuntime;
use crate::frame::{self, Image};
use crate::message::{self, Condition, FrameId, MessageError, Part, Question, Request, Response, Tag};

/// A further standby is refused, and would take over without a replica. Each one keeps two states in memory, which
/// share their unchanged parts with the master's.
const MAX_STANDBYS: usize = 8;
/// A standby that does not ask for this long is forgotten, and then gets the whole state again.
const SILENCE: Duration = Duration::from_secs(10);
/// A lost segment makes the kernel wait for seconds, so the standby asks again for a short part instead.
const PART_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(crate) struct Server {
    streams: BTreeMap<Guid, Stream>,
}

#[derive(Default)]
struct Stream {
    session: u64,
    counter: u64,
    last_request: Moment,
    /// The last frame that the standby has applied, with the state that it then has.
    acknowledged: Option<(FrameId, Image)>,
    /// The frame that the standby is fetching.
    pending: Option<Frame>,
}

struct Frame {
    id: FrameId,
    base: Option<FrameId>,
    bytes: Vec<u8>,
    image: Image,
    condition: Condition,
    as_of: Moment,
}

impl Server {
    pub(crate) fn answer(
        &mut self,
        runtime: &impl ReplicationRuntime,
        from: Address,
        header: &SaHeader,
        data: &[u8],
    ) -> Outgoing {
        let keys = runtime.control(|control, _| control.stream_keys());
        let mad = match self.respond(runtime, keys, from, data) {
            Ok((response, tag)) => message::seal(header.response(Status::OK), keys, tag, &response).0,
            Err(status) => {
                debug!("Refused to share this SM's state with LID {}: {}", from.lid, status.meaning());
                header.response(status).single_mad(&[])
            }
        };
        Outgoing { to: from, mad, timeout: Duration::ZERO, retries: 0 }
    }

    pub(crate) fn tick(&mut self, runtime: &impl ReplicationRuntime) {
        if !self.streams.is_empty() {
            let now = runtime.control(|_, now| now);
            self.streams.retain(|_, stream| now - stream.last_request < SILENCE);
        }
    }

    fn respond(
        &mut self,
        runtime: &impl ReplicationRuntime,
        keys: [Key; 2],
        from: Address,
        data: &[u8],
    ) -> Result<(Response, Tag), Status> {
        let (request, tag) = message::open::<Request>(data, keys, Tag::default()).map_err(|cause| match cause {
            MessageError::OtherVersion => Status::BAD_VERSION,
            _ => Status::REQUEST_DENIED,
        })?;
        let present = match runtime.control(|control, now| control.state_for(request.standby, from.lid, now)) {
            Ok(present) if present.master() == request.master => present,
            Err(Denial::NoState) => return Ok((Response::NoState, tag)),
            Ok(_) | Err(Denial::NotEligible) => return Err(Status::REQUEST_DENIED),
        };
        if self.streams.len() >= MAX_STANDBYS && !self.streams.contains_key(&request.standby) {
            return Err(Status::NO_RESOURCES);
        }
        let stream = self.streams.entry(request.standby).or_default();
        if stream.session != request.session {
            *stream = Stream { session: request.session, ..Stream::default() };
        }
        if request.counter <= stream.counter {
            return Err(Status::REQUEST_INVALID);
        }
        stream.counter = request.counter;
        stream.last_request = present.as_of;
        let response = match request.question {
            Question::Probe => Response::Padding(vec![0; MAD_SIZE]),
            Question::Changes { have, partial } => stream.changes(runtime, request.standby, &present, have, partial),
        };
        Ok((response, tag))
    }
}

impl Stream {
    fn changes(
        &mut self,
        runtime: &impl ReplicationRuntime,
        standby: Guid,
        present: &Replica,
        have: Option<FrameId>,
        partial: Option<(FrameId, usize)>,
    ) -> Response {
        let note_synced = |as_of| runtime.control(|control, _| control.note_standby_synced(standby, as_of));
        if let Some(applied) = self.pending.take_if(|frame| Some(frame.id) == have) {
            note_synced(applied.as_of);
            self.acknowledged = Some((applied.id, applied.image));
        }
        self.acknowledged.take_if(|(id, _)| Some(*id) != have);
        let base = self.acknowledged.as_ref().map(|&(id, _)| id);
        // A frame is kept for a request that is repeated, since making a large one may take longer than its timeout.
        if let Some(frame) = self.pending.as_ref().filter(|frame| frame.base == base) {
            let offset = partial.filter(|&(id, _)| id == frame.id).map_or(0, |(_, offset)| offset);
            return frame.part(offset, present.as_of);
        }
        self.pending = None;

        let former = self.acknowledged.as_ref().map(|(_, image)| image);
        let cursor = former.map(|image| image.cursor);
        let Some(registry) = runtime.subnet_admin().registry_since(cursor, present.as_of) else {
            return Response::NoState;
        };
        let history = runtime.history(former.map_or(0, |image| image.history.last_event));
        let image = Image { state: present.state.clone(), cursor: registry.cursor, history };
        let condition = Condition { is_settled: present.is_settled, is_final: present.is_final };
        let Some(bytes) = frame::write(former, &image, registry.changes, present.as_of) else {
            self.acknowledged = base.map(|id| (id, image));
            note_synced(present.as_of);
            return Response::Unchanged(condition);
        };
        let frame = Frame { id: FrameId(self.counter), base, bytes, image, condition, as_of: present.as_of };
        self.pending.insert(frame).part(0, present.as_of)
    }
}

impl Frame {
    fn part(&self, offset: usize, now: Moment) -> Response {
        let rest = self.bytes.get(offset..).unwrap_or_default();
        Response::Part(Part {
            frame: self.id,
            base: self.base,
            condition: self.condition,
            age: now - self.as_of,
            offset,
            is_last: rest.len() <= PART_BYTES,
            bytes: rest[..rest.len().min(PART_BYTES)].to_vec(),
        })
    }
}
