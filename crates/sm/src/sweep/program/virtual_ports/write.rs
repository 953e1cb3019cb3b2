//! The stages that give virtual ports their P_Keys and LIDs, and make them Active.

use std::collections::BTreeMap;

use weft_fabric::{EndpointRef, PortRef};
use weft_mad::{Attribute, Lid, PKeyBlock, PortState, VPortIndex, VPortInfo, VPortPKeyBlock, VirtualizationInfo};
use weft_subnet::VPortFault;

use super::{Rejection, once_each, required, send_to_ports};
use crate::sweep::model::{BlockIndex, BlockRef, Table};
use crate::sweep::plan::PortTables;
use crate::sweep::program::{Outcome, Run};
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Task};
use crate::sweep_triggers::ReadDepth;

fn is_writable(state: &SweepState, port: PortRef) -> bool {
    state.virtualizations.is_writable(port) && state.is_readable(port)
}

impl<Io: SweepIo> Run<'_, Io> {
    pub(in crate::sweep::program) async fn write_vport_pkeys(&mut self) -> Outcome {
        let Run { io, state, programmer, .. } = self;
        let tables = &mut programmer.plan.pkeys.vport_tables;
        let due = |state: &SweepState| {
            let mut by_port = BTreeMap::<PortRef, Vec<BlockRef>>::new();
            let is_known = |at: &BlockRef| state.held::<VPortPKeyBlock>(*at).is_some();
            for at in tables.diff(state).into_iter().filter(|at| is_writable(state, at.port)).filter(is_known) {
                by_port.entry(at.port).or_default().push(at);
            }
            by_port
        };
        let mut trials = due(state);
        trials.retain(|&port, blocks| {
            blocks.truncate(1);
            !state.virtualizations.of(port).has_checked_write
        });
        write_blocks(*io, state, tables, trials.clone()).await;
        let has_lost_table = check_physical_tables(*io, state, tables, trials).await;
        let mut blocks = due(state);
        blocks.retain(|&port, _| state.virtualizations.of(port).has_checked_write);
        write_blocks(*io, state, tables, blocks).await;
        tables.take_done(state);
        if has_lost_table { Outcome::AGAIN } else { Outcome::DONE }
    }

    /// Gives the SA the virtual ports that have their P_Keys and routes, before they can ask.
    pub(in crate::sweep::program) fn announce_vports(&mut self) -> Outcome {
        let ready = self.ports_with_ready_vports();
        let Run { io, state, programmer, .. } = self;
        for &port in &ready {
            for index in Vec::from_iter(state.vports(port).iter().map(|vport| vport.index)) {
                let at = EndpointRef { port, index };
                let lid = programmer.plan.lids.of_vport(state, at);
                if state.vport(at).is_some_and(|vport| vport.assigned_lid != lid) {
                    state.model.change_vport(at, |vport| vport.assigned_lid = lid);
                }
            }
        }
        if !ready.is_empty() {
            programmer.publish(*io, state);
        }
        Outcome::DONE
    }

    pub(in crate::sweep::program) async fn activate_vports(&mut self) -> Outcome {
        let ready = self.ports_with_ready_vports();
        let Run { io, state, programmer, configuration } = self;
        let writes = ready.iter().map(|&port| (port, wanted_infos(state, port))).collect();
        let set =
            |_: &SweepState, port, (index, info): (VPortIndex, VPortInfo)| SmpOp::set(port, index.modifier(0), info);
        let failed = send_to_ports(*io, state, writes, set, |state, port, (index, sent), answer| {
            let info = required(answer)?;
            let is_as_sent = info.port_guid() == sent.port_guid() && (!sent.needs_lid() || info.lid() == sent.lid());
            if !is_as_sent || info.state() != PortState::Active {
                return Err(Rejection::of(VPortFault::IgnoresSet(VPortInfo::ID), &info));
            }
            state.subnet_up_due = true;
            state.model.change_vport(EndpointRef { port, index }, |it| {
                _ = it.info.set_state(info.state()).set_lid(info.lid())
            });
            Ok(())
        })
        .await;
        for port in ready.into_iter().filter(|port| !failed.contains(port)) {
            state.work[Task::CompareVPorts].remove(&port);
            state.note_vports_working(port);
        }

        if configuration.settings.no_clients_rereg {
            state.work[Task::ReregisterVPorts].clear();
        }
        // A virtual port finds the SM by its physical port's MasterSMLID.
        let own_lid = state.info(state.own_port()).lid();
        let can_ask = |&port: &PortRef| {
            programmer.plan.routes.can_answer()
                && is_writable(state, port)
                && state.info(port).master_sm_lid() == own_lid
                && !state.work[Task::CompareVPorts].contains(&port)
        };
        let ports = Vec::from_iter(state.work[Task::ReregisterVPorts].iter().copied().filter(can_ask));
        reregister(*io, state, ports).await;
        Outcome::DONE
    }

    fn ports_with_ready_vports(&self) -> Vec<PortRef> {
        let Run { state, programmer, .. } = self;
        let plan = &programmer.plan;
        let is_routed = |port| {
            programmer.lfts.are_planned()
                && plan.lids.of_port(state, port).is_some_and(|it| !plan.routes.is_waiting(it))
        };
        let is_ready =
            |&port: &PortRef| is_writable(state, port) && is_routed(port) && !plan.pkeys.has_due_vports(state, port);
        state.work[Task::CompareVPorts].iter().copied().filter(is_ready).collect()
    }
}

