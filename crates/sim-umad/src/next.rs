//! Looks up the original libc functions, and reports errors as they do.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use rustix::io::Errno;

/// The function `$name` of the next library. Returns ENOSYS from the caller if there is none.
macro_rules! next {
    ($name:ident($($parameters:tt)*) -> $outcome:ty) => {{
        // `pthread_cancel` unwinds through a call that blocks. Under each panic strategy, the other ABI would abort.
        #[cfg(panic = "unwind")]
        type Function = unsafe extern "C-unwind" fn($($parameters)*) -> $outcome;
        #[cfg(not(panic = "unwind"))]
        type Function = unsafe extern "C" fn($($parameters)*) -> $outcome;

        static ADDRESS: std::sync::atomic::AtomicPtr<std::ffi::c_void> =
            std::sync::atomic::AtomicPtr::new(std::ptr::null_mut());
        let address = crate::next::look_up(&ADDRESS, concat!(stringify!($name), "\0"));
        // SAFETY: the caller gives the type that libc declares for the name, and null becomes `None`.
        match unsafe { std::mem::transmute::<*mut std::ffi::c_void, Option<Function>>(address) } {
            Some(function) => function,
            None => return crate::next::fail(rustix::io::Errno::NOSYS),
        }
    }};
}

/// Takes no lock, because a fork or a signal may come at any time.
pub(crate) fn look_up(cache: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    if cache.load(Ordering::Relaxed).is_null()
        && let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes())
    {
        // SAFETY: the name is a C string.
        cache.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }, Ordering::Relaxed);
    }
    cache.load(Ordering::Relaxed)
}

/// What a function of libc returns.
pub(crate) trait Outcome {
    const FAILURE: Self;
}

impl Outcome for c_int {
    const FAILURE: Self = -1;
}

impl Outcome for isize {
    const FAILURE: Self = -1;
}

impl Outcome for *mut c_void {
    const FAILURE: Self = std::ptr::null_mut();
}

pub(crate) fn fail<T: Outcome>(error: Errno) -> T {
    // SAFETY: the location is this thread's errno.
    unsafe { *libc::__errno_location() = error.raw_os_error() };
    T::FAILURE
}
