//! The queue of requests. Small and large requests have a lane each. In a lane, each port has a queue of its own, and
//! the ports take turns. Only one worker serves such a queue at a time, so that a port's join and leave stay in order.
//!
//! The small requests that are waiting when a large one ends go before the next large one, and later ones do not. So a
//! small request waits for one large one at most, and no stream of small ones can keep the large ones waiting.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use weft_mad::sa::{SA_HEADER_SIZE, SaHeader};
use weft_mad::transport::Address;
use weft_mad::{Lid, MAD_SIZE, Moment};
use weft_subnet::BlockResults;

use super::lane::Lane;
use crate::limits::{QUEUED, QUEUED_PER_PORT};

/// A resent request equals its original.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub header: SaHeader,
    pub from: Address,
    pub data: Box<[u8]>,
}

impl Request {
    /// The request's size in MADs.
    pub(super) fn mad_count(&self) -> usize {
        (SA_HEADER_SIZE + self.data.len()).div_ceil(MAD_SIZE)
    }
}

#[derive(Debug)]
pub(crate) struct Job {
    /// The base LID of the requester's port.
    pub port_lid: Lid,
    pub request: Arc<Request>,
    pub lane: Lane,
    /// When the request, or its latest resend, arrived.
    pub last_received: Moment,
    pub readings: Option<BlockResults>,
}

impl Job {
    fn is_fresh(&self, now: Moment, timeout: Option<Duration>) -> bool {
        timeout.is_none_or(|timeout| now - self.last_received < timeout)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Queued,
    Repeat,
    Full,
}

#[derive(Debug, Default)]
struct PortQueue {
    /// Each job comes with the lane's round in which it arrived.
    waiting: VecDeque<(u64, Job)>,
    mad_count: usize,
    in_service: Option<Arc<Request>>,
}

#[derive(Debug, Default)]
struct LaneQueue {
    by_port: BTreeMap<Lid, PortQueue>,
    /// The ports that have a job and no worker, in the order in which they will be served.
    ready: VecDeque<Lid>,
    mad_count: usize,
    round: u64,
    /// The part of `mad_count` that arrived in earlier rounds.
    overdue: usize,
}

impl LaneQueue {
    fn mads_of(&self, port_lid: Lid) -> usize {
        self.by_port.get(&port_lid).map_or(0, |port| port.mad_count)
    }

    /// Returns the job unless it repeats one that is waiting or being served.
    fn merge_repeat(&mut self, job: Job) -> Option<Job> {
        let Some(port) = self.by_port.get_mut(&job.port_lid) else { return Some(job) };
        match port.waiting.iter_mut().find(|(_, waiting)| waiting.request == job.request) {
            Some((_, original)) => {
                original.last_received = original.last_received.max(job.last_received);
                original.readings = job.readings.or(original.readings.take());
                None
            }
            None if job.readings.is_none() && port.in_service.as_ref() == Some(&job.request) => None,
            None => Some(job),
        }
    }

    fn push(&mut self, job: Job) {
        let port = self.by_port.entry(job.port_lid).or_default();
        if port.waiting.is_empty() && port.in_service.is_none() {
            self.ready.push_back(job.port_lid);
        }
        port.mad_count += job.request.mad_count();
        self.mad_count += job.request.mad_count();
        port.waiting.push_back((self.round, job));
    }

    /// Calls `note_stale` for each job that it drops.
    fn pop(&mut self, is_fresh: impl Fn(&Job) -> bool, mut note_stale: impl FnMut()) -> Option<Job> {
        while let Some(lid) = self.ready.pop_front() {
            let port = self.by_port.entry(lid).or_default();
            while let Some((round, job)) = port.waiting.pop_front() {
                let mad_count = job.request.mad_count();
                port.mad_count -= mad_count;
                self.mad_count -= mad_count;
                self.overdue -= if round < self.round { mad_count } else { 0 };
                if is_fresh(&job) {
                    port.in_service = Some(job.request.clone());
                    return Some(job);
                }
                note_stale();
            }
            self.by_port.remove(&lid);
        }
        None
    }

