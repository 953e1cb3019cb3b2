//! Disables the links of babbling ports. They stay down until an operator enables them.

use tracing::error;
use weft_fabric::PortRef;
use weft_mad::{PhysicalState, PortInfo, PortState};

use crate::Runtime;
use crate::sweep::model::SubnetModel;
use crate::sweep::smp_client::{SmpClient, SmpOp};
use crate::sweep_triggers::ReadDepth;

pub(crate) async fn disable_babbling_ports(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
    model.refresh_paths();
    for babbling_port in std::mem::take(&mut model.babbling) {
        let Some(far) = model.topology.peer(babbling_port) else { continue };
        let name = model.topology.name(babbling_port);
        if [babbling_port, far].contains(&model.own_port) {
            error!(code = "3811", "{name} is babbling, and stays enabled: its link is the SM's own");
            continue;
        }
        // Disable the end that is nearer to the SM. That end can still answer, and can be reached to enable it again.
        let egress_ports = [babbling_port, far].into_iter().filter(|&end| model.is_egress_port(end));
        let Some(egress_port) = egress_ports.min_by_key(|&end| model.distance(end).unwrap_or(u8::MAX)) else {
            continue;
        };
        let disable = |model: &SubnetModel, egress_port: PortRef| {
            let mut info = model.info(egress_port).unchanged();
            SmpOp::set_port_info(
                model,
                egress_port,
                *info.set_state(PortState::Down).set_physical_state(PhysicalState::Disabled),
            )
        };
        client
            .send(model, [egress_port], disable, |model, egress_port, answer: Result<PortInfo, _>| {
                let egress_name = model.topology.name(egress_port);
                match answer {
                    Ok(_) => {
                        error!(
                            code = "8111",
                            "Disabled {egress_name}, since {name} is babbling. ibportstate enables it"
                        )
                    }
                    Err(_) => error!(code = "3811", "{name} is babbling, and {egress_name} could not be disabled"),
                }
                model.mark_stale(egress_port, ReadDepth::Ports);
            })
            .await;
    }
}
