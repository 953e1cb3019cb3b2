//! Where the daemon runs: on this host's devices and folders, or on a simulated fabric that touches neither.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use weft_api::socket_path;
use weft_api::socket_path::folder_in;
use weft_config::{Invocation, Settings, Simulate};
use weft_fabric::shapes;
use weft_mad::Guid;
use weft_mad::transport::Transport;
use weft_sim::{LiveFabric, Simulator};
use weft_sim_protocol::FOLDER_VARIABLE;
use weft_state::error::StateError;
use weft_state::topology_file::{DEMO_RADIX, read_topology};
use weft_umad::Umad;

use crate::StartError;
use crate::log::Destination;
use crate::process::Notifier;

pub struct Environment {
    pub transport: Arc<dyn Transport>,
    pub state_folder: PathBuf,
    pub socket_folder: PathBuf,
    /// The dump folder and the log are defaults, which [`Self::place_outputs`] may replace from the settings.
    pub dump_folder: PathBuf,
    pub log: Destination,
    /// The fabric is simulated, so the paths in a configuration file may be those of a real SM on this host.
    is_simulated: bool,
    pub uses_syslog: bool,
    pub notifier: Notifier,
    _temporary: Option<TempDir>,
}

impl Environment {
    /// On this host's devices, or on those that `weft sim run` puts in their place.
    pub fn real() -> Result<Self, StartError> {
        let simulated_host_folder = folder_in(FOLDER_VARIABLE);
        let folder = |medians: &str| simulated_host_folder.clone().unwrap_or(medians.into());
        Ok(Self {
            transport: Arc::new(Umad::load().map_err(|cause| StartError::NoHardware(cause.to_string()))?),
            state_folder: folder_in("OSM_CACHE_DIR").unwrap_or(folder("/var/cache/opensm")),
            socket_folder: socket_path::folder(),
            dump_folder: folder_in("OSM_TMP_DIR").unwrap_or(folder("/var/log")),
            log: Destination::File(folder("/var/log").join("opensm.log")),
            is_simulated: simulated_host_folder.is_some(),
            uses_syslog: simulated_host_folder.is_none(),
            notifier: Notifier::from_environment()?,
            _temporary: None,
        })
    }

    /// An environment that logs to standard output, and keeps its files in a temporary folder until it is dropped.
    pub fn temporary(transport: Arc<dyn Transport>) -> Result<Self, StartError> {
        let folder = tempfile::Builder::new().prefix(socket_path::SIMULATION_PREFIX).tempdir();
        let folder = folder.map_err(|cause| StateError::file(&std::env::temp_dir(), cause))?;
        Ok(Self {
            transport,
            state_folder: folder.path().into(),
            socket_folder: folder.path().into(),
            dump_folder: folder.path().into(),
            log: Destination::Stdout,
            is_simulated: false,
            uses_syslog: false,
            notifier: Notifier::default(),
            _temporary: Some(folder),
        })
    }

    /// The SM runs on the node with the port `guid`, or else on the node where the topology file was made, or else on
    /// the first HCA.
    pub fn simulated(fabric: &Simulate, guid: Option<Guid>) -> Result<Self, StartError> {
        let (topology, origin) = match fabric {
            Simulate::Demo => (shapes::fat_tree2(DEMO_RADIX), None),
            Simulate::File(path) => read_topology(path)?,
        };
        let named = topology.end_ports().find(|&port| Some(topology.port(port).guid) == guid).map(|port| port.node);
        let first = topology.end_ports().min_by_key(|port| (topology.node(port.node).is_switch(), port.node));
        let node = named.or(origin).or(first.map(|port| port.node));
        let node =
            node.ok_or_else(|| StartError::PortChoice("the topology has no switch and no cabled port".into()))?;
        let environment = Self::temporary(Arc::new(LiveFabric::start(Simulator::new(topology, 0), 1).transport(node)))?;
        let socket_folder = socket_path::chosen_folder().unwrap_or(environment.socket_folder);
        Ok(Self { socket_folder, is_simulated: true, notifier: Notifier::from_environment()?, ..environment })
    }

    /// Takes the log and the dump folder from the settings, but on a simulated fabric only from flags. Returns lines
    /// that say what was ignored, and where the log is.
    pub(crate) fn place_outputs(&mut self, invocation: &Invocation, settings: &Settings) -> Vec<String> {
        let is_simulated = self.is_simulated;
        let obeys = |key| !is_simulated || invocation.has_flag_for(key);
        let ignored = |key: &str, path: &Path| {
            format!("{key} {} is ignored on a simulated fabric; give --{key} to write there", path.display())
        };
        let mut notices = Vec::new();
        match settings.log_file.as_ref().map(Destination::from_path) {
            Some(Destination::File(path)) if !obeys("log_file") => notices.push(ignored("log_file", &path)),
            Some(log) => self.log = log,
            None => {}
        }
        match &settings.dump_files_dir {
            Some(folder) if !obeys("dump_files_dir") => notices.push(ignored("dump_files_dir", folder)),
            Some(folder) => self.dump_folder = folder.clone(),
            None => {}
        }
        if let Destination::File(path) = &self.log
            && !obeys("log_file")
        {
            notices.push(format!("The log of this rehearsal is {}", path.display()));
        }
        notices
    }
}