    fn finish(&mut self, lid: Lid) {
        let Some(port) = self.by_port.get_mut(&lid) else { return };
        port.in_service = None;
        if port.waiting.is_empty() {
            self.by_port.remove(&lid);
        } else {
            self.ready.push_back(lid);
        }
    }

    fn begin_round(&mut self) {
        self.round += 1;
        self.overdue = self.mad_count;
    }

    fn clear(&mut self) {
        self.by_port.retain(|_, port| {
            *port = PortQueue { in_service: port.in_service.take(), ..PortQueue::default() };
            port.in_service.is_some()
        });
        self.ready.clear();
        (self.mad_count, self.overdue) = (0, 0);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    /// Indexed by [`Lane`].
    lanes: [LaneQueue; 2],
    /// The next round begins only at the next [`Self::pop`], because a single thread cannot receive while it serves.
    has_large_job_ended: bool,
    pub dropped_as_stale: u64,
    pub last_stale: Option<Moment>,
}

impl Queue {
    pub(crate) fn push(&mut self, job: Job) -> Admission {
        let Some(job) = self.lane_mut(job.lane).merge_repeat(job) else { return Admission::Repeat };
        let (held, limit) = match self.mad_count() < QUEUED {
            true => (self.lanes.iter().map(|lane| lane.mads_of(job.port_lid)).sum(), QUEUED_PER_PORT),
            false => (self.lane(job.lane).mads_of(job.port_lid), 1),
        };
        if held + job.request.mad_count() > limit {
            return Admission::Full;
        }
        self.lane_mut(job.lane).push(job);
        Admission::Queued
    }

    /// Takes the next job from the lane whose turn it is.
    pub(crate) fn pop(&mut self, now: Moment, timeout: Option<Duration>) -> Option<Job> {
        if std::mem::take(&mut self.has_large_job_ended) {
            self.lane_mut(Lane::Small).begin_round();
        }
        let is_small_overdue = self.lane(Lane::Small).overdue > 0;
        let lanes = if is_small_overdue { [Lane::Small, Lane::Large] } else { [Lane::Large, Lane::Small] };
        lanes.into_iter().find_map(|lane| self.pop_from(lane, now, timeout))
    }

    /// Takes the lane's next job, and blocks its port in that lane until [`Self::finish`]. Drops each job whose request
    /// has not been sent or repeated within `timeout`.
    pub(crate) fn pop_from(&mut self, lane: Lane, now: Moment, timeout: Option<Duration>) -> Option<Job> {
        let note_stale = || {
            self.dropped_as_stale += 1;
            self.last_stale = Some(now);
        };
        self.lanes[lane as usize].pop(|job| job.is_fresh(now, timeout), note_stale)
    }

    /// The request that [`Self::pop_from`] would take, unless it is stale.
    pub(crate) fn next(&self, lane: Lane, now: Moment, timeout: Option<Duration>) -> Option<&Request> {
        let lane = self.lane(lane);
        let (_, job) = lane.by_port.get(lane.ready.front()?)?.waiting.front()?;
        job.is_fresh(now, timeout).then_some(&job.request)
    }

    pub(crate) fn finish(&mut self, lane: Lane, lid: Lid) {
        self.has_large_job_ended |= lane == Lane::Large;
        self.lane_mut(lane).finish(lid);
    }

    /// How many workers could each take a job from the lane now.
    pub(crate) fn ready_ports(&self, lane: Lane) -> usize {
        self.lane(lane).ready.len()
    }

    /// The length of the queue, in MADs.
    pub(crate) fn mad_count(&self) -> usize {
        self.lanes.iter().map(|lane| lane.mad_count).sum()
    }

    /// Drops the waiting jobs. A port that a worker is serving stays blocked.
    pub(crate) fn clear(&mut self) {
        self.lanes.iter_mut().for_each(LaneQueue::clear);
    }

