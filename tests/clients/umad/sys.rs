//! Calls of libc's functions. The preload library replaces those, and would not see a raw system call.

use std::ffi::{CStr, c_int};

/// The error is an errno.
pub(crate) type Outcome<T> = Result<T, c_int>;

/// Makes a call that returns -1 on failure. It clears errno first, so that an earlier call's errno cannot pass a check.
pub(crate) fn call<T: PartialEq + From<i8>>(function: impl FnOnce() -> T) -> Outcome<T> {
    // SAFETY: the function has no preconditions.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: the location is this thread's errno.
    unsafe { *errno = 0 };
    let result = function();
    // SAFETY: the location is this thread's errno.
    if result == T::from(-1) { Err(unsafe { *errno }) } else { Ok(result) }
}

pub(crate) fn open(path: &CStr, flags: c_int) -> Outcome<c_int> {
    // SAFETY: the path is a C string, and a mode is given in case the flags call for one.
    call(|| unsafe { libc::open(path.as_ptr(), flags, 0) })
}

pub(crate) fn close(fd: c_int) -> Outcome<c_int> {
    // SAFETY: these programs keep no descriptor in a value that owns it.
    call(|| unsafe { libc::close(fd) })
}

pub(crate) fn read(fd: c_int, buffer: &mut [u8]) -> Outcome<usize> {
    // SAFETY: the buffer is writable for the length given.
    call(|| unsafe { libc::read(fd, buffer.as_mut_ptr().cast(), buffer.len()) }).map(isize::cast_unsigned)
}

pub(crate) fn write(fd: c_int, bytes: &[u8]) -> Outcome<usize> {
    // SAFETY: the bytes are readable for the length given.
    call(|| unsafe { libc::write(fd, bytes.as_ptr().cast(), bytes.len()) }).map(isize::cast_unsigned)
}

pub(crate) fn exists(path: &CStr) -> Outcome<c_int> {
    // SAFETY: the path is a C string.
    call(|| unsafe { libc::access(path.as_ptr(), libc::F_OK) })
}

/// Returns the end for reading, and then the end for writing.
pub(crate) fn pipe() -> [c_int; 2] {
    let mut ends = [0; 2];
    // SAFETY: the array has room for two descriptors.
    assert_eq!(call(|| unsafe { libc::pipe(ends.as_mut_ptr()) }), Ok(0));
    ends
}

/// Polls for input, and returns `revents`. A timeout of -1 never ends.
pub(crate) fn events(fd: c_int, timeout_ms: c_int) -> i16 {
    let mut watch = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`.
    call(|| unsafe { libc::poll(&mut watch, 1, timeout_ms) }).unwrap();
    watch.revents
}
