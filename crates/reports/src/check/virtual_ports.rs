//! Virtual ports that are not in use.

use weft_api::finding::{Finding, FindingKind};
use weft_subnet::Snapshot;

use super::grouped;
use crate::naming::Names;

pub(super) fn find(subnet: &Snapshot, names: &Names<'_>) -> Vec<Finding> {
    grouped(FindingKind::VirtualPort, names, subnet.vport_faults.iter().map(|&(port, fault)| (fault.to_string(), port)))
}
