//! The daemon's side of the control socket.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Uid, geteuid};
use serde::Serialize;
use tracing::{error, info};
use weft_mad::Guid;

use super::place;
use super::protocol::{self, Refusal, RefusalKind, Reply, Request};
use crate::daemon::{Handle, Unanswered};
use crate::operator::acceptor::{Acceptor, Seats};
use crate::operator::lines::{Input, Lines};

/// Of each [`Standing`], so that other users cannot crowd root out.
const MAX_CLIENTS: usize = 8;
const LONGEST_REQUEST: usize = 4096;
const REQUEST_PATIENCE: Duration = Duration::from_secs(5);
/// How often a thread that waits for the daemon looks whether its client is still there.
const CLIENT_POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    Owner,
    Stranger,
}

impl Standing {
    fn of(client: Option<Uid>, daemon: Uid) -> Self {
        if client.is_some_and(|user| user.is_root() || user == daemon) { Self::Owner } else { Self::Stranger }
    }
}

/// Dropping it removes the socket.
pub struct ControlSocket {
    path: PathBuf,
    inode: u64,
    _acceptor: Acceptor,
}

impl ControlSocket {
    /// The manager runs without one if it must, so a failure is only logged.
    pub fn open(folder: &Path, port: Guid, daemon: Handle) -> Option<Self> {
        let path = place::path_of(folder, port);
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
        let (owners, strangers) = (Seats::new(MAX_CLIENTS), Seats::new(MAX_CLIENTS));
        let admit = move |client: File| {
            let standing = Standing::of(socket_peercred(&client).ok().map(|peer| peer.uid), geteuid());
            let (seats, daemon) = (if standing == Standing::Owner { &owners } else { &strangers }, daemon.clone());
            if let Some(client) = seats.serve(client, move |client| converse(client, standing, &daemon)) {
                let cause = format!("the daemon has {MAX_CLIENTS} clients already");
                _ = reply::<()>(&client, Err(RefusalKind::Unavailable.because(cause)));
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
    match place::connect(path) {
        Err(cause) if cause.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(cause) if cause.kind() != ErrorKind::WouldBlock => Err(cause),
        _ => Err(io::Error::other("a running instance holds it")),
    }
}

fn converse(client: &File, standing: Standing, daemon: &Handle) -> io::Result<()> {
    let bad = |cause: String| Err(RefusalKind::BadRequest.because(cause));
    let request = match Lines::new(client, LONGEST_REQUEST).next(REQUEST_PATIENCE)? {
        Input::Line(line) => protocol::decode(&line).and_then(|request| permit(request, standing)),
        Input::TooLong => bad(format!("the request is longer than {LONGEST_REQUEST} bytes")),
        Input::Silence => bad(format!("no request came within {} s", REQUEST_PATIENCE.as_secs())),
        Input::End => return Ok(()),
    };
    match request {
        Ok(Request::Reload) => reply(client, await_outcome(client, daemon.reload())),
        Err(refusal) => reply::<()>(client, Err(refusal)),
    }
}

fn permit(request: Request, standing: Standing) -> Result<Request, Refusal> {
    if request.changes_anything() && standing != Standing::Owner {
        return Err(RefusalKind::Forbidden.because("only root and the daemon's own user may change anything"));
    }
    Ok(request)
}

/// Waits for as long as the client does.
fn await_outcome<T>(client: &File, work: Result<Receiver<Result<T, String>>, Unanswered>) -> Result<T, Refusal> {
    let has_hung_up = || poll(&mut [PollFd::new(client, PollFlags::HUP)], Some(&Timespec::default())) == Ok(1);
    let outcome = work.and_then(|outcome| {
        loop {
            match outcome.recv_timeout(CLIENT_POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) if !has_hung_up() => {}
                outcome => break outcome.map_err(|_| Unanswered),
            }
        }
    });
    outcome
        .map_err(|cause| RefusalKind::Unavailable.because(cause))?
        .map_err(|cause| RefusalKind::Refused.because(cause))
}

fn reply<T: Serialize>(client: &File, outcome: Result<T, Refusal>) -> io::Result<()> {
    protocol::send(client, &outcome.map_or_else(Reply::Error, Reply::Result))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_root_and_the_daemons_user_may_reload() {
        let refusal = |client: Option<u32>| {
            let standing = Standing::of(client.map(Uid::from_raw), Uid::from_raw(1000));
            permit(Request::Reload, standing).err().map(|refusal| refusal.kind)
        };
        let forbidden = Some(RefusalKind::Forbidden);
        assert_eq!([Some(0), Some(1000), Some(1001), None].map(refusal), [None, None, forbidden, forbidden]);
    }
}
