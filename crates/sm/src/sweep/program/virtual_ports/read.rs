//! The stage that reads virtual ports, and that turns virtualization on or off once an HCA has passed the checks.

use std::collections::{BTreeMap, BTreeSet};

use tracing::warn;
use weft_config::Virtualization;
use weft_fabric::{EndpointRef, PortRef, VirtualPort};
use weft_mad::PKeyBlock;
use weft_mad::{
    Attribute, Guid, PortState, VNodeDescription, VNodeInfo, VPortIndex, VPortInfo, VPortPKeyBlock, VPortStateBlock,
    VendorCapabilities, VirtualizationInfo,
};
use weft_subnet::VPortFault;

use super::checks::{check_vport_info, indexes_to_read, is_up};
use super::{PORTS_AT_ONCE, Rejection, once_each, required, send_to_ports};
use crate::sweep::model::{BlockRef, Table, pkey_blocks_of};
use crate::sweep::program::{NextPass, Outcome, Run};
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Task};
use crate::sweep_triggers::ReadDepth;

/// What has been read of one physical port.
struct Reading {
    depth: ReadDepth,
    info: VirtualizationInfo,
    /// By index, up to the top.
    states: Vec<PortState>,
    /// The virtual ports that are up.
    vports: BTreeMap<VPortIndex, VirtualPort>,
    /// Those that are new, or may have been made anew.
    restarted: BTreeSet<VPortIndex>,
}

/// The ports whose reading has not failed.
type Readings = BTreeMap<PortRef, Reading>;

impl<Io: SweepIo> Run<'_, Io> {
    pub(in crate::sweep::program) async fn read_vports(&mut self) -> Outcome {
        let stale = self.state.take_stale_vports(PORTS_AT_ONCE);
        let has_read = !stale.is_empty();
        if has_read {
            let mut readings = read_ports(self.io, self.state, stale).await;
            self.admit(&mut readings).await;
            read_pkeys(self.io, self.state, readings).await;
        }
        // Another round also finds the GUIDs that this one has freed.
        let needs_pass = !has_read && std::mem::take(&mut self.state.virtualizations.needs_pass);
        Outcome { has_more: has_read, next_pass: if needs_pass { NextPass::AtOnce } else { NextPass::None } }
    }

    /// Stores the virtual ports whose GUIDs no other port has, and stops the others.
    async fn admit(&mut self, readings: &mut Readings) {
        let Run { io, state, programmer, .. } = self;
        // All that have gone are removed first, so that a GUID can move between two of these ports.
        for (&port, reading) in readings.iter() {
            let stays = |old: &&VirtualPort| reading.vports.get(&old.index).is_some_and(|new| new.guid() == old.guid());
            let kept = Vec::from_iter(state.vports(port).iter().filter(stays).cloned());
            if kept.len() < state.vports(port).len() {
                state.subnet_up_due = true;
                state.model.store_vports(port, kept);
                state.note_changed_vports(port);
            }
        }
        let aliases = BTreeSet::from_iter(programmer.plan.aliases.guids());
        let mut to_stop = BTreeMap::<PortRef, Vec<(VPortIndex, VPortInfo)>>::new();
        for (&port, reading) in readings.iter_mut() {
            let mut admitted: Vec<VirtualPort> = Vec::new();
            let mut refused = BTreeMap::new();
            for (index, vport) in std::mem::take(&mut reading.vports) {
                let guid = vport.guid();
                let former = state.vport(EndpointRef { port, index });
                let is_taken = || {
                    state.is_guid_taken(guid) || aliases.contains(&guid) || admitted.iter().any(|it| it.guid() == guid)
                };
                if former.is_none() && is_taken() {
                    refused.insert(index, guid);
                    to_stop.entry(port).or_default().extend(vport.is_active().then_some((index, vport.info)));
                    continue;
                }
                // The SA has no registrations of a port that it has not seen Active.
                if vport.is_active() && !former.is_some_and(VirtualPort::is_active) {
                    state.work[Task::ReregisterVPorts].insert(port);
                }
                admitted.push(vport);
            }
            note_refused(state, port, refused);
            if state.vports(port) != admitted || state.has_unread_vports(port) {
                state.model.store_vports(port, admitted);
                state.note_changed_vports(port);
            }
            state.model.note_vports_read(port);
        }
        let stop = |_: &SweepState, port, (index, mut info): (VPortIndex, VPortInfo)| {
            SmpOp::set(port, index.modifier(0), *info.set_state(PortState::Down))
        };
        let failed = send_to_ports(*io, state, to_stop, stop, |_, _, _, answer| required(answer).map(drop)).await;
        readings.retain(|port, _| !failed.contains(port));
    }
}

