//! Enables or disables FDR10, a speed that only the vendor-specific ExtendedPortInfo controls.

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::{ExtendedPortInfo, LinkSpeed};

use crate::sweep::model::{BlockRef, SubnetModel};

const ENABLE: u8 = 1;
const DISABLE: u8 = 2;

/// PortInfo shows FDR10 as QDR. A link that has trained to a higher speed would not use FDR10.
pub(crate) fn may_use_fdr10(model: &SubnetModel, settings: &Settings, port: PortRef) -> bool {
    let topology = model.topology();
    [ENABLE, DISABLE].contains(&settings.fdr10)
        && topology.peer(port).is_some()
        && topology.rate(port).speed <= LinkSpeed::Qdr
        && ExtendedPortInfo::exists_on(&topology.node(port.node).info)
}

/// `None` unless the port is known to have the other setting.
pub(crate) fn wanted_fdr10(model: &SubnetModel, settings: &Settings, at: BlockRef) -> Option<ExtendedPortInfo> {
    let enables = settings.fdr10 == ENABLE;
    let mut info: ExtendedPortInfo = model.held(at)?;
    (info.supports_fdr10() && info.enables_fdr10() != enables)
        .then(|| *info.set_state_change_enable(true).set_enables_fdr10(enables))
}
