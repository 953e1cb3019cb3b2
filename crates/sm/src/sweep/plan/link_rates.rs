//! Chooses the widths and speeds that a link may train to. A change takes effect the next time the link trains.

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::{CapabilityMask, CapabilityMask2, LinkWidth, PortInfo};

use crate::sweep::model::SubnetModel;

const NO_CHANGE: u8 = 0;
const ALL_WIDTHS: u8 = 255;
const ALL_SPEEDS: u8 = 15;
const ALL_EXTENDED_SPEEDS: u8 = 31;
const NO_EXTENDED_SPEEDS: u8 = PortInfo::NO_EXTENDED_SPEEDS;

pub(super) fn fill_enabled_rates(
    model: &SubnetModel,
    settings: &Settings,
    (port, far): (PortRef, PortRef),
    info: &mut PortInfo,
) {
    let now = model.info(port);
    // As in OpenSM, a value with the 2x bit applies only to ports that support 2x. Older ports keep their setting.
    let end_port = model.info(model.topology().end_port_of(port));
    let has_2x = end_port.capabilities().contains(CapabilityMask::CAPABILITY_MASK2)
        && end_port.capabilities2().contains(CapabilityMask2::WIDTH_2X);
    let widths =
        if has_2x || settings.force_link_width < LinkWidth::X2.code() { settings.force_link_width } else { NO_CHANGE };
    info.set_widths_enabled(code(widths, ALL_WIDTHS, now.widths_enabled(), now.widths_supported()));
    info.set_speeds_enabled(code(settings.force_link_speed, ALL_SPEEDS, now.speeds_enabled(), now.speeds_supported()));

    let capabilities = |port| model.info(model.topology().end_port_of(port)).capabilities();
    if (capabilities(port) & capabilities(far)).contains(CapabilityMask::EXTENDED_SPEEDS) {
        let enabled = now.extended_speeds_enabled();
        info.set_extended_speeds_enabled(match settings.force_link_speed_ext {
            NO_EXTENDED_SPEEDS if [0, NO_EXTENDED_SPEEDS].contains(&enabled) => NO_CHANGE,
            NO_EXTENDED_SPEEDS => NO_EXTENDED_SPEEDS,
            forced => code(forced, ALL_EXTENDED_SPEEDS, enabled, now.extended_speeds_supported()),
        });
    }
}

/// The value for one `Link*Enabled` field. Unsupported bits are masked, or the port would refuse the whole Set.
fn code(forced: u8, all: u8, enabled: u8, supported: u8) -> u8 {
    match forced & supported {
        wanted if wanted == enabled || wanted == 0 || enabled == all && forced == all => NO_CHANGE,
        _ if forced == all => all,
        wanted => wanted,
    }
}