async fn read_ports(io: &impl SweepIo, state: &mut SweepState, ports: BTreeMap<PortRef, ReadDepth>) -> Readings {
    let reading = |(port, depth)| {
        let (info, states, vports, restarted) = Default::default();
        (port, Reading { depth, info, states, vports, restarted })
    };
    let mut readings = Readings::from_iter(ports.into_iter().map(reading));
    read_support(io, state, &mut readings).await;
    read_virtualization(io, state, &mut readings).await;
    read_states(io, state, &mut readings).await;
    read_infos(io, state, &mut readings).await;
    read_nodes(io, state, &mut readings).await;
    readings
}

/// Reads the Active virtual ports of `ports` with their P_Keys, and stores none of them.
pub(crate) async fn read_active_vports(
    io: &impl SweepIo,
    state: &mut SweepState,
    ports: &[PortRef],
) -> Vec<(PortRef, VirtualPort)> {
    let mut readings = Readings::new();
    // The first reading of an HCA may only check it.
    for _ in 0..2 {
        let is_due = |&port: &PortRef| {
            state.may_have_vports(port) && !state.virtualizations.has_failed(port) && !readings.contains_key(&port)
        };
        let due = ports.iter().copied().filter(is_due).map(|port| (port, ReadDepth::Full)).collect();
        readings.extend(read_ports(io, state, due).await);
    }
    // These readings may have cleared VPortStateChange.
    for (&port, reading) in &mut readings {
        state.mark_vports_stale(port, ReadDepth::Ports);
        reading.vports.retain(|_, vport| vport.is_active());
    }
    let blocks = |_: &SweepState, port, reading: &Reading| {
        reading.vports.values().flat_map(|vport| pkey_blocks_of(port, vport)).map(BlockRef::vport).collect()
    };
    let get = |port, (at, block): (EndpointRef, u16)| SmpOp::<VPortPKeyBlock>::get(port, at.index.modifier(block));
    let mut tables = BTreeMap::new();
    fill((io, state, &mut readings), blocks, get, |_, _, _, block, answer| {
        tables.insert(block, PKeyBlock::from(required(answer)?));
        Ok(())
    })
    .await;
    let with_keys = |port, vport: VirtualPort| {
        let keys = pkey_blocks_of(port, &vport).filter_map(|at| tables.get(&at.vport())).flat_map(|it| it.keys());
        (port, VirtualPort { pkeys: keys.take(vport.pkey_slots()).collect(), ..vport })
    };
    let vports = readings.into_iter().flat_map(|(port, it)| it.vports.into_values().map(move |vport| (port, vport)));
    vports.map(|(port, vport)| with_keys(port, vport)).collect()
}

fn note_refused(state: &mut SweepState, port: PortRef, refused: BTreeMap<VPortIndex, Guid>) {
    let former = std::mem::replace(&mut state.virtualizations.of(port).refused, refused.clone());
    let new = Vec::from_iter(refused.into_iter().filter(|(index, guid)| former.get(index) != Some(guid)));
    if let Some(&(index, guid)) = new.first() {
        warn!("At {}, {}", state.topology().name(port), VPortFault::GuidInUse(index, guid));
    }
    // The GUID may have moved, and the trap from its former place be late or lost.
    for holder in Vec::from_iter(new.into_iter().filter_map(|(_, guid)| state.find_vport(guid))) {
        state.mark_vports_stale(holder.port, ReadDepth::Ports);
    }
}

