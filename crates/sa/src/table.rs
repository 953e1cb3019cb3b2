//! Collects the records that match a query, as the answer to a Get, a GetTable or a GetMulti.

use weft_mad::sa::{Record, SA_HEADER_SIZE, SaHeader};
use weft_mad::{Method, Status};

use crate::context::{Answer, Context};
use crate::limits::ANSWER_BYTES;
use crate::query::Query;
use crate::refusal::Refusal;

pub type Outcome = Result<Answer, Refusal>;

/// Those of `candidates` that match. There are `count` of them at most.
pub fn select<R: Record>(
    context: &Context<'_>,
    query: &Query<R>,
    count: usize,
    candidates: impl Iterator<Item = R>,
) -> Outcome {
    answer(context, count, candidates.filter(|record| query.matches(record)))
}

/// `records` is not touched unless `count` of them would fit.
pub fn answer<R: Record>(context: &Context<'_>, count: usize, mut records: impl Iterator<Item = R>) -> Outcome {
    if count.saturating_mul(R::SIZE) > ANSWER_BYTES {
        let limit = ANSWER_BYTES >> 20;
        return Err(Refusal::no_resources(format!(
            "its answer could have {count} records, which is above {limit} MiB"
        )));
    }
    if context.method() == Method::Get {
        return match (records.next(), records.next()) {
            (Some(record), None) => Ok(context.reply(&record)),
            (None, _) => Err(Refusal::no_records("no record matches")),
            _ => Err(Refusal::new(Status::TOO_MANY_RECORDS, "several records match")),
        };
    }
    let mut mad = empty(&context.header);
    records.for_each(|record| mad.extend_from_slice(record.bytes()));
    if mad.len() > SA_HEADER_SIZE {
        mad[..SA_HEADER_SIZE].copy_from_slice(&header(&context.header).set_attribute_offset((R::SIZE / 8) as u16).0);
    }
    Ok(Answer::Reply(mad))
}

/// Clients count the records by the length, so a table is never padded.
pub fn empty(request: &SaHeader) -> Vec<u8> {
    header(request).0.to_vec()
}

fn header(request: &SaHeader) -> SaHeader {
    *request.response(Status::OK).set_rmpp_active(true)
}