/// The VPortInfo to write to each of the port's virtual ports that differs.
fn wanted_infos(state: &SweepState, port: PortRef) -> Vec<(VPortIndex, VPortInfo)> {
    let wanted = state.vports(port).iter().filter_map(|vport| {
        let mut info = vport.info;
        let lid = vport.assigned_lid?;
        let has_other_lid = info.needs_lid() && info.lid() != lid;
        info.set_lid(if vport.info.needs_lid() { lid } else { Lid::UNASSIGNED });
        info.set_state(if vport.is_active() { PortState::NoChange } else { PortState::Active });
        info.set_client_reregister(vport.is_active() && !state.configuration.settings.no_clients_rereg);
        (has_other_lid || !vport.is_active()).then_some((vport.index, info))
    });
    wanted.collect()
}

async fn reregister(io: &impl SweepIo, state: &mut SweepState, ports: Vec<PortRef>) {
    let mut writes = BTreeMap::new();
    let get = |_: &SweepState, port, ()| SmpOp::<VirtualizationInfo>::get(port, 0);
    send_to_ports(io, state, once_each(ports), get, |_, port, (), answer| {
        writes.insert(port, vec![*required(answer)?.set_client_reregister(true).set_state_change(false)]);
        Ok(())
    })
    .await;
    send_to_ports(
        io,
        state,
        writes,
        |_, port, info| SmpOp::set(port, 0, info),
        |state, port, _, answer| required(answer).map(|_| _ = state.work[Task::ReregisterVPorts].remove(&port)),
    )
    .await;
}

async fn write_blocks(
    io: &impl SweepIo,
    state: &mut SweepState,
    tables: &PortTables<VPortPKeyBlock>,
    blocks: BTreeMap<PortRef, Vec<BlockRef>>,
) {
    let set = |state: &SweepState, port, at| SmpOp::set(port, VPortPKeyBlock::modifier(state, at), tables.wanted(at));
    send_to_ports(io, state, blocks, set, |state, port, at, answer| {
        let answer = required(answer)?;
        if !answer.reads_as(tables.wanted(at), state, at) {
            return Err(Rejection::of(VPortFault::IgnoresSet(VPortPKeyBlock::ID), &answer));
        }
        state.model.store_block(at, answer);
        // A Set that was sent twice may arrive again after a newer one.
        if io.is_lossy() {
            state.work.recheck(VPortPKeyBlock::ID, at, state.now);
        }
        state.work[Task::CompareVPorts].insert(port);
        Ok(())
    })
    .await;
}

/// Reads the physical ports' P_Keys after the first write to a virtual port. Returns whether one may have changed.
///
/// The write differed from what the virtual port held. If the two ports had one table, the physical port has changed.
async fn check_physical_tables(
    io: &impl SweepIo,
    state: &mut SweepState,
    tables: &PortTables<VPortPKeyBlock>,
    mut trials: BTreeMap<PortRef, Vec<BlockRef>>,
) -> bool {
    let physical = |at: BlockRef| BlockRef { index: BlockIndex(at.vport().1), port: at.port };
    for (&port, blocks) in &mut trials {
        // A write to a block that the physical port lacks cannot have landed there.
        blocks.retain(|at| at.vport().1 < state.pkey_block_count(port));
        state.virtualizations.of(port).has_checked_write = blocks.is_empty();
    }
    let get = |state: &SweepState, port, at| {
        SmpOp::<PKeyBlock>::get(port, <PKeyBlock as Table>::modifier(state, physical(at)))
    };
    let failed = send_to_ports(io, state, trials, get, |state, port, at, answer| {
        let found = required(answer)?;
        let is_unchanged = state.held(physical(at)).is_some_and(|held| found.reads_as(held, state, physical(at)));
        if is_unchanged {
            // A write that has failed shows nothing.
            state.virtualizations.of(port).has_checked_write = state.virtualizations.is_writable(port);
            Ok(())
        } else if found.reads_as(tables.wanted(at).into(), state, physical(at)) {
            Err(Rejection::of(VPortFault::SharedPKeyTable, &found))
        } else {
            Err(Rejection::of(VPortFault::Unanswered(PKeyBlock::ID), &found))
        }
    })
    .await;
    for &port in &failed {
        state.model.forget_table::<PKeyBlock>(port);
        state.mark_stale(port, ReadDepth::Ports);
    }
    !failed.is_empty()
}
