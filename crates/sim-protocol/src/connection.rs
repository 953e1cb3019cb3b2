//! The client's end of the socket. It makes system calls directly, so that the preload library does not call its own
//! libc replacements, and no thread is cancelled in the middle of a request.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketFlags, SocketType};

use crate::{Reply, Request};

/// A socket of the kind that both ends use. It is closed on exec.
pub fn socket() -> Result<OwnedFd> {
    net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)
}

pub struct Connection(OwnedFd);

impl Connection {
    /// Fails with EACCES if the server is another user's.
    pub fn new(socket: OwnedFd, server: &Path) -> Result<Self> {
        let address = SocketAddrUnix::new(server)?;
        retry_on_intr(|| net::connect(&socket, &address))?;
        let is_ours = net::sockopt::socket_peercred(&socket)?.uid == rustix::process::geteuid();
        if is_ours { Ok(Self(socket)) } else { Err(Errno::ACCESS) }
    }

    pub fn call(&self, request: &Request) -> Result<Reply> {
        self.send(request)?;
        self.receive()
    }

    pub fn send(&self, request: &Request) -> Result<()> {
        let bytes = request.encode();
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            match retry_on_intr(|| net::send(&self.0, rest, SendFlags::NOSIGNAL)) {
                Ok(count) => rest = &rest[count..],
                // A server that refuses a client sends the reason before it closes, so go on to read the reply.
                Err(Errno::PIPE) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Blocks until a reply is ready for [`Self::receive`]. A signal ends the wait with EINTR.
    pub fn wait(&self) -> Result<()> {
        net::recv(&self.0, &mut [0], RecvFlags::PEEK).map(drop)
    }

    pub fn receive(&self) -> Result<Reply> {
        let mut header = [0; Reply::HEADER_SIZE];
        self.fill(&mut header)?;
        let mut reply = Reply::from_header(header).ok_or(Errno::PROTO)?;
        self.fill(&mut reply.bytes)?;
        Ok(reply)
    }

    fn fill(&self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            match retry_on_intr(|| net::recv(&self.0, &mut *buffer, RecvFlags::empty()))? {
                (0, _) => return Err(Errno::CONNRESET),
                (count, _) => buffer = &mut buffer[count..],
            }
        }
        Ok(())
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<Connection> for OwnedFd {
    fn from(connection: Connection) -> Self {
        connection.0
    }
}
