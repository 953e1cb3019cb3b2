//! Sets MulticastFDBTop. A switch drops packets for MLIDs above it, whatever its MFT holds.

use tracing::warn;
use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::{Attribute, CapabilityMask, Lid, MftCell, PortNum, SwitchInfo};

use crate::Runtime;
use crate::dispatch::Failure;
use crate::sweep::model::{SubnetModel, Target};
use crate::sweep::smp_client::{SmpClient, SmpOp};
use crate::sweep_triggers::ReadDepth;

pub(crate) async fn write_tops(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel, settings: &Settings) {
    let switches = model.dirty_mft_switches().into_iter().map(|id| id.port(PortNum::MANAGEMENT));
    let due: Vec<_> = switches.filter_map(|switch| Some((switch, due_top(model, switch, settings)?))).collect();

    // Read SwitchInfo first. Writing the cached copy would hide a reboot that has happened since it was read.
    let mut writes = Vec::new();
    let read = |_: &SubnetModel, (switch, _): (PortRef, Lid)| SmpOp::get(switch, 0);
    client
        .send_required(model, due, read, |model, (switch, top), mut info: SwitchInfo| {
            if info.top_in_force() == model.topology.node(switch.node).switch_info.top_in_force() {
                writes.push((switch, *info.unchanged().set_multicast_fdb_top(top)));
            } else {
                model.mark_stale(switch, ReadDepth::Ports);
            }
        })
        .await;

    let write = |_: &SubnetModel, (switch, info): (PortRef, SwitchInfo)| SmpOp::set(switch, 0, info);
    client
        .send(model, writes, write, |model, (switch, written), answer| match answer {
            Ok(reply) if reply.multicast_fdb_top() == written.multicast_fdb_top() => {
                model.topology.node_mut(switch.node).switch_info.set_multicast_fdb_top(reply.multicast_fdb_top());
            }
            // Some switches claim the capability and lack it.
            Ok(_) | Err(Failure::Refused(_)) => {
                let guid = model.topology.node(switch.node).guid();
                if model.tables.mfts.refused_top(guid).is_none() {
                    warn!("{} does not take a MulticastFDBTop, and goes on without", model.topology.name(switch));
                }
                model.tables.mfts.note_refused_top(guid, written.multicast_fdb_top());
            }
            Err(failure) => model.handle_smp_failure(Target::Node(switch), SwitchInfo::ID, failure),
        })
        .await;
}

/// The MulticastFDBTop to write, if any: the end of the last block in use, once that is written. Zero means no limit.
pub(crate) fn due_top(model: &SubnetModel, switch: PortRef, settings: &Settings) -> Option<Lid> {
    let node = model.topology.node(switch.node);
    let mfts = &model.tables.mfts;
    let last = MftCell { block: mfts.block_count(node).checked_sub(1)?, position: 0 };
    let highest = Lid(Lid::MAX_UNICAST.0.saturating_add(node.switch_info.multicast_fdb_cap()));
    let top = if settings.use_mfttop { last.last_mlid().min(highest) } else { Lid::UNASSIGNED };
    let is_due = model.info(switch).capabilities().contains(CapabilityMask::MULTICAST_FDB_TOP)
        && node.switch_info.multicast_fdb_top() != top
        && mfts.is_cell_known(node.guid(), last)
        && mfts.refused_top(node.guid()) != Some(top);
    is_due.then_some(top)
}
