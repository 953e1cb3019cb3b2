//! Enables or disables FDR10, a speed that only the vendor-specific ExtendedPortInfo controls.

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{ExtendedPortInfo, LinkSpeed};

use crate::Runtime;
use crate::sweep::model::SubnetModel;
use crate::sweep::smp_client::{SmpClient, SmpOp};

const ENABLE: u8 = 1;
const DISABLE: u8 = 2;

/// Covers the ports whose PortInfo is about to be checked. A link works without FDR10, so no failure is recorded.
pub(crate) async fn configure_fdr10(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
    let enables = match client.configuration.settings.fdr10 {
        ENABLE => true,
        DISABLE => false,
        _ => return,
    };
    // PortInfo shows FDR10 as QDR. A link that has trained to a higher speed would not use FDR10, so skip it.
    let may_use_it = |&port: &PortRef| {
        model.topology.peer(port).is_some()
            && model.topology.rate(port).speed <= LinkSpeed::Qdr
            && ExtendedPortInfo::exists_on(&model.topology.node(port.node).info)
    };
    let ports: Vec<PortRef> = model.port_info_due.iter().copied().filter(may_use_it).collect();
    let mut writes = Vec::new();
    let read = |_: &SubnetModel, port: PortRef| SmpOp::get(port, port.number.0.into());
    client
        .send_best_effort(model, &ports, read, |_, port, answer: Result<ExtendedPortInfo, _>| {
            if let Ok(mut info) = answer
                && info.supports_fdr10()
                && info.enables_fdr10() != enables
            {
                writes.push((port, *info.set_state_change_enable(true).set_enables_fdr10(enables)));
            }
        })
        .await;
    let write =
        |_: &SubnetModel, (port, info): (PortRef, ExtendedPortInfo)| SmpOp::set(port, port.number.0.into(), info);
    client
        .send(model, writes, write, |model, (port, _), answer| {
            if answer.is_err() {
                warn!("{} does not take the setting of fdr10", model.topology.name(port));
            }
        })
        .await;
}
