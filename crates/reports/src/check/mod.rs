//! `check`: what is wrong with the fabric. Each kind of evidence has a file.

mod balance;
mod counters;
mod credit_loops;
mod excluded;
mod missing;
mod other_subnets;
mod partitions;
mod ports;
mod rates;
mod registrations;
mod security;
mod tables;
mod virtual_ports;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use credit_loops::of_flaw;
pub use missing::of_own_port;
pub use other_subnets::{SpareLink, has_spare_ports};
pub use ports::is_disabled;
pub(crate) use rates::of_links;
pub use security::of_security;
use weft_api::finding::{Finding, FindingKind};
use weft_fabric::PortRef;
use weft_mad::{Gid, Guid, Lid, PortNum};
use weft_perfmgr::CounterReport;
use weft_sa::RefusedRegistration;
use weft_sm::sweep_query::SparePortReport;
use weft_subnet::Snapshot;
use weft_text::{listed, natural_key};

use crate::cabling::Cabling;
use crate::naming::Names;

/// The most ports or groups that a message names.
const MOST_LISTED: usize = 4;

/// What a master knows besides its snapshot.
#[derive(Default)]
pub struct Evidence {
    /// As of the snapshot.
    pub cabling: Cabling,
    /// `None` without `perfmgr`.
    pub counters: Option<Arc<CounterReport>>,
    /// The HCAs' ports that have no link into this subnet.
    pub spare_ports: SparePortReport,
    /// GIDs that no port here has had, each with the port GUID of the host that last asked for a path to it.
    pub unknown_gids: Vec<(Gid, Guid)>,
    /// The ports that keep sending traps about link errors, each by the LID of its node.
    pub unhealthy_ports: Vec<(Lid, PortNum)>,
    pub refused_registrations: Vec<RefusedRegistration>,
    pub groups_without_mlid: Vec<Gid>,
}

/// All that a master can find, the most severe first.
pub fn of_subnet(subnet: &Snapshot, evidence: &Evidence) -> Vec<Finding> {
    let names = &evidence.cabling.names();
    let lost = evidence.cabling.lost();
    let mut findings = of_links(names);
    findings.extend(missing::find(subnet, &lost.all()));
    findings.extend(excluded::find(subnet, names));
    if let Some(report) = &evidence.counters {
        findings.extend(counters::find(report, subnet, names));
    }
    findings.extend(counters::of_traps(&evidence.unhealthy_ports, subnet, names));
    findings.extend(ports::find(subnet, names, lost));
    findings.extend(partitions::find(subnet, names));
    findings.extend(tables::find(subnet, names));
    findings.extend(virtual_ports::find(subnet, names));
    findings.extend(registrations::find(&evidence.refused_registrations, &evidence.groups_without_mlid, names));
    findings.extend(credit_loops::find(subnet, names));
    findings.extend(balance::find(subnet));
    findings.extend(other_subnets::find(subnet, names, &evidence.spare_ports, &evidence.unknown_gids));
    findings.sort_by_key(Finding::rank);
    findings
}

/// One warning for each cause, with all the ports that have it.
fn grouped(kind: FindingKind, names: &Names<'_>, faults: impl Iterator<Item = (String, PortRef)>) -> Vec<Finding> {
    let mut by_cause: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (cause, port) in faults {
        by_cause.entry(cause).or_default().push(names.port(port));
    }
    let findings = by_cause.into_iter().map(|(cause, mut ports)| {
        ports.sort_by_cached_key(|port| natural_key(&port.to_string()));
        kind.warning(format!("at {}, {cause}", listed(&ports, MOST_LISTED)), ports)
    });
    findings.collect()
}
