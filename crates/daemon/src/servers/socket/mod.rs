//! The daemon's side of the control socket.

mod caller;
mod commands;

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;
use serde_json::value::RawValue;
use tracing::{error, info};
use weft_api::protocol::{Heading, Refusal, RefusalKind, Reply};
use weft_api::socket_lines::{Input, Lines};
use weft_api::{protocol, socket_path};
use weft_mad::Guid;

use crate::handle::{Asker, Handle};
use crate::servers::acceptor::{Acceptor, Seat, Seats};
use crate::servers::socket::caller::{Caller, MAX_FOLLOWERS, Standing};
use crate::servers::socket::commands::HANDLERS;

/// Of each [`Standing`], so that other users cannot crowd root out.
const MAX_CLIENTS: usize = 8;
const LONGEST_REQUEST: usize = 4096;
const REQUEST_PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it removes the socket.
pub struct ControlSocket {
    path: PathBuf,
    inode: u64,
    _acceptor: Acceptor,
}

impl ControlSocket {
    /// The manager runs without one if it must, so a failure is only logged.
    pub fn open(folder: &Path, port: Guid, daemon: Handle) -> Option<Self> {
        let path = socket_path::path_of(folder, port);
        let folder = DirBuilder::new().recursive(true).mode(0o755).create(folder);
        let socket = folder.and_then(|()| Self::listen(&path, daemon));
        match &socket {
            Ok(_) => info!("The control socket is {}", path.display()),
            Err(cause) => error!(code = "8461", "Running without the control socket {}: {cause}", path.display()),
        }
        socket.ok()
    }

    fn listen(path: &Path, daemon: Handle) -> io::Result<Self> {
        remove_if_stale(path)?;
        let listener = UnixListener::bind(path)?;
        // What a client may do follows from its user.
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        let [owners, strangers] = [(); 2].map(|()| (Seats::new(MAX_CLIENTS), Arc::new(Seats::new(MAX_FOLLOWERS))));
        let admit = move |client: File| {
            let peer = socket_peercred(&client).ok();
            let (standing, asker) = (Standing::of(peer.map(|peer| peer.uid), geteuid()), Asker::Process(peer));
            let (seats, followers) = if standing == Standing::Owner { &owners } else { &strangers };
            let (daemon, followers) = (daemon.clone(), followers.clone());
            let talk = move |client: &File, seat: &Seat| {
                converse(&Caller { daemon: &daemon, asker, client, standing, seat, followers: &followers })
            };
            if let Some(client) = seats.serve(client, talk) {
                let cause = format!("the daemon has {MAX_CLIENTS} clients already");
                _ = conclude(&client, Err(RefusalKind::Unavailable.because(cause)));
            }
        };
        let inode = fs::symlink_metadata(path)?.ino();
        Ok(Self { path: path.into(), inode, _acceptor: Acceptor::start("socket", listener.into(), admit)? })
    }
}

impl Drop for ControlSocket {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|found| found.ino() == self.inode) {
            _ = fs::remove_file(&self.path);
        }
    }
}

fn remove_if_stale(path: &Path) -> io::Result<()> {
    let Ok(found) = fs::symlink_metadata(path) else { return Ok(()) };
    if !found.file_type().is_socket() {
        return Err(io::Error::other("a file of another kind has that name"));
    }
    match socket_path::connect(path) {
        Err(cause) if cause.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(cause) if cause.kind() != ErrorKind::WouldBlock => Err(cause),
        _ => Err(io::Error::other("a running instance holds it")),
    }
}

fn converse(caller: &Caller<'_>) -> io::Result<()> {
    let bad = |cause: String| Err(RefusalKind::BadRequest.because(cause));
    let outcome = match Lines::new(caller.client, LONGEST_REQUEST).next(REQUEST_PATIENCE)? {
        Input::Line(line) => answer(&line, caller),
        Input::TooLong => bad(format!("the request is longer than {LONGEST_REQUEST} bytes")),
        Input::Silence => bad(format!("no request came within {} s", REQUEST_PATIENCE.as_secs())),
        Input::End => return Ok(()),
    };
    conclude(caller.client, outcome)
}

fn answer(line: &[u8], caller: &Caller<'_>) -> Result<Box<RawValue>, Refusal> {
    let Heading { command } = protocol::decode(line)?;
    let handler = HANDLERS.iter().find(|handler| handler.command == command);
    let unknown = || RefusalKind::BadRequest.because(format_args!("this daemon has no command {command:?}"));
    (handler.ok_or_else(unknown)?.run)(line, caller)
}

fn conclude(client: &File, outcome: Result<Box<RawValue>, Refusal>) -> io::Result<()> {
    let reply = match outcome {
        Ok(result) => Reply { result: Some(result), ..Reply::default() },
        Err(refusal) => Reply { error: Some(refusal), ..Reply::default() },
    };
    protocol::send(client, &reply)
}
