//! The functions that take a path.

use std::ffi::{c_char, c_int};

use libc::{AT_FDCWD, EACCES, ENOENT, EPROTONOSUPPORT, O_CREAT, O_RDWR, O_WRONLY};

use crate::smp::add_agent;
use crate::umad::sys::{call, exists, open};
use crate::umad::sysfs::port_path;
use crate::umad::{ISSM, UMAD};

// What a C compiler calls for `open` and its relatives under `_FORTIFY_SOURCE`.
unsafe extern "C" {
    fn __open_2(path: *const c_char, flags: c_int) -> c_int;
    fn __open64_2(path: *const c_char, flags: c_int) -> c_int;
    fn __openat_2(folder: c_int, path: *const c_char, flags: c_int) -> c_int;
}

/// Returns `st_mode` from a function of the `stat` family.
#[track_caller]
fn mode_from(stat: impl FnOnce(&mut libc::stat) -> c_int) -> libc::mode_t {
    // SAFETY: the structure holds only integers.
    let mut status = unsafe { std::mem::zeroed() };
    assert_eq!(call(|| stat(&mut status)), Ok(0));
    status.st_mode
}

pub(crate) fn every_way_to_open_reaches_the_device() {
    let path = UMAD.as_ptr();
    // SAFETY: the path is a C string, and the flags call for no mode.
    let outcomes = unsafe {
        [
            ("open64", call(|| libc::open64(path, O_RDWR))),
            ("openat", call(|| libc::openat(AT_FDCWD, path, O_RDWR))),
            ("openat64", call(|| libc::openat64(AT_FDCWD, path, O_RDWR))),
            ("__open_2", call(|| __open_2(path, O_RDWR))),
            ("__open64_2", call(|| __open64_2(path, O_RDWR))),
            ("__openat_2", call(|| __openat_2(AT_FDCWD, path, O_RDWR))),
        ]
    };
    for (function, outcome) in outcomes {
        assert_eq!(outcome.map(add_agent), Ok(0), "{function}");
    }

    let port = port_path("");
    // SAFETY: the path is a C string, and the status is writable.
    assert_eq!(mode_from(|status| unsafe { libc::stat(port.as_ptr(), status) }) & libc::S_IFMT, libc::S_IFDIR);
    assert_eq!(exists(ISSM), Ok(0));
    assert_eq!(open(&port_path("lid"), O_WRONLY), Err(EACCES));
}

pub(crate) fn only_the_simulated_devices_are_visible() {
    assert_eq!(port_path("").as_c_str(), c"/sys/class/infiniband/sim0/ports/1");
    assert_eq!(open(c"//dev/./shm/../infiniband//umad0", O_RDWR).map(add_agent), Ok(0));
    assert_eq!(open(c"/dev/infiniband/umad1", O_RDWR), Err(ENOENT));
    assert_eq!(open(c"/dev/infiniband/uverbs0", O_RDWR), Err(ENOENT));
    // SAFETY: the call takes no pointer.
    let netlink = call(|| unsafe { libc::socket(libc::AF_NETLINK, libc::SOCK_RAW, libc::NETLINK_RDMA) });
    assert_eq!(netlink, Err(EPROTONOSUPPORT));

    // A file with a similar name is the program's own, and gets the mode that was asked for.
    let name = c"infiniband".as_ptr();
    // SAFETY: the name is a C string, a mode follows O_CREAT, and the status is writable.
    unsafe {
        libc::umask(0);
        let own = call(|| libc::open(name, O_CREAT | O_WRONLY, 0o640)).unwrap();
        assert_eq!(mode_from(|status| libc::fstat(own, status)) & 0o777, 0o640);
        assert_eq!(call(|| libc::unlink(name)), Ok(0));
    }
}
