//! `weft check`, which behaves as a Nagios plugin.

mod cabling;

use std::path::PathBuf;

use serde::Serialize;
use weft_api::commands::check::{CheckRequest, CheckResult, SecurityCheckRequest};
use weft_api::finding::{Finding, FindingKind, Severity};
use weft_fabric::ibnetdiscover;
use weft_state::topology_file::read_topology;
use weft_text::counted;

use super::Failure;
use super::connection::DaemonOptions;
use super::table::Table;

pub(crate) const UNKNOWN: u8 = Verdict::Unknown as u8;

/// Look for faults in the fabric
///
/// The exit status is 0 if there is none, 1 for warnings, 2 if something is critical, and 3 if the check could not be
/// made. The first line of the output sums it up, as Nagios expects.
#[derive(clap::Args)]
pub(crate) struct CheckArguments {
    /// Also compare the cabling with this file from `weft topology` or ibnetdiscover
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// Instead, say what root on a host could do to the others, and which setting prevents it
    #[arg(long, conflicts_with = "expect")]
    security: bool,
    /// Leave out findings of these kinds
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    ignore: Vec<FindingKind>,
    #[command(flatten)]
    connection: DaemonOptions,
}

/// The discriminants are Nagios's exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}

#[derive(Serialize)]
struct Report {
    status: Verdict,
    summary: String,
    findings: Vec<Finding>,
}

pub(crate) fn run(arguments: CheckArguments) -> Result<(), Failure> {
    let unknown =
        |failure: Failure| Report { status: Verdict::Unknown, summary: failure.message, findings: Vec::new() };
    let report = examine(&arguments).unwrap_or_else(unknown);
    arguments.connection.show(&report, text).map_err(|failure| Failure { status: UNKNOWN, ..failure })?;
    if report.status == Verdict::Ok { Ok(()) } else { Err(Failure::silent(report.status as u8)) }
}

fn examine(CheckArguments { expect, security, ignore, connection }: &CheckArguments) -> Result<Report, Failure> {
    let expected = expect.as_deref().map(read_topology).transpose()?;
    let CheckResult { nodes, links, mut findings, topology, lacks_counters } = if *security {
        connection.ask(&SecurityCheckRequest {})?
    } else {
        connection.ask(&CheckRequest { wants_topology: expect.is_some() })?
    };
    if let Some(((expected, _), found)) = expected.zip(topology) {
        // With `--expect`, the file decides what is missing, not the daemon's memory.
        findings.retain(|finding| ![FindingKind::MissingNode, FindingKind::MissingCable].contains(&finding.kind));
        cabling::compare(&expected, &ibnetdiscover::parse(found.as_bytes())?.topology, &mut findings);
    }
    findings.retain(|finding| !ignore.contains(&finding.kind));
    findings.sort_by_key(Finding::rank);
    let critical = findings.iter().filter(|finding| finding.severity == Severity::Critical).count();
    let (status, counts) = match (critical, findings.len() - critical) {
        (0, 0) => (Verdict::Ok, "no fault".into()),
        (0, warnings) => (Verdict::Warning, counted(warnings, "warning")),
        _ => (Verdict::Critical, format!("{critical} critical of {}", counted(findings.len(), "finding"))),
    };
    let caveat = if lacks_counters { "; only the master knows the links' errors" } else { "" };
    let summary = format!("{counts} among {} and {}{caveat}", counted(nodes, "node"), counted(links, "link"));
    Ok(Report { status, summary, findings })
}

pub(crate) fn findings_table(findings: &[Finding]) -> String {
    let mut table = Table::default();
    for Finding { severity, kind, message, .. } in findings {
        table.row(&[&severity.to_string().to_uppercase(), kind, message]);
    }
    table.to_string()
}

fn text(Report { status, summary, findings }: &Report) -> String {
    let table = findings_table(findings);
    // Nagios reads whatever follows a `|` as performance data, and a node description may contain one.
    format!("FABRIC {}: {summary}\n{table}", format!("{status:?}").to_uppercase()).replace('|', "\\x7c")
}
