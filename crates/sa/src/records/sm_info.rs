//! Answers queries for SMInfoRecord. The SM_Key is always hidden.

use weft_mad::Key;
use weft_mad::sa::{SmInfoComponent, SmInfoRecord};

use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};

pub(crate) fn query(context: &Context<'_>) -> HandlerResult {
    let sms = &context.subnet.snapshot.sm_infos;
    let mut query = context.query::<SmInfoRecord>();
    let lid = query.take(SmInfoComponent::Lid, SmInfoRecord::lid);
    let records = sms.iter().copied().filter_map(|mut info| {
        let port = context.subnet.by_guid(info.guid()).filter(|&port| context.can_see(port))?;
        let record = *SmInfoRecord::default().set_lid(port.lid()).set_sm_info(*info.set_sm_key(Key::NONE));
        lid.is_none_or(|lid| port.lids.contains(lid)).then_some(record)
    });
    reply::select(context, &query, sms.len(), records)
}
