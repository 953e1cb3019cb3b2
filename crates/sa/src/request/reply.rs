//! Collects the records that match a query into the reply to a Get, a GetTable or a GetMulti.

use weft_mad::sa::{Record, SA_HEADER_SIZE, SaHeader};
use weft_mad::{Method, Status};

use crate::limits::ANSWER_BYTES;
use crate::refusal::Refusal;
use crate::request::context::{Answer, Context};
use crate::request::matching::Query;

pub(crate) type HandlerResult = Result<Answer, Refusal>;

/// Replies with the candidates that match. `count` is an upper bound on the number of candidates.
pub(crate) fn select<R: Record>(
    context: &Context<'_>,
    query: &Query<R>,
    count: usize,
    candidates: impl Iterator<Item = R>,
) -> HandlerResult {
    answer(context, count, candidates.filter(|record| query.matches(record)))
}

/// Replies with `records`. Refuses before building any record if `count` of them would exceed [`ANSWER_BYTES`].
pub(crate) fn answer<R: Record>(
    context: &Context<'_>,
    count: usize,
    mut records: impl Iterator<Item = R>,
) -> HandlerResult {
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
    for record in records {
        mad.extend_from_slice(record.bytes());
    }
    if mad.len() > SA_HEADER_SIZE {
        mad[..SA_HEADER_SIZE].copy_from_slice(&header(&context.header).set_attribute_offset((R::SIZE / 8) as u16).0);
    }
    Ok(Answer::Reply(mad))
}

/// Clients count the records by the length, so a table is never padded.
pub(crate) fn empty(request: &SaHeader) -> Vec<u8> {
    header(request).0.to_vec()
}

fn header(request: &SaHeader) -> SaHeader {
    *request.response(Status::OK).set_rmpp_active(true)
}
