//! Brings the multicast forwarding tables into line with the trees.

use std::collections::BTreeMap;

use tracing::{error, info};
use weft_fabric::{MulticastTree, NodeId};
use weft_mad::{Attribute, Lid, MulticastBlock, MulticastCell, PortNum};

use crate::Host;
use crate::dispatch::Failure;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Target, Wire};

/// Old branches go before new ones come, since a mix of two trees can hold a loop, and a loop multiplies its packets.
pub async fn program(wire: &Wire<'_, impl Host>, known: &mut Known, unadopted: &mut BTreeMap<Lid, MulticastTree>) {
    let multicast = &mut known.tables.multicast;
    for (&mlid, tree) in unadopted.iter() {
        multicast.adopt(mlid, multicast.contents.tree(mlid).intersection(tree));
    }
    if write_due_cells(wire, known).await && !unadopted.is_empty() {
        std::mem::take(unadopted).into_iter().for_each(|(mlid, tree)| known.tables.multicast.adopt(mlid, tree));
        write_due_cells(wire, known).await;
    }
}

/// Returns whether none is left. Otherwise another pass follows.
async fn write_due_cells(wire: &Wire<'_, impl Host>, known: &mut Known) -> bool {
    let mut cells: Vec<(MulticastCell, NodeId)> = Vec::new();
    for id in known.unsettled_switches() {
        cells.extend(known.tables.multicast.due_cells(known.topology.node(id)).map(|cell| (cell, id)));
    }
    // By cell first, which spreads the batch over the switches.
    cells.sort_unstable();
    let write = |known: &Known, (cell, switch): (MulticastCell, NodeId)| {
        let contents = known.tables.multicast.contents.block(known.topology.node(switch).guid(), cell);
        Query::set(switch.port(PortNum::MANAGEMENT), cell.modifier(), contents)
    };
    let mut is_whole = true;
    wire.exchange(known, cells, write, |known, (cell, switch), answer| {
        let (guid, end_port) = (known.topology.node(switch).guid(), switch.port(PortNum::MANAGEMENT));
        let name = known.topology.name(end_port);
        match answer {
            Ok(_) if known.tables.multicast.note_written(guid, cell) => {
                info!("Multicast can pass {name} again");
                known.needs_writes = true;
            }
            // Its unicast routes may be sound, so it stays in the subnet.
            Err(Failure::Refused(status)) if known.tables.multicast.note_refusal(guid, cell) => {
                error!(code = "8108", "No multicast will pass {name}: it refuses its table ({})", status.meaning());
                known.needs_writes = true;
            }
            Ok(_) | Err(Failure::Refused(_)) => {}
            Err(failure) => {
                is_whole = false;
                known.failed(Target::Node(end_port), MulticastBlock::ID, failure);
            }
        }
    })
    .await;
    known.needs_writes |= !is_whole;
    is_whole
}
