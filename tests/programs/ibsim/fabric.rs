//! A private ibsim, and the programs attached to it.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use weft_fabric::{Topology, ibnetdiscover};
use weft_mad::{Guid, Lid};

use crate::common::{Log, Process, WEFT, WEFTSM};

const PROMPT: &str = "sim> ";

pub struct Bench {
    pub topology: Topology,
    pub ibsim: Process,
    console: Log,
    folder: TempDir,
}

pub struct Manager {
    pub process: Process,
    pub log: Log,
}

impl Bench {
    pub fn new(topology: Topology) -> Self {
        let folder = tempfile::Builder::new().prefix("ibsim-").rand_bytes(12).tempdir().unwrap();
        std::fs::write(folder.path().join("net"), ibnetdiscover::write(&topology)).unwrap();
        let ibsim = Process::start(command_in(&folder, "ibsim").args(room_for(&topology)).args(["-s", "net"]));
        let mut bench = Self { topology, console: ibsim.stdout(), ibsim, folder };
        bench.console.expect(PROMPT);
        // If the preload failed to load, the managers would take this machine's real ports.
        assert_eq!(bench.tool("H0", "ibstat -l").trim(), "ibsim0");
        bench
    }

    /// Returns once ibsim has carried the command out.
    pub fn console(&mut self, line: &str) {
        self.ibsim.stdin().write_all(format!("{line}\n").as_bytes()).unwrap();
        self.console.expect(PROMPT);
    }

    /// The GUID of the node's first end port.
    pub fn port_guid(&self, node: &str) -> Guid {
        let mut ports = self.topology.end_ports();
        let port = ports.find(|port| self.topology.node(port.node).description.bytes() == node.as_bytes());
        self.topology.port(port.expect("the node exists")).guid
    }

    /// Each node has a folder, which is the working, cache and dump folder of what runs there.
    pub fn folder_of(&self, node: &str) -> PathBuf {
        let folder = self.folder.path().join(node);
        std::fs::create_dir_all(&folder).unwrap();
        folder
    }

    /// `arguments` are split at spaces.
    pub fn attach(&self, node: &str, program: &str, arguments: &str) -> Process {
        let folder = self.folder_of(node);
        let mut command = command_in(&self.folder, "ibsim-run");
        command.arg(program).args(arguments.split_whitespace()).current_dir(&folder).env_remove("LD_PRELOAD");
        Process::start(command.env("SIM_HOST", node).env("OSM_CACHE_DIR", &folder).env("OSM_TMP_DIR", &folder))
    }

    /// The output of a diagnostic tool, which must succeed.
    #[track_caller]
    pub fn tool(&self, node: &str, command_line: &str) -> String {
        let (program, arguments) = command_line.split_once(' ').unwrap_or((command_line, ""));
        self.attach(node, program, arguments).finish().success()
    }

    /// `weft`, which finds the daemon on `node` by its cache folder. `arguments` are split at spaces.
    pub fn weft(&self, node: &str, arguments: &str) -> Process {
        let (mut command, folder) = (Command::new(WEFT), self.folder_of(node));
        Process::start(command.args(arguments.split_whitespace()).current_dir(&folder).env("OSM_CACHE_DIR", &folder))
    }

    pub fn weftsm(&self, node: &str, flags: &str) -> Manager {
        self.manager(node, WEFTSM, flags)
    }

    /// `-d2` makes it flush each line of its log.
    pub fn opensm(&self, node: &str, flags: &str) -> Manager {
        self.manager(node, "opensm", &format!("-d2 -P no-partitions {flags}"))
    }

    /// Starts weftsm and waits until the subnet is up.
    #[track_caller]
    pub fn bring_up(&self, node: &str, flags: &str) -> Manager {
        let mut manager = self.weftsm(node, flags);
        manager.log.expect("SUBNET UP");
        manager
    }

    /// The settings are those in the file `conf` of the node's folder, never this machine's.
    fn manager(&self, node: &str, program: &str, flags: &str) -> Manager {
        let folder = self.folder_of(node);
        std::fs::File::options().append(true).create(true).open(folder.join("conf")).unwrap();
        std::fs::write(folder.join("log"), "").unwrap();
        let process = self.attach(node, program, &format!("-F conf -f log {flags}"));
        Manager { process, log: Log::at(folder.join("log")) }
    }
}

/// By default, ibsim holds 256 switches and 30,720 LIDs.
fn room_for(topology: &Topology) -> [String; 4] {
    let ports = topology.nodes().map(|(_, node)| usize::from(node.info.port_count()) + 1).sum();
    let counts = [("-N", topology.node_count()), ("-S", topology.switches().count()), ("-P", ports)];
    let [nodes, switches, ports] = counts.map(|(flag, count)| format!("{flag}{}", count + 1));
    [nodes, switches, ports, format!("-L{}", Lid::MAX_UNICAST.index() + 1)]
}

/// The folder's name is unique, so it also names the simulator's sockets.
fn command_in(folder: &TempDir, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env("IBSIM_SOCKNAME", folder.path().file_name().unwrap());
    // Debian keeps the tools where only root looks for them.
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
    command
}
