//! Answers queries for SwitchInfoRecord.

use weft_mad::sa::{SwitchInfoComponent, SwitchInfoRecord};

use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};

pub(crate) fn query(context: &Context<'_>) -> HandlerResult {
    let mut query = context.query::<SwitchInfoRecord>();
    let switches = context.visible_switches(query.take(SwitchInfoComponent::Lid, SwitchInfoRecord::lid));
    let records = switches.iter().map(|&switch| {
        *SwitchInfoRecord::default().set_lid(switch.lid()).set_switch_info(context.subnet.node(switch).switch_info)
    });
    reply::select(context, &query, switches.len(), records)
}
