//! A descriptor under another number and in another process.

use std::ffi::{c_char, c_int};
use std::ptr::{null, null_mut};

use crate::process::{fork, wait};
use crate::smp::{answer, ask, open_umad};
use crate::umad::sys::{Outcome, call, close, pipe};

const INHERITED: c_int = 40;

fn descriptor_flags(fd: c_int) -> Outcome<c_int> {
    // SAFETY: this command takes no argument.
    call(|| unsafe { libc::fcntl(fd, libc::F_GETFD) })
}

/// Returns an epoll descriptor that watches `fd` for input.
fn epoll_on(fd: c_int) -> c_int {
    // SAFETY: the call takes no pointer.
    let poller = call(|| unsafe { libc::epoll_create1(0) }).unwrap();
    let mut event = libc::epoll_event { events: libc::EPOLLIN as u32, u64: 0 };
    // SAFETY: the pointer is to one event.
    assert_eq!(call(|| unsafe { libc::epoll_ctl(poller, libc::EPOLL_CTL_ADD, fd, &mut event) }), Ok(0));
    poller
}

fn epoll_wait(poller: c_int, timeout_ms: c_int) -> Outcome<c_int> {
    let mut event = libc::epoll_event { events: 0, u64: 0 };
    // SAFETY: there is room for one event.
    call(|| unsafe { libc::epoll_wait(poller, &mut event, 1, timeout_ms) })
}

fn select_inherited() -> Outcome<c_int> {
    // SAFETY: zeros are an empty set, and the descriptor is below FD_SETSIZE.
    call(|| unsafe {
        let mut set: libc::fd_set = std::mem::zeroed();
        libc::FD_SET(INHERITED, &mut set);
        libc::select(INHERITED + 1, &mut set, null_mut(), null_mut(), null_mut())
    })
}

pub(crate) fn descriptors_survive_dup_fork_and_exec() {
    let fd = open_umad(libc::O_CLOEXEC);
    assert_eq!(descriptor_flags(fd), Ok(libc::FD_CLOEXEC));
    assert_eq!(descriptor_flags(open_umad(0)), Ok(0));
    // SAFETY: no value owns the descriptor that this may replace.
    assert_eq!(call(|| unsafe { libc::dup2(fd, INHERITED) }), Ok(INHERITED));
    // Close all other descriptors, as a daemon does. The pipes then reuse the number of the library's connection.
    for other in 3..INHERITED {
        let _ = close(other);
    }
    for _ in 0..4 {
        pipe();
    }

    let poller = epoll_on(INHERITED);
    assert_eq!(epoll_wait(poller, 0), Ok(0));
    let child = fork(|| ask(INHERITED, 0, 1));
    assert_eq!(epoll_wait(poller, -1), Ok(1));
    assert_eq!(select_inherited(), Ok(1));
    assert_eq!(answer(INHERITED), 1);
    assert_eq!(wait(child), 0);

    let arguments: [*const c_char; 3] = [c"umad-checks".as_ptr(), c"after_exec".as_ptr(), null()];
    // SAFETY: the path and the arguments are C strings, and null ends the list.
    let failure = call(|| unsafe { libc::execv(c"/proc/self/exe".as_ptr(), arguments.as_ptr()) });
    panic!("exec returned {failure:?}");
}

pub(crate) fn after_exec() {
    ask(INHERITED, 0, 2);
    assert_eq!(answer(INHERITED), 2);
}
