//! The commands that only read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weft_api::commands::check::{CheckRequest, CheckResult, SecurityCheckRequest};
use weft_api::commands::counters::CountersRequest;
use weft_api::commands::groups::GroupsRequest;
use weft_api::commands::job::JobRequest;
use weft_api::commands::links::LinksRequest;
use weft_api::commands::map::MapRequest;
use weft_api::commands::metrics::{MetricsRequest, MetricsTextRequest};
use weft_api::commands::nodes::NodesRequest;
use weft_api::commands::partitions::PartitionsRequest;
use weft_api::commands::path::PathRequest;
use weft_api::commands::status::StatusRequest;
use weft_api::commands::topology::{TopologyFile, TopologyFormat, TopologyRequest};
use weft_api::degradation::DegradationKind;
use weft_api::finding::Finding;
use weft_api::protocol::{Refusal, RefusalKind};
use weft_fabric::ibnetdiscover;
use weft_perfmgr::CounterReport;
use weft_reports::slurm::SlurmTree;
use weft_reports::status::report::status_report;
use weft_reports::{check, job, listings, map, metrics, path};
use weft_sm::sweep_query::{QueryCallback, SparePortReport};
use weft_subnet::Snapshot;

use super::Command;
use crate::servers::socket::caller::Caller;

const FIRST_READING_TIMEOUT: Duration = Duration::from_secs(30);

const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl Command for StatusRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let view = caller.view()?;
        let inputs = if self.skips_findings { view.inputs() } else { view.inputs_with_findings() };
        let mut report = status_report(&inputs);
        // The cause of a refused reload may quote a file that other users cannot read.
        if let Some(cause) = inputs.daemon.reloads.refusal.as_ref().filter(|_| caller.is_owner()) {
            let refusals = report.degraded.iter_mut().filter(|it| it.kind == DegradationKind::ReloadRefused);
            for it in refusals {
                it.message += &format!(": {cause}");
            }
        }
        Ok(report)
    }
}

impl Command for MetricsTextRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        Ok(MetricsRequest {}.answer(caller)?.to_string())
    }
}

impl Command for MetricsRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        Ok(metrics::collect(&caller.view()?.inputs_for_metrics()))
    }
}

impl Command for NodesRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        listings::nodes::list(&*caller.subnet()?, &self)
    }
}

impl Command for LinksRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        listings::links::list(&*caller.subnet()?, &self)
    }
}

impl Command for PartitionsRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        listings::partitions::list(&*caller.subnet()?, &self)
    }
}

impl Command for GroupsRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        listings::groups::list(&caller.subnet()?.topology, caller.subnet_admin()?.groups(), &self)
    }
}

impl Command for TopologyRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let subnet = caller.subnet()?;
        if self.format != TopologyFormat::Ibnetdiscover {
            let tree = SlurmTree::new(&caller.view()?.events.cabling_of(&subnet).whole());
            if tree.is_empty() {
                return Err(RefusalKind::Refused.because("no HCA on a switch has a host name in its description"));
            }
            let text = if self.format == TopologyFormat::Slurm { Ok(tree.to_conf()) } else { tree.to_yaml() };
            return text.map(|text| TopologyFile { text }).map_err(|cause| RefusalKind::Unavailable.because(cause));
        }
        let node = subnet.topology.node(subnet.sm_port.node);
        let port = subnet.topology.port(subnet.sm_port);
        let origin = format!("# Initiated from node {:016x} port {:016x}", node.guid().0, port.guid.0);
        Ok(TopologyFile { text: format!("#\n{origin}\n\n{}", ibnetdiscover::write(&subnet.topology)) })
    }
}

impl Command for CountersRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let view = caller.view()?;
        let off = || RefusalKind::Unavailable.because("the daemon reads no counters; start it with --perfmgr");
        let counters = view.counters.as_ref().ok_or_else(off)?;
        let (subnet, report) = await_report(caller, counters)?;
        let interval = view.state.configuration.settings.perfmgr_sweep_time_s;
        listings::counters::list(&subnet.topology, &report, interval, counters.now(), &self)
    }
}

impl Command for PathRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let subnet = caller.subnet()?;
        let subnet_admin = caller.subnet_admin()?;
        let view = caller.view()?;
        let spare_ports = || Ok(read_spare_ports(caller)?.ports);
        let cabling = view.events.cabling_of(&subnet);
        path::find(&subnet, &cabling, &subnet_admin, view.current_counters().as_deref(), &spare_ports, &self)
    }
}

impl Command for JobRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let subnet = caller.subnet()?;
        job::report(&subnet, &caller.view()?.evidence(&subnet, SparePortReport::default()), &self.hostlist)
    }
}

impl Command for CheckRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let view = caller.view()?;
        let subnet = match (caller.subnet(), view.own_port_finding()) {
            (Err(_), Some(finding)) => {
                return Ok(CheckResult {
                    nodes: 1,
                    links: 0,
                    findings: vec![finding],
                    topology: None,
                    lacks_counters: false,
                });
            }
            (subnet, _) => subnet?,
        };
        let topology = &subnet.topology;
        Ok(CheckResult {
            nodes: topology.node_count(),
            links: topology.links().count() / 2,
            findings: findings(caller, &subnet)?,
            topology: self.wants_topology.then(|| ibnetdiscover::write(topology)),
            lacks_counters: view.counters.is_some() && view.observer.snapshot().is_none(),
        })
    }
}

impl Command for SecurityCheckRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let subnet = caller.subnet()?;
        Ok(CheckResult {
            nodes: subnet.topology.node_count(),
            links: subnet.topology.links().count() / 2,
            findings: check::of_security(&subnet, &caller.view()?.configuration_in_force().settings),
            topology: None,
            lacks_counters: false,
        })
    }
}

impl Command for MapRequest {
    fn answer(self, caller: &Caller<'_>) -> Result<Self::Answer, Refusal> {
        let subnet = caller.subnet()?;
        let findings = findings(caller, &subnet)?;
        caller.progress("Counting the routes on each ISL");
        let view = caller.view()?;
        let verdict = view.observer.observe().and_then(|seen| seen.overview.routing).unwrap_or_default();
        Ok(map::of_subnet(&subnet, &view.events.cabling_of(&subnet), verdict.failures, findings))
    }
}

fn findings(caller: &Caller<'_>, subnet: &Snapshot) -> Result<Vec<Finding>, Refusal> {
    let evidence = caller.view()?.evidence(subnet, read_spare_ports(caller)?);
    caller.progress("Looking for credit loops");
    Ok(check::of_subnet(subnet, &evidence))
}

fn read_spare_ports(caller: &Caller<'_>) -> Result<SparePortReport, Refusal> {
    // Only a master's sweep reads them.
    if caller.view()?.observer.replicated_snapshot().is_some() {
        return Ok(SparePortReport::default());
    }
    caller.progress("Reading the HCAs' other ports");
    caller.await_sweep(|observer, QueryCallback(take)| observer.read_spare_ports(take))
}

fn await_report(
    caller: &Caller<'_>,
    counters: &crate::session::counters::CounterReader,
) -> Result<(Arc<Snapshot>, Arc<CounterReport>), Refusal> {
    let began = Instant::now();
    loop {
        let subnet = caller.managed_subnet()?;
        let report = counters.report();
        if report.round > 0 {
            return Ok((subnet, report));
        }
        if began.elapsed() > FIRST_READING_TIMEOUT || caller.has_hung_up() {
            return Err(RefusalKind::Unavailable.because("the daemon has not read the counters yet; see its log"));
        }
        caller.progress("Reading the counters for the first time");
        std::thread::sleep(POLL_INTERVAL);
    }
}
