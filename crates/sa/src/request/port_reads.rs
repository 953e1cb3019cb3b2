//! Answers queries for port tables that no snapshot holds. The sweep reads those tables on demand.
//!
//! A switch has an SL-to-VL table for each pair of its ports, so reading all in advance would cost more than a sweep.

use weft_mad::sa::Record;
use weft_mad::{Attribute, Guid};
use weft_subnet::{BlockRequest, BlockResults};

use crate::limits::READINGS_PER_QUERY;
use crate::refusal::Refusal;
use crate::request::context::{Answer, Context};
use crate::request::matching::Query;
use crate::request::reply::{self, HandlerResult};

/// Where a record's table comes from.
pub(crate) enum Source<A> {
    Known(A),
    Port { guid: Guid, modifier: u32 },
}

/// Like [`reply::select`], for `count` records without their tables. `fill` puts a table into its record.
pub(crate) fn select<R: Record, A: Attribute>(
    context: &Context<'_>,
    query: &Query<R>,
    count: usize,
    candidates: impl Iterator<Item = (R, Source<A>)> + Clone,
    fill: fn(&mut R, A) -> &mut R,
) -> HandlerResult {
    let reading = |guid, modifier| BlockRequest { port_guid: guid, attribute: A::ID, modifier };
    let wanted = candidates.clone().filter_map(|(_, source)| match source {
        Source::Known(_) => None,
        Source::Port { guid, modifier } => Some(reading(guid, modifier)),
    });
    let wanted: Vec<BlockRequest> = wanted.take(READINGS_PER_QUERY + 1).collect();
    let none = BlockResults::new();
    let readings = match context.readings {
        _ if wanted.len() > READINGS_PER_QUERY => {
            return Err(Refusal::no_resources(format!("it needs more than {READINGS_PER_QUERY} SMPs; ask by LID")));
        }
        None if !wanted.is_empty() => return Ok(Answer::AfterReadings(wanted)),
        readings => readings.unwrap_or(&none),
    };
    if let Some(missing) = wanted.iter().find(|reading| !readings.contains_key(reading)) {
        return Err(Refusal::no_resources(format!(
            "the port with GUID {} did not return its table",
            missing.port_guid
        )));
    }
    let records = candidates.filter_map(|(mut record, source)| {
        let contents = match source {
            Source::Known(contents) => contents,
            Source::Port { guid, modifier } => A::from_payload((*readings.get(&reading(guid, modifier))?)?),
        };
        Some(*fill(&mut record, contents))
    });
    reply::select(context, query, count, records)
}
