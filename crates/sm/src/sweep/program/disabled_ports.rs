//! Disables and enables switch ports as the operator has ordered.

use tracing::{info, warn};
use weft_fabric::PortRef;
use weft_mad::{PhysicalState, PortInfo, PortState};

use super::{Outcome, Run};
use crate::dispatch::Failure;
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Task};
use crate::sweep_triggers::ReadDepth;

/// The Set that takes a port's link down, and leaves the port in this physical state.
pub(super) fn set_physical_state(state: &SweepState, port: PortRef, physical: PhysicalState) -> SmpOp<PortInfo> {
    let mut info = state.info(port).unchanged();
    SmpOp::set_port_info(state, port, *info.set_state(PortState::Down).set_physical_state(physical))
}

impl<Io: SweepIo> Run<'_, Io> {
    pub(super) async fn disable_and_enable_ports(&mut self) -> Outcome {
        let Run { io, state, .. } = self;
        let to_disable = state.take_ports_to_disable().into_iter().map(|port| (port, PhysicalState::Disabled));
        let to_enable = state.work.take(Task::Enable).into_iter().map(|port| (port, PhysicalState::Polling));
        let changes = Vec::from_iter(to_disable.chain(to_enable));
        if changes.is_empty() {
            return Outcome::DONE;
        }
        state.refresh_paths();
        let mut unlinked = Vec::new();
        let write = |state: &SweepState, (port, physical)| set_physical_state(state, port, physical);
        io.send(state, changes, write, |state, (port, physical), answer| {
            let name = state.topology().name(port);
            let (done, verb) =
                if physical == PhysicalState::Disabled { ("Disabled", "disable") } else { ("Enabled", "enable") };
            match answer {
                Ok(_) => {
                    info!("{done} {name}");
                    unlinked.push(port);
                }
                // The answer may have been lost with the link. The next pass reads what has happened.
                Err(Failure::NoAnswer) => {}
                Err(_) => warn!("Could not {verb} {name}"),
            }
            state.mark_stale(port, ReadDepth::Ports);
        })
        .await;
        // The stages that follow must not wait for a node behind such a port.
        for port in unlinked {
            state.store_info(port, *state.info(port).clone().set_state(PortState::Down));
            state.remove_link(port);
        }
        state.prune();
        Outcome::AGAIN
    }
}
