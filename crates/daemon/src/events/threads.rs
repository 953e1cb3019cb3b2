//! The thread that runs the detector, and the one that keeps the journal and the cabling on the disk.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, RecvTimeoutError};
use crossbeam::queue::ArrayQueue;
use crossbeam::sync::Parker;
use parking_lot::Mutex;
use tracing::warn;
use weft_api::event::Event;
use weft_mad::Guid;
use weft_reports::cabling::{self, Cabling};
use weft_reports::events::detector::EventDetector;
use weft_reports::events::journal::{self, Journal};
use weft_state::store::{RecordFile, Store};
use weft_state::thread::spawn;

use super::{Detection, Events, MOST_WAITING, Recorded, Shared};

const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// Dropping this ends the threads and the followers' streams.
pub(crate) struct EventThreads {
    events: Events,
    /// Disconnects when the writer has ended.
    writer_ended: Receiver<Infallible>,
}

struct Files {
    events: RecordFile,
    cabling: RecordFile,
}

impl EventThreads {
    pub(crate) fn start(store: &Store, port: Guid) -> io::Result<Self> {
        let [detector, writer] = [(); 2].map(|()| Parker::new());
        let recorded =
            Recorded { journal: Journal::default(), cabling: Cabling::default(), wakeup: Some(channel::bounded(0)) };
        let events = Events(Arc::new(Shared {
            port,
            recorded: Mutex::new(recorded),
            detection: OnceLock::new(),
            inputs: ArrayQueue::new(MOST_WAITING),
            is_sweeping: false.into(),
            detector_thread: detector.unparker().clone(),
            writer_thread: writer.unparker().clone(),
        }));
        let (running, writer_ended) = channel::bounded(0);
        let threads = Self { events: events.clone(), writer_ended };
        let mut files = Files {
            events: store.record_file(journal::HEADING, port),
            cabling: store.record_file(cabling::HEADING, port),
        };
        let own = events.clone();
        spawn("event-writer", move || {
            let _running = running;
            own.read(&mut files);
            own.write_until_stopped(&mut files, &writer);
        })?;
        spawn("event-detector", move || events.detect_until_stopped(&detector))?;
        Ok(threads)
    }

    pub(crate) fn events(&self) -> &Events {
        &self.events
    }

    /// Ends the threads, and waits until the open incidents are reported and all is written.
    pub(crate) fn flush(&self, timeout: Duration) {
        self.stop();
        if self.writer_ended.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            warn!("Gave up waiting for the disk: the stored events and cabling may be out of date");
        }
    }

    fn stop(&self) {
        self.events.note_new_role();
        self.events.0.recorded.lock().wakeup = None;
        self.events.0.detector_thread.unpark();
        self.events.0.writer_thread.unpark();
    }
}

impl Drop for EventThreads {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Events {
    fn is_stopped(&self) -> bool {
        self.0.recorded.lock().wakeup.is_none()
    }

    fn read(&self, files: &mut Files) {
        let cabling = Cabling::from_records(files.cabling.read());
        let stored = Journal::from_stored(files.events.read());
        let mut recorded = self.0.recorded.lock();
        for early in std::mem::replace(&mut recorded.journal, stored).after(0) {
            recorded.journal.push(Event::clone(early));
        }
        recorded.cabling = cabling.clone();
        let detection = Detection { detector: EventDetector::new(cabling), pending: None, inherited: Arc::default() };
        self.0.detection.get_or_init(|| Mutex::new(detection));
    }

    /// The events are written first, since a change that is in the cabling file is not detected again.
    fn write_until_stopped(&self, files: &mut Files, parker: &Parker) {
        let mut last_event = 0;
        let mut written = self.0.recorded.lock().cabling.clone();
        loop {
            let is_last = self.is_stopped();
            drop(self.catch_up());
            let after = |sequence| Vec::from_iter(self.0.recorded.lock().journal.after(sequence).cloned());
            let cabling = self.0.recorded.lock().cabling.clone();
            let new = after(last_event);
            let mut has_worked = true;
            if let Some(newest) = new.last().map(|event| event.sequence) {
                let all = || after(0).into_iter().take_while(|event| event.sequence <= newest);
                has_worked = files.events.write(|| new, all);
                last_event = if has_worked { newest } else { last_event };
            }
            if cabling.shares_all_with(&written)
                || files.cabling.write(|| cabling.records_since(&written), || cabling.records())
            {
                written = cabling;
            } else {
                has_worked = false;
            }
            match (is_last, has_worked) {
                (true, _) => return,
                (false, true) => parker.park(),
                (false, false) => parker.park_timeout(RETRY_INTERVAL),
            }
        }
    }

    fn detect_until_stopped(&self, parker: &Parker) {
        while !self.is_stopped() {
            let mut detection = self.catch_up();
            let now = Instant::now();
            match detection.detector.due() {
                Some(due) if due <= now => {
                    if self.is_sweeping() {
                        detection.detector.note_busy(now);
                    }
                    let events = detection.detector.tick(now);
                    self.note_detected(&mut detection, events);
                }
                due => {
                    drop(detection);
                    due.map_or_else(|| parker.park(), |due| parker.park_deadline(due));
                }
            }
        }
    }
}
