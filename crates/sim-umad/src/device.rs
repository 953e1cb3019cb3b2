//! Open umad and issm files.
//!
//! Each file is a connection to the server, bound to an abstract address that holds its [`FileId`]. So `getsockname`
//! identifies our descriptors in any process and under any number.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{Errno, FdFlags, Result};
use rustix::net::{self, SendFlags, SocketAddrUnix};
use rustix::rand::{GetRandomFlags, getrandom};
use weft_sim_protocol::{FileId, MAX_REQUEST_BYTES, Reply, Request, Slot, socket};

use crate::server;

const ADDRESS_PREFIX: &[u8] = b"weft-sim-file:";
/// The size of the smaller header of ib_umad.
const MIN_READ: usize = 56;

pub(crate) fn open(name: &[u8], flags: c_int) -> Result<OwnedFd> {
    let mut id = [0; size_of::<u64>()];
    getrandom(&mut id, GetRandomFlags::empty())?;
    let file = FileId(u64::from_ne_bytes(id));
    let blocking = flags & libc::O_NONBLOCK == 0;
    let socket = socket()?;
    // The ID is written as text, because /proc/net/unix shows the address to every program that lists sockets.
    let address = [ADDRESS_PREFIX, format!("{:016x}", file.0).as_bytes()].concat();
    net::bind(&socket, &SocketAddrUnix::new_abstract_name(&address)?)?;

    let connection = server::connect(socket).map_err(|_| Errno::NOENT)?;
    connection.send(&Request::Open { host: server::host()?, name, file, blocking })?;
    if blocking && connection.wait() == Err(Errno::INTR) {
        return Err(Errno::INTR);
    }
    connection.receive().map_err(|_| Errno::NXIO)?.into_result()?;

    // The server never reads this byte, and a socket whose peer closes with unread input reports POLLERR.
    net::send(&connection, &[0], SendFlags::NOSIGNAL).map_err(|_| Errno::NXIO)?;
    if !blocking {
        rustix::fs::fcntl_setfl(&connection, OFlags::NONBLOCK)?;
    }
    if flags & libc::O_CLOEXEC == 0 {
        rustix::io::fcntl_setfd(&connection, FdFlags::empty())?;
    }
    Ok(connection.into())
}

#[derive(Clone, Copy)]
pub(crate) struct Device {
    fd: c_int,
    file: FileId,
}

impl Device {
    /// `None` unless `fd` is a simulated device file. Leaves errno unchanged.
    pub(crate) fn from_fd(fd: c_int) -> Option<Self> {
        let address = SocketAddrUnix::try_from(net::getsockname(borrow(fd)?).ok()?).ok()?;
        let id = str::from_utf8(address.abstract_name()?.strip_prefix(ADDRESS_PREFIX)?).ok()?;
        Some(Self { fd, file: FileId(u64::from_str_radix(id, 16).ok()?) })
    }

    pub(crate) fn write(self, record: &[u8]) -> Result<usize> {
        if record.len() > MAX_REQUEST_BYTES {
            return Err(Errno::NOMEM);
        }
        call(&Request::Write { file: self.file, record }).into_result().map(|_| record.len())
    }

    /// The reply is no longer than the argument.
    pub(crate) fn ioctl(self, number: u8, argument: &[u8]) -> Reply {
        let mut reply = call(&Request::Ioctl { file: self.file, number, argument });
        reply.bytes.truncate(argument.len());
        reply
    }

    pub(crate) fn read(self, buffer: &mut [MaybeUninit<u8>]) -> Result<usize> {
        if self.is_gone() {
            return Err(Errno::IO);
        }
        // A record that does not fit must stay first in the queue.
        let is_too_long = |slot| matches!(slot, Slot::Record(record) if record.len() > buffer.len());
        if buffer.len() < MIN_READ
            || buffer.len() < Slot::CAPACITY && is_too_long(Slot::decode(&self.next_slot(libc::MSG_PEEK)?))
        {
            return Err(Errno::INVAL);
        }
        match Slot::decode(&self.next_slot(0)?) {
            Slot::Record(record) => copy(record, buffer),
            Slot::Long => self.read_long(buffer),
        }
    }

    /// With ENOSPC, the start of the record is copied too.
    fn read_long(self, buffer: &mut [MaybeUninit<u8>]) -> Result<usize> {
        let Reply { error, bytes } = call(&Request::Read { file: self.file, buffer_size: buffer.len() as u64 });
        let count = copy(&bytes, buffer)?;
        error.map_or(Ok(count), Err)
    }

    /// Blocks unless the descriptor has O_NONBLOCK.
    fn next_slot(self, flags: c_int) -> Result<[u8; Slot::SIZE]> {
        let mut slot = [0; Slot::SIZE];
        let count = receive(self.fd, &mut slot, flags);
        match (count, Errno::from_io_error(&std::io::Error::last_os_error())) {
            (..0, Some(error @ (Errno::AGAIN | Errno::INTR))) => Err(error),
            _ if count.cast_unsigned() == Slot::SIZE => Ok(slot),
            _ if self.is_blocking() => {
                wait_for_signal();
                Err(Errno::INTR)
            }
            _ => Err(Errno::IO),
        }
    }

    fn is_blocking(self) -> bool {
        borrow(self.fd).and_then(|fd| fcntl_getfl(fd).ok()).is_some_and(|flags| !flags.contains(OFlags::NONBLOCK))
    }

    /// Checked before each read, because a read would return old records and then clear POLLERR.
    fn is_gone(self) -> bool {
        let watch = |fd| [PollFd::from_borrowed_fd(fd, PollFlags::empty())];
        borrow(self.fd).is_none_or(|fd| poll(&mut watch(fd), Some(&Timespec::default())) == Ok(1))
    }
}

/// A server that has stopped looks to the program like a removed device.
fn call(request: &Request) -> Reply {
    server::call(request).unwrap_or(Errno::IO.into())
}

/// Calls libc's `recv`, so that a thread can be cancelled here as in `read`. Callers must hold nothing to drop.
fn receive(fd: c_int, buffer: &mut [u8], flags: c_int) -> isize {
    let next = next!(recv(c_int, *mut c_void, usize, c_int) -> isize);
    // SAFETY: the buffer is writable for the length given.
    unsafe { next(fd, buffer.as_mut_ptr().cast(), buffer.len(), flags) }
}

/// The removal of a device does not end a read that is blocked on it. A thread can be cancelled here too.
fn wait_for_signal() -> c_int {
    let next = next!(pause() -> c_int);
    // SAFETY: the call takes no argument.
    unsafe { next() }
}

fn borrow<'a>(fd: c_int) -> Option<BorrowedFd<'a>> {
    // SAFETY: the descriptor is used only during the program's own call on it, and the kernel refuses a closed one.
    (fd >= 0).then(|| unsafe { BorrowedFd::borrow_raw(fd) })
}

fn copy(bytes: &[u8], buffer: &mut [MaybeUninit<u8>]) -> Result<usize> {
    Ok(buffer.get_mut(..bytes.len()).ok_or(Errno::INVAL)?.write_copy_of_slice(bytes).len())
}