/// Sends an SMP for each of `items_of` a reading, and drops the readings that fail.
async fn fill<I: Copy, A: Attribute>(
    (io, state, readings): (&impl SweepIo, &mut SweepState, &mut Readings),
    items_of: impl Fn(&SweepState, PortRef, &Reading) -> Vec<I>,
    op: impl Fn(PortRef, I) -> SmpOp<A>,
    mut on_reply: impl FnMut(&mut SweepState, PortRef, &mut Reading, I, Option<A>) -> Result<(), Rejection>,
) {
    let items = readings.iter().map(|(&port, reading)| (port, items_of(state, port, reading))).collect();
    let on_reply = |state: &mut SweepState, port, item, answer| {
        readings.get_mut(&port).map_or(Ok(()), |reading| on_reply(state, port, reading, item, answer))
    };
    let failed = send_to_ports(io, state, items, |_, port, item| op(port, item), on_reply).await;
    readings.retain(|port, _| !failed.contains(port));
}

async fn read_support(io: &impl SweepIo, state: &mut SweepState, readings: &mut Readings) {
    let unknown = readings.keys().copied().filter(|&port| state.virtualizations.of(port).is_supported.is_none());
    let unknown = once_each(unknown);
    let get = |_: &SweepState, port, ()| SmpOp::<VendorCapabilities>::get(port, VendorCapabilities::MODIFIER);
    send_to_ports(io, state, unknown, get, |state, port, (), answer| {
        let is_supported = answer.is_some_and(|it| it.has_virtualization());
        state.virtualizations.of(port).is_supported = Some(is_supported);
        if !is_supported {
            state.virtualizations.needs_pass |= state.has_unread_vports(port);
            state.model.note_vports_read(port);
            state.note_vports_working(port);
        }
        Ok(())
    })
    .await;
    readings.retain(|&port, _| state.virtualizations.of(port).is_supported == Some(true));
}

/// The Set that the port needs, if any. It also clears VPortStateChange, so that no later change is missed.
fn wanted_virtualization(state: &SweepState, mut info: VirtualizationInfo) -> Option<VirtualizationInfo> {
    let is_enabled = match state.configuration.settings.virt_enabled {
        Virtualization::Ignored => info.is_enabled(),
        Virtualization::Disabled => false,
        Virtualization::Enabled => true,
    };
    let is_due = is_enabled != info.is_enabled() || info.state_change();
    is_due.then(|| *info.set_is_enabled(is_enabled).set_client_reregister(false))
}

async fn read_virtualization(io: &impl SweepIo, state: &mut SweepState, readings: &mut Readings) {
    let get = |port, ()| SmpOp::<VirtualizationInfo>::get(port, 0);
    fill(
        (io, state, readings),
        |_, _, _| vec![()],
        get,
        |_, _, reading, (), answer| {
            reading.info = required(answer)?;
            let revision = reading.info.revision();
            if revision == 0 { Ok(()) } else { Err(Rejection::of(VPortFault::Revision(revision), &reading.info)) }
        },
    )
    .await;
    let wanted = |state: &SweepState, port, reading: &Reading| {
        Vec::from_iter(wanted_virtualization(state, reading.info).filter(|_| state.virtualizations.is_writable(port)))
    };
    fill(
        (io, state, readings),
        wanted,
        |port, info| SmpOp::set(port, 0, info),
        |_, _, reading, sent, answer| {
            reading.info = *required(answer)?.set_state_change(false);
            let ignored = Rejection::of(VPortFault::IgnoresSet(VirtualizationInfo::ID), &reading.info);
            if reading.info.is_enabled() == sent.is_enabled() { Ok(()) } else { Err(ignored) }
        },
    )
    .await;
}

async fn read_states(io: &impl SweepIo, state: &mut SweepState, readings: &mut Readings) {
    for (&port, reading) in readings.iter_mut() {
        let top = reading.info.top();
        state.virtualizations.of(port).excess_top = (top > VPortIndex::MAX).then_some(top);
        reading.states = vec![PortState::Down; usize::from(top.min(VPortIndex::MAX).0) + 1];
    }
    let blocks = |_: &SweepState, _, it: &Reading| (0..it.states.len().div_ceil(VPortStateBlock::ENTRIES)).collect();
    let get = |port, block: usize| SmpOp::<VPortStateBlock>::get(port, block as u32);
    fill((io, state, readings), blocks, get, |_, _, reading, block, answer| {
        if answer.is_some() || reading.info.is_enabled() {
            let entries = reading.states.iter_mut().skip(block * VPortStateBlock::ENTRIES);
            entries.zip(required(answer)?.states()).for_each(|(entry, state)| *entry = state);
        }
        Ok(())
    })
    .await;
}

