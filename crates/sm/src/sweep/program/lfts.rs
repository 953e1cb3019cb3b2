//! Reads and writes the blocks of the switches' linear forwarding tables (LFTs), and sets LinearFDBTop.

use std::ops::ControlFlow;
use std::sync::Arc;

use tracing::info;
use weft_config::Settings;
use weft_fabric::{Lfts, PortRef, SwitchGraph, SwitchId};
use weft_mad::{Attribute, AttributeId, BlockNum, LftBlock, Lid, PortNum, SwitchInfo};
use weft_routing::Transition;
use weft_subnet::FailureCause;

use super::activate_ports::{LinkSelection, activate_links, has_failed_isl};
use super::route_migration::migrate_routes;
use super::routing::RoutingInputs;
use super::vl_tables::program_vl_tables;
use super::{MasterState, store_drains};
use crate::dispatch::Failure;
use crate::sweep::model::{SubnetModel, Target};
use crate::sweep::smp_client::{SmpClient, SmpOp};
use crate::{Configuration, Runtime};

/// One LFT block of one switch. It sorts by block first, which spreads a batch of SMPs over the switches.
type SwitchBlock = (BlockNum, SwitchId);

/// Resizes the cached LFTs for `inputs`, and reads the unknown blocks. Returns whether any block differs from its
/// cached contents.
pub(crate) async fn read_lfts(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    inputs: &RoutingInputs,
) -> bool {
    model.tables.reshape(&inputs.graph, inputs.top);
    let writer = LftWriter { graph: &inputs.graph, top: inputs.top, settings: &client.configuration.settings };
    writer.read_unknown_blocks(client, model).await
}

/// Computes the routes and writes the LFTs. New switches and ISLs are made ready before any route leads to them.
pub(crate) async fn program_lfts(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &mut MasterState,
    configuration: &Configuration,
    limit: Lid,
) {
    if write_routes(client, model, master, configuration, limit).await.is_continue() {
        master.multicast.follow_routes(master.router.routes().tree.clone());
    } else {
        model.needs_writes = true;
    }
}

/// Returns `Break` if the MFTs must not yet move to the new spanning tree.
async fn write_routes(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    master: &mut MasterState,
    configuration: &Configuration,
    limit: Lid,
) -> ControlFlow<()> {
    let vl_count = master.isl_vls.fewest(model);
    let inputs = master.router.inputs(model, &master.lids, configuration, limit, vl_count);
    // Use the full graph, because the entries that the switches hold may still lead over an excluded ISL.
    let writer = LftWriter { graph: &model.switch_graph(), top: inputs.top, settings: &configuration.settings };
    if read_lfts(client, model, &inputs).await {
        master.router.note_reading();
    }
    let routed = master.router.route(client, &inputs, model).await;
    let has_vl_tables = program_vl_tables(client, model, master).await;
    let Some((tables, engine)) = routed else {
        store_drains(client, model.relax_exclusions());
        model.needs_writes = true;
        return ControlFlow::Continue(());
    };
    let (working, new): (Vec<_>, Vec<_>) = writer.all().partition(|&it| model.tables.is_programmed(it));
    let has_changed = tables.differs_from(&model.tables.lfts) || !new.is_empty();
    if !has_vl_tables {
        return if model.excluded_links().is_rerouting { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    }
    if model.excluded_links().is_rerouting {
        migrate_routes(client, model, master, &writer, &inputs).await?;
    }

    writer.program(client, model, &tables, &new).await;
    if !working.is_empty() {
        activate_links(client, model, master, LinkSelection::Isls).await;
        // The routes rely on a switch or ISL that has just failed. In a pass or two it will work, or be dropped.
        if has_failed_isl(model) || !new.iter().all(|&it| model.tables.is_programmed(it)) {
            model.needs_writes = true;
            return ControlFlow::Continue(());
        }
        // Program all switches, the new ones again: some of their entries were held back to avoid loops.
        writer.program(client, model, &tables, &Vec::from_iter(writer.all())).await;
    }
    let is_programmed = |switch| model.tables.is_programmed(switch);
    if !writer.all().all(is_programmed) || tables.differs_from(&model.tables.lfts) {
        model.needs_writes = true;
    } else if has_changed {
        info!("{engine} tables configured on all switches");
    }
    ControlFlow::Continue(())
}

/// Reads and writes the LFTs of the switches in `graph`, up to the LID `top`.
pub(crate) struct LftWriter<'a> {
    graph: &'a Arc<SwitchGraph>,
    top: Lid,
    settings: &'a Settings,
}

