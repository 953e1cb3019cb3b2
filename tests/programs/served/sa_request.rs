//! One request to the subnet administrator, from a program in C.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::bench::Bench;
use crate::common::Process;
use crate::compiled::compile;

pub static ASK: LazyLock<PathBuf> = LazyLock::new(|| compile("ask", include_str!("ask.c"), "-libumad"));

impl Bench {
    /// Sends a MAD to the subnet administrator, and returns the reply.
    #[track_caller]
    pub fn ask(&self, host: &str, request: &[u8]) -> Vec<u8> {
        let path = self.folder_of(host).join("request");
        std::fs::write(&path, request).unwrap();
        Process::start(self.on(host).arg(&*ASK).arg(&path)).finish().success();
        std::fs::read(path.with_extension("reply")).unwrap()
    }
}
