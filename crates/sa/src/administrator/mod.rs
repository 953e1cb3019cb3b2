//! The administrator as a whole. Any number of threads may call it at once.
//!
//! A host program feeds [`Administrator::receive`] from QP1, has its workers call [`Administrator::serve`], and calls
//! [`Administrator::tick`] at [`Administrator::next_deadline`] and after whatever may have raised a notice. The thread
//! that receives can spare the workers most path queries with [`Administrator::serve_brief`].

mod inspection;

use std::sync::Arc;
use std::time::Duration;

pub use inspection::GroupListing;
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use tracing::{debug, trace};
use weft_config::{LogMask, Settings};
use weft_mad::sa::{SA_CLASS_VERSION, SaHeader};
use weft_mad::transport::{Address, Incoming, Outgoing};
use weft_mad::{BASE_VERSION, Key, Lid, MadHeader, ManagementClass, Method, Moment, Notice, Status};
use weft_subnet::{Administration, Demands, GroupQuery, MasterGroups, Reading, Readings, Snapshot};

use crate::complaints::Complaints;
use crate::context::{Answer, Context};
use crate::dump::{Backup, Dump};
use crate::limits::{BRIEF_QUEUE_PORTS, REQUEST_BYTES};
use crate::pace::Pace;
use crate::queue::{Admission, Job, Queue, Request};
use crate::readings::Parked;
use crate::refusal::Refusal;
use crate::registry::Registry;
use crate::standby::Standby;
use crate::subnet::Subnet;
use crate::table::Outcome;
use crate::{records, table};

/// How often the kernel sends a segment of a table again.
const RMPP_RETRIES: u8 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// With a record, a table or an error.
    pub answered: u64,
    /// Dropped because the same request was waiting or being answered.
    pub repeats: u64,
    pub stale: u64,
    /// Dropped at a full queue, or for a table beyond the rate.
    pub overflowed: u64,
    /// When a request was last dropped as stale or in an overflow.
    pub last_drop: Option<Moment>,
    /// Dropped as malformed, for a wrong SA_Key, or as from an unknown LID.
    pub ignored: u64,
    /// The most MADs that have waited at once.
    pub longest_queue: usize,
}

#[derive(Debug)]
#[must_use]
pub struct Served {
    pub reply: Option<Outgoing>,
    /// The sweep is to be told, with [`weft_sm::Control::note_demands`].
    pub has_demands: bool,
}

/// What answers are made from.
#[derive(Clone, Debug)]
struct View {
    settings: Arc<Settings>,
    /// `None` unless this manager is master and has routed the subnet.
    subnet: Option<Arc<Subnet>>,
}

impl View {
    /// Only the job whose turn it is counts, so none overtakes another. A long queue needs every worker.
    fn has_brief_job(&self, queue: &Queue, registry: &Registry, now: Moment) -> bool {
        let next = queue.next(now, self.settings.max_msg_fifo_timeout).zip(self.subnet.as_deref());
        queue.ready_lanes() <= BRIEF_QUEUE_PORTS
            && next.is_some_and(|(request, subnet)| records::path::is_brief(request, subnet, registry))
    }

    fn wants_dumps(&self) -> bool {
        self.settings.sa_db_dump || self.settings.log_flags.contains(LogMask::VERBOSE)
    }
}

#[derive(Debug)]
pub struct Administrator {
    /// Locked before `view`, and held while the subnet is replaced, so that a change never rests on an old subnet.
    registry: RwLock<Registry>,
    view: RwLock<View>,
    queue: Mutex<Queue>,
    parked: Mutex<Parked>,
    /// Locked last. It outlasts the terms.
    standby: Mutex<Standby>,
    backup: Mutex<Option<Backup>>,
    /// The end of a term, with changes that no dump has yet.
    undumped: Mutex<Option<(Registry, Arc<Subnet>)>>,
    pace: Mutex<Pace>,
    complaints: Mutex<Complaints>,
    statistics: Mutex<Statistics>,
}

impl Administrator {
    pub fn new(settings: &Settings) -> Self {
        Self {
            registry: RwLock::default(),
            view: RwLock::new(View { settings: Arc::new(settings.clone()), subnet: None }),
            queue: Mutex::default(),
            parked: Mutex::default(),
            standby: Mutex::default(),
            backup: Mutex::default(),
            undumped: Mutex::default(),
            pace: Mutex::default(),
            complaints: Mutex::default(),
            statistics: Mutex::default(),
        }
    }