impl LftWriter<'_> {
    pub(crate) fn all(&self) -> impl Iterator<Item = SwitchId> + use<> {
        self.graph.switches()
    }

    /// Whether every switch has the wanted LinearFDBTop, and every LFT entry up to it is known.
    pub(crate) fn are_all_lfts_known(&self, model: &SubnetModel) -> bool {
        self.all().all(|it| model.tables.is_lft_known(it) && self.info(model, it).top_in_force() == Some(self.top))
    }

    fn end_port(&self, switch: SwitchId) -> PortRef {
        self.graph.node(switch).port(PortNum::MANAGEMENT)
    }

    fn info<'k>(&self, model: &'k SubnetModel, switch: SwitchId) -> &'k SwitchInfo {
        &model.topology.node(self.graph.node(switch)).switch_info
    }

    fn unknown_blocks(&self, model: &SubnetModel, switches: impl Iterator<Item = SwitchId>) -> Vec<SwitchBlock> {
        let switches: Vec<SwitchId> = switches.filter(|&switch| !model.tables.is_lft_known(switch)).collect();
        let due_blocks = model.tables.lfts.blocks().flat_map(|block| switches.iter().map(move |&it| (block, it)));
        due_blocks.filter(|&(block, switch)| !model.tables.is_block_known(switch, block)).collect()
    }

    /// Reading before writing keeps the routes that are in use.
    /// Blocks above LinearFDBTop route nothing and are skipped.
    async fn read_unknown_blocks(&self, client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) -> bool {
        let mut differs = false;
        let may_route =
            |&it: &SwitchId| !model.tables.is_lft_known(it) && self.info(model, it).top_in_force().is_some();
        let mut due_blocks = self.unknown_blocks(model, self.all().filter(may_route));
        due_blocks.retain(|&(block, switch)| {
            self.info(model, switch).top_in_force().is_some_and(|top| block <= BlockNum::of(top))
        });
        let read = |_: &SubnetModel, (block, switch): SwitchBlock| SmpOp::get(self.end_port(switch), block.0.into());
        client
            .send(model, due_blocks, read, |model, (block, switch), answer| match answer {
                Ok(contents) => {
                    differs |= model.tables.lfts.row(block)[switch.index()] != contents;
                    model.tables.lfts.set_cell(block, switch, contents);
                    model.tables.set_block_known(switch, block, true);
                }
                Err(Failure::Refused(_)) => {}
                Err(failure) => model.handle_smp_failure(Target::Node(self.end_port(switch)), LftBlock::ID, failure),
            })
            .await;
        differs
    }

    /// Moves the LFTs of `switches` as close to `planned` as is safe while the other switches stay as they are. It
    /// writes in rounds, so that no packet can loop.
    async fn program(
        &self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
        planned: &Lfts,
        switches: &[SwitchId],
    ) {
        if switches.is_empty() {
            return;
        }
        let mut held = self.entries_in_force(model);
        loop {
            let round = self.next_round(client, &held, planned, switches).await;
            let is_last = !round.differs_from(planned) || !round.differs_from(&held);
            let all_answered = self.write_round(client, model, &round, switches).await;
            if !all_answered || is_last {
                break;
            }
            held = round;
        }
        self.write_switch_info(client, model, switches).await;
        for &switch in switches {
            let is_whole = model.tables.is_lft_known(switch) && self.info(model, switch).linear_fdb_top() == self.top;
            model.tables.set_programmed(switch, is_whole);
        }
    }

    /// The cached LFTs, with the entries that route nothing cleared: those above LinearFDBTop, and all of a new switch
    /// without traffic.
    /// An entry that is held back for a later round then drops its packets, and junk never takes effect.
    fn entries_in_force(&self, model: &SubnetModel) -> Lfts {
        let mut tables = model.tables.lfts.clone();
        for switch in self.all() {
            let is_in_use = model.tables.is_programmed(switch) || model.is_running(self.graph.node(switch));
            let top =
                if is_in_use { self.info(model, switch).top_in_force().unwrap_or_default() } else { Lid::default() };
            if top >= self.top {
                continue;
            }
            for block in tables.blocks().skip(BlockNum::of(top).index()) {
                if tables.row(block)[switch.index()] != LftBlock::EMPTY {
                    let idle = block.lids().filter(|&lid| top < lid && lid <= self.top);
                    for lid in idle {
                        tables.set_port(switch, lid, PortNum::NONE);
                    }
                }
            }
        }
        tables
    }

    async fn next_round(
        &self,
        client: &SmpClient<'_, impl Runtime>,
        held: &Lfts,
        planned: &Lfts,
        switches: &[SwitchId],
    ) -> Lfts {
        if !planned.differs_from(held) {
            return planned.clone();
        }
        let mut may_change = vec![false; self.graph.switch_count()];
        for switch in switches {
            may_change[switch.index()] = true;
        }
        let graph = self.graph.clone();
        let held = held.clone();
        let planned = planned.clone();
        client
            .compute(move |progress| {
                Transition { graph: &graph, held: &held, planned: &planned, may_change: &may_change, progress }
                    .next_round()
            })
            .await
    }

    /// Returns whether every write was answered.
    ///
    /// A block whose write went unanswered becomes unknown, and keeps its former contents in the cache. If the block
    /// cannot be read either, later rounds allow for both the former and the planned contents.
    pub(crate) async fn write_round(
        &self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
        round: &Lfts,
        switches: &[SwitchId],
    ) -> bool {
        let former = std::mem::replace(&mut model.tables.lfts, round.clone());
        for block in round.blocks() {
            for switch in round.differences(&former, block) {
                model.tables.set_block_known(switch, block, false);
            }
        }
        let write = |_: &SubnetModel, (block, switch): SwitchBlock| {
            SmpOp::set(self.end_port(switch), block.0.into(), round.row(block)[switch.index()])
        };
        let due_blocks = self.unknown_blocks(model, switches.iter().copied());
        client
            .send_required(model, due_blocks, write, |model, (block, switch), _| {
                model.tables.set_block_known(switch, block, true)
            })
            .await;

        let unanswered = self.unknown_blocks(model, switches.iter().copied());
        for &(block, switch) in &unanswered {
            model.tables.lfts.row_mut(block)[switch.index()] = former.row(block)[switch.index()];
        }
        unanswered.is_empty()
    }

    /// Sets LinearFDBTop and LifeTimeValue. The top rises only over written blocks, since others may hold any entries.
    async fn write_switch_info(
        &self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
        switches: &[SwitchId],
    ) {
        let life_time = self.settings.packet_life_time;
        let is_due = |&switch: &SwitchId| {
            let info = self.info(model, switch);
            let is_new = !model.tables.is_programmed(switch);
            (info.linear_fdb_top() != self.top || is_new && info.life_time() != life_time)
                && model.tables.is_lft_known(switch)
        };
        let mut due: Vec<_> = switches.iter().copied().filter(is_due).collect();

        // A switch may have rebooted between the read of its LFT and the write of its LID.
        // Only LinearFDBTop shows that.
        let was_read =
            |&it: &SwitchId| !model.tables.is_programmed(it) && self.info(model, it).top_in_force().is_some();
        let inherited: Vec<_> = due.iter().copied().filter(was_read).collect();
        let read = |_: &SubnetModel, switch: SwitchId| SmpOp::get(self.end_port(switch), 0);
        client
            .send_required(model, inherited, read, |model, switch, info: SwitchInfo| {
                if info.top_in_force() != self.info(model, switch).top_in_force() {
                    model.record_reboot(self.end_port(switch), AttributeId::SwitchInfo);
                }
            })
            .await;
        due.retain(|&switch| model.tables.is_lft_known(switch));

        let write = |model: &SubnetModel, switch: SwitchId| {
            let mut info = *self.info(model, switch);
            info.set_linear_fdb_top(self.top).set_life_time(life_time).set_port_state_change(false);
            SmpOp::set(self.end_port(switch), 0, info)
        };
        client
            .send_required(model, due, write, |model, switch, reply: SwitchInfo| {
                model.topology.node_mut(self.graph.node(switch)).switch_info = reply;
                if reply.linear_fdb_top() != self.top {
                    model.record_node_failure(self.end_port(switch), FailureCause::IgnoresSet(AttributeId::SwitchInfo));
                }
            })
            .await;
    }
}