    fn lane(&self, lane: Lane) -> &LaneQueue {
        &self.lanes[lane as usize]
    }

    fn lane_mut(&mut self, lane: Lane) -> &mut LaneQueue {
        &mut self.lanes[lane as usize]
    }
}

#[cfg(test)]
mod tests {
    use weft_mad::sa::{ComponentMask, PathRecord};
    use weft_mad::{Method, TransactionId};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn job_of_size(port_lid: u16, transaction: usize, mads: usize) -> Job {
        let header = SaHeader::request::<PathRecord>(Method::Get, TransactionId(transaction as u64), ComponentMask(0));
        let port_lid = Lid(port_lid);
        let data = vec![0; mads * MAD_SIZE - SA_HEADER_SIZE].into();
        let request = Arc::new(Request { header, from: Address { lid: port_lid, ..Address::default() }, data });
        Job { port_lid, request, lane: Lane::Small, last_received: Moment::START, readings: None }
    }

    fn job(port_lid: u16, transaction: usize) -> Job {
        job_of_size(port_lid, transaction, 1)
    }

    fn queue_of(jobs: impl IntoIterator<Item = (u16, usize)>) -> Queue {
        let mut queue = Queue::default();
        for (port_lid, transaction) in jobs {
            assert_eq!(queue.push(job(port_lid, transaction)), Admission::Queued);
        }
        queue
    }

    fn name(job: Job) -> (u16, u64) {
        (job.port_lid.0, job.request.header.common().transaction().0)
    }

    fn take(queue: &mut Queue) -> Option<(u16, u64)> {
        queue.pop(Moment::START, None).map(name)
    }

    fn serve(queue: &mut Queue) -> Option<(u16, u64)> {
        queue.pop(Moment::START, None).inspect(|job| queue.finish(job.lane, job.port_lid)).map(name)
    }

    fn table(port_lid: u16) -> Job {
        Job { lane: Lane::Large, ..job(port_lid, 0) }
    }

    /// Serves every job, and checks that nothing is left behind.
    fn drain(queue: &mut Queue) -> Vec<(u16, u64)> {
        let served = std::iter::from_fn(|| serve(queue)).collect();
        assert!(queue.lanes.iter().all(|it| it.ready.len() + it.mad_count + it.overdue + it.by_port.len() == 0));
        served
    }

    #[test]
    fn ports_take_turns_and_each_keeps_its_order() {
        let mut queue = queue_of([(9, 1), (9, 2), (9, 3), (4, 1), (4, 2), (7, 1)]);
        assert_eq!(drain(&mut queue), [(9, 1), (4, 1), (7, 1), (9, 2), (4, 2), (9, 3)]);
    }

    #[test]
    fn small_jobs_wait_for_one_table_and_tables_only_for_the_small_jobs_that_came_before() {
        let mut queue = Queue::default();
        (1..=3).for_each(|port_lid| _ = queue.push(table(port_lid)));
        assert_eq!(serve(&mut queue), Some((1, 0)));
        (1..=3).for_each(|transaction| _ = queue.push(job(3, transaction)));
        assert_eq!(serve(&mut queue), Some((3, 1)));
        (1..=3).for_each(|transaction| _ = queue.push(job(9, transaction)));
        assert_eq!(drain(&mut queue), [(3, 2), (9, 1), (3, 3), (2, 0), (9, 2), (9, 3), (3, 0)]);
    }

    #[test]
    fn a_full_queue_takes_a_small_job_from_a_port_whose_table_waits() {
        let mut queue = Queue::default();
        (0..QUEUED).for_each(|port_lid| _ = queue.push(table(port_lid as u16)));
        assert_eq!([job(1, 1), job(1, 2)].map(|it| queue.push(it)), [Admission::Queued, Admission::Full]);
    }

