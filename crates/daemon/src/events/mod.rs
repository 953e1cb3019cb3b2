//! Records what happens to the subnet and to this SM.
//!
//! ```text
//! sweep --- snapshots ---> detector thread ---- incidents ---> journal ---> a thread for each follower
//! any thread ------------- Events::record -------------------------^
//! ```
//!
//! No thread waits for the detector or for a follower. Both sleep while nothing happens.

mod journal;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crossbeam::channel::{self, Receiver, Sender};
use crossbeam::queue::ArrayQueue;
use crossbeam::sync::{Parker, Unparker};
use jiff::Timestamp;
use journal::Journal;
use parking_lot::Mutex;
use weft_api::event::{Event, EventKind};
use weft_fabric::Topology;
use weft_reports::events::lost::{LostCable, LostCables};
use weft_sm::SmStatus;
use weft_sm::fabric_policy::Difference;
use weft_state::thread::spawn;
use weft_subnet::Snapshot;

/// If more inputs wait, the oldest is dropped. That loses only changes that a later snapshot has undone.
const MOST_WAITING: usize = 8;

use weft_reports::events::detector::{EventDetector, Subnet};
use weft_reports::events::incident::Time;
use weft_reports::events::{link_errors, wording};

enum Input {
    Subnet(Box<Subnet>, Time),
    /// The master's subnet and lost cables, on a standby.
    Replicated(Box<Subnet>, LostCables),
    NewRole,
}

/// A channel that the next event disconnects, which wakes every thread that waits on it.
pub(crate) type Wakeup = Receiver<Infallible>;
/// Both ends of a [`Wakeup`]. Dropping the sender wakes the waiters.
type WakeupEnds = (Sender<Infallible>, Wakeup);

/// A handle to the journal, for any thread.
#[derive(Clone)]
pub(crate) struct Events(Arc<Shared>);

struct Shared {
    /// The wakeup channel is `None` once the daemon has stopped.
    journal: Mutex<(Journal, Option<WakeupEnds>)>,
    lost: Arc<Mutex<LostCables>>,
    inputs: ArrayQueue<Input>,
    is_sweeping: AtomicBool,
    event_thread: Unparker,
}

/// Owns the detector thread. Dropping it ends that thread and the followers' streams.
pub(crate) struct EventThread(Events);

impl EventThread {
    pub(crate) fn start() -> io::Result<Self> {
        let parker = Parker::new();
        let events = Events(Arc::new(Shared {
            journal: Mutex::new((Journal::default(), Some(channel::bounded(0)))),
            lost: Arc::default(),
            inputs: ArrayQueue::new(MOST_WAITING),
            is_sweeping: false.into(),
            event_thread: parker.unparker().clone(),
        }));
        let own = events.clone();
        spawn("event-detector", move || own.detect_events(&parker))?;
        Ok(Self(events))
    }

    pub(crate) fn events(&self) -> &Events {
        &self.0
    }
}

impl Drop for EventThread {
    fn drop(&mut self) {
        self.0.0.journal.lock().1 = None;
        self.0.0.event_thread.unpark();
    }
}

impl Events {
    pub(crate) fn record(&self, event: Event) {
        let (journal, wakeup) = &mut *self.0.journal.lock();
        journal.push(event);
        *wakeup = wakeup.take().map(|_| channel::bounded(0));
    }

    /// The events after `sequence`, and a wakeup for the next event unless the daemon has stopped.
    pub(crate) fn after(&self, sequence: u64) -> (Vec<Arc<Event>>, Option<Wakeup>) {
        let (journal, wakeup) = &*self.0.journal.lock();
        (journal.after(sequence), wakeup.as_ref().map(|(_, wakeup)| wakeup.clone()))
    }

    /// The cables that this SM has seen go down, and whose ports have had no cable since.
    pub(crate) fn lost_cables(&self) -> Vec<Arc<LostCable>> {
        self.0.lost.lock().all()
    }

    /// Also forgets the lost cables: a reload is how the operator says that they are gone for good.
    pub(crate) fn note_reload(&self, changes: &[String]) {
        let forgotten = std::mem::take(&mut *self.0.lost.lock());
        self.record(Event::new(EventKind::Reloaded, wording::of_reload(changes, forgotten.all().len())));
    }

    /// The event omits the cause, which may quote a private file, because any user may read events.
    pub(crate) fn note_refused_reload(&self) {
        let message = "A reload was refused, and changed nothing; the log and `weft plan` say why";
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

    pub(crate) fn lost(&self) -> LostCables {
        self.0.lost.lock().clone()
    }

    pub(crate) fn note_subnet(&self, snapshot: &Snapshot) {
        self.send(Input::Subnet(subnet_of(snapshot), Time { instant: Instant::now(), timestamp: Timestamp::now() }));
    }

    pub(crate) fn note_replicated_subnet(&self, snapshot: &Snapshot, lost: &LostCables) {
        self.send(Input::Replicated(subnet_of(snapshot), lost.clone()));
    }

    pub(crate) fn note_counters(&self, report: &weft_perfmgr::CounterReport, topology: &Topology) {
        for event in link_errors::events(report, topology) {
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
        self.0.event_thread.unpark();
    }

    fn detect_events(&self, parker: &Parker) {
        let mut detector = EventDetector::new(self.0.lost.clone());
        while self.0.journal.lock().1.is_some() {
            let now = Instant::now();
            let due = detector.due();
            let events = match self.0.inputs.pop() {
                Some(Input::Subnet(subnet, time)) => detector.compare(*subnet, time),
                Some(Input::Replicated(subnet, lost)) => {
                    detector.follow_master(*subnet, lost);
                    continue;
                }
                Some(Input::NewRole) => detector.note_new_role(),
                None if due.is_some_and(|due| due <= now) => {
                    if self.is_sweeping() {
                        detector.note_busy(now);
                    }
                    detector.tick(now)
                }
                None => {
                    due.map_or_else(|| parker.park(), |due| parker.park_deadline(due));
                    continue;
                }
            };
            for event in events {
                self.record(event);
            }
        }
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
