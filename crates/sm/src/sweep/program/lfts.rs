//! The stages that write the linear forwarding tables (LFTs): those of new switches, the urgent entries, and the rest.

use std::sync::Arc;

use tracing::info;
use weft_fabric::{Lfts, SwitchGraph};
use weft_mad::BlockNum;

use super::lft_rounds::LftWriter;
use super::{Outcome, Run};
use crate::control::Phase;
use crate::sweep::model::SubnetModel;
use crate::sweep::plan::can_write_steps;
use crate::sweep::smp_client::{Effect, SweepIo};
use crate::sweep::state::Task;

/// How far the LFT stages have come since the last pass began.
#[derive(Debug, Default)]
pub(super) struct LftProgress {
    /// The LFTs to write, with the graph that they are for. `None` while none may be written.
    wanted: Option<(Lfts, Arc<SwitchGraph>)>,
    is_held_back: bool,
    /// Some switches were carrying traffic on our routes when the pass began.
    pub has_working_switches: bool,
    /// The number of the step that was last taken, and how many there are.
    pub last_step: Option<(usize, usize)>,
    /// LFTs have been written or checked, and the log does not say so yet.
    is_unreported: bool,
}

impl LftProgress {
    pub(super) fn begin_pass(&mut self) {
        *self = Self { is_unreported: self.is_unreported, ..Self::default() };
    }

    /// Whether this pass has planned the LFTs, and has not held them back.
    pub(super) fn are_planned(&self) -> bool {
        self.wanted.is_some()
    }

    /// Keeps all LFTs as they are until the next pass, because the routes rely on something that is not ready.
    pub(super) fn hold_back(&mut self) {
        self.is_held_back = true;
        self.wanted = None;
    }
}

