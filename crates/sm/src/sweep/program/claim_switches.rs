//! The first write to a switch, now that it is known to have no other master: clearing PortStateChange.

use weft_fabric::PortRef;
use weft_mad::{PortInfo, PortNum, PortState};

use crate::Host;
use crate::agenda::Look;
use crate::sweep::model::Known;
use crate::sweep::discover::clear_port_state_change;
use crate::sweep::smp_client::Wire;

pub async fn claim_switches(wire: &Wire<'_, impl Host>, known: &mut Known) {
    let mut switches = std::mem::take(&mut known.unclaimed);
    // Their traps have not been coming to us, so a change since they were read shows only in PortStateChange.
    switches.iter().for_each(|switch| known.look(switch.port(PortNum::MANAGEMENT), Look::Glance));
    switches.retain(|&switch| known.topology.node(switch).switch_info.port_state_change());
    clear_port_state_change(wire, known, switches.iter().map(|switch| switch.port(PortNum::MANAGEMENT)).collect())
        .await;

    // That erased any change since the ports were read. Ports in Init are about to be written, which shows their state.
    let ports =
        switches.iter().flat_map(|&switch| known.topology.node(switch).external_ports().map(move |n| switch.port(n)));
    let unwatched: Vec<PortRef> = ports.filter(|&port| known.info(port).state() != PortState::Init).collect();
    wire.demand(known, unwatched, Known::get_port_info, |known, port, info: PortInfo| {
        if info.state() != known.info(port).state() {
            known.look(port, Look::Ports);
        }
    })
    .await;
}
