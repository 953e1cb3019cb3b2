//! Runs long computations off the sweep's thread, under the watchdog.

use std::future::poll_fn;
use std::task::{Context, Poll};
use std::time::Duration;

use weft_election::{Event, TICK};
use weft_mad::Moment;
use weft_routing::Progress;

use super::SmpClient;
use crate::Runtime;
use crate::control::JobProgress;
use crate::runtime::JobFuture;
use crate::sweep_triggers::SweepTriggers;

/// A computation in the background. Dropping it cancels it.
pub(crate) struct Job<T> {
    state: JobState<T>,
    progress: Progress,
    started: Moment,
}

enum JobState<T> {
    Running(JobFuture<T>),
    /// The result, until it is taken.
    Ended(Option<T>),
}

impl<T> Job<T> {
    pub(crate) fn ended(result: T) -> Self {
        Self { state: JobState::Ended(Some(result)), progress: Progress::default(), started: Moment::START }
    }

    /// `None` while the job runs.
    pub(crate) fn take_result(&mut self) -> Option<T> {
        if let JobState::Ended(result) = &mut self.state { result.take() } else { None }
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.state, JobState::Ended(_))
    }

    /// Returns whether the job has ended.
    fn poll(&mut self, context: &mut Context<'_>) -> bool {
        if let JobState::Running(future) = &mut self.state
            && let Poll::Ready(result) = future.as_mut().poll(context)
        {
            self.state = JobState::Ended(Some(result));
        }
        self.has_ended()
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        self.progress.cancel();
    }
}

impl<H: Runtime> SmpClient<'_, H> {
    /// Waits until something triggers a sweep, until the job ends, or for `until`.
    pub(crate) async fn wait_for_triggers<T>(
        &self,
        until: Option<Moment>,
        mut job: Option<&mut Job<T>>,
    ) -> SweepTriggers {
        poll_fn(|context| {
            let until = if job.as_mut().is_some_and(|job| job.poll(context)) { Some(Moment::START) } else { until };
            self.runtime.control(|control, now| control.poll_triggers(until, context, now))
        })
        .await
    }

    pub(super) async fn run_to_end<T: Send + 'static>(&self, job: impl FnOnce(&Progress) -> T + Send + 'static) -> T {
        let (progress, start) = self.runtime.control(|control, now| (control.sweep_progress(), now));
        let result = self.runtime.compute(move || job(&progress)).await;
        // Another SM may have become master meanwhile.
        if self.now() - start >= TICK {
            self.report(Event::Resumed);
            self.wait_for_sm_polls().await;
        }
        result
    }

    pub(super) fn start_in_background<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Progress) -> T + Send + 'static,
    ) -> Job<T> {
        let watched = JobProgress::default();
        let progress = watched.progress.clone();
        self.runtime.control(|control, _| control.watch_job(watched.clone()));
        let future = self.runtime.start_job(move || {
            let result = job(&watched.progress);
            watched.note_end();
            result
        });
        Job { state: JobState::Running(future), progress, started: self.now() }
    }

    pub(super) async fn wait_for_job<T>(&self, job: &mut Job<T>, age: Duration) -> Option<T> {
        poll_fn(|context| {
            let until = if job.poll(context) { Moment::START } else { job.started + age };
            self.runtime.control(|control, now| control.poll_time(until, context, now))
        })
        .await;
        job.take_result()
    }
}
