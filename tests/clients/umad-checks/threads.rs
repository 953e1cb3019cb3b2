//! Several threads on one descriptor, thread cancellation, and signals.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{self, null, null_mut};

use libc::{EINTR, O_RDWR, pthread_attr_t, pthread_t};

use crate::smp::{answer, ask, open_umad};
use crate::umad::abi::RECORD;
use crate::umad::sysfs::port_path;
use crate::umad::{ISSM, sys};

pub(crate) fn one_thread_reads_while_others_write() {
    const WRITERS: u64 = 4;
    const EACH: u64 = 2000;
    let fd = open_umad(0);
    std::thread::scope(|scope| {
        for writer in 0..WRITERS {
            scope.spawn(move || {
                for tid in writer * EACH..(writer + 1) * EACH {
                    ask(fd, 0, tid);
                }
            });
        }
        let mut tids: Vec<_> = (0..WRITERS * EACH).map(|_| u64::from(answer(fd))).collect();
        tids.sort_unstable();
        assert!(tids.into_iter().eq(0..WRITERS * EACH), "a response was repeated, or had an unknown TID");
    });
}

/// The body of a thread that is to be cancelled. glibc unwinds it, so it must hold nothing to drop.
type Work = unsafe extern "C-unwind" fn(*const c_void) -> *mut c_void;

// The libc crate declares these with an ABI that forbids unwinding.
unsafe extern "C-unwind" {
    fn read(fd: c_int, buffer: *mut c_void, count: usize) -> isize;
    fn write(fd: c_int, buffer: *const c_void, count: usize) -> isize;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn close(fd: c_int) -> c_int;
    fn pthread_create(id: *mut pthread_t, options: *const pthread_attr_t, work: Work, argument: *const c_void)
    -> c_int;
}

unsafe extern "C-unwind" fn read_once(fd: *const c_void) -> *mut c_void {
    let mut buffer = [0_u8; RECORD];
    // SAFETY: the argument points to a descriptor, and the buffer is writable for the length given.
    unsafe { read(*fd.cast(), buffer.as_mut_ptr().cast(), RECORD) };
    null_mut()
}

unsafe extern "C-unwind" fn write_until_failure(fd: *const c_void) -> *mut c_void {
    // SAFETY: the argument points to a descriptor, and an empty C string has one byte.
    while unsafe { write(*fd.cast(), c"".as_ptr().cast(), 1) } == 1 {}
    null_mut()
}

unsafe extern "C-unwind" fn open_until_failure(path: *const c_void) -> *mut c_void {
    // SAFETY: the argument is a C string, and nothing else uses the new descriptor.
    while unsafe { close(open(path.cast(), libc::O_RDONLY)) } == 0 {}
    null_mut()
}

/// Starts a thread and cancels it. Fails if `work` returns instead.
///
/// # Safety
/// `argument` points to what `work` expects.
#[track_caller]
unsafe fn cancel<T>(work: Work, argument: *const T) {
    const PTHREAD_CANCELED: *mut c_void = ptr::without_provenance_mut(usize::MAX);
    let mut thread = 0;
    let mut result = null_mut();
    // SAFETY: the thread holds nothing to drop, and is joined while its argument is still valid.
    unsafe {
        assert_eq!(pthread_create(&mut thread, null(), work, argument.cast()), 0);
        assert_eq!(libc::pthread_cancel(thread), 0);
        assert_eq!(libc::pthread_join(thread, &mut result), 0);
    }
    assert_eq!(result, PTHREAD_CANCELED);
}

/// Sends SIGALRM every 5 ms, to a handler without SA_RESTART.
fn start_interrupting() {
    extern "C" fn ignore(_signal: c_int) {}

    let period = libc::timeval { tv_sec: 0, tv_usec: 5000 };
    let timer = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: zeros are an action without flags, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = ignore as *const () as libc::sighandler_t;
        assert_eq!(libc::sigaction(libc::SIGALRM, &action, null_mut()), 0);
        assert_eq!(libc::setitimer(libc::ITIMER_REAL, &timer, null_mut()), 0);
    }
}

pub(crate) fn a_blocked_read_can_be_interrupted_and_cancelled() {
    let fd = open_umad(0);
    let [pipe_output, pipe_input] = sys::pipe();
    let lid = port_path("lid");
    // SAFETY: the first three get a descriptor, and the last two a C string.
    unsafe {
        cancel(read_once, &fd);
        cancel(read_once, &pipe_output);
        cancel(write_until_failure, &pipe_input);
        cancel(open_until_failure, c"/dev/null".as_ptr());
        cancel(open_until_failure, lid.as_ptr());
    }

    sys::open(ISSM, O_RDWR).unwrap();
    start_interrupting();
    assert_eq!(sys::read(fd, &mut [0; RECORD]), Err(EINTR));
    assert_eq!(sys::open(ISSM, O_RDWR), Err(EINTR));
}
