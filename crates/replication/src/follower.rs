//! The standby's side: polls the master, one request at a time, and applies the frames that it gets.

mod dropped;

use std::time::Duration;

use weft_mad::sa::{SaAttribute, SaHeader};
use weft_mad::transport::Outgoing;
use weft_mad::{Key, Lid, Method, Moment, Status, TransactionId};
use weft_sm::replica::{Replica, ReplicaFault, ReplicaSource};

use crate::ReplicationRuntime;
use crate::frame::{self, MAX_FRAME_BYTES, StateCopy};
use crate::message::{self, Condition, FrameId, MessageError, Part, Question, Request, Response, Tag};

/// The wait for a response. It doubles with each one that is missed in a row, up to [`LONGEST_DELAY`].
const TIMEOUT: Duration = Duration::from_millis(200);
/// The longest pause after a fault that may soon end. The pause starts at [`SHORT_PAUSE`], and doubles.
const LONGEST_DELAY: Duration = Duration::from_secs(1);
/// The pause after a fault that only a restart can end.
const LASTING_FAULT_PAUSE: Duration = Duration::from_secs(60);
/// After this many, the fault counts as lasting, since each new frame costs the master its whole state.
const MAX_BAD_FRAMES: u32 = 3;
/// The pause after a frame. More changes are likely to follow, and a command may be waiting for its acknowledgement.
const SHORT_PAUSE: Duration = Duration::from_millis(5);
/// The pause while a takeover waits for the master's last state.
const FINAL_PAUSE: Duration = Duration::from_millis(1);
/// Keeps the TIDs apart from those that the SA uses on the same descriptor, which count up from 0 and down from it.
const TRANSACTIONS: u32 = 0x4000_0000;

pub(crate) struct Follower {
    session: u64,
    counter: u64,
    poll_interval: Duration,
    /// `None` while there is no master to follow.
    stream: Option<Stream>,
}

struct Stream {
    source: ReplicaSource,
    has_rmpp: bool,
    /// The last frame that was applied, with the state after it.
    copy: Option<(FrameId, StateCopy)>,
    /// The frame that is being fetched.
    partial: Option<(FrameId, Vec<u8>)>,
    sent: Option<Sent>,
    last_response: Moment,
    /// When the next request is sent, whether or not the last one has been answered.
    due: Moment,
    /// The faults in a row.
    faults: u32,
    /// The frames in a row that could not be applied. Fetching another is then no sign of a stream that works.
    bad_frames: u32,
    /// The runtime has not been shown the present copy.
    is_unreported: bool,
}

#[derive(Clone, Copy)]
struct Sent {
    transaction: u32,
    keys: [Key; 2],
    tag: Tag,
    at: Moment,
}

impl Follower {
    pub(crate) fn new(session: u64, poll_interval: Duration) -> Self {
        Self { session, counter: 0, poll_interval, stream: None }
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        self.stream.as_ref().map(|stream| stream.due)
    }

    pub(crate) fn tick(&mut self, runtime: &impl ReplicationRuntime) -> Option<Outgoing> {
        let (source, is_awaited, now) =
            runtime.control(|control, now| (control.replica_source(), control.awaits_final_state(), now));
        self.stream.take_if(|stream| source.is_none_or(|source| source.master != stream.source.master));
        let source = source?;
        let stream = self.stream.get_or_insert_with(|| Stream::new(source));
        if std::mem::replace(&mut stream.source, source) != source {
            stream.due = now;
        }
        if is_awaited && stream.sent.is_none() {
            stream.due = stream.due.min(stream.last_response + FINAL_PAUSE);
        }
        if now < stream.due {
            return None;
        }
        if stream.sent.is_some() {
            stream.note_fault(runtime, ReplicaFault::NoAnswer, now);
        }

        self.counter += 1;
        let (standby, keys) = runtime.control(|control, _| (control.sm_info().guid(), control.stream_keys()));
        let question = stream.question();
        let request =
            Request { standby, master: source.master, session: self.session, counter: self.counter, question };
        let transaction = TRANSACTIONS | self.counter as u32 & (TRANSACTIONS - 1);
        let header = SaHeader::request_for(SaAttribute::Replication, Method::Get, TransactionId(transaction.into()));
        let (mad, tag) = message::seal(header, keys, Tag::default(), &request);
        let timeout = doubled(TIMEOUT, stream.faults);
        stream.sent = Some(Sent { transaction, keys, tag, at: now });
        stream.due = now + timeout;
        Some(Outgoing { to: source.address, mad, timeout, retries: 0 })
    }

    pub(crate) fn receive(&mut self, runtime: &impl ReplicationRuntime, from: Lid, header: &SaHeader, data: &[u8]) {
        let Some(stream) = self.stream.as_mut().filter(|stream| stream.source.address.lid == from) else { return };
        let transaction = header.common().transaction().sender_half();
        let Some(sent) = stream.sent.take_if(|sent| sent.transaction == transaction) else { return };
        let outcome = open(header, data, sent).and_then(|response| stream.take(runtime, response, sent.at));
        let now = runtime.control(|_, now| now);
        stream.last_response = now;
        match outcome {
            Ok(pause) => {
                stream.faults = 0;
                stream.due = now + pause.unwrap_or(self.poll_interval);
            }
            Err(fault) => stream.note_fault(runtime, fault, now),
        }
    }
}

