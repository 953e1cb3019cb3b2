//! What has happened to the subnet and to this manager, one event for each incident.
//!
//! ```text
//! sweep --- snapshots ---> chronicle thread --- incidents ---> journal ---> a thread for each follower
//! any thread ------------- Events::record -------------------------^
//! ```
//!
//! Nobody waits for the chronicle or for a follower. Both sleep while nothing happens.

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
use weft_sm::Standing;
use weft_sm::fabric_policy::Difference;
use weft_state::thread::spawn;
use weft_subnet::Snapshot;

/// If more wait, the oldest is dropped. That loses only what a later one has undone.
const MOST_WAITING: usize = 8;

use weft_reports::events::chronicle::{Chronicle, Subnet};
use weft_reports::events::incident::Time;
use weft_reports::events::{link_errors, wording};

enum Input {
    Subnet(Box<Subnet>, Time),
    NewRole,
}

/// It is disconnected by the next event, which wakes all who wait for it.
pub type Bell = Receiver<Infallible>;
/// Dropping it rings the bell.
type BellPull = (Sender<Infallible>, Bell);

/// Any thread may have one.
#[derive(Clone)]
pub struct Events(Arc<Shared>);

struct Shared {
    /// The bell is `None` once the daemon has stopped.
    journal: Mutex<(Journal, Option<BellPull>)>,
    lost: Arc<Mutex<LostCables>>,
    inputs: ArrayQueue<Input>,
    is_sweeping: AtomicBool,
    chronicler: Unparker,
}

/// Dropping it ends the chronicle's thread, and those of the followers.
pub struct Chronicler(Events);

impl Chronicler {
    pub fn start() -> io::Result<Self> {
        let parker = Parker::new();
        let events = Events(Arc::new(Shared {
            journal: Mutex::new((Journal::default(), Some(channel::bounded(0)))),
            lost: Arc::default(),
            inputs: ArrayQueue::new(MOST_WAITING),
            is_sweeping: false.into(),
            chronicler: parker.unparker().clone(),
        }));
        let own = events.clone();
        spawn("chronicle", move || own.keep_chronicle(&parker))?;
        Ok(Self(events))
    }

    pub fn events(&self) -> &Events {
        &self.0
    }
}

impl Drop for Chronicler {
    fn drop(&mut self) {
        self.0.0.journal.lock().1 = None;
        self.0.0.chronicler.unpark();
    }
}

impl Events {
    pub fn record(&self, event: Event) {
        let (journal, bell) = &mut *self.0.journal.lock();
        journal.push(event);
        *bell = bell.take().map(|_| channel::bounded(0));
    }

    /// The events with higher numbers, and what tells of the next one unless the daemon has stopped.
    pub fn after(&self, sequence: u64) -> (Vec<Arc<Event>>, Option<Bell>) {
        let (journal, bell) = &*self.0.journal.lock();
        (journal.after(sequence), bell.as_ref().map(|(_, bell)| bell.clone()))
    }

    /// Those that this manager has seen go down, and whose ports have had no cable since.
    pub fn lost_cables(&self) -> Vec<Arc<LostCable>> {
        self.0.lost.lock().all()
    }

    /// A reload is how an operator says that the missing cables are gone for good.
    pub fn note_reload(&self, changes: &[String]) {
        let forgotten = std::mem::take(&mut *self.0.lost.lock());
        self.record(Event::new(EventKind::Reloaded, wording::of_reload(changes, forgotten.all().len())));
    }

    /// Any user may read the events, and the cause may quote a private file.
    pub fn note_refused_reload(&self) {
        let message = "A reload was refused, and changed nothing; the log and `weft plan` say why";
        self.record(Event::new(EventKind::ReloadFailed, message.to_owned()));
    }

    /// Called with all that differs, whenever a difference begins or ends.
    pub fn note_policy(&self, differences: &[Difference]) {
        let messages = Vec::from_iter(differences.iter().map(|difference| difference.message.as_str()));
        self.record(if messages.is_empty() {
            Event::new(EventKind::PolicyAgrees, "The fabric's policy no longer differs from this SM's files")
        } else {
            Event::new(EventKind::PolicyDiffers, messages.join(". "))
        });
    }

    pub fn note_subnet(&self, snapshot: &Snapshot) {
        let Snapshot { topology, tables, left_out, kept_out, .. } = snapshot;
        let (left_out, kept_out) = (left_out.clone(), kept_out.clone());
        let subnet = Subnet { topology: topology.clone(), tables: Some(tables.clone()), left_out, kept_out };
        self.send(Input::Subnet(Box::new(subnet), Time { instant: Instant::now(), timestamp: Timestamp::now() }));
    }

    pub fn note_counters(&self, report: &weft_perfmgr::Report, topology: &Topology) {
        for event in link_errors::events(report, topology) {
            self.record(event);
        }
    }

    pub fn note_new_role(&self) {
        self.send(Input::NewRole);
    }

    /// Called for each turn at the control, so it costs next to nothing unless the role has changed.
    pub fn note_manager(&self, before: Standing, after: Standing) {
        if before.is_sweeping != after.is_sweeping {
            self.0.is_sweeping.store(after.is_sweeping, Ordering::Relaxed);
        }
        if before.state != after.state {
            self.note_new_role();
        }
        wording::of_standing(before, after).into_iter().for_each(|event| self.record(event));
    }

    /// It takes no lock.
    pub fn is_sweeping(&self) -> bool {
        self.0.is_sweeping.load(Ordering::Relaxed)
    }

    fn send(&self, input: Input) {
        self.0.inputs.force_push(input);
        self.0.chronicler.unpark();
    }

    fn keep_chronicle(&self, parker: &Parker) {
        let mut chronicle = Chronicle::new(self.0.lost.clone());
        while self.0.journal.lock().1.is_some() {
            let (now, due) = (Instant::now(), chronicle.due());
            let events = match self.0.inputs.pop() {
                Some(Input::Subnet(subnet, time)) => chronicle.compare(*subnet, time),
                Some(Input::NewRole) => chronicle.note_new_role(),
                None if due.is_some_and(|due| due <= now) => {
                    if self.is_sweeping() {
                        chronicle.note_busy(now);
                    }
                    chronicle.tick(now)
                }
                None => {
                    due.map_or_else(|| parker.park(), |due| parker.park_deadline(due));
                    continue;
                }
            };
            events.into_iter().for_each(|event| self.record(event));
        }
    }
}
