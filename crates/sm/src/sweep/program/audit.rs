//! The stage that reads tables back, and offers refused tables again.

use weft_mad::{Attribute, AttributeId};

use super::{Outcome, Run, tables};
use crate::sweep::model::for_table;
use crate::sweep::plan::BATCH;
use crate::sweep::smp_client::SweepIo;
use crate::sweep_triggers::ReadDepth;

impl<Io: SweepIo> Run<'_, Io> {
    /// Does one batch. What it finds wrong becomes unknown, and the next pass writes it.
    pub(super) async fn audit(&mut self) -> Outcome {
        let Run { io, state, programmer, .. } = self;
        let state = &mut **state;
        let refused = state.work.take_rechecks(state.now, |port, attribute| state.model.has_refused(port, attribute));
        let batch = Vec::from_iter(state.work.audit.extract_if(.., |_| true).take(BATCH));
        let mut needs_writes = !refused.is_empty();
        for &(switch, _) in refused.iter().filter(|(_, attribute)| *attribute == AttributeId::SwitchInfo) {
            programmer.plan.trees.coverage.offer_top_again(state.topology().node(switch.node).guid());
        }
        // Discovery reads PortInfo, and finds what differs.
        let depth = if state.is_checking_replica() { ReadDepth::Full } else { ReadDepth::Ports };
        for &(attribute, at) in &batch {
            if attribute == AttributeId::PortInfo && state.is_attached(at.port) {
                state.mark_stale(at.port, depth);
            }
        }
        for_table!(T => {
            for &(port, _) in refused.iter().filter(|(_, attribute)| *attribute == T::ID) {
                state.model.forget_table::<T>(port);
            }
            let blocks = batch.iter().filter(|(attribute, _)| *attribute == T::ID).map(|&(_, at)| at);
            needs_writes |= tables::audit::<T>(*io, state, blocks.collect()).await;
        });
        Outcome { has_more: !state.work.audit.is_empty(), ..Outcome::retry_if(needs_writes) }
    }
}
