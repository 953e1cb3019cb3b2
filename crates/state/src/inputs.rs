//! The files that a command reads, none of which it may overwrite.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use weft_config::{Invocation, Policy, Settings, Simulate};

use crate::error::StateError;

/// Every file that a configuration was read from or names, whether or not this command needs it.
pub fn of(invocation: &Invocation, settings: &Settings, policy: &Policy) -> Vec<PathBuf> {
    let named = [
        &settings.partition_config_file,
        &settings.qos_policy_file,
        &settings.prefix_routes_file,
        &settings.node_name_map_name,
        &settings.root_guid_file,
        &settings.cn_guid_file,
        &settings.io_guid_file,
        &settings.ids_guid_file,
        &settings.guid_routing_order_file,
        &settings.port_search_ordering_file,
        &settings.hop_weights_file,
        &settings.port_prof_ignore_file,
        &settings.lfts_file,
        &settings.lid_matrix_dump_file,
        &settings.sa_db_file,
    ];
    let mut inputs = Vec::from_iter(named.into_iter().flatten().chain(&policy.found_files).cloned());
    inputs.extend(invocation.config().map(PathBuf::from));
    if let Some(Simulate::File(topology)) = &invocation.simulate {
        inputs.push(topology.clone());
    }
    inputs
}

/// Fails if `output` is one of `inputs` under any name, as through a symbolic or hard link.
pub fn check_output(output: &Path, inputs: &[PathBuf]) -> Result<(), StateError> {
    let Some(identity) = identity_of(output) else { return Ok(()) };
    match inputs.iter().find(|input| identity_of(input) == Some(identity)) {
        Some(input) => {
            let cause = format!("writing it would destroy the input {}; name another file", input.display());
            Err(StateError::file(output, cause))
        }
        None => Ok(()),
    }
}

/// The device and inode of a regular file. A device such as `/dev/null` may be both input and output.
fn identity_of(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().filter(|status| status.is_file()).map(|status| (status.dev(), status.ino()))
}
