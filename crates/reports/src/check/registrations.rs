//! Finds what the SA has refused to register for hosts, and the groups that it could not create.

use weft_api::finding::{Finding, FindingKind};
use weft_mad::Gid;
use weft_sa::RefusedRegistration;
use weft_text::{counted, listed};

use super::{MOST_LISTED, grouped};
use crate::naming::Names;

pub(super) fn find(refused: &[RefusedRegistration], without_mlid: &[Gid], names: &Names<'_>) -> Vec<Finding> {
    let endpoints = names.topology.endpoints().filter(|_| !refused.is_empty());
    let by_guid = std::collections::BTreeMap::from_iter(endpoints.map(|it| (it.guid, it.port)));
    let refusals = refused.iter().filter_map(|RefusedRegistration { port, mgid, cause, .. }| {
        let request = mgid.map_or("a registration".into(), |mgid| format!("the join to {mgid}"));
        Some((format!("the SA has refused {request}: {cause}"), *by_guid.get(port)?))
    });
    let mut findings = grouped(FindingKind::SaRefusal, names, refusals);
    if !without_mlid.is_empty() {
        let groups = counted(without_mlid.len(), "group");
        let message =
            format!("no MLID is free for {groups} of the partition file: {}", listed(without_mlid, MOST_LISTED));
        findings.push(FindingKind::Partition.warning(message, []));
    }
    findings
}
