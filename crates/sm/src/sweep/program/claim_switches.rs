//! Clears PortStateChange on new switches. This first write to a switch waits until no other master can own it.

use weft_fabric::PortRef;
use weft_mad::{PortInfo, PortNum, PortState};

use crate::Runtime;
use crate::sweep::discover::clear_port_state_change;
use crate::sweep::model::SubnetModel;
use crate::sweep::smp_client::{SmpClient, SmpOp};
use crate::sweep_triggers::ReadDepth;

pub(crate) async fn claim_switches(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
    let mut switches = std::mem::take(&mut model.unclaimed);
    // These switches have not been sending traps to us, so only PortStateChange shows a change since they were read.
    for switch in &switches {
        model.mark_stale(switch.port(PortNum::MANAGEMENT), ReadDepth::ChangeBit);
    }
    switches.retain(|&switch| model.topology.node(switch).switch_info.port_state_change());
    clear_port_state_change(client, model, switches.iter().map(|switch| switch.port(PortNum::MANAGEMENT)).collect())
        .await;

    // Clearing the bit hid any change since the ports were read, so read them again. Ports in Init need no read: they
    // are about to be written, and the reply shows their state.
    let ports =
        switches.iter().flat_map(|&switch| model.topology.node(switch).external_ports().map(move |n| switch.port(n)));
    let unwatched: Vec<PortRef> = ports.filter(|&port| model.info(port).state() != PortState::Init).collect();
    client
        .send_required(model, unwatched, SmpOp::get_port_info, |model, port, info: PortInfo| {
            if info.state() != model.info(port).state() {
                model.mark_stale(port, ReadDepth::Ports);
            }
        })
        .await;
}
