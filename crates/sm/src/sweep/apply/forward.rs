//! Brings the linear forwarding tables into line with the routes.

use tracing::info;
use weft_config::Settings;
use weft_fabric::{ForwardingTables, PortRef, SwitchGraph, SwitchId};
use weft_mad::{Attribute, AttributeId, BlockNum, ForwardingBlock, Guid, Lid, PortNum, SwitchInfo};
use weft_routing::Transition;

use super::Plan;
use super::activate::{Links, activate_links, has_failed_trunk};
use super::lanes::program_lanes;
use crate::dispatch::Failure;
use crate::sweep::known::{Cause, Known};
use crate::sweep::wire::{Query, Target, Wire};
use crate::{Configuration, Host};

/// Sorts by block first, which spreads a batch over the switches.
type Cell = (BlockNum, SwitchId);

/// New switches and trunks are made ready before working switches send anything their way.
pub async fn program_switches(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    plan: &mut Plan,
    configuration: &Configuration,
    limit: Lid,
) {
    let inputs = plan.router.inputs(known, &plan.lids, configuration, limit);
    let switches = Switches { graph: &inputs.graph, top: inputs.top, settings: &configuration.settings };
    known.tables.reshape(&inputs.graph, inputs.top);
    if switches.read_unknown_blocks(wire, known).await {
        plan.router.note_reading();
    }
    let routed = plan.router.tables(wire, &inputs, known).await;
    let has_lanes = program_lanes(wire, known, &plan.router.routes().levels).await;
    let Some((tables, engine)) = routed else {
        known.needs_writes = true;
        return;
    };
    let (working, new): (Vec<_>, Vec<_>) =
        switches.all().partition(|&it| known.tables.is_programmed(switches.guid(it)));
    let is_news = tables.differs_from(&known.tables.contents) || !new.is_empty();
    if !has_lanes {
        return;
    }

    switches.program(wire, known, &tables, &new).await;
    if !working.is_empty() {
        activate_links(wire, known, plan, Links::Trunks).await;
        // The plan relies on something that has just failed. In a pass or two it will work, or be left out.
        if has_failed_trunk(known) || !new.iter().all(|&it| known.tables.is_programmed(switches.guid(it))) {
            known.needs_writes = true;
            return;
        }
        // With the new ones, of which some entries may have had to wait for the others.
        switches.program(wire, known, &tables, &Vec::from_iter(switches.all())).await;
    }
    let is_programmed = |switch| known.tables.is_programmed(switches.guid(switch));
    if !switches.all().all(is_programmed) || tables.differs_from(&known.tables.contents) {
        known.needs_writes = true;
    } else if is_news {
        info!("{engine} tables configured on all switches");
    }
}

struct Switches<'a> {
    graph: &'a SwitchGraph,
    top: Lid,
    settings: &'a Settings,
}

impl Switches<'_> {
    fn all(&self) -> impl Iterator<Item = SwitchId> + use<> {
        self.graph.switches()
    }

    fn guid(&self, switch: SwitchId) -> Guid {
        self.graph.guids()[switch.index()]
    }

    fn end_port(&self, switch: SwitchId) -> PortRef {
        self.graph.node(switch).port(PortNum::MANAGEMENT)
    }

    fn info<'k>(&self, known: &'k Known, switch: SwitchId) -> &'k SwitchInfo {
        &known.topology.node(self.graph.node(switch)).switch_info
    }

    fn unknown_cells(&self, known: &Known, switches: impl Iterator<Item = SwitchId>) -> Vec<Cell> {
        let of_switch = |switch| known.tables.unknown_blocks(self.guid(switch)).map(move |block| (block, switch));
        let mut cells: Vec<Cell> = switches.flat_map(of_switch).collect();
        cells.sort_unstable();
        cells
    }

    fn has_all_blocks(&self, known: &Known, switch: SwitchId) -> bool {
        known.tables.unknown_blocks(self.guid(switch)).next().is_none()
    }

    /// Reading first lets routes that are in use stay. Blocks above a switch's top route nothing, and are just written.
    /// Returns whether any block is not as it was last known.
    async fn read_unknown_blocks(&self, wire: &Wire<'_, impl Host>, known: &mut Known) -> bool {
        let mut differs = false;
        let mut cells = self.unknown_cells(known, self.all());
        cells.retain(|&(block, switch)| {
            self.info(known, switch).top_in_force().is_some_and(|top| block <= BlockNum::of(top))
        });
        let read = |_: &Known, (block, switch): Cell| Query::get(self.end_port(switch), block.0.into());
        wire.exchange(known, cells, read, |known, (block, switch), answer| match answer {
            Ok(contents) => {
                let expected = &mut known.tables.contents.row_mut(block)[switch.index()];
                differs |= std::mem::replace(expected, contents) != contents;
                known.tables.set_certain(self.guid(switch), block, true);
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
            let is_whole = self.has_all_blocks(known, switch) && self.info(known, switch).linear_fdb_top() == self.top;
            known.tables.set_programmed(self.guid(switch), is_whole);
        }
    }

    /// Entries above a switch's top route nothing, nor do those of a new switch without traffic. They count as empty,
    /// so that an entry which has to wait drops its packets, and no junk comes into force.
    fn entries_in_force(&self, known: &Known) -> ForwardingTables {
        let mut tables = known.tables.contents.clone();
        for switch in self.all() {
            let is_in_use = known.tables.is_programmed(self.guid(switch)) || known.is_running(self.graph.node(switch));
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
    async fn write_round(
        &self,
        wire: &Wire<'_, impl Host>,
        known: &mut Known,
        round: &ForwardingTables,
        switches: &[SwitchId],
    ) -> bool {
        let former = std::mem::replace(&mut known.tables.contents, round.clone());
        for block in round.blocks() {
            for switch in round.differences(&former, block) {
                known.tables.set_certain(self.guid(switch), block, false);
            }
        }
        let write = |_: &Known, (block, switch): Cell| {
            Query::set(self.end_port(switch), block.0.into(), round.row(block)[switch.index()])
        };
        let cells = self.unknown_cells(known, switches.iter().copied());
        wire.demand(known, cells, write, |known, (block, switch), _| {
            known.tables.set_certain(self.guid(switch), block, true)
        })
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
            let (info, is_new) = (self.info(known, switch), !known.tables.is_programmed(self.guid(switch)));
            (info.linear_fdb_top() != self.top || is_new && info.life_time() != life_time)
                && self.has_all_blocks(known, switch)
        };
        let due: Vec<_> = switches.iter().copied().filter(is_due).collect();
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
