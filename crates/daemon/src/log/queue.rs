//! The bounded queue between the threads that log and one sink's thread.

use std::collections::VecDeque;
use std::mem::take;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::line::Line;

/// In bytes: room for 100,000 lines of 600 characters. Memory is taken only as lines wait.
pub(super) const CAPACITY: usize = 64 << 20;

/// One step for the sink's thread. A step without a line lets the thread reopen its file or report dropped lines.
pub(super) struct Work {
    /// How many lines the queue had no room for, just before this one.
    pub dropped: u64,
    pub line: Option<Line>,
}

pub(super) struct Queue {
    capacity: usize,
    state: Mutex<State>,
    has_work: Condvar,
    is_idle: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Work>,
    bytes: usize,
    /// How many lines were dropped since the last one that was accepted.
    dropped: u64,
    reopen: bool,
    in_progress: bool,
    closed: bool,
}

impl State {
    fn has_work(&self) -> bool {
        !self.waiting.is_empty() || self.dropped > 0 || self.reopen
    }
}

impl Queue {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default(), has_work: Condvar::new(), is_idle: Condvar::new() }
    }

    pub(super) fn push(&self, line: Line) {
        let mut state = self.state.lock();
        // A full queue must half drain first, so that a slow reader sees one gap and not one after every line.
        let limit = if state.dropped > 0 { self.capacity / 2 } else { self.capacity };
        if state.bytes + cost(&line) > limit {
            state.dropped += 1;
        } else {
            state.bytes += cost(&line);
            let dropped = take(&mut state.dropped);
            state.waiting.push_back(Work { dropped, line: Some(line) });
        }
        self.has_work.notify_one();
    }

    pub(super) fn request_reopen(&self) {
        self.state.lock().reopen = true;
        self.has_work.notify_one();
    }

    pub(super) fn close(&self) {
        self.state.lock().closed = true;
        self.has_work.notify_one();
    }

    pub(super) fn wait_until_idle(&self, timeout: Duration) {
        self.is_idle.wait_while_for(&mut self.state.lock(), |state| state.in_progress || state.has_work(), timeout);
    }

    /// Marks the previous work as done, and waits up to `timeout` for more. `None` once closed and empty.
    pub(super) fn next(&self, timeout: Duration) -> Option<Work> {
        let mut state = self.state.lock();
        state.in_progress = false;
        if !state.has_work() {
            self.is_idle.notify_all();
            state.waiting.shrink_to(1024);
            self.has_work.wait_while_for(&mut state, |state| !state.has_work() && !state.closed, timeout);
        }
        if state.closed && !state.has_work() {
            return None;
        }
        state.in_progress = true;
        let work = state.waiting.pop_front().unwrap_or_else(|| Work { dropped: take(&mut state.dropped), line: None });
        state.bytes -= work.line.as_ref().map_or(0, cost);
        Some(work)
    }

    pub(super) fn take_reopen_request(&self) -> bool {
        take(&mut self.state.lock().reopen)
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }
}

fn cost(line: &Line) -> usize {
    size_of::<Work>() + line.text().len()
}

#[cfg(test)]
mod tests {
    use weft_config::LogMask;

    use super::*;

    #[test]
    fn a_full_queue_leaves_one_gap_and_counts_it_in_place() {
        let line = Line::now(LogMask::INFO, "x");
        let queue = Queue::new(4 * cost(&line));
        let next = || queue.next(Duration::ZERO).map(|work| (work.dropped, work.line.is_some()));
        for _ in 0..6 {
            queue.push(line.clone());
        }
        for _ in 0..3 {
            assert_eq!(next(), Some((0, true)));
            queue.push(line.clone());
        }
        queue.close();
        assert_eq!([next(), next(), next()], [Some((0, true)), Some((4, true)), None]);
    }

    #[test]
    fn a_burst_of_long_lines_fits() {
        assert!(100_000 * cost(&Line::now(LogMask::INFO, &"x".repeat(600))) <= CAPACITY);
    }
}
