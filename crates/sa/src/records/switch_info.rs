//! SwitchInfoRecord.

use weft_mad::sa::{SwitchInfoComponent, SwitchInfoRecord};

use crate::context::Context;
use crate::table::{self, Outcome};

pub fn query(context: &Context<'_>) -> Outcome {
    let mut query = context.query::<SwitchInfoRecord>();
    let switches = context.visible_switches(query.take(SwitchInfoComponent::Lid, SwitchInfoRecord::lid));
    let records = switches.iter().map(|&switch| {
        *SwitchInfoRecord::default().set_lid(switch.lid()).set_switch_info(context.subnet.node(switch).switch_info)
    });
    table::select(context, &query, switches.len(), records)
}
