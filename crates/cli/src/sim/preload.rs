//! The library that attaches a program to the simulator: where it is, and whether it works.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use weft_sim::serve::SocketPath;
use weft_sim_protocol::{HOST_VARIABLE, Host, MARKER_FILE, SOCKET_VARIABLE};

use crate::Failure;

pub(super) const CHECK_COMMAND: &str = "check-preload";

const FILE_NAME: &str = "libweft_sim_umad.so";
/// Relative to the program's folder. `deps` comes first, because `cargo test` rebuilds only the copy there.
const FOLDERS: [&str; 3] = ["deps", "", "../lib/weftsm"];

pub(super) struct Preload {
    program: PathBuf,
    library: PathBuf,
    socket: SocketPath,
    host: Host,
}

impl Preload {
    pub(super) fn find(socket: &SocketPath, host: Host) -> Result<Self, Failure> {
        let program = std::env::current_exe()?;
        let home = program.parent().unwrap_or(Path::new("/"));
        let Some(library) = FOLDERS.iter().find_map(|folder| home.join(folder).join(FILE_NAME).canonicalize().ok())
        else {
            return Err(Failure::new(format!(
                "{FILE_NAME} is neither in {home} nor in {home}/../lib/weftsm; run `cargo build --release` in \
                 weftsm's source, and copy target/release/{FILE_NAME} to one of them",
                home = home.display()
            )));
        };
        if library.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte)) {
            let cause = "LD_PRELOAD cannot hold a path with a space or a colon; move weft and the library";
            return Err(Failure::new(format!("{}: {cause}", library.display())));
        }
        Ok(Self { program, library, socket: socket.clone(), host })
    }

    pub(super) fn environment(&self) -> [(&'static str, OsString); 3] {
        let mut libraries = self.library.clone().into_os_string();
        if let Some(others) = std::env::var_os("LD_PRELOAD").filter(|others| !others.is_empty()) {
            libraries.push(":");
            libraries.push(others);
        }
        [
            ("LD_PRELOAD", libraries),
            (SOCKET_VARIABLE, self.socket.path().into()),
            (HOST_VARIABLE, self.host.to_string().into()),
        ]
    }

    /// The dynamic linker skips a library that it cannot load, and the program would then use the real devices.
    pub(super) fn check(&self) -> Result<(), Failure> {
        let mut command = Command::new(&self.program);
        command.args(["sim", CHECK_COMMAND]).envs(self.environment()).env("LD_PRELOAD", &self.library);
        let output = command.stdin(Stdio::null()).output()?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let cause = said.lines().next().map_or(output.status.to_string(), |line| line.replacen("weft: ", "", 1));
        Err(Failure::new(format!("{} does not work, or is of another version: {cause}", self.library.display())))
    }
}

pub(super) fn check_from_inside() -> Result<(), Failure> {
    std::fs::read(MARKER_FILE).map(drop).map_err(|cause| Failure::new(format!("no simulated sysfs: {cause}")))
}
