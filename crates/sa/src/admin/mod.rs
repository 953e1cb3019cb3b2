//! The SA's entry point: it queues requests, has them answered, and exchanges state with the sweep.
//!
//! The daemon feeds [`SubnetAdmin::receive`] from QP1, has its workers call [`SubnetAdmin::serve`], and calls
//! [`SubnetAdmin::tick`] at [`SubnetAdmin::next_deadline`] and after anything that may have raised a notice. The
//! receiving thread can answer most path queries itself with [`SubnetAdmin::serve_inline`]. Any number of threads may
//! call these at once.

mod dispatch;
mod held_replies;
mod inspection;
mod lane;
mod parked;
mod queue;
mod refusal_log;
mod succession;
mod table_rate_limit;
mod trust;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub use inspection::GroupListing;
pub use lane::Lane;
use parking_lot::{Mutex, RwLock};
pub use succession::RegistryUpdate;
use tracing::{debug, trace};
use weft_config::{LogMask, Settings};
use weft_mad::Gid;
use weft_mad::sa::{SA_CLASS_VERSION, SaHeader};
use weft_mad::transport::{Address, Incoming, Outgoing};
use weft_mad::{BASE_VERSION, Key, Lid, MadHeader, ManagementClass, Method, Moment, Notice, Status};
use weft_subnet::{
    BlockRequest, BlockResults, ChangeSerial, GroupQuery, MasterGroups, Predecessor, SaChanges, SaLink, Snapshot,
};

use self::held_replies::{HeldReplies, Hold};
use self::parked::ParkedQueries;
use self::queue::{Admission, Job, Queue, Request};
use self::refusal_log::RefusalLog;
pub use self::refusal_log::RefusedRegistration;
use self::succession::Succession;
use self::table_rate_limit::TableRateLimit;
use self::trust::{RequestRates, SourceGid};
use crate::dump::{Dump, LoadedDump};
use crate::limits::{INLINE_QUEUE_PORTS, REQUEST_BYTES};
use crate::paths;
use crate::refusal::Refusal;
use crate::registry::{Registry, RegistryCursor};
use crate::request::context::{Answer, Context};
use crate::request::reply;
use crate::request::reply::HandlerResult;
use crate::standby::MasterGroupPoller;
use crate::subnet::Subnet;

/// How many times the kernel resends an RMPP segment.
const RMPP_RETRIES: u8 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Requests that were answered with a record, a table or an error.
    pub answered: u64,
    /// Requests dropped because an identical one was queued or being answered.
    pub repeats: u64,
    /// Requests dropped after waiting for `max_msg_fifo_timeout`.
    pub stale: u64,
    /// Requests dropped because the queue was full, or because their table exceeded the rate limit.
    pub overflowed: u64,
    /// When a request was last dropped as stale or in an overflow.
    pub last_drop: Option<Moment>,
    /// Requests dropped for being malformed, having a wrong SA_Key or source GID, coming from an unknown LID, or
    /// exceeding `sa_rate_threshold`.
    pub ignored: u64,
    /// The largest number of MADs that were queued at once.
    pub longest_queue: usize,
}

#[derive(Debug)]
#[must_use]
pub struct Served {
    pub reply: Option<Outgoing>,
    /// The caller must wake the sweep, which has SA changes to apply or port tables to read.
    pub has_sweep_work: bool,
    pub lane: Lane,
}

/// The settings and the subnet that requests are answered from.
#[derive(Clone, Debug)]
struct View {
    settings: Arc<Settings>,
    /// `None` unless this SM is master and has routed the subnet.
    subnet: Option<Arc<Subnet>>,
}

impl View {
    /// Looks only at the next small job, so that none overtakes another. A long queue is left to the workers.
    fn has_inline_job(&self, queue: &Queue, registry: &Registry, now: Moment) -> bool {
        let next = queue.next(Lane::Small, now, self.settings.max_msg_fifo_timeout).zip(self.subnet.as_deref());
        queue.ready_ports(Lane::Small) <= INLINE_QUEUE_PORTS
            && next.is_some_and(|(request, subnet)| {
                paths::query::is_small_query(&request.header, &request.data, subnet, registry)
            })
    }

    fn wants_dumps(&self) -> bool {
        self.settings.sa_db_dump || self.settings.log_flags.contains(LogMask::VERBOSE)
    }
}

