//! The queue of requests. Each port has a queue of its own, and the ports take turns. Only one worker serves a port at
//! a time, so that a port's join and leave stay in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use weft_mad::sa::{SA_HEADER_SIZE, SaHeader};
use weft_mad::transport::Address;
use weft_mad::{Lid, MAD_SIZE, Moment};
use weft_subnet::BlockResults;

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
    fn mad_count(&self) -> usize {
        (SA_HEADER_SIZE + self.data.len()).div_ceil(MAD_SIZE)
    }
}

#[derive(Debug)]
pub(crate) struct Job {
    /// The base LID of the requester's port.
    pub port_lid: Lid,
    pub request: Arc<Request>,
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
    waiting: VecDeque<Job>,
    mad_count: usize,
    in_service: Option<Arc<Request>>,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    by_port: BTreeMap<Lid, PortQueue>,
    /// The ports that have a job and no worker, in the order in which they will be served.
    ready: VecDeque<Lid>,
    mad_count: usize,
    pub dropped_as_stale: u64,
    pub last_stale: Option<Moment>,
}

impl Queue {
    pub(crate) fn push(&mut self, job: Job) -> Admission {
        let mad_count = job.request.mad_count();
        let mut held = 0;
        if let Some(port_lid) = self.by_port.get_mut(&job.port_lid) {
            let original = port_lid.waiting.iter_mut().find(|waiting| waiting.request == job.request);
            match original {
                Some(original) => {
                    original.last_received = original.last_received.max(job.last_received);
                    original.readings = job.readings.or(original.readings.take());
                    return Admission::Repeat;
                }
                None if job.readings.is_none() && port_lid.in_service.as_ref() == Some(&job.request) => {
                    return Admission::Repeat;
                }
                None => held = port_lid.mad_count,
            }
        }
        let limit = if self.mad_count < QUEUED { QUEUED_PER_PORT } else { 1 };
        if held + mad_count > limit {
            return Admission::Full;
        }
        let port_lid = self.by_port.entry(job.port_lid).or_default();
        if port_lid.waiting.is_empty() && port_lid.in_service.is_none() {
            self.ready.push_back(job.port_lid);
        }
        port_lid.mad_count += mad_count;
        port_lid.waiting.push_back(job);
        self.mad_count += mad_count;
        Admission::Queued
    }

    /// Takes the next job, and blocks its port until [`Self::finish`]. Drops each job whose request has not been sent
    /// or repeated within `timeout`.
    pub(crate) fn pop(&mut self, now: Moment, timeout: Option<Duration>) -> Option<Job> {
        while let Some(lid) = self.ready.pop_front() {
            let port_lid = self.by_port.entry(lid).or_default();
            while let Some(job) = port_lid.waiting.pop_front() {
                port_lid.mad_count -= job.request.mad_count();
                self.mad_count -= job.request.mad_count();
                if job.is_fresh(now, timeout) {
                    port_lid.in_service = Some(job.request.clone());
                    return Some(job);
                }
                self.dropped_as_stale += 1;
                self.last_stale = Some(now);
            }
            self.by_port.remove(&lid);
        }
        None
    }

    /// The request that [`Self::pop`] would take, unless it is stale.
    pub(crate) fn next(&self, now: Moment, timeout: Option<Duration>) -> Option<&Request> {
        let job = self.by_port.get(self.ready.front()?)?.waiting.front()?;
        job.is_fresh(now, timeout).then_some(&job.request)
    }

    pub(crate) fn finish(&mut self, lid: Lid) {
        let Some(port_lid) = self.by_port.get_mut(&lid) else { return };
        port_lid.in_service = None;
        if port_lid.waiting.is_empty() {
            self.by_port.remove(&lid);
        } else {
            self.ready.push_back(lid);
        }
    }

    /// How many workers could each take a job now.
    pub(crate) fn ready_ports(&self) -> usize {
        self.ready.len()
    }

    /// The length of the queue, in MADs.
    pub(crate) fn mad_count(&self) -> usize {
        self.mad_count
    }

    /// Drops the waiting jobs. A port that a worker is serving stays blocked.
    pub(crate) fn clear(&mut self) {
        self.by_port.retain(|_, port_lid| {
            *port_lid = PortQueue { in_service: port_lid.in_service.take(), ..PortQueue::default() };
            port_lid.in_service.is_some()
        });
        self.ready.clear();
        self.mad_count = 0;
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
        Job { port_lid, request, last_received: Moment::START, readings: None }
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

    /// Serves every job, and checks that nothing is left behind.
    fn drain(queue: &mut Queue) -> Vec<(u16, u64)> {
        let served = std::iter::from_fn(|| take(queue).inspect(|&(port_lid, _)| queue.finish(Lid(port_lid)))).collect();
        assert_eq!((queue.ready_ports(), queue.mad_count(), queue.by_port.len()), (0, 0, 0));
        served
    }

    #[test]
    fn ports_take_turns_and_each_keeps_its_order() {
        let mut queue = queue_of([(9, 1), (9, 2), (9, 3), (4, 1), (4, 2), (7, 1)]);
        assert_eq!(drain(&mut queue), [(9, 1), (4, 1), (7, 1), (9, 2), (4, 2), (9, 3)]);
    }

    #[test]
    fn a_port_has_one_worker_at_a_time() {
        let mut queue = queue_of([(1, 1), (2, 1)]);
        assert_eq!(take(&mut queue), Some((1, 1)));
        queue.push(job(1, 2));
        assert_eq!([take(&mut queue), take(&mut queue)], [Some((2, 1)), None]);
        assert_eq!(queue.ready_ports(), 0);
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
        queue.finish(Lid(2));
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
        queue.finish(Lid(1));
        assert_eq!(drain(&mut queue), [(1, 3)]);
    }
}
