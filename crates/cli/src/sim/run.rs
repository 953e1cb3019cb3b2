//! `weft sim run`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use clap::Args;
use weft_sim::serve::{Client, SocketPath};
use weft_sim_protocol::{FOLDER_VARIABLE, SM_FOLDER_VARIABLES};

use super::fence;
use super::preload::Preload;
use crate::Failure;

const REAL_DEVICES: &str = "/dev/infiniband";

/// A shell's exit statuses for the same failures.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;

/// Run a program on a node of the simulated fabric
#[derive(Args)]
pub(super) struct RunArguments {
    /// The node's description, the first word of that, or its GUID
    #[arg(long, value_name = "NAME")]
    host: String,
    /// Hide the node's other ports
    #[arg(long, value_name = "N")]
    port: Option<u8>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Replaces this process with the program, and so returns only on failure.
pub(super) fn run(socket: &SocketPath, arguments: &RunArguments) -> Failure {
    let cause = match prepare(socket, arguments) {
        Ok(mut command) => command.exec(),
        Err(failure) => return failure,
    };
    let status = if cause.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE };
    Failure { message: format!("cannot run {}: {cause}", arguments.command[0].display()), status }
}

fn prepare(socket: &SocketPath, arguments: &RunArguments) -> Result<Command, Failure> {
    let host = Client::connect(socket)?.locate(&arguments.host, arguments.port)?;
    let preload = Preload::find(socket, host)?;
    preload.check()?;

    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).envs(preload.environment());
    // A simulated run must not overwrite the real SM's state files, dumps or log.
    let own_folder = socket.host_folder(host)?;
    command.env(FOLDER_VARIABLE, &own_folder);
    for variable in SM_FOLDER_VARIABLES {
        if std::env::var_os(variable).is_none_or(|folder| folder.is_empty()) {
            command.env(variable, &own_folder);
        }
    }
    if let Err(cause) = fence::forbid(Path::new(REAL_DEVICES)) {
        let risk = "a program that is static, is setuid or drops LD_PRELOAD would reach this machine's real fabric";
        _ = writeln!(io::stderr(), "weft: warning: cannot lock {REAL_DEVICES} away ({cause}); {risk}");
    }
    Ok(command)
}
