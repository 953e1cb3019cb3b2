//! SMInfoRecord. It never shows an SM_Key.

use weft_mad::Key;
use weft_mad::sa::{SmInfoComponent, SmInfoRecord};

use crate::context::Context;
use crate::table::{self, Outcome};

pub fn query(context: &Context<'_>) -> Outcome {
    let (managers, mut query) = (&context.subnet.snapshot.managers, context.query::<SmInfoRecord>());
    let lid = query.take(SmInfoComponent::Lid, SmInfoRecord::lid);
    let records = managers.iter().copied().filter_map(|mut info| {
        let port = context.subnet.by_guid(info.guid()).filter(|&port| context.can_see(port))?;
        let record = *SmInfoRecord::default().set_lid(port.lid()).set_sm_info(*info.set_sm_key(Key::NONE));
        lid.is_none_or(|lid| port.lids.contains(lid)).then_some(record)
    });
    table::select(context, &query, managers.len(), records)
}
