//! Sets MulticastFDBTop. A switch drops packets for MLIDs above it, whatever its MFT holds.

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{Attribute, Lid, SwitchInfo};

use crate::dispatch::Failure;
use crate::sweep::model::{BlockIndex, BlockRef};
use crate::sweep::plan::TreePlan;
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Target};
use crate::sweep_triggers::ReadDepth;

pub(super) async fn write_tops(io: &impl SweepIo, state: &mut SweepState, trees: &mut TreePlan) {
    let coverage = &mut trees.coverage;
    let due: Vec<_> = coverage.incomplete(state).filter_map(|it| Some((it, coverage.due_top(state, it)?))).collect();
    // Read SwitchInfo first. Writing the cached copy would hide a reboot that has happened since it was read.
    let mut writes = Vec::new();
    let read = |_: &SweepState, (switch, _): (PortRef, Lid)| SmpOp::get(switch, 0);
    io.send_required(state, due, read, |state, (switch, top), mut info: SwitchInfo| {
        if info.top_in_force() == state.topology().node(switch.node).switch_info.top_in_force() {
            writes.push((switch, *info.unchanged().set_multicast_fdb_top(top)));
        } else {
            state.mark_stale(switch, ReadDepth::Ports);
        }
    })
    .await;

    let write = |_: &SweepState, (switch, info): (PortRef, SwitchInfo)| SmpOp::set(switch, 0, info);
    io.send(state, writes, write, |state, (switch, written), answer| match answer {
        Ok(reply) if reply.multicast_fdb_top() == written.multicast_fdb_top() => {
            state.model.clear_refusal::<SwitchInfo>(switch);
            let mut info = state.topology().node(switch.node).switch_info;
            state.model.store_switch_info(switch.node, *info.set_multicast_fdb_top(reply.multicast_fdb_top()));
        }
        // Some switches claim the capability and lack it.
        Ok(_) | Err(Failure::Refused(_)) => {
            let guid = state.topology().node(switch.node).guid();
            // A switch that keeps a lower top drops the groups above it, so it is asked again.
            let held = state.topology().node(switch.node).switch_info.multicast_fdb_top();
            if held.is_multicast() && held < written.multicast_fdb_top() {
                state.model.note_refusal::<SwitchInfo>(switch);
                state.work.recheck(SwitchInfo::ID, BlockRef { index: BlockIndex(0), port: switch }, state.now);
            }
            let is_first = coverage.note_refused_top(guid, written.multicast_fdb_top());
            if is_first {
                warn!("{} does not take a MulticastFDBTop, and goes on without", state.topology().name(switch));
            }
        }
        Err(failure) => state.handle_smp_failure(Target::Node(switch), SwitchInfo::ID, failure),
    })
    .await;
}
