//! Records what happens to the subnet and to this SM.
//!
//! ```text
//! sweep --- snapshots ---> detector ---- incidents ---> journal ---> a thread for each follower, and the standbys
//! any thread ------------- Events::record ---------------^  +------> the log
//!                          detector ---- cabling --------> writer thread <--- journal
//! ```
//!
//! The sweep only queues its snapshots. The detector's thread works through that queue, and so does any reader first.
//! No thread waits for the writer or for a follower. All sleep while nothing happens.

mod threads;

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crossbeam::channel::{self, Receiver, Sender};
use crossbeam::queue::ArrayQueue;
use crossbeam::sync::Unparker;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
pub(crate) use threads::EventThreads;
use tracing::{error, info, warn};
use weft_api::event::{Cable, Event, EventKind, EventSeverity};
use weft_api::names::GuidText;
use weft_fabric::Topology;
use weft_mad::Guid;
use weft_replication::History;
use weft_reports::cabling::{Cabling, LostCables};
use weft_reports::events::detector::{EventDetector, Subnet};
use weft_reports::events::incident::Time;
use weft_reports::events::journal::Journal;
use weft_reports::events::{symptoms, wording};
use weft_reports::naming::NameError;
use weft_sm::SmStatus;
use weft_sm::fabric_policy::Difference;
use weft_subnet::Snapshot;

/// If more inputs wait, the oldest is dropped. That loses only changes that a later snapshot has undone.
const MOST_WAITING: usize = 8;
/// A long journal reaches a new standby over several frames, so that it does not delay the replica.
const EVENTS_PER_FRAME: usize = 1000;

enum Input {
    Subnet(Box<Subnet>, Time),
    /// The master's subnet and lost cables, on a standby.
    Replicated(Box<Subnet>, LostCables),
    /// What a standby has found by itself.
    Surveyed(Topology),
    NewRole,
}

/// A channel that the next event disconnects, which wakes every thread that waits on it.
pub(crate) type Wakeup = Receiver<Infallible>;

/// A handle to the journal and the cabling of the SM on one port, for any thread.
#[derive(Clone)]
pub(crate) struct Events(Arc<Shared>);

struct Shared {
    port: Guid,
    /// Never held while waiting for another lock.
    recorded: Mutex<Recorded>,
    /// Set once the files have been read.
    detection: OnceLock<Mutex<Detection>>,
    inputs: ArrayQueue<Input>,
    is_sweeping: AtomicBool,
    detector_thread: Unparker,
    writer_thread: Unparker,
}

struct Recorded {
    journal: Journal,
    /// The cabling to store. It waits for the events of its changes, so that a restart finds any that are unreported.
    cabling: Cabling,
    /// Dropping the sender wakes the followers. `None` once the daemon has stopped.
    wakeup: Option<(Sender<Infallible>, Wakeup)>,
}

struct Detection {
    detector: EventDetector,
    /// The cached result of [`EventDetector::pending`].
    pending: Option<Arc<Vec<Event>>>,
    /// On a standby, the master's pending events.
    inherited: Arc<Vec<Event>>,
}

impl Events {
    pub(crate) fn record(&self, event: Event) {
        let event = self.as_own(event);
        log(&event);
        self.change_journal(|journal| journal.push(event));
    }

    /// The events after `sequence`, and a wakeup for the next event unless the daemon has stopped.
    pub(crate) fn after(&self, sequence: u64) -> (Vec<Arc<Event>>, Option<Wakeup>) {
        drop(self.catch_up());
        let Recorded { journal, wakeup, .. } = &*self.0.recorded.lock();
        (journal.listed_after(sequence), wakeup.as_ref().map(|(_, wakeup)| wakeup.clone()))
    }

    /// The cabling as of the last `SUBNET UP` that this SM knows of.
    pub(crate) fn cabling(&self) -> Cabling {
        self.catch_up().detector.cabling.clone()
    }

    /// The cabling with the changes in `subnet`, whose sweep may not have ended.
    pub(crate) fn cabling_of(&self, subnet: &Snapshot) -> Cabling {
        let mut cabling = self.cabling();
        cabling.follow(&subnet.topology, Timestamp::now());
        cabling
    }

    /// Calls [`Cabling::forget`], and returns the cables.
    pub(crate) fn forget(&self, name: Option<&str>) -> Result<Vec<Cable>, NameError> {
        let cabling = &mut self.catch_up().detector.cabling;
        let cables = Vec::from_iter(cabling.forget(name)?.iter().map(|lost| lost.link.cable(None)));
        if !cables.is_empty() {
            self.0.recorded.lock().cabling = cabling.clone();
            self.record(wording::of_forgotten(cables.clone()));
        }
        Ok(cables)
    }

    /// What a master shares with a standby that has the events up to this number.
    pub(crate) fn history(&self, last_event: u64) -> History {
        let Detection { detector, pending, .. } = &mut *self.catch_up();
        let own_pending = || Arc::new(detector.pending().into_iter().map(|event| self.as_own(event)).collect());
        let pending = pending.get_or_insert_with(own_pending).clone();
        let events = Vec::from_iter(self.0.recorded.lock().journal.after(last_event).take(EVENTS_PER_FRAME).cloned());
        let last_event = events.last().map_or(last_event, |event| event.sequence);
        History { lost: detector.cabling.lost().clone(), events, last_event, pending }
    }

    pub(crate) fn note_replicated_events(&self, History { events, pending, .. }: &History) {
        self.catch_up().inherited = pending.clone();
        for event in events {
            self.merge(event);
        }
    }