#[derive(Debug)]
pub struct SubnetAdmin {
    /// Lock this before `view`. It is held while the subnet is replaced, so no Set or Delete uses an outdated subnet.
    registry: RwLock<Registry>,
    view: RwLock<View>,
    queue: Mutex<Queue>,
    parked: Mutex<ParkedQueries>,
    held: Mutex<HeldReplies>,
    /// Lock this last. The poller's state is kept from one term as master to the next.
    standby: Mutex<MasterGroupPoller>,
    loaded_dump: Mutex<Option<LoadedDump>>,
    /// Lock this after `registry`.
    succession: Mutex<Succession>,
    /// How far the dumps have followed the registry.
    dumped: Mutex<Option<RegistryCursor>>,
    table_rate_limit: Mutex<TableRateLimit>,
    request_rates: Mutex<RequestRates>,
    refusal_log: Mutex<RefusalLog>,
    statistics: Mutex<Statistics>,
}

impl SubnetAdmin {
    pub fn new(settings: &Settings) -> Self {
        Self {
            registry: RwLock::default(),
            view: RwLock::new(View { settings: Arc::new(settings.clone()), subnet: None }),
            queue: Mutex::default(),
            parked: Mutex::default(),
            held: Mutex::default(),
            standby: Mutex::default(),
            loaded_dump: Mutex::default(),
            succession: Mutex::default(),
            dumped: Mutex::default(),
            table_rate_limit: Mutex::default(),
            request_rates: Mutex::default(),
            refusal_log: Mutex::default(),
            statistics: Mutex::default(),
        }
    }

    /// Takes all settings but those of the policy, which come by [`SaLink::use_policy`].
    pub fn reconfigure(&self, settings: &Settings) {
        let mut view = self.view.write();
        view.settings = with_policy(settings, &view.settings);
    }

