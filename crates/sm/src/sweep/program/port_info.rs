//! The stages that write PortInfo. `activate_ports.rs` raises the port state.

use std::collections::BTreeMap;

use tracing::{info, warn};
use weft_fabric::PortRef;
use weft_mad::{AttributeId, Key, PortInfo, PortState};
use weft_subnet::FailureCause;
use weft_text::counted;

use super::{Outcome, Run};
use crate::dispatch::Failure;
use crate::keys::KeyScheme;
use crate::sweep::model::{BlockIndex, BlockRef};
use crate::sweep::plan::{WantedPortInfo, address};
use crate::sweep::remote_sms::own_port_status;
use crate::sweep::smp_client::{Effect, SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Target, Task};

/// Whether the SA can answer the hosts that these writes make ask.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SaIs {
    NotReady,
    Ready,
}

impl<Io: SweepIo> Run<'_, Io> {
    /// Leaves for later what makes a running host register again, unless the SA can answer from inherited routes.
    pub(super) async fn write_port_info(&mut self) -> Outcome {
        if self.programmer.plan.routes.is_inherited() {
            self.publish();
            self.write_ports(SaIs::Ready).await;
        } else {
            self.write_ports(SaIs::NotReady).await;
        }
        Outcome::DONE
    }

    pub(super) async fn write_running_port_info(&mut self) -> Outcome {
        if self.programmer.plan.routes.is_decided() {
            self.write_ports(SaIs::Ready).await;
        }
        Outcome::DONE
    }

    async fn write_ports(&mut self, sa: SaIs) {
        let Run { io, state, programmer, configuration } = self;
        let plan = &mut programmer.plan;
        for port in plan.port_info.update_sls(state, &plan.lids, &plan.routes, configuration) {
            state.work[Task::ComparePortInfo].insert(port);
            // Only ClientReregister makes a running host notice the new SL.
            if state.info(port).state() == PortState::Active {
                state.work[Task::Reregister].insert(port);
            }
        }
        if state.work[Task::ComparePortInfo].is_empty() || plan.lids.of_port(state, state.own_port()).is_none() {
            return;
        }
        let wanted = WantedPortInfo { plan: &plan.port_info, lids: &plan.lids, pkeys: &plan.pkeys, configuration };
        // Each port is listed with whether it gets ClientReregister.
        let mut writes: BTreeMap<_, Vec<(PortRef, bool)>> = BTreeMap::new();
        for port in state.work.take(Task::ComparePortInfo) {
            if !state.is_in_use(port) {
                continue;
            }
            let mut info = wanted.port_info(state, port);
            let is_restart = info.state() == PortState::Down;
            let must_reregister = is_restart || state.work[Task::Reregister].contains(&port);
            let is_routed = || plan.lids.of_port(state, port).is_none_or(|lids| !plan.routes.is_waiting(lids));
            let has_to_wait =
                must_reregister && !is_restart && is_running(state, port) && (sa == SaIs::NotReady || !is_routed());
            let takes_reregister = must_reregister && state.is_end_port(port) && wanted.takes_reregister(state, port);
            info.set_client_reregister(takes_reregister && !has_to_wait);
            // Traps and the other SMs must find us at once, and routes lead only to the LID that is planned.
            let cannot_wait = state.is_switch(port) || state.has_sm(port) || info.lid() != state.info(port).lid();
            let differs = WantedPortInfo::differs(state, port, &info);
            if differs && (!has_to_wait || cannot_wait) && state.is_managed(port) {
                // The SM's own port comes first, since a port that learns our LID may use it at once.
                writes
                    .entry((port != state.own_port(), !state.is_end_port(port)))
                    .or_default()
                    .push((port, info.client_reregister()));
            }
            if differs || takes_reregister {
                state.work[Task::ComparePortInfo].insert(port);
            }
        }
        report_key_changes(state, writes.values().flatten().map(|&(port, _)| port));
        let own_guid = state.cable_end(state.own_port()).guid;
        io.notify(Effect::StoreMKey(own_guid, KeyScheme::new(&configuration.settings).key_of(own_guid)));

        let mut restarts = Vec::new();
        for ports in writes.into_values() {
            let info = |state: &SweepState, (port, reregisters)| {
                *wanted.port_info(state, port).set_client_reregister(reregisters)
            };
            let write =
                |state: &SweepState, item: (PortRef, bool)| SmpOp::set_port_info(state, item.0, info(state, item));
            io.send(state, ports.iter().copied(), write, |state, item @ (port, _), answer| {
                let written = info(state, item);
                // The answer to a restart may be lost with the link.
                if written.state() == PortState::Down
                    && matches!(answer, Ok(_) | Err(Failure::NoAnswer | Failure::Refused(_)))
                {
                    if state.info(port).state() == PortState::Active {
                        info!("Restarting the link of {} for a new MTU or number of VLs", state.topology().name(port));
                    }
                    state.work[Task::Reregister].insert(port);
                    restarts.push((port, written, answer != Err(Failure::NoAnswer)));
                }
                let takes_reregister = state.is_end_port(port) && wanted.takes_reregister(state, port);
                match answer {
                    Ok(reply) => note_reply(*io, state, port, (&written, reply), takes_reregister),
                    Err(failure) => state.handle_smp_failure(Target::Node(port), AttributeId::PortInfo, failure),
                }
            })
            .await;
            // A Set that was sent twice may arrive again after a newer one.
            if io.is_lossy() {
                for &(port, _) in &ports {
                    state.work.recheck(AttributeId::PortInfo, BlockRef { index: BlockIndex(0), port }, state.now);
                }
            }
        }
        for (port, written, was_answered) in restarts {
            plan.port_info.note_restart(state.topology().port(port).guid, &written, was_answered);
            for end in [Some(port), state.topology().peer(port)].into_iter().flatten() {
                let info = *state.info(end).clone().set_state(PortState::Init);
                state.model.store_info(end, info);
                state.model.forget_link_tables(end);
            }
        }
    }
}

