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
    /// Empty during a call, so that a signal handler makes another.
    static IDLE: Cell<Option<Kept>> = const { Cell::new(None) };
}

/// A connection that stays open behind the program's back, which may fork, or close it and use its number again.
struct Kept {
    connection: ManuallyDrop<Connection>,
    process: Pid,
    identity: (u64, u64),
}

impl Kept {
    fn new() -> Result<Self> {
        let connection = connect(socket()?)?;
        Ok(Self { identity: identity(&connection)?, process: getpid(), connection: ManuallyDrop::new(connection) })
    }

    fn is_open(&self) -> bool {
        identity(&self.connection) == Ok(self.identity)
    }

    fn call(self, request: &Request) -> Result<Reply> {
        let reply = self.connection.call(request)?;
        // A thread that is ending has no place to keep it.
        _ = IDLE.try_with(|idle| idle.set(Some(self)));
        Ok(reply)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if self.is_open() {
            // SAFETY: this is its only drop.
            unsafe { ManuallyDrop::drop(&mut self.connection) };
        }
    }
}

fn identity(connection: &Connection) -> Result<(u64, u64)> {
    rustix::fs::fstat(connection).map(|status| (status.st_dev, status.st_ino))
}

pub fn call(request: &Request) -> Result<Reply> {
    let kept = IDLE.try_with(Cell::take).ok().flatten().filter(|kept| kept.process == getpid() && kept.is_open());
    // A kept connection fails when its server has gone, and there may be a new one.
    kept.and_then(|kept| kept.call(request).ok()).map_or_else(|| Kept::new()?.call(request), Ok)
}

pub fn connect(socket: OwnedFd) -> Result<Connection> {
    Connection::new(socket, &place()?.1)
}

pub fn host() -> Result<Host> {
    Ok(place()?.0)
}

/// Read once, so that it outlasts a program's changes to its environment.
fn place() -> Result<&'static (Host, PathBuf)> {
    static PLACE: OnceLock<Option<(Host, PathBuf)>> = OnceLock::new();
    let read = || Some((Host::parse(&std::env::var(HOST_VARIABLE).ok()?)?, std::env::var_os(SOCKET_VARIABLE)?.into()));
    PLACE.get_or_init(read).as_ref().ok_or(Errno::NOENT)
}