    pub fn reconfigure(&self, settings: &Settings) {
        self.view.write().settings = Arc::new(settings.clone());
    }

    /// Something arrived on QP1. A request is queued without waiting for a worker.
    pub fn receive(&self, incoming: &Incoming, now: Moment) {
        let (Incoming::Mad { mad, .. } | Incoming::TimedOut { mad }) = incoming;
        let Ok(header) = MadHeader::decode(mad) else { return self.ignore(format_args!("it is too short")) };
        match (incoming, header.method()) {
            (Incoming::TimedOut { .. }, Method::Report) => {
                self.registry.write().subscriptions.give_up_report(header.transaction());
            }
            (Incoming::Mad { .. }, Method::ReportResp) => {
                self.registry.write().subscriptions.finish_report(header.transaction());
            }
            (Incoming::Mad { from, .. }, Method::GetResp | Method::GetTableResp) => {
                self.standby.lock().take_answer(from.lid, mad)
            }
            (Incoming::Mad { from, .. }, method) if !method.is_response() => self.enqueue(*from, mad, now),
            // Such as a table whose requester has gone.
            _ => {}
        }
    }

    pub fn has_work(&self) -> bool {
        self.ready_count() > 0
    }

    /// How many workers could each answer a request now.
    pub fn ready_count(&self) -> usize {
        if self.view.read().subnet.is_some() { self.queue.lock().ready_lanes() } else { 0 }
    }

    /// Answers the request whose turn it is. Until there is a subnet, requests wait: any error would be final for
    /// the kernel's clients.
    pub fn serve(&self, now: Moment) -> Option<Served> {
        let view = self.view.read().clone();
        view.subnet.as_ref()?;
        let job = self.queue.lock().pop(now, view.settings.max_msg_fifo_timeout)?;
        let (answer, has_changes) = if matches!(job.request.header.common().method(), Method::Set | Method::Delete) {
            let mut registry = self.registry.write();
            let view = self.view.read().clone();
            (self.answer(&job, &view, now, |context| records::change(context, &mut registry)), registry.has_demands())
        } else {
            (self.answer(&job, &view, now, |context| records::query(context, &self.registry)), false)
        };
        let reply = self.conclude(job, answer, now);
        Some(Served { reply, has_demands: has_changes || self.parked.lock().is_waiting() })
    }

    /// Whether [`Self::serve_brief`] would answer.
    pub fn has_brief_work(&self, now: Moment) -> bool {
        let Some(registry) = self.registry.try_read() else { return false };
        let (view, queue) = (self.view.read(), self.queue.lock());
        view.has_brief_job(&queue, &registry, now)
    }

    /// [`Self::serve`], but only if the answer takes less time than to wake a worker, and waits for none.
    pub fn serve_brief(&self, now: Moment) -> Option<Served> {
        let (registry, view) = (self.registry.try_read()?, self.view.read());
        let mut queue = self.queue.lock();
        let job = view.has_brief_job(&queue, &registry, now).then(|| queue.pop(now, None))??;
        drop(queue);
        let answer = self.answer(&job, &view, now, |context| records::path::query(context, registry));
        drop(view);
        Some(Served { reply: self.conclude(job, answer, now), has_demands: false })
    }

    /// Ends leases, and returns the Reports and the standby's questions that are due.
    #[must_use]
    pub fn tick(&self, now: Moment) -> Vec<Outgoing> {
        self.complaints.lock().tick(now);
        let settings = self.view.read().settings.clone();
        let mut due = self.standby.lock().due_questions(&settings, now);
        if self.registry_deadline().is_some_and(|deadline| deadline <= now) {
            let mut registry = self.registry.write();
            let subnet = self.view.read().subnet.clone();
            due.extend(subnet.into_iter().flat_map(|subnet| registry.tick(&subnet, &settings, now)));
        }
        due
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        let of_registry = self.registry_deadline();
        let of_standby = self.standby.lock().next_deadline();
        [of_registry, of_standby, self.complaints.lock().next_deadline()].into_iter().flatten().min()
    }

    /// The subnet that answers are made from. `None` unless this manager is master and has routed it.
    pub fn snapshot(&self) -> Option<Snapshot> {
        self.view.read().subnet.as_ref().map(|subnet| subnet.snapshot.clone())
    }

