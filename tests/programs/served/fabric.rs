//! A private `weft sim serve`, and the programs attached to it. Every process ends when its value is dropped.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use weft_fabric::{Topology, ibnetdiscover};

use crate::common::process::Finished;
use crate::common::{Log, Process, WEFT, WEFTSM, eventually};

/// Four leaves S0 to S3 with two hosts each, on ports 1 and 2, below the spines S4 and S5.
pub const SMALL_TREE: &str = "tree2:4";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sm {
    OpenSm,
    Weftsm,
}

pub struct Bench {
    pub server: Process,
    pub place: Place,
}

/// A temporary folder with a place for a socket, whether or not a server is there.
pub struct Place(TempDir);

pub struct Manager {
    pub process: Process,
    pub log: Log,
}

impl Place {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("served-").tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn socket(&self) -> PathBuf {
        self.path().join("socket")
    }

    /// Its environment names this place's socket, and nothing of this machine's.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.path()).env("WEFT_SIM_SOCKET", self.socket());
        command.env_remove("LD_PRELOAD").env_remove("OSM_CACHE_DIR").env_remove("OSM_TMP_DIR");
        // Debian keeps the tools where only root looks for them.
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        command
    }

    /// Runs `weft sim` to its end. Here and below, arguments are split at spaces.
    pub fn sim(&self, arguments: &str) -> Finished {
        Process::start(self.command(WEFT).arg("sim").args(arguments.split_whitespace())).finish()
    }

    /// Returns once the server is ready.
    #[track_caller]
    pub fn serve(&self, arguments: &str) -> Process {
        let server = Process::start(self.command(WEFT).args(["sim", "serve"]).args(arguments.split_whitespace()));
        server.stdout().expect("Serving ");
        server
    }
}

impl Bench {
    pub fn new(topology: &Topology) -> Self {
        let place = Place::new();
        std::fs::write(place.path().join("net"), ibnetdiscover::write(topology)).unwrap();
        Self { server: place.serve("net"), place }
    }

    /// A built-in shape, and any flags of `weft sim serve`.
    pub fn shape(arguments: &str) -> Self {
        let place = Place::new();
        Self { server: place.serve(arguments), place }
    }

    /// The working, cache and dump folder of what runs on `host`.
    pub fn folder_of(&self, host: &str) -> PathBuf {
        let folder = self.place.path().join(host);
        std::fs::create_dir_all(&folder).unwrap();
        folder
    }

    /// `weft sim run`, lacking only the program. `host` is a node's name, or `NAME:PORT` to hide its other ports.
    pub fn on(&self, host: &str) -> Command {
        let (name, port) = host.split_once(':').map_or((host, None), |(name, port)| (name, Some(port)));
        let (mut command, folder) = (self.place.command(WEFT), self.folder_of(host));
        command.args(["sim", "run", "--host", name]).args(port.map(|port| format!("--port={port}"))).arg("--");
        command.current_dir(&folder).env("OSM_CACHE_DIR", &folder).env("OSM_TMP_DIR", &folder);
        command
    }

    pub fn attach(&self, host: &str, command_line: &str) -> Process {
        Process::start(self.on(host).args(command_line.split_whitespace()))
    }

    /// The output of a tool, which must succeed.
    #[track_caller]
    pub fn tool(&self, host: &str, command_line: &str) -> String {
        self.attach(host, command_line).finish().success()
    }

    /// Runs a tool again and again until its output holds `wanted`.
    #[track_caller]
    pub fn wait_for(&self, host: &str, command_line: &str, wanted: &str) {
        let output = || self.attach(host, command_line).finish();
        let found = eventually(|| output().stdout.contains(wanted).then_some(()));
        assert!(found.is_some(), "{command_line} on {host} never gave {wanted:?}: {:?}", output());
    }

    /// As `weft sim fault` takes it, such as `unplug S0:3`.
    #[track_caller]
    pub fn fault(&self, fault: &str) {
        self.place.sim(&format!("fault {fault}")).success();
    }

    pub fn show(&self) -> String {
        self.place.sim("show").success()
    }

    /// The settings are those in the file `conf` of the host's folder, never this machine's.
    pub fn start(&self, sm: Sm, host: &str, flags: &str) -> Manager {
        let folder = self.folder_of(host);
        std::fs::File::options().append(true).create(true).open(folder.join("conf")).unwrap();
        std::fs::write(folder.join("log"), "").unwrap();
        let mut command = self.on(host);
        match sm {
            // `-d2` makes it flush each line of its log.
            Sm::OpenSm => command.args(["opensm", "-d2", "-P", "partitions"]),
            Sm::Weftsm => command.arg(WEFTSM),
        };
        let process = Process::start(command.args(["-F", "conf", "-f", "log"]).args(flags.split_whitespace()));
        Manager { process, log: Log::at(folder.join("log")) }
    }

    /// Starts a manager and waits until the subnet is up.
    #[track_caller]
    pub fn bring_up(&self, sm: Sm, host: &str, flags: &str) -> Manager {
        let mut manager = self.start(sm, host, flags);
        manager.log.expect("SUBNET UP");
        manager
    }
}

impl Manager {
    pub fn errors(&self) -> Vec<String> {
        self.log.text().lines().filter(|line| line.contains("ERR ")).map(str::to_owned).collect()
    }
}

/// `weft` failed with status 1 and one line, which holds each of `parts`.
#[track_caller]
pub fn assert_refused(finished: &Finished, parts: &[&str]) {
    assert_eq!(finished.status.code(), Some(1), "{finished:?}");
    assert!(finished.stderr.starts_with("weft: ") && finished.stderr.lines().count() == 1, "{finished:?}");
    assert!(parts.iter().all(|part| finished.stderr.contains(part)), "expected {parts:?} in {finished:?}");
}
