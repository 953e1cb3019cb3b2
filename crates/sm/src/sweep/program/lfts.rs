//! Brings the linear forwarding tables into line with the routes.

use std::ops::ControlFlow;
use std::sync::Arc;

use tracing::info;
use weft_config::Settings;
use weft_fabric::{ForwardingTables, PortRef, SwitchGraph, SwitchId};
use weft_mad::{Attribute, AttributeId, BlockNum, ForwardingBlock, Lid, PortNum, SwitchInfo};
use weft_routing::Transition;
use weft_subnet::Cause;

use super::activate_ports::{Links, activate_links, has_failed_trunk};
use super::vl_tables::program_lanes;
use super::route_migration::migrate;
use super::routing::Inputs;
use super::{Plan, store_drains};
use crate::dispatch::Failure;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Target, Wire};
use crate::{Configuration, Host};

/// Sorts by block first, which spreads a batch over the switches.
type Cell = (BlockNum, SwitchId);

/// Gives the known tables the shape of `inputs`, and reads the blocks that are unknown. Returns whether any is not as
/// it was last known.
pub async fn read_tables(wire: &Wire<'_, impl Host>, known: &mut Known, inputs: &Inputs) -> bool {
    known.tables.reshape(&inputs.graph, inputs.top);
    let switches = Switches { graph: &inputs.graph, top: inputs.top, settings: &wire.configuration.settings };
    switches.read_unknown_blocks(wire, known).await
}

/// New switches and trunks are made ready before working switches send anything their way.
pub async fn program_switches(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    plan: &mut Plan,
    configuration: &Configuration,
    limit: Lid,
) {
    if write_routes(wire, known, plan, configuration, limit).await.is_continue() {
        plan.errands.follow_routes(plan.router.routes().tree.clone());
    } else {
        known.needs_writes = true;
    }
}

/// It breaks if the multicast trees must stay where they are.
async fn write_routes(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    plan: &mut Plan,
    configuration: &Configuration,
    limit: Lid,
) -> ControlFlow<()> {
    let lanes = plan.trunk_lanes.fewest(known);
    let inputs = plan.router.inputs(known, &plan.lids, configuration, limit, lanes);
    // The entries that the switches hold may still lead over a trunk that is kept out.
    let switches = Switches { graph: &known.switch_graph(), top: inputs.top, settings: &configuration.settings };
    if read_tables(wire, known, &inputs).await {
        plan.router.note_reading();
    }
    let routed = plan.router.tables(wire, &inputs, known).await;
    let has_lanes = program_lanes(wire, known, plan).await;
    let Some((tables, engine)) = routed else {
        store_drains(wire, known.give_way_to_routing());
        known.needs_writes = true;
        return ControlFlow::Continue(());
    };
    let (working, new): (Vec<_>, Vec<_>) = switches.all().partition(|&it| known.tables.is_programmed(it));
    let is_news = tables.differs_from(&known.tables.contents) || !new.is_empty();
    if !has_lanes {
        return if known.kept_out().is_moving { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    }
    if known.kept_out().is_moving {
        migrate(wire, known, plan, (&switches, &inputs)).await?;
    }

    switches.program(wire, known, &tables, &new).await;
    if !working.is_empty() {
        activate_links(wire, known, plan, Links::Trunks).await;
        // The plan relies on something that has just failed. In a pass or two it will work, or be left out.
        if has_failed_trunk(known) || !new.iter().all(|&it| known.tables.is_programmed(it)) {
            known.needs_writes = true;
            return ControlFlow::Continue(());
        }
        // With the new ones, of which some entries may have had to wait for the others.
        switches.program(wire, known, &tables, &Vec::from_iter(switches.all())).await;
    }
    let is_programmed = |switch| known.tables.is_programmed(switch);
    if !switches.all().all(is_programmed) || tables.differs_from(&known.tables.contents) {
        known.needs_writes = true;
    } else if is_news {
        info!("{engine} tables configured on all switches");
    }
    ControlFlow::Continue(())
}

pub struct Switches<'a> {
    graph: &'a Arc<SwitchGraph>,
    top: Lid,
    settings: &'a Settings,
}

