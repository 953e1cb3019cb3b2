//! The queries that wait for the sweep to read port tables. The sweep reads for one query at a time.

use std::collections::VecDeque;

use weft_subnet::{BlockRequest, BlockResults};

use super::queue::Job;
use crate::limits::QUERIES_AWAITING_READINGS;

#[derive(Debug, Default)]
pub(crate) struct ParkedQueries {
    waiting: VecDeque<(Job, Vec<BlockRequest>)>,
    being_read: Option<Job>,
}

impl ParkedQueries {
    /// A port can park only one query. A second one is dropped, and its resend gets another chance.
    pub(crate) fn push(&mut self, job: Job, readings: Vec<BlockRequest>) {
        let has_room = self.waiting.len() < QUERIES_AWAITING_READINGS;
        let mut jobs = self.waiting.iter_mut().map(|(job, _)| job).chain(&mut self.being_read);
        match jobs.find(|parked| parked.port_lid == job.port_lid) {
            Some(parked) if parked.request == job.request => parked.last_received = job.last_received,
            Some(_) => {}
            None if has_room => self.waiting.push_back((job, readings)),
            None => {}
        }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.being_read.is_none() && !self.waiting.is_empty()
    }

    pub(crate) fn start_next(&mut self) -> Vec<BlockRequest> {
        let (job, readings) = self.waiting.pop_front().unzip();
        self.being_read = job;
        readings.unwrap_or_default()
    }

    pub(crate) fn finish(&mut self, readings: BlockResults) -> Option<Job> {
        self.being_read.take().map(|job| Job { readings: Some(readings), ..job })
    }
}
