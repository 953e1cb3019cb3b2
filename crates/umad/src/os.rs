//! File descriptors through the libc calls that ibsim's preload replaces: `open`, `close`, `read` and `poll`.
//!
//! The standard library opens with `open64`, which the preload misses, and its `OwnedFd` aborts a debug build on a
//! descriptor that the kernel does not know.

use std::ffi::{CString, c_int};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

/// An open file, closed on drop and on exec.
pub(crate) struct Fd(RawFd);

impl Fd {
    pub(crate) fn open(path: &Path, flags: c_int) -> io::Result<Self> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the path is a C string that outlives the call.
        let fd = unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC) };
        if fd < 0 { Err(io::Error::last_os_error()) } else { Ok(Self(fd)) }
    }
}

impl io::Read for Fd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the buffer is writable for the length given.
        let count = unsafe { libc::read(self.0, buffer.as_mut_ptr().cast(), buffer.len()) };
        usize::try_from(count).map_err(|_| io::Error::last_os_error())
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours and is not used again.
        unsafe { libc::close(self.0) };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    Readable,
    /// The time ran out, or the wait was interrupted.
    Idle,
    Broken,
}

pub(crate) fn wait_for_input(fd: RawFd, timeout: Duration) -> io::Result<Readiness> {
    let mut watch = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    clear_errno();
    // SAFETY: the count is 1, and `watch` is one valid entry.
    if unsafe { libc::poll(&mut watch, 1, milliseconds(timeout)) } < 0 {
        let error = io::Error::last_os_error();
        // After a spurious wake-up ibsim's poll fails without setting errno.
        return if matches!(error.raw_os_error(), Some(0 | libc::EINTR)) { Ok(Readiness::Idle) } else { Err(error) };
    }
    Ok(match watch.revents {
        0 => Readiness::Idle,
        libc::POLLIN => Readiness::Readable,
        _ => Readiness::Broken,
    })
}

/// Whether the file behind a descriptor has been deleted.
pub(crate) fn is_unlinked(fd: RawFd) -> bool {
    let mut status = std::mem::MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` is read only after fstat has filled it.
    unsafe { libc::fstat(fd, status.as_mut_ptr()) == 0 && status.assume_init().st_nlink == 0 }
}

pub(crate) fn close_on_exec(fd: RawFd) {
    // SAFETY: the call takes no pointer. It fails only for a simulated descriptor, which no exec survives anyway.
    unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
}

pub(crate) fn clear_errno() {
    // SAFETY: the location is this thread's errno.
    unsafe { *libc::__errno_location() = 0 };
}

/// Rounds up, because a timeout of zero has a special meaning.
pub(crate) fn milliseconds(duration: Duration) -> c_int {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(c_int::MAX)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn a_timeout_never_becomes_zero_or_negative() {
        let timeouts = [Duration::ZERO, Duration::from_nanos(1), Duration::from_millis(200), Duration::MAX];
        assert_eq!(timeouts.map(milliseconds), [0, 1, 200, c_int::MAX]);
    }

    #[test]
    fn a_wait_tells_idle_from_readable_from_broken() {
        let (reader, mut writer) = io::pipe().unwrap();
        let readiness = || wait_for_input(reader.as_raw_fd(), Duration::ZERO).unwrap();
        assert_eq!(readiness(), Readiness::Idle);
        writer.write_all(b"x").unwrap();
        assert_eq!(readiness(), Readiness::Readable);
        drop(writer);
        assert_eq!(readiness(), Readiness::Broken);
    }

    #[test]
    fn a_deleted_file_is_noticed_through_its_descriptor() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let fd = Fd::open(file.path(), libc::O_RDONLY).unwrap();
        assert!(!is_unlinked(fd.0));
        drop(file);
        assert!(is_unlinked(fd.0));
    }
}