impl Switches<'_> {
    pub fn all(&self) -> impl Iterator<Item = SwitchId> + use<> {
        self.graph.switches()
    }

    /// Whether we know every entry up to the top, and all of them are in force.
    pub fn are_all_known(&self, known: &Known) -> bool {
        self.all().all(|it| known.tables.is_all_certain(it) && self.info(known, it).top_in_force() == Some(self.top))
    }

    fn end_port(&self, switch: SwitchId) -> PortRef {
        self.graph.node(switch).port(PortNum::MANAGEMENT)
    }

    fn info<'k>(&self, known: &'k Known, switch: SwitchId) -> &'k SwitchInfo {
        &known.topology.node(self.graph.node(switch)).switch_info
    }

    fn unknown_cells(&self, known: &Known, switches: impl Iterator<Item = SwitchId>) -> Vec<Cell> {
        let switches: Vec<SwitchId> = switches.filter(|&switch| !known.tables.is_all_certain(switch)).collect();
        let cells = known.tables.contents.blocks().flat_map(|block| switches.iter().map(move |&it| (block, it)));
        cells.filter(|&(block, switch)| !known.tables.is_certain(switch, block)).collect()
    }

    /// Reading first lets routes that are in use stay. Blocks above a switch's top route nothing, and are just written.
    async fn read_unknown_blocks(&self, wire: &Wire<'_, impl Host>, known: &mut Known) -> bool {
        let mut differs = false;
        let may_route =
            |&it: &SwitchId| !known.tables.is_all_certain(it) && self.info(known, it).top_in_force().is_some();
        let mut cells = self.unknown_cells(known, self.all().filter(may_route));
        cells.retain(|&(block, switch)| {
            self.info(known, switch).top_in_force().is_some_and(|top| block <= BlockNum::of(top))
        });
        let read = |_: &Known, (block, switch): Cell| Query::get(self.end_port(switch), block.0.into());
        wire.exchange(known, cells, read, |known, (block, switch), answer| match answer {
            Ok(contents) => {
                differs |= known.tables.contents.row(block)[switch.index()] != contents;
                known.tables.contents.set_cell(block, switch, contents);
                known.tables.set_certain(switch, block, true);
            }
            Err(Failure::Refused(_)) => {}
            Err(failure) => known.failed(Target::Node(self.end_port(switch)), ForwardingBlock::ID, failure),
        })
        .await;
        differs
    }

    /// Takes `switches` as near to the plan as they can go without the others, in rounds that let no packet loop.
    async fn program(
        &self,
        wire: &Wire<'_, impl Host>,
        known: &mut Known,
        planned: &ForwardingTables,
        switches: &[SwitchId],
    ) {
        if switches.is_empty() {
            return;
        }
        let mut held = self.entries_in_force(known);
        loop {
            let round = self.next_round(wire, &held, planned, switches).await;
            let is_last = !round.differs_from(planned) || !round.differs_from(&held);
            if !self.write_round(wire, known, &round, switches).await || is_last {
                break;
            }
            held = round;
        }
        self.write_switch_info(wire, known, switches).await;
        for &switch in switches {
            let is_whole = known.tables.is_all_certain(switch) && self.info(known, switch).linear_fdb_top() == self.top;
            known.tables.set_programmed(switch, is_whole);
        }
    }

    /// Entries above a switch's top route nothing, nor do those of a new switch without traffic. They count as empty,
    /// so that an entry which has to wait drops its packets, and no junk comes into force.
    fn entries_in_force(&self, known: &Known) -> ForwardingTables {
        let mut tables = known.tables.contents.clone();
        for switch in self.all() {
            let is_in_use = known.tables.is_programmed(switch) || known.is_running(self.graph.node(switch));
            let top = self.info(known, switch).top_in_force().filter(|_| is_in_use).unwrap_or_default();
            for block in tables.blocks().skip(BlockNum::of(top).index()).take_while(|_| top < self.top) {
                if tables.row(block)[switch.index()] != ForwardingBlock::EMPTY {
                    let idle = block.lids().filter(|&lid| top < lid && lid <= self.top);
                    idle.for_each(|lid| tables.set_port(switch, lid, PortNum::NONE));
                }
            }
        }
        tables
    }

    async fn next_round(
        &self,
        wire: &Wire<'_, impl Host>,
        held: &ForwardingTables,
        planned: &ForwardingTables,
        switches: &[SwitchId],
    ) -> ForwardingTables {
        if !planned.differs_from(held) {
            return planned.clone();
        }
        let mut may_change = vec![false; self.graph.switch_count()];
        switches.iter().for_each(|switch| may_change[switch.index()] = true);
        let (graph, held, planned) = (self.graph.clone(), held.clone(), planned.clone());
        wire.compute(move |progress| {
            Transition { graph: &graph, held: &held, planned: &planned, may_change: &may_change, progress }.next_round()
        })
        .await
    }

    /// Returns whether every write was answered.
    ///
    /// A block whose write was not is unknown, and keeps its former contents. If it cannot be read either, later rounds
    /// then allow for both those and the plan.
    pub async fn write_round(
        &self,
        wire: &Wire<'_, impl Host>,
        known: &mut Known,
        round: &ForwardingTables,
        switches: &[SwitchId],
    ) -> bool {
        let former = std::mem::replace(&mut known.tables.contents, round.clone());
        for block in round.blocks() {
            for switch in round.differences(&former, block) {
                known.tables.set_certain(switch, block, false);
            }
        }
        let write = |_: &Known, (block, switch): Cell| {
            Query::set(self.end_port(switch), block.0.into(), round.row(block)[switch.index()])
        };
        let cells = self.unknown_cells(known, switches.iter().copied());
        wire.demand(known, cells, write, |known, (block, switch), _| known.tables.set_certain(switch, block, true))
            .await;

        let unanswered = self.unknown_cells(known, switches.iter().copied());
        for &(block, switch) in &unanswered {
            known.tables.contents.row_mut(block)[switch.index()] = former.row(block)[switch.index()];
        }
        unanswered.is_empty()
    }

    /// The top rises only over blocks that are written, since the others may hold anything.
    async fn write_switch_info(&self, wire: &Wire<'_, impl Host>, known: &mut Known, switches: &[SwitchId]) {
        let life_time = self.settings.packet_life_time;
        let is_due = |&switch: &SwitchId| {
            let (info, is_new) = (self.info(known, switch), !known.tables.is_programmed(switch));
            (info.linear_fdb_top() != self.top || is_new && info.life_time() != life_time)
                && known.tables.is_all_certain(switch)
        };
        let mut due: Vec<_> = switches.iter().copied().filter(is_due).collect();

        // A table that was read before the switch got its address may have been lost in between. Only the top shows it.
        let was_read =
            |&it: &SwitchId| !known.tables.is_programmed(it) && self.info(known, it).top_in_force().is_some();
        let inherited: Vec<_> = due.iter().copied().filter(was_read).collect();
        let read = |_: &Known, switch: SwitchId| Query::get(self.end_port(switch), 0);
        wire.demand(known, inherited, read, |known, switch, info: SwitchInfo| {
            if info.top_in_force() != self.info(known, switch).top_in_force() {
                known.blame_reboot(self.end_port(switch), AttributeId::SwitchInfo);
            }
        })
        .await;
        due.retain(|&switch| known.tables.is_all_certain(switch));

        let write = |known: &Known, switch: SwitchId| {
            let mut info = *self.info(known, switch);
            info.set_linear_fdb_top(self.top).set_life_time(life_time).set_port_state_change(false);
            Query::set(self.end_port(switch), 0, info)
        };
        wire.demand(known, due, write, |known, switch, reply: SwitchInfo| {
            known.topology.node_mut(self.graph.node(switch)).switch_info = reply;
            if reply.linear_fdb_top() != self.top {
                known.blame_node(self.end_port(switch), Cause::Forgets(AttributeId::SwitchInfo));
            }
        })
        .await;
    }
}
