//! Disables the links of babbling ports. They stay down until an operator enables them.

use tracing::error;
use weft_fabric::PortRef;
use weft_mad::{PhysicalState, PortInfo, PortState};

use crate::Host;
use crate::agenda::Look;
use crate::sweep::model::Known;
use crate::sweep::smp_client::Wire;

pub async fn disable_babblers(wire: &Wire<'_, impl Host>, known: &mut Known) {
    known.refresh_paths();
    for babbler in std::mem::take(&mut known.babbling) {
        let Some(far) = known.topology.peer(babbler) else { continue };
        let name = known.topology.name(babbler);
        if [babbler, far].contains(&known.root) {
            error!(code = "3811", "{name} is babbling, and stays enabled: its link is the manager's own");
            continue;
        }
        // At the nearer end, which can still answer, and can be reached to enable it again.
        let gates = [babbler, far].into_iter().filter(|&end| known.is_gate(end));
        let Some(gate) = gates.min_by_key(|&end| known.distance(end).unwrap_or(u8::MAX)) else { continue };
        let disable = |known: &Known, gate: PortRef| {
            let mut info = known.info(gate).unchanged();
            known.set_port_info(gate, *info.set_state(PortState::Down).set_physical_state(PhysicalState::Disabled))
        };
        wire.exchange(known, [gate], disable, |known, gate, answer: Result<PortInfo, _>| {
            let gate_name = known.topology.name(gate);
            match answer {
                Ok(_) => {
                    error!(code = "8111", "Disabled {gate_name}, since {name} is babbling. ibportstate enables it")
                }
                Err(_) => error!(code = "3811", "{name} is babbling, and {gate_name} could not be disabled"),
            }
            known.look(gate, Look::Ports);
        })
        .await;
    }
}
