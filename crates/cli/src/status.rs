//! `weft status`.

use weft_api::commands::status::{FindingCounts, ReplicaEntry, Role, StatusReport, StatusRequest, SweepEntry};
use weft_api::degradation::Degradation;
use weft_text::{counted, escape};

use super::Failure;
use super::connection::DaemonOptions;
use super::table::{Table, or_dash};
use super::times::{describe_phases, span};

/// Status 1 is taken by a daemon that cannot be asked, and 2 by a wrong command line.
const DEGRADED: u8 = 3;
const LISTED_OF_A_KIND: usize = 10;
const SEPARATOR: &str = "\n----\n\n";

/// Show this SM's role and why, the other SMs, the last sweep, and anything degraded
///
/// The exit status is 0 if nothing is degraded, 3 if something is, and 1 if the daemon cannot be asked. Without -g, every
/// daemon on this host is shown.
#[derive(clap::Args)]
pub(crate) struct StatusArguments {
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(StatusArguments { connection }: &StatusArguments) -> Result<(), Failure> {
    let daemons = connection.daemons()?;
    let mut reports = Vec::new();
    let mut failures = Vec::new();
    for daemon in &daemons {
        match connection.ask_of(daemon, &StatusRequest { skips_findings: false }) {
            Ok(report) => reports.push(report),
            Err(failure) if daemons.len() == 1 => return Err(failure),
            Err(failure) => failures.push(format!("{}: {}", daemon.port, failure.message)),
        }
    }
    match &reports[..] {
        [only] if daemons.len() == 1 => connection.show(only, text)?,
        _ => connection.show(&reports, |all| Vec::from_iter(all.iter().map(text)).join(SEPARATOR))?,
    }
    if !failures.is_empty() {
        return Err(Failure::new(failures.join("; ")));
    }
    if reports.iter().all(|report| report.degraded.is_empty()) { Ok(()) } else { Err(Failure::silent(DEGRADED)) }
}

fn text(report: &StatusReport) -> String {
    [summary(report), other_sms(report), degraded(&report.degraded)].join("\n") + &findings(report.findings)
}

fn summary(report: &StatusReport) -> String {
    let mut table = Table::default();
    let name = report.port.as_ref().map(|port| format!("{port}, ")).unwrap_or_default();
    let lid = report.lid.map(|lid| format!(", LID {lid}")).unwrap_or_default();
    table.row(&[&"Port", &format!("{name}{}, GUID {}{lid}", report.device, report.port_guid)]);
    let age = report.role_age_seconds.map(|age| format!(" for {}", span(age))).unwrap_or_default();
    let aside = if report.standing_aside { ", standing aside since a handover" } else { "" };
    table.row(&[&"Role", &format!("{}{age}, priority {}{aside}", words(report.role), report.priority)]);
    table.row(&[&"", &report.reason]);
    if report.role == Role::Standby {
        table.row(&[&"Replica", &describe_replica(report.replica)]);
    }
    if let Some(problem) = &report.replica_problem {
        table.row(&[&"", problem]);
    }
    if let Some(routing) = &report.routing {
        table.row(&[&"Engine", &format!("{}: {}", routing.engine.as_deref().unwrap_or("none"), routing.reason)]);
        for remark in &routing.remarks {
            table.row(&[&"", remark]);
        }
    }
    let earlier_heavy = report.last_heavy_sweep.as_ref().filter(|&heavy| Some(heavy) != report.last_sweep.as_ref());
    let sweeps = [
        ("Sweeping", report.current_sweep.as_ref()),
        ("Last sweep", report.last_sweep.as_ref()),
        ("Last heavy", earlier_heavy),
    ];
    for (label, sweep) in sweeps.into_iter().filter_map(|(label, sweep)| Some((label, sweep?))) {
        table.row(&[&label, &describe_sweep(sweep)]);
        table.row(&[&"", &describe_phases(&sweep.phases)]);
    }
    if let Some(count) = &report.outstanding_mads {
        table.row(&[&"MADs", &format!("{count} outstanding")]);
    }
    table.to_string()
}

fn describe_sweep(SweepEntry { kind, cause, age_seconds, duration_seconds, phase, .. }: &SweepEntry) -> String {
    let age = span(*age_seconds);
    let duration = span(*duration_seconds);
    match phase {
        Some(phase) => format!("{kind} ({cause}), for {age}, now {}", words(phase)),
        None => format!("{kind} ({cause}), {age} ago, took {duration}"),
    }
}

fn describe_replica(replica: Option<ReplicaEntry>) -> String {
    match replica {
        None => "no replica, cold takeover".to_owned(),
        Some(ReplicaEntry { lag_seconds, in_step, warm }) => {
            let step = if in_step { "in step" } else { "NOT in step" };
            format!("{step} (lag {}), {} takeover", span(lag_seconds), if warm { "warm" } else { "cold" })
        }
    }
}

fn other_sms(StatusReport { other_managers: others, role, .. }: &StatusReport) -> String {
    if others.is_empty() {
        return "No other SM is known\n".into();
    }
    let mut table = Table::new(&["Other SM", "Port GUID", "LID", "Role", "Priority", "Notes"]);
    for it in others {
        let replica = describe_replica(it.replica);
        let notes = [
            (it.is_weftsm, "weftsm"),
            ((*role, it.role) == (Role::Master, Role::Standby), &replica),
            (!it.answering, "not answering"),
            (!it.allowed, "not in allowed_sm_guids"),
            (it.standing_aside, "standing aside"),
        ];
        let notes: Vec<&str> = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
        table.row(&[
            &it.port,
            &it.port_guid,
            &or_dash(it.lid),
            &words(it.role),
            &or_dash(it.priority),
            &notes.join(", "),
        ]);
    }
    table.to_string()
}

fn degraded(all: &[Degradation]) -> String {
    let mut text = String::from(if all.is_empty() { "Nothing is degraded\n" } else { "Degraded\n" });
    for of_kind in all.chunk_by(|one, next| one.kind == next.kind) {
        text.extend(of_kind.iter().take(LISTED_OF_A_KIND).map(|it| format!("  {}\n", escape(&it.message))));
        if of_kind.len() > LISTED_OF_A_KIND {
            text += &format!("  and {} more of that kind, which --json lists\n", of_kind.len() - LISTED_OF_A_KIND);
        }
    }
    text
}

fn findings(counts: Option<FindingCounts>) -> String {
    let Some(FindingCounts { critical, warning }) = counts.filter(|it| it.critical + it.warning > 0) else {
        return String::new();
    };
    format!("The fabric has {}, {critical} critical; see `weft check`\n", counted(critical + warning, "finding"))
}

fn words(name: impl ToString) -> String {
    name.to_string().replace('_', " ")
}
