//! Where the daemon runs: on this host's devices and folders, or on a simulated fabric that touches neither.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use weft_config::Simulate;
use weft_fabric::{NodeId, Topology, ibnetdiscover, shapes};
use weft_mad::Guid;
use weft_mad::transport::Transport;
use weft_sim::{LiveFabric, Simulator};
use weft_umad::Umad;

use crate::StartError;
use crate::log::Destination;
use crate::operator::socket;
use crate::process::Notifier;
use crate::store::read_at_most;

/// The demo fabric is a two-tier fat tree of switches with this many ports: 12 switches and 32 hosts.
pub(crate) const DEMO_RADIX: u8 = 8;

pub struct Site {
    pub transport: Arc<dyn Transport>,
    pub state_folder: PathBuf,
    pub socket_folder: PathBuf,
    /// These two hold unless a setting names others.
    pub dump_folder: PathBuf,
    pub log: Destination,
    pub uses_syslog: bool,
    pub notifier: Notifier,
    _temporary: Option<TempDir>,
}

impl Site {
    pub fn real() -> Result<Self, StartError> {
        Ok(Self {
            transport: Arc::new(Umad::load().map_err(|cause| StartError::NoHardware(cause.to_string()))?),
            state_folder: folder_in("OSM_CACHE_DIR").unwrap_or("/var/cache/opensm".into()),
            socket_folder: socket::folder(),
            dump_folder: folder_in("OSM_TMP_DIR").unwrap_or("/var/log".into()),
            log: Destination::File("/var/log/opensm.log".into()),
            uses_syslog: true,
            notifier: Notifier::from_environment()?,
            _temporary: None,
        })
    }

    /// Logs to standard output, and keeps its files in a folder that is removed when the site is dropped.
    pub fn temporary(transport: Arc<dyn Transport>) -> Result<Self, StartError> {
        let folder = tempfile::Builder::new().prefix(socket::SIMULATION_PREFIX).tempdir();
        let folder = folder.map_err(|cause| StartError::file(&std::env::temp_dir(), cause))?;
        Ok(Self {
            transport,
            state_folder: folder.path().into(),
            socket_folder: folder.path().into(),
            dump_folder: folder.path().into(),
            log: Destination::Stdout,
            uses_syslog: false,
            notifier: Notifier::default(),
            _temporary: Some(folder),
        })
    }

    /// The manager runs on the node that has the port `guid`, or where the file was made, or on the first adapter.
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
        let site = Self::temporary(Arc::new(LiveFabric::start(Simulator::new(topology, 0), 1).transport(node)))?;
        let socket_folder = socket::chosen_folder().unwrap_or(site.socket_folder);
        Ok(Self { socket_folder, notifier: Notifier::from_environment()?, ..site })
    }
}

/// The folder that an environment variable names. An empty one names none.
pub(crate) fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

pub(crate) fn read_topology(path: &Path) -> Result<(Topology, Option<NodeId>), StartError> {
    let bytes =
        read_at_most(path, ibnetdiscover::MAX_FILE_SIZE as u64).map_err(|cause| StartError::file(path, cause))?;
    let parsed = ibnetdiscover::parse(&bytes).map_err(|cause| StartError::file(path, cause))?;
    Ok((parsed.topology, parsed.origin.map(|port| port.node)))
}
