//! `check`: what is wrong with the fabric. Each kind of evidence has a file.

mod balance;
mod credit_loops;
mod excluded;
mod link_errors;
mod missing;
mod other_subnets;
mod partitions;
mod ports;
mod rates;

use std::sync::Arc;

pub use other_subnets::SpareLink;
pub use rates::of_links;
use weft_api::finding::Finding;
use weft_mad::{Gid, Guid};
use weft_perfmgr::CounterReport;
use weft_sm::sweep_query::SparePortReport;
use weft_subnet::Snapshot;

use crate::events::lost::LostCable;
use crate::naming::Names;

/// What a master knows besides its snapshot.
pub struct Evidence {
    pub lost_cables: Vec<Arc<LostCable>>,
    /// `None` without `perfmgr`.
    pub counters: Option<Arc<CounterReport>>,
    /// The HCAs' ports that have no link into this subnet.
    pub spare_ports: SparePortReport,
    /// GIDs that no port here has had, each with the port GUID of the host that last asked for a path to it.
    pub unknown_gids: Vec<(Gid, Guid)>,
}

/// All that a master can find, the most severe first. [`of_links`] is the part that needs only a topology.
pub fn of_subnet(subnet: &Snapshot, evidence: Evidence) -> Vec<Finding> {
    let names = &Names::new(&subnet.topology);
    let mut findings = of_links(names);
    findings.extend(missing::find(subnet, &evidence.lost_cables));
    findings.extend(excluded::find(subnet, names));
    if let Some(report) = &evidence.counters {
        findings.extend(link_errors::find(report, names));
    }
    findings.extend(ports::find(subnet, names));
    findings.extend(partitions::find(subnet, names));
    findings.extend(credit_loops::find(subnet, names));
    findings.extend(balance::find(subnet));
    findings.extend(other_subnets::find(subnet, names, evidence.spare_ports, &evidence.unknown_gids));
    findings.sort_by_key(Finding::rank);
    findings
}
