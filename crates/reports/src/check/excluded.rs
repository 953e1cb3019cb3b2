//! Finds ISLs that are held down, and ISLs that carry traffic despite a drain. A drain that works is no fault.

use weft_api::finding::{Finding, FindingKind};
use weft_subnet::Snapshot;
use weft_subnet::excluded::{ExclusionReason, HoldDownCause, IslUsage, find_switch_port};

use crate::naming::Names;

pub(super) fn find(subnet: &Snapshot, names: &Names<'_>) -> impl Iterator<Item = Finding> {
    subnet.excluded_links.isls.iter().filter_map(|isl| {
        let kind = match (isl.reason, isl.usage) {
            (ExclusionReason::HeldDown(HoldDownCause::Flapping), _) => FindingKind::FlappingLink,
            (ExclusionReason::HeldDown(HoldDownCause::LinkErrors), _) => FindingKind::LinkErrors,
            (ExclusionReason::Drained | ExclusionReason::SwitchDrained, IslUsage::Hosts) => FindingKind::DrainedInUse,
            _ => return None,
        };
        let [one, other] = isl.ends.map(|end| find_switch_port(&subnet.topology, end).map(|port| names.port(port)));
        let ends = [one?, other?];
        Some(kind.warning(format!("{} <-> {} is {isl}", ends[0], ends[1]), ends))
    })
}
