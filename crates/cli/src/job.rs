//! `weft job`.

use weft_api::commands::job::{JobReport, JobRequest, Rail, SharedLink, Stage};
use weft_text::hostlist::{self, compress};
use weft_text::{counted, escape, listed};

use super::Failure;
use super::check::findings_table;
use super::connection::DaemonOptions;
use super::table::Table;

/// Status 1 is taken by a failed command, and 2 by a wrong command line.
const HAS_FAULTS: u8 = 3;
const SWITCHES_LISTED: usize = 4;

/// Show a job's rails, the ISLs that its hosts share, and the faults on their paths
///
/// The routes are counted as if each port sent to every other port of its rail. The exit status is 3 if there is a
/// finding, or if a host is unknown.
#[derive(clap::Args)]
pub(crate) struct JobArguments {
    /// The job's hosts in Slurm's notation, such as 'dgx[01-08]' or "$SLURM_JOB_NODELIST"
    #[arg(required = true)]
    hostlist: Vec<String>,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(JobArguments { hostlist, connection }: &JobArguments) -> Result<(), Failure> {
    let hostlist = hostlist.join(" ");
    hostlist::expand(&hostlist)?;
    let report = connection.ask(&JobRequest { hostlist })?;
    connection.show(&report, text)?;
    if report.findings.is_empty() && report.unknown_hosts.is_empty() {
        Ok(())
    } else {
        Err(Failure::silent(HAS_FAULTS))
    }
}

fn text(report: &JobReport) -> String {
    let mut summary = format!("{} on {}\n", counted(report.host_count, "host"), counted(report.rails.len(), "rail"));
    if !report.unknown_hosts.is_empty() {
        summary += &format!("Not in this subnet: {}\n", escape(&hosts(&report.unknown_hosts)));
    }
    let mut findings = match report.findings.is_empty() {
        true => "No fault is on these paths.\n".to_owned(),
        false => findings_table(&report.findings),
    };
    if !report.has_counters {
        findings += "Errors and congestion are unknown: only a master with --perfmgr reads them.\n";
    }
    let parts = [summary, rails(&report.rails), stages(&report.stages), shared_links(&report.shared_links), findings];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

fn hosts(hosts: &[String]) -> String {
    compress(hosts.iter().map(String::as_str))
}

fn rails(rails: &[Rail]) -> String {
    let lacking = if rails.iter().any(|rail| !rail.lacking_hosts.is_empty()) { "No link on" } else { "" };
    let mut table = Table::new(&["Rail", "Ports", "Rate", "Switches", lacking]);
    for Rail { name, port_count, switches, rates, lacking_hosts } in rails {
        table.row(&[name, port_count, &rates.join(", "), &listed(switches, SWITCHES_LISTED), &hosts(lacking_hosts)]);
    }
    table.to_string()
}

fn stages(stages: &[Stage]) -> String {
    if stages.is_empty() {
        return "No route between these hosts crosses an ISL.\n".into();
    }
    let mut table = Table::new(&["ISLs", "Used", "Routes on the busiest", "If spread evenly"]);
    for &Stage { from_tier, to_tier, used_links, usable_links, most_routes, mean_routes } in stages {
        let name = match from_tier.zip(to_tier) {
            Some((from, to)) if to < from => format!("Up to tier {to}"),
            Some((from, to)) if to > from => format!("Down from tier {from}"),
            Some((tier, _)) => format!("Within tier {tier}"),
            None => "All".into(),
        };
        table.row(&[&name, &format!("{used_links} of {usable_links}"), &most_routes, &format!("{mean_routes:.1}")]);
    }
    table.to_string()
}

fn shared_links(links: &[SharedLink]) -> String {
    let mut table = Table::new(&["Busiest ISLs", "To", "Rate", "Routes"]);
    for SharedLink { from, to, rate, routes } in links {
        table.row(&[from, to, rate, routes]);
    }
    if links.is_empty() { String::new() } else { table.to_string() }
}
