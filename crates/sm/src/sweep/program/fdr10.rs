//! Enables or disables FDR10, a speed that only a vendor's attribute controls.

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{ExtendedPortInfo, LinkSpeed};

use crate::Host;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Wire};

const ENABLE: u8 = 1;
const DISABLE: u8 = 2;

/// For the ports whose parameters are about to be checked. A link works without it, so nobody is blamed.
pub async fn configure_fdr10(wire: &Wire<'_, impl Host>, known: &mut Known) {
    let enables = match wire.configuration.settings.fdr10 {
        ENABLE => true,
        DISABLE => false,
        _ => return,
    };
    // PortInfo shows FDR10 as QDR. A link that has trained to more would not use it, and is spared the SMP.
    let may_use_it = |&port: &PortRef| {
        known.topology.peer(port).is_some()
            && known.topology.rate(port).speed <= LinkSpeed::Qdr
            && ExtendedPortInfo::exists_on(&known.topology.node(port.node).info)
    };
    let ports: Vec<PortRef> = known.unconfigured.iter().copied().filter(may_use_it).collect();
    let mut writes = Vec::new();
    let read = |_: &Known, port: PortRef| Query::get(port, port.number.0.into());
    wire.sample(known, &ports, read, |_, port, answer: Result<ExtendedPortInfo, _>| {
        let wrong = answer.ok().filter(|info| info.supports_fdr10() && info.enables_fdr10() != enables);
        writes.extend(wrong.map(|mut info| (port, *info.set_state_change_enable(true).set_enables_fdr10(enables))));
    })
    .await;
    let write = |_: &Known, (port, info): (PortRef, ExtendedPortInfo)| Query::set(port, port.number.0.into(), info);
    wire.exchange(known, writes, write, |known, (port, _), answer| {
        if answer.is_err() {
            warn!("{} does not take the setting of fdr10", known.topology.name(port));
        }
    })
    .await;
}