    /// The log has a line for each change already, and scripts count those.
    pub(crate) fn note_reload(&self, changes: &[String]) {
        let event = |changes| self.as_own(Event::new(EventKind::Reloaded, wording::of_reload(changes)));
        log(&event(&[]));
        self.change_journal(|journal| journal.push(event(changes)));
    }

    /// The event omits the cause, which may quote a private file, because any user may read events.
    pub(crate) fn note_refused_reload(&self) {
        let message = "A reload was refused, so the former settings stay; the log and `weft plan` say why";
        self.record(Event::new(EventKind::ReloadFailed, message.to_owned()));
    }

    /// Records how the fabric's policy differs from the files. Called with all differences whenever one begins or ends.
    pub(crate) fn note_policy(&self, differences: &[Difference]) {
        let messages = Vec::from_iter(differences.iter().map(|difference| difference.message.as_str()));
        self.record(if messages.is_empty() {
            Event::new(EventKind::PolicyAgrees, "The fabric's policy no longer differs from this SM's files")
        } else {
            Event::new(EventKind::PolicyDiffers, messages.join(". "))
        });
    }

    pub(crate) fn note_subnet(&self, snapshot: &Snapshot) {
        self.send(Input::Subnet(subnet_of(snapshot), Time { instant: Instant::now(), timestamp: Timestamp::now() }));
    }

    pub(crate) fn note_replicated_subnet(&self, snapshot: &Snapshot, lost: &LostCables) {
        self.send(Input::Replicated(subnet_of(snapshot), lost.clone()));
    }

    pub(crate) fn note_survey(&self, topology: &Topology) {
        self.send(Input::Surveyed(topology.clone()));
    }

    pub(crate) fn note_counters(&self, report: &weft_perfmgr::CounterReport, topology: &Topology) {
        for event in symptoms::events(report, topology) {
            self.record(event);
        }
    }

    pub(crate) fn note_new_role(&self) {
        self.send(Input::NewRole);
    }

    /// Called after every use of `Control`, so this must be cheap unless the role has changed.
    pub(crate) fn note_sm_status(&self, before: SmStatus, after: SmStatus) {
        if before.is_sweeping != after.is_sweeping {
            self.0.is_sweeping.store(after.is_sweeping, Ordering::Relaxed);
        }
        if before.state != after.state {
            self.note_new_role();
        }
        if let Some(fault) = after.port_fault.filter(|_| before.port_fault != after.port_fault) {
            self.record(Event::new(EventKind::PortDown, format!("The SM's port {fault}")));
        }
        if let Some(event) = wording::of_sm_status(before, after) {
            self.record(event);
        }
    }

    /// Takes no lock, so the performance manager may call it at any time.
    pub(crate) fn is_sweeping(&self) -> bool {
        self.0.is_sweeping.load(Ordering::Relaxed)
    }

    fn send(&self, input: Input) {
        self.0.inputs.force_push(input);
        self.0.detector_thread.unpark();
    }

    /// Waits until the files have been read, and gives the detector the inputs that wait.
    fn catch_up(&self) -> MutexGuard<'_, Detection> {
        let mut detection = self.0.detection.wait().lock();
        while let Some(input) = self.0.inputs.pop() {
            let events = match input {
                Input::Subnet(subnet, time) => {
                    for event in std::mem::take(&mut detection.inherited).iter().filter(|event| self.merge(event)) {
                        log(event);
                    }
                    detection.detector.compare(*subnet, time)
                }
                Input::Replicated(subnet, lost) => {
                    detection.detector.follow_master(*subnet, lost, Timestamp::now());
                    Vec::new()
                }
                Input::Surveyed(topology) => {
                    detection.detector.cabling.start_from(&topology);
                    Vec::new()
                }
                Input::NewRole => detection.detector.note_new_role(),
            };
            self.note_detected(&mut detection, events);
        }
        detection
    }

    /// Called after each step of the detector, with that step's events.
    fn note_detected(&self, Detection { detector, pending, .. }: &mut Detection, events: Vec<Event>) {
        *pending = None;
        if detector.due().is_none() || events.iter().any(|event| event.cable_count > 0) {
            self.0.recorded.lock().cabling = detector.cabling.clone();
            self.0.writer_thread.unpark();
        }
        for event in events {
            self.record(event);
        }
    }

    /// Adds an event of another SM's journal. Returns whether the event is new.
    fn merge(&self, event: &Event) -> bool {
        self.change_journal(|journal| journal.lacks(event).then(|| journal.push(event.clone())).is_some())
    }

    fn change_journal<T>(&self, change: impl FnOnce(&mut Journal) -> T) -> T {
        let Recorded { journal, wakeup, .. } = &mut *self.0.recorded.lock();
        *wakeup = wakeup.take().map(|_| channel::bounded(0));
        self.0.writer_thread.unpark();
        change(journal)
    }

    fn as_own(&self, event: Event) -> Event {
        Event { sm_guid: GuidText(self.0.port), ..event }
    }
}

fn log(Event { kind, severity, message, .. }: &Event) {
    let line = format_args!("Event {kind} ({severity}): {message}");
    match severity {
        EventSeverity::Info => info!(target: "event", "{line}"),
        EventSeverity::Warning => warn!(target: "event", "{line}"),
        EventSeverity::Critical => error!(target: "event", "{line}"),
    }
}

fn subnet_of(Snapshot { topology, lfts, failed_links, unmanaged, excluded_links, .. }: &Snapshot) -> Box<Subnet> {
    Box::new(Subnet {
        topology: topology.clone(),
        lfts: Some(lfts.clone()),
        failed_links: failed_links.clone(),
        unmanaged: unmanaged.clone(),
        excluded_links: excluded_links.clone(),
    })
}