impl<Io: SweepIo> Run<'_, Io> {
    pub(super) async fn write_new_lfts(&mut self) -> Outcome {
        let Run { io, state, programmer, .. } = self;
        let progress = &mut programmer.lfts;
        let routes = &mut programmer.plan.routes;
        // Planning also finds the hosts that must wait for routes, so it runs even if nothing may be written.
        let graph = state.switch_graph();
        let wanted = routes.wanted_lfts(state, &graph);
        let Some(wanted) = wanted.filter(|_| !progress.is_held_back) else { return Outcome::DONE };
        progress.wanted = Some((wanted.clone(), graph));
        progress.has_working_switches = state.switches().any(|switch| state.is_programmed(switch));
        let is_checked = |&switch: &_| state.is_managed(switch) && state.is_programmed(switch);
        progress.is_unreported |= (state.subnet_up_due || !state.is_checking_replica())
            && state.work[Task::CompareSwitchInfo].iter().any(is_checked);
        let writer = LftWriter::new(state, |model, switch| !model.is_programmed(switch));
        if writer.switches.is_empty() || !routes.are_routes_usable() {
            return Outcome::DONE;
        }
        // Entries that would loop until the other switches have theirs are left to the later stages.
        routes.resume_at(BlockNum(0));
        let are_whole = writer.write(*io, state, &wanted).await;
        progress.is_unreported |= are_whole;
        if !are_whole {
            progress.hold_back();
        }
        Outcome::retry_if(!are_whole)
    }

    pub(super) async fn write_urgent_lfts(&mut self) -> Outcome {
        let Run { io, state, programmer, .. } = self;
        let Some((wanted, _)) = programmer.lfts.wanted.clone() else { return Outcome::DONE };
        // The routes rely on an ISL that has just failed. In a pass or two it will work, or be dropped.
        if programmer.lfts.has_working_switches && state.has_failed_isl() {
            programmer.lfts.hold_back();
            return Outcome::RETRY;
        }
        let routes = &mut programmer.plan.routes;
        let urgent = routes.urgent_lfts(state, &wanted);
        programmer.lfts.is_unreported |= urgent.differs_from(state.lfts());
        let are_whole =
            LftWriter::new(state, |model, switch| model.is_programmed(switch)).write(*io, state, &urgent).await;
        if !are_whole || has_held_back_entries(state, &urgent) {
            programmer.lfts.hold_back();
            return Outcome::RETRY;
        }
        if urgent.differs_from(&wanted) {
            routes.resume_at(BlockNum(0));
        } else if !routes.has_steps() {
            self.note_routes_written();
        }
        Outcome::DONE
    }

    /// The wanted LFTs, unless they are held back or an ISL has changed since they were planned.
    pub(super) fn writable_lfts(&mut self) -> Option<Lfts> {
        let graph = self.state.switch_graph();
        let (wanted, planned_for) = self.programmer.lfts.wanted.as_ref()?;
        Arc::ptr_eq(planned_for, &graph).then(|| wanted.clone())
    }

    /// Whether a step can be written now. Each builds on the LFTs and the multicast trees of the one before.
    pub(super) fn is_ready_for_step(&self) -> bool {
        self.programmer.plan.trees.is_repaired(self.state) && can_write_steps(self.state)
    }

    /// Writes one batch of the entries whose present routes still work.
    pub(super) async fn rebalance(&mut self) -> Outcome {
        let routes = &self.programmer.plan.routes;
        // A job that is running starts from what the switches hold.
        if routes.is_written() || !routes.are_routes_usable() || self.programmer.is_routing() {
            return Outcome::DONE;
        }
        let has_steps = routes.has_steps();
        let Some(wanted) = self.writable_lfts() else { return Outcome::DONE };
        self.io.notify(Effect::BeginPhase(Phase::Routing));
        if has_steps && !self.is_ready_for_step() {
            if !self.state.health.failures.are_settled() {
                return Outcome::RETRY;
            }
            self.programmer.plan.routes.abandon_steps();
            return self.plan_next_lfts();
        }
        let Run { io, state, programmer, .. } = self;
        let plan = &mut programmer.plan;
        let Some((batch, next)) = plan.routes.next_batch(state, &wanted) else {
            if has_steps {
                programmer.lfts.last_step = plan.routes.begin_next_step(&mut plan.trees);
                return self.plan_next_lfts();
            }
            self.note_routes_written();
            // The next round moves the multicast trees.
            return Outcome::MORE;
        };
        programmer.lfts.is_unreported = true;
        let are_whole =
            LftWriter::new(state, |model, switch| model.is_programmed(switch)).write(*io, state, &batch).await;
        if !are_whole || has_held_back_entries(state, &batch) {
            programmer.lfts.hold_back();
            return Outcome::RETRY;
        }
        programmer.plan.routes.resume_at(next);
        Outcome::MORE
    }

    fn plan_next_lfts(&mut self) -> Outcome {
        let graph = self.state.switch_graph();
        let wanted = self.programmer.plan.routes.wanted_lfts(self.state, &graph);
        self.programmer.lfts.wanted = wanted.map(|wanted| (wanted, graph));
        Outcome::MORE
    }

    /// Lets the multicast trees follow the routes, if the wanted LFTs were those of the last routing.
    fn note_routes_written(&mut self) {
        let plan = &mut self.programmer.plan;
        if !plan.routes.are_routes_usable() {
            return;
        }
        plan.trees.follow_routes(plan.routes.routes().tree.clone());
        let engine = plan.routes.note_written().filter(|_| !plan.routes.is_outdated());
        if let Some(engine) = engine
            && std::mem::take(&mut self.programmer.lfts.is_unreported)
        {
            info!("{engine} tables configured on all switches");
        }
    }
}

/// Whether entries were held back that a later pass can write. An entry that would loop through a switch that cannot be
/// written has to wait for that switch instead.
fn has_held_back_entries(model: &SubnetModel, written: &Lfts) -> bool {
    written.differs_from(model.lfts()) && model.switches().all(|it| model.is_managed(it) && model.is_programmed(it))
}