/// Whether the port has a host that is using the subnet.
fn is_running(state: &SweepState, port: PortRef) -> bool {
    state.info(port).state() == PortState::Active && (!state.is_switch(port) || state.is_enhanced_port0(port))
}

fn note_reply(
    io: &impl SweepIo,
    state: &mut SweepState,
    port: PortRef,
    (written, reply): (&PortInfo, PortInfo),
    takes_reregister: bool,
) {
    state.work[Task::ComparePortInfo].remove(&port);
    state.store_info(port, reply);
    if !state.is_end_port(port) {
        return;
    }
    if address(state.info(port)) != address(written) {
        state.work[Task::ComparePortInfo].insert(port);
        return state.record_node_failure(port, FailureCause::IgnoresSet(AttributeId::PortInfo));
    }
    if port == state.own_port() {
        io.notify(Effect::SetOwnPort(own_port_status(state, state.info(port))));
    }
    // A port that lacks ClientReregister gets it later, if its driver turns that on.
    if written.client_reregister() || state.configuration.settings.no_clients_rereg {
        state.work[Task::Reregister].remove(&port);
    } else if takes_reregister && state.work[Task::Reregister].contains(&port) {
        state.work[Task::ComparePortInfo].insert(port);
    }
}

fn report_key_changes(state: &SweepState, ports: impl Iterator<Item = PortRef>) {
    let has_other_key = |&port: &PortRef| {
        state.is_end_port(port) && ![Key::NONE, state.protection_of(port).key].contains(&state.info(port).m_key())
    };
    match ports.filter(has_other_key).count() {
        0 => {}
        count if state.configuration.settings.m_key() == Key::NONE => {
            warn!(target: "system", "Removing the M_Key from {}, since m_key is 0", counted(count, "port"));
        }
        count => info!("Changing the M_Key of {}", counted(count, "port")),
    }
}