fn open(header: &SaHeader, data: &[u8], sent: Sent) -> Result<Response, ReplicaFault> {
    match header.common().status() {
        Status::OK => {}
        Status::BAD_VERSION => return Err(ReplicaFault::OtherVersion),
        Status::REQUEST_DENIED | Status::REQUEST_INVALID => return Err(ReplicaFault::Refused),
        Status::NO_RESOURCES => return Err(ReplicaFault::TooManyStandbys),
        // The kernel answers for an SM that has exited.
        _ => return Err(ReplicaFault::NoSm),
    }
    match message::open(data, sent.keys, sent.tag) {
        Ok((response, _)) => Ok(response),
        Err(MessageError::Truncated) if header.0.len() + data.len() <= weft_mad::MAD_SIZE => Err(ReplicaFault::NoRmpp),
        Err(cause) => Err(ReplicaFault::Invalid(cause.to_string())),
    }
}

fn doubled(duration: Duration, times: u32) -> Duration {
    duration.saturating_mul(2u32.saturating_pow(times)).min(LONGEST_DELAY)
}

impl Stream {
    fn new(source: ReplicaSource) -> Self {
        Self {
            source,
            has_rmpp: false,
            copy: None,
            partial: None,
            sent: None,
            last_response: Moment::START,
            due: Moment::START,
            faults: 0,
            bad_frames: 0,
            is_unreported: false,
        }
    }

    fn question(&self) -> Question {
        let partial = self.partial.as_ref().map(|(id, bytes)| (*id, bytes.len()));
        if self.has_rmpp { Question::Changes { have: self.have(), partial } } else { Question::Probe }
    }

    fn have(&self) -> Option<FrameId> {
        self.copy.as_ref().map(|&(id, _)| id)
    }

    /// Returns the pause before the next request, unless that is the usual one.
    fn take(
        &mut self,
        runtime: &impl ReplicationRuntime,
        response: Response,
        asked: Moment,
    ) -> Result<Option<Duration>, ReplicaFault> {
        match response {
            Response::NoState => return Err(ReplicaFault::NoState),
            Response::Unchanged(condition) => return self.confirm(runtime, condition, asked).map(|()| None),
            Response::Padding(_) => self.has_rmpp = true,
            Response::Part(part) => {
                let (condition, as_of) = (part.condition, Moment::START + (asked - (Moment::START + part.age)));
                let is_applied = self.add_part(runtime, part, as_of);
                self.bad_frames = self.bad_frames.saturating_add(is_applied.is_err().into());
                if is_applied.map_err(ReplicaFault::Invalid)? {
                    self.confirm(runtime, condition, as_of)?;
                    return Ok(Some(if condition.is_final { Duration::ZERO } else { SHORT_PAUSE }));
                }
            }
        }
        if self.bad_frames == 0 {
            runtime.control(|control, now| control.note_replica_progress(now));
        }
        Ok(Some(Duration::ZERO))
    }

    /// Returns whether the part has completed a frame, which has then been applied.
    fn add_part(&mut self, runtime: &impl ReplicationRuntime, part: Part, as_of: Moment) -> Result<bool, String> {
        let mut bytes = self.partial.take().filter(|(id, _)| *id == part.frame).map(|(_, it)| it).unwrap_or_default();
        if part.offset != bytes.len() || part.base.is_some_and(|base| Some(base) != self.have()) {
            return Err("a part is repeated or out of order".to_owned());
        } else if bytes.len() + part.bytes.len() > MAX_FRAME_BYTES {
            return Err(format!("a frame is larger than {} MiB", MAX_FRAME_BYTES >> 20));
        }
        bytes.extend(part.bytes);
        if !part.is_last {
            self.partial = Some((part.frame, bytes));
            return Ok(false);
        }
        let former = self.copy.take().filter(|_| part.base.is_some()).map(|(_, copy)| copy);
        let (copy, registry) = frame::apply(former, &bytes, as_of).map_err(|cause| cause.to_string())?;
        let snapshot = &copy.state.snapshot;
        let master = snapshot.topology.port(snapshot.sm_port);
        if master.guid != self.source.master {
            return Err("a frame is of another master".to_owned());
        }
        let copied = runtime.subnet_admin().copy_registry(master.info.lid(), &registry, Some(snapshot.clone()), as_of);
        let dropped = copied.map_err(|cause| cause.to_string())?;
        if let Some(own) = runtime.control(|control, _| control.take_unshared_state()) {
            dropped::log(&own, &copy.state, dropped);
        }
        runtime.note_replicated_events(&copy.history);
        self.is_unreported |= copy.has_new_subnet;
        self.copy = Some((part.frame, copy));
        Ok(true)
    }

    /// Gives `Control` the copy, which is the master's state as of this moment.
    fn confirm(
        &mut self,
        runtime: &impl ReplicationRuntime,
        Condition { is_settled, is_final }: Condition,
        as_of: Moment,
    ) -> Result<(), ReplicaFault> {
        let (_, copy) = self.copy.as_ref().ok_or(ReplicaFault::Invalid("it begins without a state".to_owned()))?;
        if is_settled && std::mem::take(&mut self.is_unreported) {
            runtime.note_replicated_subnet(&copy.state.snapshot, &copy.history.lost);
        }
        self.bad_frames = 0;
        runtime.subnet_admin().confirm_registry(as_of);
        let replica = Replica { state: copy.state.clone(), as_of, is_settled, is_final };
        runtime.control(|control, now| control.note_replica(replica, now));
        Ok(())
    }

    fn note_fault(&mut self, runtime: &impl ReplicationRuntime, fault: ReplicaFault, now: Moment) {
        let is_lasting = fault.is_lasting() || self.bad_frames >= MAX_BAD_FRAMES;
        self.due = now + if is_lasting { LASTING_FAULT_PAUSE } else { doubled(SHORT_PAUSE, self.faults) };
        self.faults = self.faults.saturating_add(1);
        if matches!(fault, ReplicaFault::Invalid(_)) {
            self.copy = None;
            self.partial = None;
        }
        runtime.control(|control, now| control.note_replica_fault(fault, now));
    }
}
