//! A private `weft sim serve` for one test.

use std::process::Command;

use weft_fabric::Topology;

use crate::common::{Process, Sandbox, TestFabric, WEFT};

/// Four leaves S0 to S3 with two HCAs each, on ports 1 and 2, below the spines S4 and S5.
pub(super) const SMALL_TREE: &str = "tree2:4";

pub(super) struct ServedFabric {
    pub server: Process,
    pub sandbox: Sandbox,
}

/// Starts `weft sim serve`, and returns once the server is ready.
#[track_caller]
pub(super) fn serve(sandbox: &Sandbox, arguments: &str) -> Process {
    let server = sandbox.start_weft(&format!("sim serve {arguments}"));
    server.stdout().expect("Serving ");
    server
}

impl ServedFabric {
    pub(super) fn new(topology: &Topology) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write_topology("net", topology);
        Self { server: serve(&sandbox, "net"), sandbox }
    }

    /// `arguments` are a built-in shape or a file, and any flags of `weft sim serve`.
    pub(super) fn shape(arguments: &str) -> Self {
        let sandbox = Sandbox::new();
        Self { server: serve(&sandbox, arguments), sandbox }
    }

    /// Runs `weft sim fault` with a fault such as `unplug S0:3`.
    #[track_caller]
    pub(super) fn fault(&self, fault: &str) {
        self.sandbox.weft(&format!("sim fault {fault}")).success();
    }

    pub(super) fn show(&self) -> String {
        self.sandbox.weft("sim show").success()
    }
}

impl TestFabric for ServedFabric {
    fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// `node` may be `NAME:PORT`, which hides the node's other ports.
    fn wrapper(&self, node: &str) -> Command {
        let mut command = self.sandbox.command(WEFT);
        command.args(["sim", "run", "--host"]);
        match node.split_once(':') {
            Some((name, port)) => command.args([name, &format!("--port={port}"), "--"]),
            None => command.args([node, "--"]),
        };
        command
    }
}
