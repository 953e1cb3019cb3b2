//! The crate as the daemon uses it: command lines and files in, settings and messages out.

mod allowed_sm_guids;
mod command_line;
mod conf_file;
mod node_names;
mod partitions;
mod policy_files;
mod prefix_routes;
mod properties;
mod qos_policy;
mod reload;
mod tenants;
mod yaml;

use std::ffi::OsString;
use std::path::Path;

use weft_config::{ConfigError, Invocation, Loaded, Request, parse_args, parse_conf};

fn request(line: &str) -> Result<Request, ConfigError> {
    parse_args(["weftsm"].into_iter().chain(line.split_whitespace()).map(OsString::from))
}

fn invocation(line: &str) -> Invocation {
    match request(line) {
        Ok(Request::Run(invocation)) => invocation,
        other => panic!("{line}: {other:?}"),
    }
}

/// Loads under `--simulate`, so that this machine's own opensm.conf is not read.
fn flags(line: &str) -> Loaded {
    invocation(&format!("--simulate=unread.topo {line}")).load_settings().unwrap()
}

fn try_conf(contents: impl AsRef<[u8]>) -> Result<Loaded, ConfigError> {
    parse_conf(Path::new("a.conf"), contents.as_ref())
}

fn conf(contents: impl AsRef<[u8]>) -> Loaded {
    try_conf(contents).unwrap()
}
