//! Writes LFTs in rounds, so that no packet loops while the writes land, and sets LinearFDBTop.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_fabric::{Lfts, PortRef, SwitchGraph, SwitchId};
use weft_mad::{AttributeId, BlockNum, LftBlock, PortNum, SwitchInfo};
use weft_routing::Transition;
use weft_subnet::FailureCause;

use super::tables;
use crate::sweep::model::{BlockIndex, BlockRef, SubnetModel};
use crate::sweep::plan::entries_in_force;
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Task};

/// Writes the LFTs of some switches, while the others stay as they are.
pub(super) struct LftWriter {
    /// The full graph, because the entries that the switches hold may still lead over an excluded ISL.
    graph: Arc<SwitchGraph>,
    /// Port 0 of the switches that are written.
    pub switches: Vec<PortRef>,
    /// The same, by [`SwitchId`].
    may_change: Vec<bool>,
}

impl LftWriter {
    /// Writes the managed switches that `is_written` selects.
    pub(super) fn new(state: &mut SweepState, is_written: impl Fn(&SubnetModel, PortRef) -> bool) -> Self {
        let graph = state.switch_graph();
        let all = Vec::from_iter(graph.switches().map(|switch| port0(&graph, switch)));
        let may_change = Vec::from_iter(all.iter().map(|&it| state.is_managed(it) && is_written(state, it)));
        let switches =
            all.into_iter().zip(&may_change).filter(|(_, may_change)| **may_change).map(|(it, _)| it).collect();
        Self { graph, switches, may_change }
    }

    /// Moves the LFTs as close to `planned` as is safe. Returns whether every switch has a whole LFT afterwards.
    pub(super) async fn write(&self, io: &impl SweepIo, state: &mut SweepState, planned: &Lfts) -> bool {
        if self.switches.is_empty() {
            return true;
        }
        read_unchecked_rows(io, state, planned).await;
        let mut held = entries_in_force(state);
        loop {
            let round = self.next_round(io, &held, planned, self.unread_blocks(state)).await;
            let is_last = !round.differs_from(planned) || !round.differs_from(&held);
            let is_written = self.write_round(io, state, &round).await;
            if !is_written || is_last {
                break;
            }
            held = round;
        }
        self.write_switch_info(io, state).await;
        let mut are_all_whole = true;
        for &switch in &self.switches {
            if state.has_whole_lft(switch) {
                state.model.note_programmed(switch);
            } else {
                are_all_whole = false;
            }
        }
        are_all_whole
    }

    /// The blocks that route packets, and that could not be read.
    fn unread_blocks(&self, model: &SubnetModel) -> BTreeSet<(BlockNum, SwitchId)> {
        let of_switch = |switch| {
            let port = port0(&self.graph, switch);
            let mut blocks = model.unknown_routing_blocks(port);
            blocks.retain(|_| model.is_managed(port) && model.is_running(port.node));
            blocks.into_iter().map(move |at| (BlockNum(at.index.0), switch))
        };
        self.graph.switches().flat_map(of_switch).collect()
    }

    async fn next_round(
        &self,
        io: &impl SweepIo,
        held: &Lfts,
        planned: &Lfts,
        unknown: BTreeSet<(BlockNum, SwitchId)>,
    ) -> Lfts {
        if !planned.differs_from(held) {
            return planned.clone();
        }
        let may_change = self.may_change.clone();
        let graph = self.graph.clone();
        let held = held.clone();
        let planned = planned.clone();
        io.compute(move |progress| {
            Transition {
                graph: &graph,
                held: &held,
                planned: &planned,
                may_change: &may_change,
                unknown: &unknown,
                progress,
            }
            .next_round()
        })
        .await
    }

