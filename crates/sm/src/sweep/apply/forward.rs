//! Brings the linear forwarding tables into line with the routes.

use tracing::info;
use weft_config::Settings;
use weft_fabric::{ForwardingTables, PortRef, SwitchGraph, SwitchId};
use weft_mad::{Attribute, AttributeId, BlockNum, ForwardingBlock, Guid, Lid, PortNum, SwitchInfo};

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
    let routed = plan.router.tables(wire, &inputs, &known.tables.contents).await;
    let has_lanes = program_lanes(wire, known, &plan.router.routes().levels).await;
    let Some((tables, engine)) = routed else {
        known.needs_writes = true;
        return;
    };
    let (working, new): (Vec<_>, Vec<_>) =
        switches.all().partition(|&it| known.tables.is_programmed(switches.guid(it)));
    let is_news = switches.adopt(known, tables) || !new.is_empty();
    if !has_lanes {
        return;
    }

    switches.program(wire, known, &new).await;
    if !working.is_empty() {
        activate_links(wire, known, plan, Links::Trunks).await;
        // The plan relies on something that has just failed. In a pass or two it will work, or be left out.
        if has_failed_trunk(known) || !new.iter().all(|&it| known.tables.is_programmed(switches.guid(it))) {
            known.needs_writes = true;
            return;
        }
        switches.program(wire, known, &working).await;
    }
    if !switches.all().all(|switch| known.tables.is_programmed(switches.guid(switch))) {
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
    /// Returns whether any block is not as it was last planned.
    async fn read_unknown_blocks(&self, wire: &Wire<'_, impl Host>, known: &mut Known) -> bool {
        let mut differs = false;
        let mut cells = self.unknown_cells(known, self.all());
        cells.retain(|&(block, switch)| {
            self.info(known, switch).top_in_force().is_some_and(|top| block <= BlockNum::of(top))
        });
        let read = |_: &Known, (block, switch): Cell| Query::get(self.end_port(switch), block.0.into());
        wire.exchange(known, cells, read, |known, (block, switch), answer| match answer {
            Ok(contents) => {
                let planned = &mut known.tables.contents.row_mut(block)[switch.index()];
                differs |= std::mem::replace(planned, contents) != contents;
                known.tables.set_certain(self.guid(switch), block, true);
            }
            Err(Failure::Refused(_)) => {}
            Err(failure) => known.failed(Target::Node(self.end_port(switch)), ForwardingBlock::ID, failure),
        })
        .await;
        differs
    }

    /// Every block that differs from `planned` is unknown until its write is answered. Returns whether any does.
    fn adopt(&self, known: &mut Known, planned: ForwardingTables) -> bool {
        let mut differs = false;
        for block in planned.blocks() {
            for switch in planned.differences(&known.tables.contents, block).collect::<Vec<_>>() {
                known.tables.set_certain(self.guid(switch), block, false);
                differs = true;
            }
        }
        known.tables.contents = planned;
        differs
    }

    async fn program(&self, wire: &Wire<'_, impl Host>, known: &mut Known, switches: &[SwitchId]) {
        let write = |known: &Known, (block, switch): Cell| {
            Query::set(self.end_port(switch), block.0.into(), known.tables.contents.row(block)[switch.index()])
        };
        let cells = self.unknown_cells(known, switches.iter().copied());
        wire.demand(known, cells, write, |known, (block, switch), _| {
            known.tables.set_certain(self.guid(switch), block, true)
        })
        .await;
        self.write_switch_info(wire, known, switches).await;
        for &switch in switches {
            let is_whole = self.has_all_blocks(known, switch) && self.info(known, switch).linear_fdb_top() == self.top;
            known.tables.set_programmed(self.guid(switch), is_whole);
        }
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
