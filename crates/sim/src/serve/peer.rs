//! One client connection. It buffers at most one request or one reply, and no call on it blocks.

use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::{Errno, Result};
use rustix::net::{self, RecvFlags, SendFlags, Shutdown};
use rustix::process::Pid;
use weft_sim_protocol::FileId;

/// Enough for a request with one MAD. For a longer request, the buffer doubles as the bytes arrive.
const INITIAL_BUFFER_SIZE: usize = 512;

/// Identifies a connection, also in epoll's events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PeerId(pub u64);

pub(crate) struct Peer {
    id: PeerId,
    socket: OwnedFd,
    pub process: Pid,
    /// The device file that the connection has become. The server reads nothing more from such a connection.
    pub file: Option<FileId>,
    pub input: Vec<u8>,
    output: Vec<u8>,
    sent: usize,
    watched: EventFlags,
}

impl Peer {
    pub(crate) fn new(id: PeerId, socket: OwnedFd, process: Pid, epoll: &OwnedFd) -> Result<Self> {
        let watched = EventFlags::IN;
        epoll::add(epoll, &socket, EventData::new_u64(id.0), watched)?;
        Ok(Self { id, socket, process, file: None, input: Vec::new(), output: Vec::new(), sent: 0, watched })
    }

    /// Appends to `input`. An error ends the connection.
    pub(crate) fn receive(&mut self) -> Result<()> {
        self.input.reserve(INITIAL_BUFFER_SIZE);
        match net::recv(&self.socket, spare_capacity(&mut self.input), RecvFlags::DONTWAIT) {
            Ok((0, _)) => Err(Errno::CONNRESET),
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn queue(&mut self, bytes: &[u8]) {
        self.output.extend_from_slice(bytes);
    }

    /// Returns whether all output has been sent.
    pub(crate) fn flush(&mut self) -> bool {
        while self.sent < self.output.len() {
            match net::send(&self.socket, &self.output[self.sent..], SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                Ok(count) => self.sent += count,
                Err(Errno::AGAIN | Errno::INTR) => return false,
                Err(_) => {
                    self.hang_up();
                    return false;
                }
            }
        }
        self.sent = 0;
        self.output.clear();
        self.output.shrink_to(INITIAL_BUFFER_SIZE);
        true
    }

    /// Registers with epoll for the one event that the connection waits for. A hang-up is always reported.
    pub(crate) fn watch(&mut self, epoll: &OwnedFd) {
        let wanted = match (self.output.is_empty(), self.file) {
            (false, _) => EventFlags::OUT,
            (true, None) => EventFlags::IN,
            (true, Some(_)) => EventFlags::empty(),
        };
        if self.watched == wanted {
            return;
        }
        self.watched = wanted;
        if epoll::modify(epoll, &self.socket, EventData::new_u64(self.id.0), wanted).is_err() {
            self.hang_up();
        }
    }

    /// The next round of the server's loop then sees a hang-up, as if the client had closed the connection.
    fn hang_up(&self) {
        _ = net::shutdown(&self.socket, Shutdown::Both);
    }
}
