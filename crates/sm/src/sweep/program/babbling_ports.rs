//! Disables the links of babbling ports. They stay down until an operator enables them.

use tracing::error;
use weft_fabric::PortRef;
use weft_mad::{PhysicalState, PortInfo};

use super::disabled_ports::set_physical_state;
use super::{Outcome, Run};
use crate::sweep::smp_client::SweepIo;
use crate::sweep::state::{SweepState, Task};
use crate::sweep_triggers::ReadDepth;

impl<Io: SweepIo> Run<'_, Io> {
    pub(super) async fn disable_babbling_ports(&mut self) -> Outcome {
        let Run { io, state, .. } = self;
        state.refresh_paths();
        for babbling_port in state.work.take(Task::Disable) {
            let Some(far) = state.topology().peer(babbling_port) else { continue };
            let name = state.topology().name(babbling_port);
            if [babbling_port, far].contains(&state.own_port()) {
                error!(code = "3811", "{name} is babbling, and stays enabled: its link is the SM's own");
                continue;
            }
            // Disable the end that is nearer to the SM. That end can still answer, and can be reached to enable it again.
            let egress_ports = [babbling_port, far].into_iter().filter(|&end| state.is_egress_port(end));
            let Some(egress_port) = egress_ports.min_by_key(|&end| state.distance(end).unwrap_or(u8::MAX)) else {
                continue;
            };
            let disable = |state: &SweepState, port: PortRef| set_physical_state(state, port, PhysicalState::Disabled);
            io.send(state, [egress_port], disable, |state, egress_port, answer: Result<PortInfo, _>| {
                let egress_name = state.topology().name(egress_port);
                match answer {
                    Ok(_) => {
                        error!(
                            code = "8111",
                            "Disabled {egress_name}, since {name} is babbling. `weft port enable` enables it"
                        )
                    }
                    Err(_) => error!(code = "3811", "{name} is babbling, and {egress_name} could not be disabled"),
                }
                state.mark_stale(egress_port, ReadDepth::Ports);
            })
            .await;
        }
        Outcome::DONE
    }
}
