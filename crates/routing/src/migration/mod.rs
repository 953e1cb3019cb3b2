//! Orders the change from one set of working routes to another, so that no packet loops or is dropped during the LFT
//! writes, and no credit loop forms.
//!
//! Between two sets of routes that follow one order of the channels, such steps always exist. If the held and the
//! planned routes share no order, the migration passes through several, with detours that follow two orders at once.
//!
//! | Module | Job |
//! |---|---|
//! | `columns`, `usage` | Read the routes, and count their turns |
//! | `turns`, `trees`, `stages` | Choose the orders, and the trees that join them |
//! | `detour`, `writes` | Lead each LID through the orders |
//! | `steps` | Store the result |

mod columns;
mod detour;
mod stages;
mod steps;
mod trees;
mod turns;
mod usage;
mod writes;

use columns::Columns;
use stages::{Stage, StagePlanner};
use steps::StoredStep;
pub use steps::{MigrationStep, MigrationSteps};
use usage::TurnUsage;
use weft_fabric::{Lfts, SwitchGraph};
use writes::{When, Writes};

use crate::channels::Channels;
use crate::multicast::SpanningTree;
use crate::{Destination, Progress, Routes};

#[derive(Clone, Copy)]
pub struct Migration<'a> {
    /// A graph with the ISLs of both sets of routes. No step uses any other ISL.
    pub graph: &'a SwitchGraph,
    pub destinations: &'a [Destination],
    /// What the switches hold. The tables have the shape of the planned ones.
    pub held: &'a Lfts,
    pub held_tree: &'a SpanningTree,
    pub planned: &'a Routes,
    pub progress: &'a Progress,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MigrationPlan {
    pub steps: MigrationSteps,
    pub loss: PacketLoss,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketLoss {
    None,
    /// Some steps remove routes, whose packets are dropped until a later step. No credit loop forms.
    Some,
}

impl Migration<'_> {
    /// The steps up to the planned routes. `None` unless both sets of routes are free of credit loops on a single VL.
    ///
    /// Also `None` after a cancel, which does not mean that the planned routes may be written at once.
    pub fn steps(&self) -> Option<MigrationPlan> {
        if self.planned.verified.get().is_none() || !self.planned.path_sls.is_sl0_only() {
            return None;
        }
        if self.graph.switch_count() == 0 {
            return Some(MigrationPlan { steps: MigrationSteps::default(), loss: PacketLoss::None });
        }
        let channels = &Channels::new(self.graph);
        let columns = &Columns::new(self, channels);
        let usage = &TurnUsage::count(columns);
        if self.progress.is_cancelled() {
            return None;
        }
        let stages = StagePlanner::new(self, channels, usage).stages()?;
        let writes = if stages.allow_any_mix && usage.are_changes_complete {
            Writes::at_once(columns)
        } else {
            Writes::plan(columns, usage, &stages.list)
        };
        (!self.progress.is_cancelled()).then(|| self.with_trees(writes, &stages.list))
    }

    /// Puts the moves of the multicast tree between the writes.
    fn with_trees(&self, Writes { by_step, loss }: Writes, stages: &[Stage]) -> MigrationPlan {
        let mut steps = Vec::new();
        let mut in_force = self.held_tree;
        let count = by_step.len();
        let mut move_tree = |steps: &mut Vec<_>, tree| {
            if std::mem::replace(&mut in_force, tree) != tree {
                steps.push(StoredStep::Whole(MigrationStep::Tree(SpanningTree::clone(tree))));
            }
        };
        for ((when, writes), number) in by_step.into_iter().zip(1..) {
            if let When::InStage { stage, .. } = when {
                move_tree(&mut steps, &stages[stage].tree);
            }
            // The last tables share their memory with the planned ones.
            steps.push(if number == count {
                StoredStep::Whole(MigrationStep::Tables(self.planned.tables.clone()))
            } else {
                StoredStep::Differences(writes)
            });
        }
        move_tree(&mut steps, &self.planned.tree);
        MigrationPlan { steps: MigrationSteps::new(self.held, steps), loss }
    }
}
