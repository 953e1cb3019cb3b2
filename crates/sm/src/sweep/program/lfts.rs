//! The stages that write the linear forwarding tables (LFTs): those of new switches, the urgent entries, and the rest.

use std::sync::Arc;

use tracing::info;
use weft_fabric::{Lfts, SwitchGraph};
use weft_mad::BlockNum;
use weft_routing::{Migration, MigrationStep};

use super::lft_rounds::LftWriter;
use super::{Outcome, Run};
use crate::control::Phase;
use crate::sweep::model::SubnetModel;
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
    migration: Option<MigrationSteps>,
    /// The number of the step that was last taken, and how many there are.
    pub last_step: Option<(usize, usize)>,
    /// LFTs have been written or checked, and the log does not say so yet.
    is_unreported: bool,
}

#[derive(Debug)]
struct MigrationSteps {
    left: weft_routing::MigrationSteps,
    count: usize,
    /// The steps lead from `held` to `wanted` on this graph, and are computed again if any of the three changes.
    graph: Arc<SwitchGraph>,
    held: Lfts,
    wanted: Lfts,
}

impl LftProgress {
    pub(super) fn begin_pass(&mut self) {
        *self = Self { is_unreported: self.is_unreported, migration: self.migration.take(), ..Self::default() };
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
        let Some(wanted) = routes.wanted_lfts(state).filter(|_| !progress.is_held_back) else { return Outcome::DONE };
        progress.wanted = Some((wanted.clone(), state.switch_graph()));
        progress.has_working_switches = state.switches().any(|switch| state.is_programmed(switch));
        progress.is_unreported |= state.work[Task::CompareSwitchInfo]
            .iter()
            .any(|&switch| state.is_managed(switch) && state.is_programmed(switch));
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
        let urgent = routes.urgent_lfts(state, &wanted, state.excluded_links().is_rerouting);
        programmer.lfts.is_unreported |= urgent.differs_from(state.lfts());
        let are_whole =
            LftWriter::new(state, |model, switch| model.is_programmed(switch)).write(*io, state, &urgent).await;
        if !are_whole || has_held_back_entries(state, &urgent) {
            programmer.lfts.hold_back();
            return Outcome::RETRY;
        }
        if urgent.differs_from(&wanted) {
            routes.resume_at(BlockNum(0));
        } else if !state.excluded_links().is_rerouting || routes.are_routes_broken() {
            self.note_routes_written();
        }
        Outcome::DONE
    }

    /// Writes one batch of the entries whose present routes still work.
    pub(super) async fn rebalance(&mut self) -> Outcome {
        let graph = self.state.switch_graph();
        let wanted = self.programmer.lfts.wanted.clone().filter(|(_, planned_for)| Arc::ptr_eq(planned_for, &graph));
        let routes = &self.programmer.plan.routes;
        let Some((wanted, _)) = wanted.filter(|_| !routes.is_written() && routes.are_routes_usable()) else {
            return Outcome::DONE;
        };
        self.io.notify(Effect::BeginPhase(Phase::Routing));
        if self.state.excluded_links().is_rerouting
            && let Some(outcome) = self.migrate(&wanted).await
        {
            return outcome;
        }
        let Run { io, state, programmer, .. } = self;
        let Some((batch, next)) = programmer.plan.routes.next_batch(state, &wanted) else {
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

    /// Takes one step in moving routes off ISLs that still work, or back onto them, without a credit loop.
    /// Returns `None` if no step is left, or none can be made safe.
    async fn migrate(&mut self, wanted: &Lfts) -> Option<Outcome> {
        let Run { io, state, programmer, .. } = self;
        let plan = &mut programmer.plan;
        // Each step builds on the multicast trees of the one before.
        if !plan.trees.is_repaired(state) {
            return (!state.health.failures.are_settled()).then_some(Outcome::RETRY);
        }
        if state.switches().any(|switch| !state.is_managed(switch) || !state.has_whole_lft(switch)) {
            return None;
        }
        let graph = state.switch_graph();
        programmer
            .lfts
            .migration
            .take_if(|it| !Arc::ptr_eq(&it.graph, &graph) || it.held != *state.lfts() || it.wanted != *wanted);
        if programmer.lfts.migration.is_none() {
            let planned_for = graph.clone();
            let destinations = plan.routes.destinations();
            let planned = weft_routing::Routes { tables: wanted.clone(), ..(*plan.routes.routes()).clone() };
            let held = state.lfts().clone();
            let tree = plan.trees.spanning_tree();
            let steps = io.compute(move |progress| {
                let destinations = &destinations;
                Migration { graph: &graph, destinations, held: &held, held_tree: &tree, planned: &planned, progress }
                    .steps()
            });
            let steps = steps.await.map(|plan| plan.steps).unwrap_or_default();
            let count = steps.len();
            programmer.lfts.migration = Some(MigrationSteps {
                left: steps,
                count,
                graph: planned_for,
                held: state.lfts().clone(),
                wanted: wanted.clone(),
            });
        }
        let steps = programmer.lfts.migration.as_mut()?;
        let step = steps.left.next()?;
        programmer.lfts.last_step = Some((steps.count - steps.left.len(), steps.count));
        match step {
            MigrationStep::Tables(tables) => {
                steps.held = tables.clone();
                programmer.lfts.is_unreported = true;
                let is_written = LftWriter::new(state, |_, _| true).write_round(*io, state, &tables).await;
                if !is_written {
                    programmer.lfts.hold_back();
                    return Some(Outcome::RETRY);
                }
            }
            MigrationStep::Tree(tree) => plan.trees.follow_routes(tree),
        }
        Some(Outcome::MORE)
    }

    /// Lets the multicast trees follow the routes, if the wanted LFTs were those of the last routing.
    fn note_routes_written(&mut self) {
        let plan = &mut self.programmer.plan;
        if !plan.routes.are_routes_usable() {
            return;
        }
        self.programmer.lfts.migration = None;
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
