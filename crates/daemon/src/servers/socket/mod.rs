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
use tracing::info;
use weft_api::protocol::{CommandName, Refusal, RefusalKind, Reply};
use weft_api::socket_lines::{Input, SocketLines};
use weft_api::{protocol, socket_path};
use weft_mad::Guid;

use crate::handle::{Handle, Requester};
use crate::servers::acceptor::{Acceptor, Slot, Slots};
use crate::servers::socket::caller::{Caller, ClientRole, MAX_FOLLOWERS};
use crate::servers::socket::commands::HANDLERS;
use crate::service_faults::{Service, ServiceFaults};

/// The limit applies to each [`ClientRole`] separately, so that other users cannot lock root out.
const MAX_CLIENTS: usize = 8;
/// Room for the hostlist of a job that has its thousands of hosts listed one by one.
const LONGEST_REQUEST: usize = 1 << 20;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// The listening control socket. Dropping it removes the socket file.
pub(crate) struct ControlSocket {
    path: PathBuf,
    inode: u64,
    _acceptor: Acceptor,
}

impl ControlSocket {
    /// A failure is only logged, because the SM can run without the socket.
    pub(crate) fn open(folder: &Path, port: Guid, daemon: Handle, faults: &ServiceFaults) -> Option<Self> {
        let path = socket_path::path_of(folder, port);
        let folder = DirBuilder::new().recursive(true).mode(0o755).create(folder);
        let socket = folder.and_then(|()| Self::listen(&path, daemon));
        let what = format!("Running without the control socket {}", path.display());
        faults.note(Service::ControlSocket, what, socket).inspect(|_| info!("The control socket is {}", path.display()))
    }

    fn listen(path: &Path, daemon: Handle) -> io::Result<Self> {
        remove_if_stale(path)?;
        let listener = UnixListener::bind(path)?;
        // Any user may connect. Permissions are checked for each request, by the client's user ID.
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        let [owners, other_users] = [(); 2].map(|()| (Slots::new(MAX_CLIENTS), Arc::new(Slots::new(MAX_FOLLOWERS))));
        let admit = move |client: File| {
            let peer = socket_peercred(&client).ok();
            let role = ClientRole::of(peer.map(|peer| peer.uid), geteuid());
            let requester = Requester::Process(peer);
            let (slots, followers) = if role == ClientRole::Owner { &owners } else { &other_users };
            let daemon = daemon.clone();
            let followers = followers.clone();
            let talk = move |client: &File, slot: &Slot| {
                serve_client(&Caller { daemon: &daemon, requester, client, role, slot, followers: &followers })
            };
            if let Some(client) = slots.serve(client, talk) {
                let cause = format!("the daemon has {MAX_CLIENTS} clients already");
                _ = send_outcome(&client, Err(Refusal { is_busy: true, ..RefusalKind::Unavailable.because(cause) }));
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

fn serve_client(caller: &Caller<'_>) -> io::Result<()> {
    let bad = |cause: String| Err(RefusalKind::BadRequest.because(cause));
    let outcome = match SocketLines::new(caller.client, LONGEST_REQUEST).next(REQUEST_TIMEOUT)? {
        Input::Line(line) => answer(&line, caller),
        Input::TooLong => bad(format!("the request is longer than {LONGEST_REQUEST} bytes")),
        Input::Timeout => bad(format!("no request came within {} s", REQUEST_TIMEOUT.as_secs())),
        Input::End => return Ok(()),
    };
    send_outcome(caller.client, outcome)
}

fn answer(line: &[u8], caller: &Caller<'_>) -> Result<Box<RawValue>, Refusal> {
    let CommandName { command } = protocol::decode(line)?;
    let handler = HANDLERS.iter().find(|handler| handler.command == command);
    let unknown = || RefusalKind::BadRequest.because(format_args!("this daemon has no command {command:?}"));
    (handler.ok_or_else(unknown)?.run)(line, caller)
}

fn send_outcome(client: &File, outcome: Result<Box<RawValue>, Refusal>) -> io::Result<()> {
    let reply = match outcome {
        Ok(result) => Reply { result: Some(result), ..Reply::default() },
        Err(refusal) => Reply { error: Some(refusal), ..Reply::default() },
    };
    protocol::send(client, &reply)
}
