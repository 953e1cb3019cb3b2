//! Brings the linear forwarding tables into line with the routes.

use tracing::info;
use weft_config::Settings;
use weft_fabric::{ForwardingTables, PortRef, SwitchGraph, SwitchId};
use weft_mad::{Attribute, AttributeId, BlockNum, ForwardingBlock, Guid, Lid, PortNum, SwitchInfo};

use super::Plan;
use crate::dispatch::Failure;
use crate::sweep::known::{Cause, Known};
use crate::sweep::wire::{Query, Target, Wire};
use crate::{Configuration, Host};

/// Sorts by block first, which spreads a batch over the switches.
type Cell = (BlockNum, SwitchId);

pub async fn program_switches(
    wire: &Wire<'_, impl Host>,
    known: &mut Known,
    plan: &mut Plan,
    configuration: &Configuration,
    limit: Lid,
) {
    let inputs = plan.router.inputs(known, &plan.lids, configuration, limit);
    let switches = Switches(&inputs.graph);
    known.tables.reshape(&inputs.graph, inputs.top);
    switches.read_unknown_blocks(wire, known).await;
    let Some((tables, engine)) = plan.router.tables(wire.host(), &inputs, &known.tables.contents).await else {
        known.needs_writes = true;
        return;
    };
    let was_complete = switches.all().all(|switch| known.tables.is_programmed(switches.guid(switch)));
    let written = switches.write_blocks(wire, known, tables).await;
    switches.write_switch_info(wire, known, inputs.top, &configuration.settings).await;

    let programmed: Vec<_> = switches.all().filter(|&switch| switches.is_complete(known, switch, inputs.top)).collect();
    known.tables.set_programmed(programmed.iter().map(|&switch| switches.guid(switch)).collect());
    if programmed.len() < inputs.graph.switch_count() {
        known.needs_writes = true;
    } else if written > 0 || !was_complete {
        info!("{engine} tables configured on all switches");
    }
}

struct Switches<'a>(&'a SwitchGraph);

impl Switches<'_> {
    fn all(&self) -> impl Iterator<Item = SwitchId> + use<> {
        self.0.switches()
    }

    fn guid(&self, switch: SwitchId) -> Guid {
        self.0.guids()[switch.index()]
    }

    fn end_port(&self, switch: SwitchId) -> PortRef {
        self.0.node(switch).port(PortNum::MANAGEMENT)
    }

    fn info<'k>(&self, known: &'k Known, switch: SwitchId) -> &'k SwitchInfo {
        &known.topology.node(self.0.node(switch)).switch_info
    }

    fn unknown_cells(&self, known: &Known) -> Vec<Cell> {
        let of_switch = |switch| known.tables.unknown_blocks(self.guid(switch)).map(move |block| (block, switch));
        self.all().flat_map(of_switch).collect()
    }

    fn has_all_blocks(&self, known: &Known, switch: SwitchId) -> bool {
        known.tables.unknown_blocks(self.guid(switch)).next().is_none()
    }

    fn is_complete(&self, known: &Known, switch: SwitchId, top: Lid) -> bool {
        self.has_all_blocks(known, switch) && self.info(known, switch).linear_fdb_top() == top
    }

    /// Reading first lets routes that are in use stay. Blocks above a switch's top route nothing, and are just written.
    async fn read_unknown_blocks(&self, wire: &Wire<'_, impl Host>, known: &mut Known) {
        let mut cells = self.unknown_cells(known);
        cells.retain(|&(block, switch)| {
            self.info(known, switch).top_in_force().is_some_and(|top| block <= BlockNum::of(top))
        });
        cells.sort_unstable();
        let read = |_: &Known, (block, switch): Cell| Query::get(self.end_port(switch), block.0.into());
        wire.exchange(known, cells, read, |known, (block, switch), answer| match answer {
            Ok(contents) => {
                known.tables.contents.row_mut(block)[switch.index()] = contents;
                known.tables.set_certain(self.guid(switch), block, true);
            }
            Err(Failure::Refused(_)) => {}
            Err(failure) => known.failed(Target::Node(self.end_port(switch)), ForwardingBlock::ID, failure),
        })
        .await;
    }

    /// Returns how many blocks needed writing.
    async fn write_blocks(&self, wire: &Wire<'_, impl Host>, known: &mut Known, planned: ForwardingTables) -> usize {
        for block in planned.blocks() {
            for switch in planned.differences(&known.tables.contents, block).collect::<Vec<_>>() {
                known.tables.set_certain(self.guid(switch), block, false);
            }
        }
        known.tables.contents = planned;
        let mut cells = self.unknown_cells(known);
        cells.sort_unstable();
        let count = cells.len();
        let write = |known: &Known, (block, switch): Cell| {
            Query::set(self.end_port(switch), block.0.into(), known.tables.contents.row(block)[switch.index()])
        };
        wire.demand(known, cells, write, |known, (block, switch), _| {
            known.tables.set_certain(self.guid(switch), block, true)
        })
        .await;
        count
    }

    /// The top rises only over blocks that are written, since the others may hold anything.
    async fn write_switch_info(&self, wire: &Wire<'_, impl Host>, known: &mut Known, top: Lid, settings: &Settings) {
        let differs = |&switch: &SwitchId| {
            let (info, is_new) = (self.info(known, switch), !known.tables.is_programmed(self.guid(switch)));
            info.linear_fdb_top() != top || is_new && info.life_time() != settings.packet_life_time
        };
        let switches: Vec<_> =
            self.all().filter(differs).filter(|&switch| self.has_all_blocks(known, switch)).collect();
        let write = |known: &Known, switch: SwitchId| {
            let mut info = *self.info(known, switch);
            info.set_linear_fdb_top(top).set_life_time(settings.packet_life_time).set_port_state_change(false);
            Query::set(self.end_port(switch), 0, info)
        };
        wire.demand(known, switches, write, |known, switch, reply: SwitchInfo| {
            known.topology.node_mut(self.0.node(switch)).switch_info = reply;
            if reply.linear_fdb_top() != top {
                known.blame_node(self.end_port(switch), Cause::Forgets(AttributeId::SwitchInfo));
            }
        })
        .await;
    }
}
