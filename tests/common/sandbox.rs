//! A test's temporary folders, and the environment that keeps its programs away from this machine's files and sockets.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use weft_fabric::{Topology, ibnetdiscover};

use super::{Finished, Log, Process, WEFT, WEFTSM};

/// Each `arguments` parameter is split at spaces.
pub(crate) struct Sandbox {
    /// The working folder. Its name is random enough to name a socket of the whole machine.
    root: TempDir,
    /// The programs' `TMPDIR`.
    temporary: TempDir,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let root = tempfile::Builder::new().prefix("test-").rand_bytes(12).tempdir().unwrap();
        Self { root, temporary: TempDir::new().unwrap() }
    }

    pub(crate) fn root(&self) -> &Path {
        self.root.path()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Where `weft sim` serves, or looks for its server.
    pub(crate) fn sim_socket(&self) -> PathBuf {
        self.path("socket")
    }

    /// Returns the file's full path.
    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::write(&path, contents).unwrap();
        path.into_os_string().into_string().unwrap()
    }

    pub(crate) fn write_topology(&self, name: &str, topology: &Topology) -> String {
        self.write(name, ibnetdiscover::write(topology))
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub(crate) fn log(&self, name: &str) -> Log {
        Log::at(self.path(name))
    }

    /// The sorted names of all that is in the working folder and in `TMPDIR`.
    pub(crate) fn files(&self) -> Vec<String> {
        let entries = [&self.root, &self.temporary].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root()).env("PATH", search_path());
        command.env("TMPDIR", self.temporary.path()).env("WEFT_SIM_SOCKET", self.sim_socket());
        for variable in ["LD_PRELOAD", "OSM_CACHE_DIR", "OSM_TMP_DIR", "WEFTSM_SOCKET_DIR"] {
            command.env_remove(variable);
        }
        command
    }

    /// A shell in which `weft` and `weftsm` are the programs under test.
    pub(crate) fn shell(&self, script: &str) -> Command {
        let programs = Path::new(WEFT).parent().unwrap();
        let mut shell = self.command("sh");
        shell.args(["-c", script]).env("PATH", format!("{}:{}", programs.display(), search_path()));
        shell
    }

    pub(crate) fn weftsm_command(&self, arguments: &str) -> Command {
        let mut command = self.command(WEFTSM);
        command.args(arguments.split_whitespace());
        command.env("OSM_CACHE_DIR", self.path("cache")).env("OSM_TMP_DIR", self.path("dumps"));
        command
    }

    pub(crate) fn start_weftsm(&self, arguments: &str) -> Process {
        Process::start(&mut self.weftsm_command(arguments))
    }

    /// Runs `weftsm` to its end.
    #[track_caller]
    pub(crate) fn weftsm(&self, arguments: &str) -> Finished {
        self.start_weftsm(arguments).finish()
    }

    pub(crate) fn start_weft(&self, arguments: &str) -> Process {
        Process::start(self.command(WEFT).args(arguments.split_whitespace()))
    }

    /// Runs `weft` to its end.
    #[track_caller]
    pub(crate) fn weft(&self, arguments: &str) -> Finished {
        self.start_weft(arguments).finish()
    }
}

/// Starts `weft`, which talks to the daemons whose control sockets are in `socket_folder`.
pub(crate) fn start_weft_at(socket_folder: &Path, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Process {
    Process::start(Command::new(WEFT).args(arguments).env("WEFTSM_SOCKET_DIR", socket_folder))
}

/// Debian keeps OpenSM and the diagnostic tools in `/usr/sbin`, which is only in root's `PATH`.
fn search_path() -> String {
    format!("{}:/usr/sbin", std::env::var("PATH").unwrap())
}
