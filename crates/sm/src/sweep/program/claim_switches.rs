//! Clears PortStateChange on new switches. This first write to a switch waits until no other master can own it.

use weft_fabric::PortRef;
use weft_mad::{PortInfo, PortState};

use super::{Outcome, Run};
use crate::sweep::discover::clear_port_state_change;
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::Task;
use crate::sweep_triggers::ReadDepth;

impl<Io: SweepIo> Run<'_, Io> {
    pub(super) async fn claim_switches(&mut self) -> Outcome {
        let Run { io, state, .. } = self;
        let mut switches = state.work.take(Task::Claim);
        // These switches have not been sending traps to us, so only PortStateChange shows a change since they were read.
        for &switch in &switches {
            state.mark_stale(switch, ReadDepth::ChangeBit);
        }
        switches.retain(|&switch| {
            state.is_managed(switch) && state.topology().node(switch.node).switch_info.port_state_change()
        });
        clear_port_state_change(*io, state, switches.iter().copied().collect()).await;

        // Clearing the bit hid any change since the ports were read, so read them again. Ports in Init need no read: they
        // are about to be written, and the reply shows their state.
        let ports = switches
            .iter()
            .flat_map(|&switch| state.topology().node(switch.node).external_ports().map(move |n| switch.node.port(n)));
        let unwatched: Vec<PortRef> = ports.filter(|&port| state.info(port).state() != PortState::Init).collect();
        io.send_required(state, unwatched, SmpOp::get_port_info, |state, port, info: PortInfo| {
            if info.state() != state.info(port).state() {
                state.mark_stale(port, ReadDepth::Ports);
            }
        })
        .await;
        Outcome::DONE
    }
}
