//! The requests that wait. Each port has a lane, the lanes take turns, and a lane is served by one worker at a time,
//! so that a port's join and leave stay in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use weft_mad::sa::{SA_HEADER_SIZE, SaHeader};
use weft_mad::transport::Address;
use weft_mad::{Lid, MAD_SIZE, Moment};
use weft_subnet::Readings;

use crate::limits::{QUEUED, QUEUED_PER_PORT};

/// A resent request equals its original.
#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    pub header: SaHeader,
    pub from: Address,
    pub data: Box<[u8]>,
}

impl Request {
    fn weight(&self) -> usize {
        (SA_HEADER_SIZE + self.data.len()).div_ceil(MAD_SIZE)
    }
}

#[derive(Debug)]
pub struct Job {
    /// The base LID of the port.
    pub lane: Lid,
    pub request: Arc<Request>,
    pub last_heard: Moment,
    pub readings: Option<Readings>,
}

impl Job {
    fn is_fresh(&self, now: Moment, patience: Option<Duration>) -> bool {
        patience.is_none_or(|patience| now - self.last_heard < patience)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Queued,
    Repeat,
    Full,
}

#[derive(Debug, Default)]
struct Lane {
    waiting: VecDeque<Job>,
    weight: usize,
    in_service: Option<Arc<Request>>,
}

#[derive(Debug, Default)]
pub struct Queue {
    lanes: BTreeMap<Lid, Lane>,
    /// The lanes that have a job and no worker.
    turns: VecDeque<Lid>,
    weight: usize,
    pub dropped_as_stale: u64,
    pub last_stale: Option<Moment>,
}

impl Queue {
    pub fn push(&mut self, job: Job) -> Admission {
        let (weight, mut held) = (job.request.weight(), 0);
        if let Some(lane) = self.lanes.get_mut(&job.lane) {
            let original = lane.waiting.iter_mut().find(|waiting| waiting.request == job.request);
            match original {
                Some(original) => {
                    original.last_heard = original.last_heard.max(job.last_heard);
                    original.readings = job.readings.or(original.readings.take());
                    return Admission::Repeat;
                }
                None if job.readings.is_none() && lane.in_service.as_ref() == Some(&job.request) => {
                    return Admission::Repeat;
                }
                None => held = lane.weight,
            }
        }
        if held + weight > if self.weight < QUEUED { QUEUED_PER_PORT } else { 1 } {
            return Admission::Full;
        }
        let lane = self.lanes.entry(job.lane).or_default();
        if lane.waiting.is_empty() && lane.in_service.is_none() {
            self.turns.push_back(job.lane);
        }
        lane.weight += weight;
        lane.waiting.push_back(job);
        self.weight += weight;
        Admission::Queued
    }

    /// The lane is held until [`Self::finish`]. A job that has not been heard for `patience` is dropped.
    pub fn pop(&mut self, now: Moment, patience: Option<Duration>) -> Option<Job> {
        while let Some(lid) = self.turns.pop_front() {
            let lane = self.lanes.entry(lid).or_default();
            while let Some(job) = lane.waiting.pop_front() {
                lane.weight -= job.request.weight();
                self.weight -= job.request.weight();
                if job.is_fresh(now, patience) {
                    lane.in_service = Some(job.request.clone());
                    return Some(job);
                }
                self.dropped_as_stale += 1;
                self.last_stale = Some(now);
            }
            self.lanes.remove(&lid);
        }
        None
    }

    /// The request whose turn it is, unless it is stale.
    pub fn next(&self, now: Moment, patience: Option<Duration>) -> Option<&Request> {
        let job = self.lanes.get(self.turns.front()?)?.waiting.front()?;
        job.is_fresh(now, patience).then_some(&job.request)
    }

    pub fn finish(&mut self, lid: Lid) {
        let Some(lane) = self.lanes.get_mut(&lid) else { return };
        lane.in_service = None;
        if lane.waiting.is_empty() {
            self.lanes.remove(&lid);
        } else {
            self.turns.push_back(lid);
        }
    }

    /// How many workers could each take a job now.
    pub fn ready_lanes(&self) -> usize {
        self.turns.len()
    }

    /// In MADs.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Drops what waits. Lanes in service stay held.
    pub fn clear(&mut self) {
        self.lanes.retain(|_, lane| {
            *lane = Lane { in_service: lane.in_service.take(), ..Lane::default() };
            lane.in_service.is_some()
        });
        self.turns.clear();
        self.weight = 0;
    }
}

#[cfg(test)]
mod tests {
    use weft_mad::sa::{ComponentMask, PathRecord};
    use weft_mad::{Method, TransactionId};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn job_of_size(lane: u16, transaction: usize, mads: usize) -> Job {
        let header = SaHeader::request::<PathRecord>(Method::Get, TransactionId(transaction as u64), ComponentMask(0));
        let (lane, data) = (Lid(lane), vec![0; mads * MAD_SIZE - SA_HEADER_SIZE].into());
        let request = Arc::new(Request { header, from: Address { lid: lane, ..Address::default() }, data });
        Job { lane, request, last_heard: Moment::START, readings: None }
    }

