//! MulticastFDBTop, above which a switch drops multicast packets whatever its table holds.

use tracing::warn;
use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::{Attribute, CapabilityMask, Lid, MulticastCell, PortNum, SwitchInfo};

use crate::Host;
use crate::agenda::Look;
use crate::dispatch::Failure;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Target, Wire};

pub async fn raise(wire: &Wire<'_, impl Host>, known: &mut Known, settings: &Settings) {
    let switches = known.unsettled_switches().into_iter().map(|id| id.port(PortNum::MANAGEMENT));
    let due: Vec<_> = switches.filter_map(|switch| Some((switch, due_top(known, switch, settings)?))).collect();

    // Writing SwitchInfo from memory would hide a reboot that has happened since it was read.
    let mut writes = Vec::new();
    let read = |_: &Known, (switch, _): (PortRef, Lid)| Query::get(switch, 0);
    wire.demand(known, due, read, |known, (switch, top), mut info: SwitchInfo| {
        if info.top_in_force() == known.topology.node(switch.node).switch_info.top_in_force() {
            writes.push((switch, *info.unchanged().set_multicast_fdb_top(top)));
        } else {
            known.look(switch, Look::Ports);
        }
    })
    .await;

    let write = |_: &Known, (switch, info): (PortRef, SwitchInfo)| Query::set(switch, 0, info);
    wire.exchange(known, writes, write, |known, (switch, written), answer| match answer {
        Ok(reply) if reply.multicast_fdb_top() == written.multicast_fdb_top() => {
            known.topology.node_mut(switch.node).switch_info.set_multicast_fdb_top(reply.multicast_fdb_top());
        }
        // Some switches claim the capability and lack it.
        Ok(_) | Err(Failure::Refused(_)) => {
            let guid = known.topology.node(switch.node).guid();
            if known.tables.multicast.refused_top(guid).is_none() {
                warn!("{} does not take a MulticastFDBTop, and goes on without", known.topology.name(switch));
            }
            known.tables.multicast.note_refused_top(guid, written.multicast_fdb_top());
        }
        Err(failure) => known.failed(Target::Node(switch), SwitchInfo::ID, failure),
    })
    .await;
}

/// The end of the last block in use, once that is written. Zero turns the limit off.
pub fn due_top(known: &Known, switch: PortRef, settings: &Settings) -> Option<Lid> {
    let (node, multicast) = (known.topology.node(switch.node), &known.tables.multicast);
    let last = MulticastCell { block: multicast.block_count(node).checked_sub(1)?, position: 0 };
    let highest = Lid(Lid::MAX_UNICAST.0.saturating_add(node.switch_info.multicast_fdb_cap()));
    let top = if settings.use_mfttop { last.last_mlid().min(highest) } else { Lid::UNASSIGNED };
    let is_due = known.info(switch).capabilities().contains(CapabilityMask::MULTICAST_FDB_TOP)
        && node.switch_info.multicast_fdb_top() != top
        && multicast.is_certain(node.guid(), last)
        && multicast.refused_top(node.guid()) != Some(top);
    is_due.then_some(top)
}