    /// Returns whether every write was answered.
    ///
    /// A block whose write went unanswered becomes unknown, and keeps its former contents in the model. If the block
    /// cannot be read either, later rounds allow for both the former and the planned contents.
    pub(super) async fn write_round(&self, io: &impl SweepIo, state: &mut SweepState, round: &Lfts) -> bool {
        let mut unknown = Vec::from_iter(self.switches.iter().flat_map(|&switch| state.unknown_lft_blocks(switch)));
        unknown.sort_unstable_by(|one, other| other.cmp(one));
        let mut ids = vec![0; state.topology().slot_count()];
        for switch in self.graph.switches() {
            ids[self.graph.node(switch).index()] = switch.index();
        }
        let wanted = |_: &SubnetModel, at: BlockRef| round.row(BlockNum(at.index.0))[ids[at.port.node.index()]];

        let mut is_written = true;
        let mut rows = round.blocks().peekable();
        while rows.peek().is_some() {
            let mut blocks = Vec::new();
            let mut batch_rows = Vec::new();
            while let Some(row) =
                rows.next_if(|_| blocks.len() + self.switches.len() <= tables::BLOCKS_PER_SEND.max(self.switches.len()))
            {
                let index = BlockIndex(row.0);
                let differing = round.differences(state.lfts(), row).filter(|switch| self.may_change[switch.index()]);
                blocks.extend(differing.map(|switch| BlockRef { index, port: port0(&self.graph, switch) }));
                blocks.extend(std::iter::from_fn(|| unknown.pop_if(|at| at.index == index)));
                batch_rows.push(row);
            }
            blocks.sort_unstable();
            blocks.dedup();
            is_written &= tables::write(io, state, blocks, wanted, |_, _| false).await.failed.is_empty();
            for row in batch_rows {
                state.model.share_lft_row(round, row);
            }
        }
        is_written
    }

    /// Sets LinearFDBTop and LifeTimeValue. The top rises only over written blocks, since others may hold any entries.
    async fn write_switch_info(&self, io: &impl SweepIo, state: &mut SweepState) {
        let top = state.lfts().top();
        let life_time = state.configuration.settings.packet_life_time;
        let info = |state: &SweepState, switch: PortRef| state.topology().node(switch.node).switch_info;
        let is_known = |state: &SweepState, switch: PortRef| state.unknown_lft_blocks(switch).is_empty();
        let mut due = Vec::new();
        for &switch in &self.switches {
            let is_compared = state.work[Task::CompareSwitchInfo].contains(&switch) || !state.is_programmed(switch);
            if info(state, switch).linear_fdb_top() == top
                && (!is_compared || info(state, switch).life_time() == life_time)
            {
                state.work[Task::CompareSwitchInfo].remove(&switch);
            } else if is_known(state, switch) {
                due.push(switch);
            }
        }
        // A switch may have rebooted between the read of its LFT and the write of its LID.
        // Only LinearFDBTop shows that.
        let was_read = |&switch: &PortRef| !state.is_programmed(switch) && info(state, switch).top_in_force().is_some();
        let inherited: Vec<_> = due.iter().copied().filter(was_read).collect();
        io.send_required(
            state,
            inherited,
            |_, switch| SmpOp::get(switch, 0),
            |state, switch, found: SwitchInfo| {
                if found.top_in_force() != info(state, switch).top_in_force() {
                    state.record_reboot(switch, AttributeId::SwitchInfo);
                }
            },
        )
        .await;

        due.retain(|&switch| is_known(state, switch));
        let write = |state: &SweepState, switch: PortRef| {
            let mut info = info(state, switch);
            SmpOp::set(switch, 0, *info.set_linear_fdb_top(top).set_life_time(life_time).set_port_state_change(false))
        };
        io.send_required(state, due, write, |state, switch, reply: SwitchInfo| {
            state.model.store_switch_info(switch.node, reply);
            state.work[Task::CompareSwitchInfo].remove(&switch);
            if reply.linear_fdb_top() != top {
                state.record_node_failure(switch, FailureCause::IgnoresSet(AttributeId::SwitchInfo));
            }
        })
        .await;
    }
}

/// Reads the rows that are about to change, if only a replica vouches for them. A wrong entry could close a loop.
async fn read_unchecked_rows(io: &impl SweepIo, state: &mut SweepState, planned: &Lfts) {
    let rows = state.take_unchecked_rows(planned);
    let switches = Vec::from_iter(state.switches().filter(|&switch| state.is_managed(switch)));
    let cells = |row: BlockNum| switches.iter().map(move |&port| BlockRef { index: BlockIndex(row.0), port });
    let blocks = Vec::from_iter(rows.into_iter().flat_map(cells).filter(|&at| state.held::<LftBlock>(at).is_some()));
    tables::read::<LftBlock>(io, state, blocks, |state, switch, failure| {
        state.model.forget_table::<LftBlock>(switch);
        tables::record_failure::<LftBlock>(state, switch, failure);
    })
    .await;
}

fn port0(graph: &SwitchGraph, switch: SwitchId) -> PortRef {
    graph.node(switch).port(PortNum::MANAGEMENT)
}
