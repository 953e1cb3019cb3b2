//! `weft job`: the rails of some hosts, the ISLs between them, and the faults on those paths.

mod loads;
mod rails;
mod scope;

use loads::Loads;
use rails::Rails;
use scope::Scope;
use weft_api::commands::job::JobReport;
use weft_api::finding::Finding;
use weft_api::protocol::{Refusal, RefusalKind};
use weft_subnet::Snapshot;
use weft_text::hostlist;

use crate::check::{self, Evidence};
use crate::naming::hosts::Hosts;

pub fn report(subnet: &Snapshot, evidence: &Evidence, list: &str) -> Result<JobReport, Refusal> {
    let wanted = hostlist::expand(list).map_err(|cause| RefusalKind::BadRequest.because(cause))?;
    let names = evidence.cabling.names();
    // Missing HCAs count too. The nodes that are present have the same IDs in both topologies.
    let whole = evidence.cabling.whole();
    let all_hosts = Hosts::new(&whole);
    let (known, unknown_hosts): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|it| all_hosts.ports_of(it).is_some());
    if known.is_empty() {
        let unknown = names.find(&unknown_hosts[0]).err().map(Refusal::from);
        return Err(
            unknown.unwrap_or(RefusalKind::BadName.because(format_args!("{:?} is no host name", unknown_hosts[0])))
        );
    }
    let hosts = Vec::from_iter(known.iter().filter_map(|host| Some((host.as_str(), all_hosts.ports_of(host)?))));

    let rails = Rails::new(&whole, &subnet.topology, &hosts);
    let loads = Loads::new(subnet, rails.ports());
    let host_ports = Vec::from_iter(hosts.iter().flat_map(|(_, ports)| ports.iter().copied()));
    let scope = Scope::new(&whole, &subnet.topology, &host_ports, &Vec::from_iter(loads.used()));
    let mut findings = check::of_subnet(subnet, evidence);
    findings.retain(|finding| scope.includes(finding));
    findings.extend(rails.slow_ports(&names, &findings));
    findings.sort_by_key(Finding::rank);
    Ok(JobReport {
        host_count: hosts.len(),
        rails: rails.describe(&names),
        stages: loads.stages(subnet),
        shared_links: loads.busiest(&names),
        has_counters: evidence.counters.is_some(),
        findings,
        unknown_hosts,
    })
}
