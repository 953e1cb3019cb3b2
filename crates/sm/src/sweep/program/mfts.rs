//! The stages that plan the multicast trees, and write them to the multicast forwarding tables (MFTs).

use std::collections::BTreeSet;

use tracing::{error, info};
use weft_subnet::SaChanges;

use super::read_mfts::inherit_mfts;
use super::tables::Written;
use super::{Outcome, Run, mft_top, tables};
use crate::sweep::model::BlockRef;
use crate::sweep::plan::{MftUrgency, TreeLinks};
use crate::sweep::smp_client::{Effect, SweepIo};

impl<Io: SweepIo> Run<'_, Io> {
    pub(super) async fn plan_trees(&mut self) -> Outcome {
        self.update_trees().await;
        Outcome::DONE
    }

    /// Takes the SA's new memberships and alias GUIDs into the plan. The MFTs are read once in a term.
    pub(super) async fn update_trees(&mut self) {
        let Run { io, state, programmer, configuration } = self;
        let plan = &mut programmer.plan;
        if !plan.trees.has_read_mfts() && !configuration.settings.disable_multicast {
            inherit_mfts(*io, state, &mut plan.trees).await;
        }
        let SaChanges { serial, members, guid_blocks } = io.take_sa_changes();
        programmer.sa_serial = serial;
        state.routed_graph();
        let links = TreeLinks { graph: state.switch_graph(), excluded: state.excluded_links().clone() };
        plan.trees.update(state, &configuration.settings, &links, members, state.now);
        plan.aliases.update(state, guid_blocks);
        if plan.routes.is_decided() {
            plan.trees.start_grace(state.now);
        }
    }

    /// Writes one batch of the trees that have this urgency.
    pub(super) async fn write_mfts(&mut self, urgency: MftUrgency) -> Outcome {
        let (batch, cells) = self.programmer.plan.trees.remove_branches(self.state, urgency);
        let has_work = !batch.is_empty() || !cells.is_empty();
        let mut written = self.write_cells(cells).await;
        let mut has_other_switches = !written.recovered.is_empty();
        // A switch that has just refused keeps its old branches, so the trees must first be planned around it.
        let unchanged = BTreeSet::from_iter(written.failed.iter().chain(written.refusals.keys()).copied());
        let trees = &mut self.programmer.plan.trees;
        if unchanged.is_empty() {
            let cells = trees.add_branches(self.state, batch);
            written = self.write_cells(cells).await;
        } else {
            trees.put_back(self.state, batch, &unchanged);
        }
        has_other_switches |= !written.refusals.is_empty() || !written.recovered.is_empty();
        let Run { io, state, programmer, .. } = self;
        let trees = &mut programmer.plan.trees;
        if has_work || urgency == MftUrgency::Repair {
            mft_top::write_tops(*io, state, trees).await;
        }
        if !written.failed.is_empty() {
            return Outcome::RETRY;
        }
        if urgency == MftUrgency::Join && !trees.has_unwritten(urgency) && !trees.has_unwritten(MftUrgency::Repair) {
            io.notify(Effect::NoteMftsWritten(programmer.sa_serial));
        }
        let has_more = has_other_switches || trees.has_unwritten(urgency) || has_work && urgency == MftUrgency::Leave;
        if has_more { Outcome::MORE } else { Outcome::DONE }
    }

    async fn write_cells(&mut self, cells: Vec<BlockRef>) -> Written {
        let Run { io, state, programmer, .. } = self;
        // The unicast routes of a switch that refuses may still work, so it stays in the subnet.
        let written =
            tables::write(*io, state, cells, |model, at| programmer.plan.trees.wanted(model, at), |_, _| true).await;
        for (&switch, status) in &written.refusals {
            let name = state.topology().name(switch);
            error!(code = "8108", "No multicast will pass {name}: it refuses its MFT ({})", status.meaning());
        }
        for &switch in &written.recovered {
            info!("Multicast can pass {} again", state.topology().name(switch));
        }
        written
    }
}
