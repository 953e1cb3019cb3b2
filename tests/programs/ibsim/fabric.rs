//! A private ibsim for one test.

use std::io::Write;
use std::process::Command;

use weft_fabric::Topology;
use weft_mad::{Guid, Lid};

use crate::common::topology::first_port_guid;
use crate::common::{Log, Process, Sandbox, TestFabric};

const PROMPT: &str = "sim> ";

pub(super) struct IbsimFabric {
    pub topology: Topology,
    pub ibsim: Process,
    console: Log,
    sandbox: Sandbox,
}

impl IbsimFabric {
    pub(super) fn new(topology: Topology) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write_topology("net", &topology);
        let ibsim = Process::start(ibsim_command(&sandbox, "ibsim").args(size_flags(&topology)).args(["-s", "net"]));
        let mut fabric = Self { topology, console: ibsim.stdout(), ibsim, sandbox };
        fabric.console.expect(PROMPT);
        // If the preload library failed to load, the SMs would take this machine's real ports.
        assert_eq!(fabric.tool("H0", "ibstat -l").trim(), "ibsim0");
        fabric
    }

    /// Sends a command to ibsim's console, and returns once ibsim has carried it out.
    pub(super) fn console(&mut self, line: &str) {
        self.ibsim.stdin().write_all(format!("{line}\n").as_bytes()).unwrap();
        self.console.expect(PROMPT);
    }

    /// The GUID of the node's first end port.
    pub(super) fn port_guid(&self, node: &str) -> Guid {
        first_port_guid(&self.topology, node)
    }
}

impl TestFabric for IbsimFabric {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    fn wrapper(&self, node: &str) -> Command {
        let mut command = ibsim_command(&self.sandbox, "ibsim-run");
        command.env("SIM_HOST", node);
        command
    }
}

/// By default, ibsim holds only 256 switches and 30,720 LIDs.
fn size_flags(topology: &Topology) -> [String; 4] {
    let ports = topology.nodes().map(|(_, node)| usize::from(node.info.port_count()) + 1).sum();
    let counts = [("-N", topology.node_count()), ("-S", topology.switches().count()), ("-P", ports)];
    let [nodes, switches, ports] = counts.map(|(flag, count)| format!("{flag}{}", count + 1));
    [nodes, switches, ports, format!("-L{}", Lid::MAX_UNICAST.index() + 1)]
}

/// The sandbox's name is unique, so it also names ibsim's sockets.
fn ibsim_command(sandbox: &Sandbox, program: &str) -> Command {
    let mut command = sandbox.command(program);
    command.env("IBSIM_SOCKNAME", sandbox.root().file_name().unwrap());
    command
}