    /// The registrations, if the settings ask for dumps and something has changed since the last one.
    ///
    /// That of a term that has just ended comes too, so that an exit loses nothing.
    pub fn take_dump(&self, now: Moment) -> Option<Dump> {
        if !self.view.read().wants_dumps() {
            return None;
        }
        let mut registry = self.registry.write();
        let (ended, subnet) = (self.undumped.lock().take(), self.view.read().subnet.clone());
        match subnet.filter(|_| registry.is_dirty()) {
            Some(subnet) => {
                registry.mark_clean();
                Some(Dump::of(&RwLockWriteGuard::downgrade(registry), &subnet, now))
            }
            None => {
                drop(registry);
                ended.map(|(registry, subnet)| Dump::of(&registry, &subnet, now))
            }
        }
    }

    /// The term that is beginning starts from this dump, which was read at `now`.
    pub fn restore(&self, dump: Dump, now: Moment) {
        *self.backup.lock() = Some(Backup { dump, loaded: now });
    }

    pub fn statistics(&self) -> Statistics {
        let statistics = *self.statistics.lock();
        let queue = self.queue.lock();
        Statistics {
            stale: queue.dropped_as_stale,
            last_drop: statistics.last_drop.max(queue.last_stale),
            ..statistics
        }
    }

    /// `None` while a worker has the registry, since the thread that asks must go on receiving. It asks again soon.
    fn registry_deadline(&self) -> Option<Moment> {
        self.registry.try_read()?.next_deadline()
    }

    fn enqueue(&self, from: Address, mad: &[u8], now: Moment) {
        // One byte more than the limit shows that it was passed.
        let (header, data) = match SaHeader::decode(&mad[..mad.len().min(REQUEST_BYTES + 1)]) {
            Ok(parts) => parts,
            Err(cause) => return self.ignore(format_args!("from LID {}: {cause}", from.lid)),
        };
        trace!(target: "frames", "Received {}({}) from LID {}", header.common().method(), header.attribute(), from.lid);
        let view = self.view.read();
        if header.common().class() != ManagementClass::SubnetAdministration {
            return self.ignore(format_args!("from LID {}: it has another class", from.lid));
        } else if ![Key::NONE, view.settings.sa_key].contains(&header.sa_key()) {
            return self.ignore(format_args!("from LID {}: it has a wrong SA_Key", from.lid));
        }
        let lane = view.subnet.as_ref().and_then(|subnet| subnet.by_lid(from.lid)).map_or(from.lid, |port| port.lid());
        drop(view);
        let request = Arc::new(Request { header, from, data: data.into() });
        self.push(Job { lane, request, last_heard: now, readings: None });
    }

    fn push(&self, job: Job) {
        let heard = job.last_heard;
        let mut queue = self.queue.lock();
        let (admission, weight) = (queue.push(job), queue.weight());
        drop(queue);
        match admission {
            Admission::Queued => {
                let longest = &mut self.statistics.lock().longest_queue;
                *longest = weight.max(*longest);
            }
            Admission::Repeat => self.statistics.lock().repeats += 1,
            Admission::Full => self.note_overflow(heard),
        }
    }

    fn conclude(&self, job: Job, answer: Option<Answer>, now: Moment) -> Option<Outgoing> {
        let (lane, to) = (job.lane, job.request.from);
        let reply = match answer {
            Some(Answer::Reply(mad)) => self.release(lane, to, mad, now),
            Some(Answer::AfterReadings(readings)) => {
                self.parked.lock().push(job, readings);
                None
            }
            None => None,
        };
        self.queue.lock().finish(lane);
        reply
    }

    fn release(&self, lane: Lid, to: Address, mad: Vec<u8>, now: Moment) -> Option<Outgoing> {
        let is_table = SaHeader::decode(&mad).is_ok_and(|(header, _)| header.rmpp_active());
        if is_table && !self.pace.lock().admits(lane, mad.len(), now) {
            self.note_overflow(now);
            return None;
        }
        self.statistics.lock().answered += 1;
        Some(Outgoing { to, mad, timeout: Duration::ZERO, retries: if is_table { RMPP_RETRIES } else { 0 } })
    }

