//! Queries for tables that no snapshot holds. The sweep reads them for one query at a time.
//!
//! A switch has an SL-to-VL table for each pair of its ports, so reading them all in advance would outweigh a sweep.

use std::collections::VecDeque;

use weft_mad::sa::Record;
use weft_mad::{Attribute, Guid};
use weft_subnet::{Reading, Readings};

use crate::context::{Answer, Context};
use crate::limits::{QUERIES_AWAITING_READINGS, READINGS_PER_QUERY};
use crate::query::Query;
use crate::queue::Job;
use crate::refusal::Refusal;
use crate::table::{self, Outcome};

/// Where a record's table comes from.
pub enum Source<A> {
    Known(A),
    Port { guid: Guid, modifier: u32 },
}

/// Like [`table::select`], for `count` records that `fill` has yet to give their tables.
pub fn select<R: Record, A: Attribute>(
    context: &Context<'_>,
    query: &Query<R>,
    count: usize,
    candidates: impl Iterator<Item = (R, Source<A>)> + Clone,
    fill: fn(&mut R, A) -> &mut R,
) -> Outcome {
    let reading = |guid, modifier| Reading { port_guid: guid, attribute: A::ID, modifier };
    let wanted = candidates.clone().filter_map(|(_, source)| match source {
        Source::Known(_) => None,
        Source::Port { guid, modifier } => Some(reading(guid, modifier)),
    });
    let wanted: Vec<Reading> = wanted.take(READINGS_PER_QUERY + 1).collect();
    let none = Readings::new();
    let readings = match context.readings {
        _ if wanted.len() > READINGS_PER_QUERY => {
            return Err(Refusal::no_resources(format!("it needs more than {READINGS_PER_QUERY} SMPs; ask by LID")));
        }
        None if !wanted.is_empty() => return Ok(Answer::AfterReadings(wanted)),
        readings => readings.unwrap_or(&none),
    };
    if let Some(missing) = wanted.iter().find(|reading| !readings.contains_key(reading)) {
        return Err(Refusal::no_resources(format!("the port with GUID {} did not give its table", missing.port_guid)));
    }
    let records = candidates.filter_map(|(mut record, source)| {
        let contents = match source {
            Source::Known(contents) => contents,
            Source::Port { guid, modifier } => A::from_payload((*readings.get(&reading(guid, modifier))?)?),
        };
        Some(*fill(&mut record, contents))
    });
    table::select(context, query, count, records)
}

/// The queries that wait for the sweep.
#[derive(Debug, Default)]
pub struct Parked {
    waiting: VecDeque<(Job, Vec<Reading>)>,
    being_read: Option<Job>,
}

impl Parked {
    /// A port has one query here at most. Any other is dropped, and its resend gets another chance.
    pub fn push(&mut self, job: Job, readings: Vec<Reading>) {
        let has_room = self.waiting.len() < QUERIES_AWAITING_READINGS;
        let mut jobs = self.waiting.iter_mut().map(|(job, _)| job).chain(&mut self.being_read);
        match jobs.find(|parked| parked.lane == job.lane) {
            Some(parked) if parked.request == job.request => parked.last_heard = job.last_heard,
            Some(_) => {}
            None if has_room => self.waiting.push_back((job, readings)),
            None => {}
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.being_read.is_none() && !self.waiting.is_empty()
    }

    pub fn start_next(&mut self) -> Vec<Reading> {
        let (job, readings) = self.waiting.pop_front().unzip();
        self.being_read = job;
        readings.unwrap_or_default()
    }

    pub fn finish(&mut self, readings: Readings) -> Option<Job> {
        self.being_read.take().map(|job| Job { readings: Some(readings), ..job })
    }
}
