//! The requests that wait. Each port has a lane, the lanes take turns, and a lane is served by one worker at a time,
//! so that a port's join and leave stay in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use weft_mad::sa::{SA_HEADER_SIZE, SaHeader};
use weft_mad::transport::Address;
use weft_mad::{Lid, MAD_SIZE, Moment};
use weft_sm::Readings;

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
                if patience.is_none_or(|patience| now - job.last_heard < patience) {
                    lane.in_service = Some(job.request.clone());
                    return Some(job);
                }
                self.dropped_as_stale += 1;
            }
            self.lanes.remove(&lid);
        }
        None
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

    pub fn has_work(&self) -> bool {
        !self.turns.is_empty()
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