    fn note_overflow(&self, now: Moment) {
        self.statistics.lock().overflowed += 1;
        self.statistics.lock().last_drop = Some(now);
        self.complaints.lock().note_overflow(now);
    }

    fn ignore(&self, cause: std::fmt::Arguments<'_>) {
        debug!("Dropped an SA request {cause}");
        self.statistics.lock().ignored += 1;
    }

    /// `None` for a port that the sweep has yet to find. It will ask again.
    fn answer(
        &self,
        job: &Job,
        view: &View,
        now: Moment,
        handle: impl FnOnce(&Context<'_>) -> Outcome,
    ) -> Option<Answer> {
        let (Request { header, from, data }, settings) = (&*job.request, &*view.settings);
        let subnet = view.subnet.as_deref()?;
        let Some(requester) = subnet.by_lid(from.lid) else {
            self.ignore(format_args!("from LID {}: no port has that LID", from.lid));
            return None;
        };
        let is_trusted = header.sa_key() != Key::NONE && header.sa_key() == settings.sa_key;
        let (readings, from, header) = (job.readings.as_ref(), *from, *header);
        let context = Context { subnet, settings, now, from, requester, is_trusted, header, data, readings };
        Some(check_framing(&context).and_then(|()| handle(&context)).unwrap_or_else(|refusal| {
            self.complaints.lock().record(&context, &refusal);
            Answer::Reply(match (refusal.status, context.method()) {
                (Status::NO_RECORDS, Method::GetTable | Method::GetMulti) => table::empty(&header),
                (status, _) => header.response(status).single_mad(data),
            })
        }))
    }
}

fn check_framing(Context { header, data, .. }: &Context<'_>) -> Result<(), Refusal> {
    if (header.common().base_version(), header.common().class_version()) != (BASE_VERSION, SA_CLASS_VERSION) {
        Err(Refusal::new(Status::BAD_VERSION, "its version is not supported"))
    } else if header.0.len() + data.len() > REQUEST_BYTES {
        Err(Refusal::invalid(format!("it is longer than {REQUEST_BYTES} bytes")))
    } else {
        Ok(())
    }
}

impl Administration for Administrator {
    fn update(&self, snapshot: Snapshot) {
        let View { settings, subnet: previous } = self.view.read().clone();
        let subnet = Arc::new(Subnet::new(snapshot, previous.as_deref()));
        let mut registry = self.registry.write();
        match previous {
            Some(previous) => registry.update(&previous, &subnet, &settings),
            None => {
                let (former_mlids, backup) = (self.standby.lock().mlids().clone(), self.backup.lock().take());
                registry.begin(&subnet, &settings, former_mlids, backup);
            }
        }
        self.view.write().subnet = Some(subnet);
    }

    fn forward(&self, notices: Vec<Notice>) {
        let subnet = self.view.read().subnet.clone();
        if let Some(subnet) = subnet.filter(|_| !notices.is_empty()) {
            self.registry.write().forward(&subnet, notices);
        }
    }

    fn take_demands(&self) -> Demands {
        let mut registry = self.registry.write();
        Demands { members: registry.groups.take_changes(), guid_blocks: registry.aliases.take_changes() }
    }

    fn next_readings(&self) -> Vec<Reading> {
        self.parked.lock().start_next()
    }

    fn deliver(&self, readings: Readings) {
        let job = self.parked.lock().finish(readings);
        job.into_iter().for_each(|job| self.push(job));
    }

    fn stand_by(&self, query: Option<GroupQuery>) {
        self.standby.lock().follow(query);
    }

    fn master_groups(&self) -> Arc<MasterGroups> {
        self.standby.lock().groups()
    }

    fn highest_former_mlid(&self) -> Option<Lid> {
        let dumped = self.backup.lock().iter().flat_map(Backup::mlids).map(|(_, mlid)| mlid).max();
        self.standby.lock().mlids().values().copied().max().max(dumped)
    }

    fn resign(&self) {
        let mut registry = self.registry.write();
        let (ended, subnet) = (std::mem::take(&mut *registry), self.view.write().subnet.take());
        if let Some(subnet) = subnet.filter(|_| ended.is_dirty() && self.view.read().wants_dumps()) {
            *self.undumped.lock() = Some((ended, subnet));
        }
        *self.backup.lock() = None;
        self.standby.lock().forget_groups();
        self.queue.lock().clear();
        *self.parked.lock() = Parked::default();
    }
}
