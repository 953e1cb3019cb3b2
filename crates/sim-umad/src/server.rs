//! Calls to the server. Each thread has its own connection, so no thread waits for another and no lock is needed.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::OnceLock;

use rustix::io::{Errno, Result};
use rustix::process::{Pid, getpid};
use weft_sim_protocol::{Connection, HOST_VARIABLE, Host, Reply, Request, SOCKET_VARIABLE, socket};

thread_local! {
    /// Empty during a call, so that a signal handler opens a connection of its own.
    static IDLE: Cell<Option<CachedConnection>> = const { Cell::new(None) };
}

/// A connection that the program does not know about. The program may fork, or close it and reuse its number.
struct CachedConnection {
    connection: ManuallyDrop<Connection>,
    process: Pid,
    identity: (u64, u64),
}

impl CachedConnection {
    fn new() -> Result<Self> {
        let connection = connect(socket()?)?;
        Ok(Self { identity: identity(&connection)?, process: getpid(), connection: ManuallyDrop::new(connection) })
    }

    fn is_open(&self) -> bool {
        identity(&self.connection) == Ok(self.identity)
    }

    fn call(self, request: &Request) -> Result<Reply> {
        let reply = self.connection.call(request)?;
        // A thread that is ending has no thread-local storage left for the connection.
        _ = IDLE.try_with(|idle| idle.set(Some(self)));
        Ok(reply)
    }
}

impl Drop for CachedConnection {
    fn drop(&mut self) {
        if self.is_open() {
            // SAFETY: the connection is dropped only here.
            unsafe { ManuallyDrop::drop(&mut self.connection) };
        }
    }
}

fn identity(connection: &Connection) -> Result<(u64, u64)> {
    rustix::fs::fstat(connection).map(|status| (status.st_dev, status.st_ino))
}

pub(crate) fn call(request: &Request) -> Result<Reply> {
    let cached =
        IDLE.try_with(Cell::take).ok().flatten().filter(|cached| cached.process == getpid() && cached.is_open());
    // A cached connection fails when its server has stopped, and a new server may have started since.
    if let Some(cached) = cached
        && let Ok(reply) = cached.call(request)
    {
        return Ok(reply);
    }
    CachedConnection::new()?.call(request)
}

pub(crate) fn connect(socket: OwnedFd) -> Result<Connection> {
    Connection::new(socket, &environment()?.1)
}

pub(crate) fn host() -> Result<Host> {
    Ok(environment()?.0)
}

/// The host and the server's socket. They are read once, because the program may change its environment later.
fn environment() -> Result<&'static (Host, PathBuf)> {
    static ENVIRONMENT: OnceLock<Option<(Host, PathBuf)>> = OnceLock::new();
    let read = || Some((Host::parse(&std::env::var(HOST_VARIABLE).ok()?)?, std::env::var_os(SOCKET_VARIABLE)?.into()));
    ENVIRONMENT.get_or_init(read).as_ref().ok_or(Errno::NOENT)
}
