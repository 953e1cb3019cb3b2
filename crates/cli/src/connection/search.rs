//! Finds the running daemons by their sockets.

use std::io::{self, Write};
use std::path::Path;

use weft_api::client::Client;
use weft_api::socket_path;
use weft_mad::Guid;

use super::Daemon;
use crate::Failure;

/// Fails if no daemon runs. Daemons under `--simulate` are used only if no other is found.
pub(super) fn daemons(wanted: Option<Guid>) -> Result<Vec<Daemon>, Failure> {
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

pub(super) fn choices(daemons: &[Daemon]) -> String {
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
