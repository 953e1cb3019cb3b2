//! Runs SMs and diagnostic tools on the nodes of a simulator that is a process of its own: ibsim or `weft sim serve`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{Finished, Log, Process, Sandbox, WEFT, WEFTSM, eventually};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sm {
    OpenSm,
    Weftsm,
}

pub(crate) struct SmProcess {
    pub process: Process,
    pub log: Log,
}

/// A fabric that tests run SMs and tools on. Command lines and flags are split at spaces, and dropping a process's
/// handle ends the process.
pub(crate) trait TestFabric {
    fn sandbox(&self) -> &Sandbox;

    /// The simulator's wrapper that attaches a program to `node`. The program and its arguments are still to be added.
    fn wrapper(&self, node: &str) -> Command;

    /// The working, cache and dump folder of every program that runs on `node`.
    fn folder_of(&self, node: &str) -> PathBuf {
        let folder = self.sandbox().path(node);
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    /// Writes a file in the folder of `node`.
    fn write(&self, node: &str, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.folder_of(node).join(name), contents).unwrap();
    }

    /// The [wrapper](Self::wrapper), set up to run in the folder of `node`.
    fn command_on(&self, node: &str) -> Command {
        in_folder(self.wrapper(node), self.folder_of(node))
    }

    fn start_tool(&self, node: &str, command_line: &str) -> Process {
        Process::start(self.command_on(node).args(command_line.split_whitespace()))
    }

    /// Runs a tool, asserts that it succeeds, and returns its output.
    #[track_caller]
    fn tool(&self, node: &str, command_line: &str) -> String {
        self.start_tool(node, command_line).finish().success()
    }

    /// Runs a tool again and again until its output holds `wanted`.
    #[track_caller]
    fn wait_for_output(&self, node: &str, command_line: &str, wanted: &str) {
        let run = || self.start_tool(node, command_line).finish();
        let found = eventually(|| run().stdout.contains(wanted).then_some(()));
        assert!(found.is_some(), "{command_line} on {node} never gave {wanted:?}: {:?}", run());
    }

    /// Starts `weft` without the wrapper. `weft` finds the daemon on `node` by its cache folder.
    fn start_weft(&self, node: &str, arguments: &str) -> Process {
        let mut command = in_folder(self.sandbox().command(WEFT), self.folder_of(node));
        Process::start(command.args(arguments.split_whitespace()))
    }

    #[track_caller]
    fn weft(&self, node: &str, arguments: &str) -> Finished {
        self.start_weft(node, arguments).finish()
    }

    /// The SM reads its settings from the file `conf` in the node's folder, never from this machine's files.
    fn start(&self, sm: Sm, node: &str, flags: &str) -> SmProcess {
        let folder = self.folder_of(node);
        fs::File::options().append(true).create(true).open(folder.join("conf")).unwrap();
        self.write(node, "log", "");
        let mut command = self.command_on(node);
        match sm {
            // `-d2` makes OpenSM flush each line of its log. `-P` keeps it from reading this machine's partitions.
            Sm::OpenSm => command.args(["opensm", "-d2", "-P", "partitions"]),
            Sm::Weftsm => command.arg(WEFTSM),
        };
        let process = Process::start(command.args(["-F", "conf", "-f", "log"]).args(flags.split_whitespace()));
        SmProcess { process, log: Log::at(folder.join("log")) }
    }

    /// Starts an SM and waits until the subnet is up.
    #[track_caller]
    fn bring_up(&self, sm: Sm, node: &str, flags: &str) -> SmProcess {
        let mut daemon = self.start(sm, node, flags);
        daemon.log.expect("SUBNET UP");
        daemon
    }
}

fn in_folder(mut command: Command, folder: PathBuf) -> Command {
    command.env("OSM_CACHE_DIR", &folder).env("OSM_TMP_DIR", &folder).current_dir(folder);
    command
}
