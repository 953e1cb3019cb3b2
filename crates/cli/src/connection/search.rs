//! Finds the running daemons by their sockets.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use weft_api::client::Client;
use weft_api::commands::status::{Role, StatusReport, StatusRequest};
use weft_api::daemon::Daemon;
use weft_api::socket_path;
use weft_mad::Guid;

use crate::Failure;

/// Fails if no daemon runs. Daemons under `--simulate` are used only if no other is found.
pub(crate) fn daemons(wanted: Option<Guid>) -> Result<Vec<Daemon>, Failure> {
    let mut folder = socket_path::folder();
    let mut found = running_in(&folder, wanted)?;
    if found.is_empty() && socket_path::instances(&folder).is_ok_and(|ports| ports.is_empty()) {
        let mut simulations = socket_path::simulation_folders();
        simulations.retain(|folder| running_in(folder, wanted).is_ok_and(|found| !found.is_empty()));
        if simulations.len() > 1 {
            let folders: Vec<_> = simulations.iter().map(|folder| folder.display().to_string()).collect();
            let choices = folders.join(", ");
            return Err(Failure::new(format!(
                "several simulations are running; set WEFTSM_SOCKET_DIR to one of {choices}"
            )));
        }
        if let Some(simulation) = simulations.pop() {
            folder = simulation;
            _ = writeln!(io::stderr(), "weft: asking the simulation in {}", folder.display());
            found = running_in(&folder, wanted)?;
        }
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let advice = match running_in(&folder, None)?.as_slice() {
        [] => "give weft the daemon's WEFTSM_SOCKET_DIR or OSM_CACHE_DIR, if it has one".into(),
        others => choices(others),
    };
    let on_port = wanted.map(|port| format!(" on port {port}")).unwrap_or_default();
    Err(Failure::new(format!("no running weftsm{on_port} has a socket in {}; {advice}", folder.display())))
}

/// The only daemon. Of several that share a subnet, the master, or else a standby with a replica.
pub(crate) fn one_of(mut daemons: Vec<Daemon>, timeout: Duration) -> Result<Daemon, Failure> {
    let chosen = if daemons.len() == 1 { Some(0) } else { choose(&daemons, timeout) };
    let refusal = || {
        let choices = choices(&daemons);
        Failure::new(format!("several daemons are running; {choices}. They do not have one master"))
    };
    let index = chosen.ok_or_else(refusal)?;
    Ok(daemons.swap_remove(index))
}

/// `None` unless all daemons have the same master.
fn choose(daemons: &[Daemon], timeout: Duration) -> Option<usize> {
    let start = Instant::now();
    let request = StatusRequest { skips_findings: true };
    let reports = daemons.iter().map(|daemon| daemon.ask(&request, timeout.saturating_sub(start.elapsed())).ok());
    let reports: Vec<StatusReport> = reports.collect::<Option<_>>()?;
    let master_of = |report: &StatusReport| match report.role {
        Role::Master => Some(report.port_guid),
        _ => report.other_managers.iter().find(|it| it.role == Role::Master).map(|it| it.port_guid),
    };
    let master = master_of(reports.first()?)?;
    let rank = |it: &StatusReport| (it.role != Role::Master, !it.replica.is_some_and(|replica| replica.in_step));
    let best = (0..reports.len()).min_by_key(|&index| rank(&reports[index]));
    best.filter(|_| reports.iter().all(|report| master_of(report) == Some(master)))
}

fn choices(daemons: &[Daemon]) -> String {
    let ports: Vec<String> = daemons.iter().map(|daemon| daemon.port.to_string()).collect();
    format!("the choices for -g are {}", ports.join(", "))
}

fn running_in(folder: &Path, wanted: Option<Guid>) -> Result<Vec<Daemon>, Failure> {
    let ports = socket_path::instances(folder);
    let ports = ports.map_err(|cause| Failure::new(format!("cannot look into {}: {cause}", folder.display())))?;
    let mut daemons = Vec::new();
    for port in ports.into_iter().filter(|&port| wanted.is_none_or(|wanted| wanted == port)) {
        daemons.extend(Client::connect(folder, port)?.map(|_| Daemon { folder: folder.into(), port }));
    }
    Ok(daemons)
}