    fn job(lane: u16, transaction: usize) -> Job {
        job_of_size(lane, transaction, 1)
    }

    fn queue_of(jobs: impl IntoIterator<Item = (u16, usize)>) -> Queue {
        let mut queue = Queue::default();
        for (lane, transaction) in jobs {
            assert_eq!(queue.push(job(lane, transaction)), Admission::Queued);
        }
        queue
    }

    fn name(job: Job) -> (u16, u64) {
        (job.lane.0, job.request.header.common().transaction().0)
    }

    fn take(queue: &mut Queue) -> Option<(u16, u64)> {
        queue.pop(Moment::START, None).map(name)
    }

    /// Serves all, and checks that nothing is left behind.
    fn drain(queue: &mut Queue) -> Vec<(u16, u64)> {
        let served = std::iter::from_fn(|| take(queue).inspect(|&(lane, _)| queue.finish(Lid(lane)))).collect();
        assert_eq!((queue.ready_lanes(), queue.weight(), queue.lanes.len()), (0, 0, 0));
        served
    }

    #[test]
    fn lanes_take_turns_and_each_keeps_its_order() {
        let mut queue = queue_of([(9, 1), (9, 2), (9, 3), (4, 1), (4, 2), (7, 1)]);
        assert_eq!(drain(&mut queue), [(9, 1), (4, 1), (7, 1), (9, 2), (4, 2), (9, 3)]);
    }

    #[test]
    fn a_lane_has_one_worker_at_a_time() {
        let mut queue = queue_of([(1, 1), (2, 1)]);
        assert_eq!(take(&mut queue), Some((1, 1)));
        queue.push(job(1, 2));
        assert_eq!([take(&mut queue), take(&mut queue)], [Some((2, 1)), None]);
        assert_eq!(queue.ready_lanes(), 0);
        queue.finish(Lid(1));
        assert_eq!(take(&mut queue), Some((1, 2)));
    }

    #[test]
    fn the_next_request_is_the_one_to_be_popped_and_never_a_stale_one() {
        let mut queue = queue_of([(2, 1), (1, 1)]);
        let next = |queue: &Queue, now| queue.next(now, Some(SECOND)).map(|request| request.from.lid.0);
        assert_eq!([next(&queue, Moment::START), next(&queue, Moment::START + SECOND)], [Some(2), None]);
        assert_eq!((take(&mut queue), next(&queue, Moment::START)), (Some((2, 1)), Some(1)));
    }

    #[test]
    fn a_resend_is_a_repeat_until_its_original_is_answered() {
        let mut queue = queue_of([(1, 1)]);
        assert_eq!(queue.push(job(1, 1)), Admission::Repeat);
        take(&mut queue);
        assert_eq!(queue.push(job(1, 1)), Admission::Repeat);
        queue.finish(Lid(1));
        assert_eq!(queue.push(job(1, 1)), Admission::Queued);
        assert_eq!(queue.push(job_of_size(1, 1, 2)), Admission::Queued, "one TID does not make a repeat");
    }

    #[test]
    fn readings_are_never_lost_to_a_resend() {
        let with_readings = || Job { readings: Some(Readings::new()), ..job(1, 1) };
        let mut queue = queue_of([(1, 1)]);
        queue.push(with_readings());
        queue.push(job(1, 1));
        assert!(queue.pop(Moment::START, None).unwrap().readings.is_some());
        assert_eq!(queue.push(with_readings()), Admission::Queued);
    }

    #[test]
    fn a_job_is_stale_once_it_has_not_been_heard_for_too_long() {
        let mut queue = queue_of([(1, 1), (2, 1), (2, 2), (2, 3)]);
        queue.push(Job { last_heard: Moment::START + SECOND, ..job(2, 2) });
        assert_eq!(queue.pop(Moment::START + 10 * SECOND, Some(10 * SECOND)).map(name), Some((2, 2)));
        queue.finish(Lid(2));
        assert_eq!((queue.dropped_as_stale, drain(&mut queue)), (2, vec![(2, 3)]));
    }

    #[test]
    fn a_lane_is_bounded_in_mads() {
        let mut queue = queue_of((2..QUEUED_PER_PORT).map(|transaction| (1, transaction)));
        let admissions =
            [job_of_size(1, 0, 3), job_of_size(1, 0, 2), job(1, 1), job(1, 2), job(2, 1)].map(|it| queue.push(it));
        use Admission::*;
        assert_eq!((admissions, queue.weight()), ([Full, Queued, Full, Repeat, Queued], QUEUED_PER_PORT + 1));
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
    fn clearing_keeps_a_lane_with_its_worker() {
        let mut queue = queue_of([(1, 1), (1, 2), (2, 1)]);
        take(&mut queue);
        queue.clear();
        queue.push(job(1, 3));
        assert_eq!(take(&mut queue), None);
        queue.finish(Lid(1));
        assert_eq!(drain(&mut queue), [(1, 3)]);
    }
}