    #[test]
    fn a_port_has_one_worker_at_a_time() {
        let mut queue = queue_of([(1, 1), (2, 1)]);
        assert_eq!(take(&mut queue), Some((1, 1)));
        queue.push(job(1, 2));
        assert_eq!([take(&mut queue), take(&mut queue)], [Some((2, 1)), None]);
        assert_eq!(queue.ready_ports(Lane::Small), 0);
        queue.finish(Lane::Small, Lid(1));
        assert_eq!(take(&mut queue), Some((1, 2)));
    }

    #[test]
    fn the_next_request_is_the_one_to_be_popped_and_never_a_stale_one() {
        let mut queue = queue_of([(2, 1), (1, 1)]);
        let next = |queue: &Queue, now| queue.next(Lane::Small, now, Some(SECOND)).map(|request| request.from.lid.0);
        assert_eq!([next(&queue, Moment::START), next(&queue, Moment::START + SECOND)], [Some(2), None]);
        assert_eq!((take(&mut queue), next(&queue, Moment::START)), (Some((2, 1)), Some(1)));
    }

    #[test]
    fn a_resend_is_a_repeat_until_its_original_is_answered() {
        let mut queue = queue_of([(1, 1)]);
        assert_eq!(queue.push(job(1, 1)), Admission::Repeat);
        take(&mut queue);
        assert_eq!(queue.push(job(1, 1)), Admission::Repeat);
        queue.finish(Lane::Small, Lid(1));
        assert_eq!(queue.push(job(1, 1)), Admission::Queued);
        assert_eq!(queue.push(job_of_size(1, 1, 2)), Admission::Queued, "one TID does not make a repeat");
    }

    #[test]
    fn readings_are_never_lost_to_a_resend() {
        let with_readings = || Job { readings: Some(BlockResults::new()), ..job(1, 1) };
        let mut queue = queue_of([(1, 1)]);
        queue.push(with_readings());
        queue.push(job(1, 1));
        assert!(queue.pop(Moment::START, None).unwrap().readings.is_some());
        assert_eq!(queue.push(with_readings()), Admission::Queued);
    }

    #[test]
    fn a_job_is_stale_once_it_has_not_been_heard_for_too_long() {
        let mut queue = queue_of([(1, 1), (2, 1), (2, 2), (2, 3)]);
        queue.push(Job { last_received: Moment::START + SECOND, ..job(2, 2) });
        assert_eq!(queue.pop(Moment::START + 10 * SECOND, Some(10 * SECOND)).map(name), Some((2, 2)));
        queue.finish(Lane::Small, Lid(2));
        assert_eq!((queue.dropped_as_stale, drain(&mut queue)), (2, vec![(2, 3)]));
    }

    #[test]
    fn a_port_queue_is_bounded_in_mads() {
        let mut queue = queue_of((2..QUEUED_PER_PORT).map(|transaction| (1, transaction)));
        let admissions =
            [job_of_size(1, 0, 3), job_of_size(1, 0, 2), job(1, 1), job(1, 2), job(2, 1)].map(|it| queue.push(it));
        use Admission::*;
        assert_eq!((admissions, queue.mad_count()), ([Full, Queued, Full, Repeat, Queued], QUEUED_PER_PORT + 1));
    }

    #[test]
    fn a_full_queue_still_takes_one_mad_from_each_port() {
        let mut queue = queue_of((0..QUEUED).map(|number| ((number / 16) as u16, number)));
        let admissions =
            [job(0, QUEUED), job(0x9000, 1), job(0x9000, 2), job_of_size(0x9001, 1, 2)].map(|it| queue.push(it));
        assert_eq!(admissions, [Admission::Full, Admission::Queued, Admission::Full, Admission::Full]);
        assert_eq!(drain(&mut queue).len(), QUEUED + 1);
    }

    #[test]
    fn clearing_keeps_a_port_blocked_while_it_is_served() {
        let mut queue = queue_of([(1, 1), (1, 2), (2, 1)]);
        take(&mut queue);
        queue.clear();
        queue.push(job(1, 3));
        assert_eq!(take(&mut queue), None);
        queue.finish(Lane::Small, Lid(1));
        assert_eq!(drain(&mut queue), [(1, 3)]);
    }
}
