//! The program `weft`, asking the daemon.

mod check;
mod counters;
mod drain;
mod events;
mod listings;
mod map;
mod metrics;
mod nodes;
mod orders;
mod path;
mod plan;
mod policy;
mod status;

use std::process::Command;

use serde_json::Value;
use weft_fabric::{PortRef, Topology};
use weft_mad::{Guid, PortNum};

use crate::common::process::Finished;
use crate::common::{Process, WEFT};
use crate::{Bench, Running};

impl Bench {
    /// With a master on `H0` that has brought the subnet up.
    fn managed(topology: Topology, flags: &[&str]) -> (Self, Running) {
        let bench = Self::new(topology);
        let daemon = bench.start("H0", flags).unwrap();
        daemon.wait_for_line("SUBNET UP", 1);
        (bench, daemon)
    }

    /// The path of a new file.
    fn file(&self, name: &str, contents: &str) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, contents).unwrap();
        path.into_os_string().into_string().unwrap()
    }

    fn port_guid(&self, node: &str, number: u8) -> Guid {
        let port = self.port(node, number);
        self.fabric.with(|fabric| fabric.topology().port(port).guid)
    }

    fn port(&self, node: &str, number: u8) -> PortRef {
        self.node(node).port(PortNum(number))
    }
}

impl Running {
    fn start_weft(&self, arguments: &[&str]) -> Process {
        Process::start(Command::new(WEFT).args(arguments).env("WEFTSM_SOCKET_DIR", &self.socket_folder))
    }

    #[track_caller]
    fn weft(&self, arguments: &[&str]) -> Finished {
        self.start_weft(arguments).finish()
    }

    /// The answer with `--json`, whatever the exit status.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let finished = self.weft(&[arguments, &["--json"]].concat());
        serde_json::from_str(&finished.stdout).unwrap_or_else(|cause| panic!("{cause}: {finished:?}"))
    }

    /// The message of a command that fails with status 1.
    #[track_caller]
    fn refusal(&self, arguments: &[&str]) -> String {
        let finished = self.weft(arguments);
        assert!(finished.status.code() == Some(1) && finished.stdout.is_empty(), "{finished:?}");
        finished.stderr
    }
}