    /// Takes a MAD or a timeout from QP1. A request is only queued, so this never waits for a worker.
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
                self.standby.lock().handle_response(from.lid, mad)
            }
            (Incoming::Mad { from, .. }, method) if !method.is_response() => self.enqueue(*from, mad, now),
            // For example, the timeout of a table whose requester has gone.
            _ => {}
        }
    }

    pub fn has_work(&self) -> bool {
        self.ready_count(Lane::Small) > 0 || self.ready_count(Lane::Large) > 0
    }

    /// How many workers could each answer a request of this lane now.
    pub fn ready_count(&self, lane: Lane) -> usize {
        if self.view.read().subnet.is_some() { self.queue.lock().ready_ports(lane) } else { 0 }
    }

    /// Answers the next request. Requests stay queued until there is a subnet, because the kernel's SA clients treat
    /// any error as final.
    pub fn serve(&self, now: Moment) -> Option<Served> {
        let view = self.view.read().clone();
        view.subnet.as_ref()?;
        let job = self.queue.lock().pop(now, view.settings.max_msg_fifo_timeout)?;
        let (answer, has_changes) = if matches!(job.request.header.common().method(), Method::Set | Method::Delete) {
            let mut registry = self.registry.write();
            let view = self.view.read().clone();
            let source = source_gid(&job, || &*registry);
            (
                self.answer(&job, source, &view, now, |context| dispatch::change(context, &mut registry)),
                registry.has_changes(),
            )
        } else {
            let source = source_gid(&job, || self.registry.read());
            (self.answer(&job, source, &view, now, |context| dispatch::query(context, &self.registry)), false)
        };
        let lane = job.lane;
        let reply = self.finish_job(job, answer, now);
        Some(Served { reply, has_sweep_work: has_changes || self.parked.lock().is_waiting(), lane })
    }

    /// Whether [`Self::serve_inline`] would answer.
    pub fn has_inline_work(&self, now: Moment) -> bool {
        let Some(registry) = self.registry.try_read() else { return false };
        let view = self.view.read();
        let queue = self.queue.lock();
        view.has_inline_job(&queue, &registry, now)
    }

    /// Like [`Self::serve`], but only for a path query that is quicker to answer than to hand to a worker. Returns
    /// `None` rather than wait for the registry's lock.
    pub fn serve_inline(&self, now: Moment) -> Option<Served> {
        let registry = self.registry.try_read()?;
        let view = self.view.read();
        let mut queue = self.queue.lock();
        if !view.has_inline_job(&queue, &registry, now) {
            return None;
        }
        let job = queue.pop_from(Lane::Small, now, None)?;
        drop(queue);
        let source = source_gid(&job, || &*registry);
        let answer = self.answer(&job, source, &view, now, |context| paths::query::query(context, registry));
        drop(view);
        Some(Served { reply: self.finish_job(job, answer, now), has_sweep_work: false, lane: Lane::Small })
    }

    /// Expires service leases, and returns the held replies, the Reports and the standby's queries that are due.
    #[must_use]
    pub fn tick(&self, now: Moment) -> Vec<Outgoing> {
        self.refusal_log.lock().tick(now);
        let settings = self.view.read().settings.clone();
        let mut due = self.due_replies(now);
        due.extend(self.standby.lock().due_queries(&settings, now));
        if self.registry_deadline().is_some_and(|deadline| deadline <= now) {
            let mut registry = self.registry.write();
            let subnet = self.view.read().subnet.clone();
            if let Some(subnet) = subnet {
                due.extend(registry.tick(&subnet, &settings, now));
            }
        }
        due
    }

    /// The held replies whose MFTs are written, or that have waited long enough. Call this or [`Self::tick`] soon after
    /// [`SaLink::note_mfts_written`].
    #[must_use]
    pub fn due_replies(&self, now: Moment) -> Vec<Outgoing> {
        let due = self.held.lock().take_due(now).into_iter();
        due.filter_map(|held| self.admit_reply(held.request.from.lid, held.request.from, held.mad, now)).collect()
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        let registry = self.registry_deadline();
        let standby = self.standby.lock().next_deadline();
        let held = self.held.lock().next_deadline();
        [registry, standby, held, self.refusal_log.lock().next_deadline()].into_iter().flatten().min()
    }

    /// Returns a dump of the registry, if the settings ask for dumps and the registry has changed since the last one.
    ///
    /// The last changes of a term that has just ended are returned too, so that an exit loses nothing.
    pub fn take_dump(&self, now: Moment) -> Option<Dump> {
        if !self.view.read().wants_dumps() {
            return None;
        }
        let registry = self.registry.read();
        let subnet = self.view.read().subnet.clone().or_else(|| self.succession.lock().own_subnet())?;
        let cursor = Some(registry.cursor());
        (std::mem::replace(&mut *self.dumped.lock(), cursor) != cursor).then(|| Dump::of(&registry, &subnet, now))
    }

    /// Makes the term that is beginning start from `dump`, which was read at `now`.
    pub fn restore(&self, dump: Dump, now: Moment) {
        *self.loaded_dump.lock() = Some(LoadedDump { dump, loaded: now, must_match_mfts: false });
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

    /// The changes that these settings, [`SaLink::update`] and [`SaLink::take_changes`] would give. This changes nothing
    /// and logs nothing.
    pub fn foresee(&self, snapshot: Arc<Snapshot>, settings: &Settings) -> SaChanges {
        let (mut copy, previous) = {
            let registry = self.registry.read();
            (registry.copy_for_forecast(), self.view.read().subnet.clone())
        };
        let subnet = Subnet::new(snapshot, previous.as_deref());
        match previous {
            Some(previous) => copy.update(&previous, &subnet, settings),
            None => {
                copy = Registry::default().copy_for_forecast();
                self.begin_afresh(&mut copy, &subnet, settings, self.loaded_dump.lock().as_ref());
            }
        }
        copy.take_changes()
    }

    fn begin_afresh(&self, registry: &mut Registry, subnet: &Subnet, settings: &Settings, dump: Option<&LoadedDump>) {
        let former_mlids = self.standby.lock().mlids().clone();
        let dumped_mlids = dump.into_iter().flat_map(LoadedDump::mlids).collect();
        registry.begin(subnet, settings, former_mlids, dumped_mlids, |registry| {
            if let Some(dump) = dump {
                dump.restore(registry, subnet, settings);
            }
        });
    }

    /// `None` while a worker holds the registry: the receiving thread must not block, and it asks again soon.
    fn registry_deadline(&self) -> Option<Moment> {
        let deadline = self.registry.try_read()?.next_deadline();
        deadline.filter(|_| self.view.read().subnet.is_some())
    }

    fn enqueue(&self, from: Address, mad: &[u8], now: Moment) {
        // Keep one byte beyond the limit, so that `check_framing` can tell that the request is too long.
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
        let port_lid =
            view.subnet.as_ref().and_then(|subnet| subnet.by_lid(from.lid)).map_or(from.lid, |port| port.lid());
        drop(view);
        let request = Arc::new(Request { header, from, data: data.into() });
        self.push(Job { port_lid, lane: Lane::of(&request), request, last_received: now, readings: None });
    }

    fn push(&self, job: Job) {
        let received = job.last_received;
        let mut queue = self.queue.lock();
        let admission = queue.push(job);
        let mad_count = queue.mad_count();
        drop(queue);
        match admission {
            Admission::Queued => {
                let longest = &mut self.statistics.lock().longest_queue;
                *longest = mad_count.max(*longest);
            }
            Admission::Repeat => self.statistics.lock().repeats += 1,
            Admission::Full => self.note_overflow(received),
        }
    }

    /// Returns or holds the reply, or parks the job, and lets the port's next request be served.
    fn finish_job(&self, job: Job, answer: Option<Answer>, now: Moment) -> Option<Outgoing> {
        let Job { port_lid, lane, .. } = job;
        let to = job.request.from;
        let reply = match answer {
            Some(Answer::Reply(mad)) => self.admit_reply(port_lid, to, mad, now),
            Some(Answer::AfterMfts(serial, mad)) => {
                let hold = self.held.lock().hold(job.request, mad, serial, now);
                match hold {
                    Hold::SendNow(mad) => self.admit_reply(port_lid, to, mad, now),
                    Hold::Held => None,
                    Hold::Repeat => {
                        self.statistics.lock().repeats += 1;
                        None
                    }
                }
            }
            Some(Answer::AfterReadings(readings)) => {
                self.parked.lock().push(job, readings);
                None
            }
            None => None,
        };
        self.queue.lock().finish(lane, port_lid);
        reply
    }

    /// Returns `None` if the reply is a table that exceeds the rate limit.
    fn admit_reply(&self, port_lid: Lid, to: Address, mad: Vec<u8>, now: Moment) -> Option<Outgoing> {
        let is_table = SaHeader::decode(&mad).is_ok_and(|(header, _)| header.rmpp_active());
        if is_table && !self.table_rate_limit.lock().admits(port_lid, mad.len(), now) {
            self.note_overflow(now);
            return None;
        }
        self.statistics.lock().answered += 1;
        Some(Outgoing { to, mad, timeout: Duration::ZERO, retries: if is_table { RMPP_RETRIES } else { 0 } })
    }

    fn note_overflow(&self, now: Moment) {
        self.statistics.lock().overflowed += 1;
        self.statistics.lock().last_drop = Some(now);
        self.refusal_log.lock().note_overflow(now);
    }

    fn ignore(&self, cause: std::fmt::Arguments<'_>) {
        debug!("Dropped an SA request {cause}");
        self.statistics.lock().ignored += 1;
    }

    /// Returns `None` if the sweep has not found the requester yet, or the request is dropped. The requester will
    /// resend.
    fn answer(
        &self,
        job: &Job,
        source: Option<SourceGid>,
        view: &View,
        now: Moment,
        handle: impl FnOnce(&Context<'_>) -> HandlerResult,
    ) -> Option<Answer> {
        let Request { header, from, data } = &*job.request;
        let settings = &*view.settings;
        let subnet = view.subnet.as_deref()?;
        let Some(owner) = subnet.by_lid(from.lid) else {
            self.ignore(format_args!("from LID {}: no port has that LID", from.lid));
            return None;
        };
        let is_trusted = header.sa_key() != Key::NONE && header.sa_key() == settings.sa_key;
        let readings = job.readings.as_ref();
        let sender = trust::sender(subnet, owner, source);
        let requester = sender.unwrap_or(owner);
        let is_from_alias = source.is_some_and(|source| source.alias_owner.is_some());
        let context = Context {
            subnet,
            settings,
            now,
            from: *from,
            requester,
            is_trusted,
            is_from_alias,
            header: *header,
            data,
            readings,
        };
        let admission = match (source, settings.sa_rate_threshold) {
            (Some(SourceGid { gid, .. }), _) if sender.is_none() && settings.sa_check_sgid_spoofing => {
                Err(Refusal::denied(format!("its source GID {gid} is not its own, so it gets no answer")))
            }
            (_, Some(threshold)) if !is_trusted => self.request_rates.lock().charge(&context, threshold),
            _ => Ok(()),
        };
        // The kernel takes any error as final, and asks again after silence.
        if let Err(refusal) = admission {
            self.refusal_log.lock().record(&context, &refusal);
            self.statistics.lock().ignored += 1;
            return None;
        }
        let checked = check_framing(&context).and_then(|()| trust::check_trust_model(&context));
        Some(checked.and_then(|()| handle(&context)).unwrap_or_else(|refusal| {
            self.refusal_log.lock().record(&context, &refusal);
            Answer::Reply(match (refusal.status, context.method()) {
                (Status::NO_RECORDS, Method::GetTable | Method::GetMulti) => reply::empty(header),
                (status, _) => header.response(status).single_mad(data),
            })
        }))
    }
}

/// The registry is asked for only if the request has a GRH.
fn source_gid<R: Deref<Target = Registry>>(job: &Job, registry: impl FnOnce() -> R) -> Option<SourceGid> {
    let gid = Gid(job.request.from.global_route?.remote_gid);
    Some(SourceGid { gid, alias_owner: registry().aliases.owner(gid.guid()) })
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

fn with_policy(settings: &Settings, in_force: &Settings) -> Arc<Settings> {
    let mut settings = settings.clone();
    settings.copy_partition_settings(in_force);
    settings.copy_qos_settings(in_force);
    Arc::new(settings)
}

impl SaLink for SubnetAdmin {
    fn update(&self, snapshot: Arc<Snapshot>) {
        let View { settings, subnet: previous } = self.view.read().clone();
        let Some(previous) = previous else { return self.begin_term(snapshot, &settings) };
        let subnet = Arc::new(Subnet::new(snapshot, Some(&previous)));
        let mut registry = self.registry.write();
        registry.update(&previous, &subnet, &settings);
        self.note_served(subnet);
    }

    fn use_policy(&self, in_force: &Settings) {
        let mut view = self.view.write();
        view.settings = with_policy(&view.settings, in_force);
    }

    fn prepare_term(&self, predecessor: Predecessor, now: Moment) {
        self.succession.lock().prepare(predecessor, now);
    }

    fn forward_notices(&self, notices: Vec<Notice>) {
        let subnet = self.view.read().subnet.clone();
        if let Some(subnet) = subnet
            && !notices.is_empty()
        {
            self.registry.write().forward(&subnet, notices);
        }
    }

    fn take_changes(&self) -> SaChanges {
        let mut registry = self.registry.write();
        if self.view.read().subnet.is_some() { registry.take_changes() } else { SaChanges::default() }
    }

    fn note_mfts_written(&self, serial: ChangeSerial) {
        self.held.lock().note_written(serial);
    }

    fn next_block_requests(&self) -> Vec<BlockRequest> {
        self.parked.lock().start_next()
    }

    fn deliver_blocks(&self, readings: BlockResults) {
        let job = self.parked.lock().finish(readings);
        if let Some(job) = job {
            self.push(job);
        }
    }

    fn stand_by(&self, query: Option<GroupQuery>) {
        if query.is_some() {
            self.succession.lock().note_other_master();
        }
        self.standby.lock().follow(query);
    }

    fn master_groups(&self) -> Arc<MasterGroups> {
        self.standby.lock().groups()
    }

    fn highest_former_mlid(&self) -> Option<Lid> {
        let dumped = self.loaded_dump.lock().iter().flat_map(LoadedDump::mlids).map(|(_, mlid)| mlid).max();
        let inherited = Some(self.registry.read().groups.mlids.highest_in_use()).filter(|mlid| mlid.is_multicast());
        self.standby.lock().mlids().values().copied().max().max(dumped).max(inherited)
    }

    fn resign(&self) {
        let _registry = self.registry.write();
        let subnet = self.view.write().subnet.take();
        self.succession.lock().end_term(subnet);
        *self.loaded_dump.lock() = None;
        self.standby.lock().forget_groups();
        self.queue.lock().clear();
        *self.parked.lock() = ParkedQueries::default();
        *self.held.lock() = HeldReplies::default();
    }
}
