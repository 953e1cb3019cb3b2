//! `check`: what is wrong with the fabric. Each kind of evidence has a file.

mod credit_loops;
mod finding;
mod kept_out;
mod link_errors;
mod missing;
mod other_subnets;
mod partitions;
mod ports;
mod rates;

pub use finding::{Finding, FindingKind, Severity};
pub use other_subnets::SpareLink;
pub use rates::of_links;
use serde::{Deserialize, Serialize};
use weft_fabric::ibnetdiscover;
use weft_subnet::Snapshot;

use crate::operator::naming::Names;
use crate::operator::socket::{Caller, Refusal, Request};

#[derive(Serialize, Deserialize)]
pub struct Check {
    /// For `--expect`, whose file only the client reads.
    #[serde(default)]
    pub wants_topology: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Examined {
    pub nodes: usize,
    pub links: usize,
    pub findings: Vec<Finding>,
    pub topology: Option<String>,
}

impl Request for Check {
    const COMMAND: &'static str = "check";
    type Answer = Examined;

    fn changes_anything(&self) -> bool {
        false
    }

    fn answer(self, caller: &Caller<'_>) -> Result<Examined, Refusal> {
        let subnet = caller.subnet()?;
        let topology = &subnet.topology;
        Ok(Examined {
            nodes: topology.node_count(),
            links: topology.links().count() / 2,
            findings: of_subnet(caller, &subnet, &Names::new(topology))?,
            topology: self.wants_topology.then(|| ibnetdiscover::write(topology)),
        })
    }
}

/// All that a master can find. [`of_links`] is the part that needs only a topology.
pub fn of_subnet(caller: &Caller<'_>, subnet: &Snapshot, names: &Names<'_>) -> Result<Vec<Finding>, Refusal> {
    let (view, mut findings) = (caller.view()?, of_links(names));
    findings.extend(missing::find(subnet, &view.events.lost_cables()));
    findings.extend(kept_out::find(subnet, names));
    findings.extend(view.counters.iter().flat_map(|counters| link_errors::find(&counters.report(), names)));
    findings.extend(ports::find(subnet, names));
    findings.extend(partitions::find(subnet, names));
    caller.progress("Looking for credit loops");
    findings.extend(credit_loops::find(subnet, names));
    caller.progress("Reading the adapters' other ports");
    findings.extend(other_subnets::find(caller, subnet, names)?);
    findings.sort_by_key(Finding::rank);
    Ok(findings)
}
