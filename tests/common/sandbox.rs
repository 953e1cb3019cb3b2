//! An empty working folder, and an empty folder for temporary files, for each test.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use weft_fabric::{Topology, ibnetdiscover};

use crate::common::process::Finished;
use crate::common::{Log, Process, WEFTSM};

pub struct Sandbox {
    work: TempDir,
    temporary: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { work: TempDir::new().unwrap(), temporary: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn write_topology(&self, name: &str, topology: &Topology) {
        self.write(name, ibnetdiscover::write(topology));
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    pub fn log(&self, name: &str) -> Log {
        Log::at(self.path(name))
    }

    /// What the two folders hold.
    pub fn files(&self) -> Vec<String> {
        let entries = [&self.work, &self.temporary].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(WEFTSM);
        command.args(arguments.split_whitespace()).current_dir(&self.work).env("TMPDIR", self.temporary.path());
        command.env("OSM_CACHE_DIR", self.path("cache")).env("OSM_TMP_DIR", self.path("dumps"));
        command
    }

    #[track_caller]
    pub fn weft(&self, arguments: &str) -> Finished {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weft"));
        Process::start(command.args(arguments.split_whitespace()).current_dir(&self.work)).finish()
    }

    pub fn start(&self, arguments: &str) -> Process {
        Process::start(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Finished {
        self.start(arguments).finish()
    }
}
