//! Reads the settings and the files that they name, all before any of it takes effect.

use std::path::Path;

use weft_config::{Invocation, Loaded, Settings};
use weft_mad::Guid;
use weft_routing::{Engine, Options};
use weft_sm::Configuration;

use crate::StartError;
use crate::store::read_at_most;

const MAX_GUID_FILE_BYTES: u64 = 16 << 20;
/// Words that OpenSM takes in a list of engines, and that we pass over.
const UNBUILT_ENGINES: [&str; 8] = ["dnup", "file", "ftree", "dor", "torus-2QoS", "nue", "sssp", "no_fallback"];
/// The same for the families of NVIDIA's build.
const UNBUILT_FAMILIES: [&str; 2] = ["ar_", "dfp"];
const DEFAULT_PARTITION_FILES: [&str; 2] = ["/etc/opensm/partitions.conf", "/etc/rdma/partitions.conf"];

#[derive(Debug)]
pub struct Configured {
    pub configuration: Configuration,
    /// Lines for the log.
    pub notices: Vec<String>,
}

impl Configured {
    pub fn load(invocation: &Invocation) -> Result<Self, StartError> {
        let Loaded { settings, mut notices } = invocation.load()?;
        let engines = engines(&settings, &mut notices)?;
        let roots = match &settings.root_guid_file {
            Some(path) if engines.contains(&Engine::UpDown) => read_guids(path)?,
            Some(_) => {
                notices.push("root_guid_file has no effect without the routing engine updn".into());
                Vec::new()
            }
            None => Vec::new(),
        };
        let unread =
            DEFAULT_PARTITION_FILES.iter().filter(|path| invocation.simulate.is_none() && Path::new(path).exists());
        notices.extend(unread.map(|path| format!("{path} has no effect yet: ports keep the P_Keys that they have")));
        Ok(Self {
            configuration: Configuration {
                routing: Options { engines, roots, first_lane: settings.lash_start_vl, ..Options::default() },
                settings,
            },
            notices,
        })
    }
}

fn engines(settings: &Settings, notices: &mut Vec<String>) -> Result<Vec<Engine>, StartError> {
    let mut engines = Vec::new();
    for name in &settings.routing_engine {
        if let Ok(engine) = name.parse() {
            engines.push(engine);
        } else if UNBUILT_ENGINES.contains(&name.as_str()) || UNBUILT_FAMILIES.iter().any(|it| name.starts_with(it)) {
            notices.push(format!(
                "routing_engine {name} has no effect yet; the next engine in the list, or minhop, is used"
            ));
        } else {
            let choices = Engine::ALL.map(|engine| engine.to_string()).join(", ");
            return Err(StartError::Engine { name: name.clone(), choices });
        }
    }
    Ok(engines)
}

fn read_guids(path: &Path) -> Result<Vec<Guid>, StartError> {
    let bytes = read_at_most(path, MAX_GUID_FILE_BYTES).map_err(|cause| StartError::file(path, cause))?;
    weft_routing::parse_guid_list(&bytes).map_err(|cause| StartError::file(path, cause))
}
