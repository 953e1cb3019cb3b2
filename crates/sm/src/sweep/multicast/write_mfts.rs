//! Writes the multicast trees to the switches' MFTs.

use std::collections::BTreeMap;

use tracing::{error, info};
use weft_fabric::{MulticastTree, NodeId};
use weft_mad::{Attribute, Lid, MftBlock, MftCell, PortNum};

use crate::Runtime;
use crate::dispatch::Failure;
use crate::sweep::model::{SubnetModel, Target};
use crate::sweep::smp_client::{SmpClient, SmpOp};

/// Removes old branches before it adds new ones: a mix of two trees can hold a loop, and a loop multiplies packets.
pub(crate) async fn write_trees(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    unwritten: &mut BTreeMap<Lid, MulticastTree>,
) {
    let mfts = &mut model.tables.mfts;
    for (&mlid, tree) in unwritten.iter() {
        mfts.set_tree(mlid, mfts.contents.tree(mlid).intersection(tree));
    }
    let are_old_branches_gone = write_due_cells(client, model).await;
    if are_old_branches_gone && !unwritten.is_empty() {
        for (mlid, tree) in std::mem::take(unwritten) {
            model.tables.mfts.set_tree(mlid, tree);
        }
        write_due_cells(client, model).await;
    }
}

/// Returns whether all due MFT cells were written. If not, another pass follows.
async fn write_due_cells(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) -> bool {
    let mut cells: Vec<(MftCell, NodeId)> = Vec::new();
    for id in model.dirty_mft_switches() {
        cells.extend(model.tables.mfts.due_cells(model.topology.node(id)).map(|cell| (cell, id)));
    }
    // Sorting by cell first spreads the batch over the switches.
    cells.sort_unstable();
    let write = |model: &SubnetModel, (cell, switch): (MftCell, NodeId)| {
        let contents = model.tables.mfts.contents.block(model.topology.node(switch).guid(), cell);
        SmpOp::set(switch.port(PortNum::MANAGEMENT), cell.modifier(), contents)
    };
    let mut is_whole = true;
    client
        .send(model, cells, write, |model, (cell, switch), answer| {
            let guid = model.topology.node(switch).guid();
            let end_port = switch.port(PortNum::MANAGEMENT);
            let name = model.topology.name(end_port);
            match answer {
                Ok(_) => {
                    let has_recovered = model.tables.mfts.note_written(guid, cell);
                    if has_recovered {
                        info!("Multicast can pass {name} again");
                        model.needs_writes = true;
                    }
                }
                // The switch's unicast routes may still work, so it stays in the subnet.
                Err(Failure::Refused(status)) => {
                    let is_first_refusal = model.tables.mfts.note_refusal(guid, cell);
                    if is_first_refusal {
                        error!(
                            code = "8108",
                            "No multicast will pass {name}: it refuses its MFT ({})",
                            status.meaning()
                        );
                        model.needs_writes = true;
                    }
                }
                Err(failure) => {
                    is_whole = false;
                    model.handle_smp_failure(Target::Node(end_port), MftBlock::ID, failure);
                }
            }
        })
        .await;
    model.needs_writes |= !is_whole;
    is_whole
}