async fn read_infos(io: &impl SweepIo, state: &mut SweepState, readings: &mut Readings) {
    let indexes = |_: &SweepState, _, reading: &Reading| indexes_to_read(&reading.info, &reading.states);
    let get = |port, index: VPortIndex| SmpOp::<VPortInfo>::get(port, index.modifier(0));
    fill((io, state, readings), indexes, get, |state, port, reading, index, answer| {
        let listed = reading.states.get(usize::from(index.0)).copied().unwrap_or(PortState::Down);
        check_vport_info(state.topology().port(port).guid, reading.info.is_enabled(), (index, listed), answer)?;
        // A function whose host has given it no GUID yet cannot be addressed.
        let is_usable =
            |info: &VPortInfo| index != VPortIndex::PHYSICAL && is_up(listed) && info.port_guid() != Guid(0);
        let Some(mut info) = answer.filter(is_usable).filter(|_| reading.info.is_enabled()) else { return Ok(()) };
        info.set_client_reregister(false);
        let former = state.vport(EndpointRef { port, index }).filter(|former| former.guid() == info.port_guid());
        if former.is_none() || info.state() != PortState::Active {
            reading.restarted.insert(index);
        }
        let (node, description, pkeys, assigned_lid) = Default::default();
        let blank = VirtualPort { index, info, node, description, pkeys, assigned_lid };
        reading.vports.insert(index, VirtualPort { info, ..former.cloned().unwrap_or(blank) });
        Ok(())
    })
    .await;
    readings.retain(|&port, reading| {
        let was_checked = std::mem::replace(&mut state.virtualizations.of(port).is_checked, true);
        // The first reading only checks. The next one begins with the Set.
        let needs_set = !was_checked && wanted_virtualization(state, reading.info).is_some();
        if needs_set {
            state.mark_vports_stale(port, reading.depth);
        }
        !needs_set
    });
}

async fn read_nodes(io: &impl SweepIo, state: &mut SweepState, readings: &mut Readings) {
    let indexes = |_: &SweepState, _, reading: &Reading| {
        let is_due = |index: &VPortIndex| reading.depth == ReadDepth::Full || reading.restarted.contains(index);
        Vec::from_iter(reading.vports.keys().copied().filter(is_due))
    };
    let get = |port, index: VPortIndex| SmpOp::<VNodeInfo>::get(port, index.modifier(0));
    fill((io, state, readings), indexes, get, |_, _, reading, index, answer| {
        let node = required(answer)?;
        reading.vports.entry(index).and_modify(|vport| vport.node = node);
        Ok(())
    })
    .await;
    // A virtual port can work without a description.
    let get = |port, index: VPortIndex| SmpOp::<VNodeDescription>::get(port, index.modifier(0));
    fill((io, state, readings), indexes, get, |_, _, reading, index, answer| {
        reading.vports.entry(index).and_modify(|it| it.description = answer.map_or(it.description, Into::into));
        Ok(())
    })
    .await;
}

async fn read_pkeys(io: &impl SweepIo, state: &mut SweepState, mut readings: Readings) {
    let blocks = |state: &SweepState, port, reading: &Reading| {
        let is_due = |&at: &BlockRef| {
            reading.depth == ReadDepth::Full
                || reading.restarted.contains(&at.vport().0.index)
                || state.held::<VPortPKeyBlock>(at).is_none()
        };
        let blocks = state.vports(port).iter().flat_map(|vport| pkey_blocks_of(port, vport)).filter(is_due);
        Vec::from_iter(blocks.map(|at| (at, VPortPKeyBlock::modifier(state, at))))
    };
    let get = |port, (_, modifier)| SmpOp::<VPortPKeyBlock>::get(port, modifier);
    fill((io, state, &mut readings), blocks, get, |state, port, _, (at, _), answer| {
        let found = required(answer)?;
        if !state.held::<VPortPKeyBlock>(at).is_some_and(|held| found.reads_as(held, state, at)) {
            state.model.store_block(at, found);
            state.note_changed_vports(port);
        }
        Ok(())
    })
    .await;
    for port in readings.into_keys() {
        // The failures of a port end only once its writes have succeeded too.
        if state.virtualizations.has_failed(port) {
            state.note_changed_vports(port);
        }
    }
}
