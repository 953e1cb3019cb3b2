//! Replacements for the libc functions that take a path.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::os::fd::IntoRawFd;

use rustix::io::{Errno, Result};

use crate::next::fail;
use crate::paths::{Buffer, SimulatedPath};
use crate::{device, opensm_outputs};

type Path = *const c_char;
/// An argument that is only passed on to the original function.
type Pointer = *mut c_void;

/// Defines replacements that redirect a simulated path to the server's copy, and then call the original function.
macro_rules! redirect {
    ($([$($name:ident),+] $parameters:tt $path:ident -> $outcome:ty;)*) => {
        $($(redirect!(@one $name $parameters $path $outcome);)+)*
    };
    (@one $name:ident ($($parameter:ident: $type:ty),*) $path:ident $outcome:ty) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($parameter: $type),*) -> $outcome {
            let next = next!($name($($type),*) -> $outcome);
            let mut buffer = Buffer::uninit();
            // SAFETY: libc demands a C string.
            let path = unsafe { SimulatedPath::recognise($path) };
            match path.map_or(Ok($path), |path| path.redirect(&mut buffer)) {
                // SAFETY: the arguments are the caller's, but for a path that outlives the call.
                Ok($path) => unsafe { next($($parameter),*) },
                Err(error) => fail(error),
            }
        }
    };
}

redirect! {
    [opendir] (path: Path) path -> Pointer;
    [scandir, scandir64] (path: Path, list: Pointer, filter: Pointer, order: Pointer) path -> c_int;
    [chdir] (path: Path) path -> c_int;
    [access, eaccess, euidaccess] (path: Path, mode: c_int) path -> c_int;
    [faccessat] (folder: c_int, path: Path, mode: c_int, flags: c_int) path -> c_int;
    [stat, stat64, lstat, lstat64] (path: Path, status: Pointer) path -> c_int;
    [__xstat, __xstat64, __lxstat, __lxstat64] (version: c_int, path: Path, status: Pointer) path -> c_int;
    [fstatat, fstatat64] (folder: c_int, path: Path, status: Pointer, flags: c_int) path -> c_int;
    [statx] (folder: c_int, path: Path, flags: c_int, mask: c_uint, status: Pointer) path -> c_int;
    [getxattr, lgetxattr] (path: Path, name: Pointer, value: Pointer, size: usize) path -> isize;
}

/// Defines replacements that keep OpenSM's file changes inside its folder. A row's last list names its paths.
macro_rules! change {
    ($($name:ident ($($parameter:ident: $type:ty),*) [$($path:ident),+];)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($parameter: $type),*) -> c_int {
            let next = next!($name($($type),*) -> c_int);
            $(
                let mut buffer = Buffer::uninit();
                // SAFETY: libc demands a C string.
                let $path = match unsafe { opensm_outputs::redirect($path, &mut buffer) } {
                    Ok(path) => path,
                    Err(error) => return fail(error),
                };
            )+
            // SAFETY: the arguments are the caller's, except for redirected paths, whose buffers outlive the call.
            unsafe { next($($parameter),*) }
        }
    )*};
}

change! {
    chmod (path: Path, mode: libc::mode_t) [path];
    mkdir (path: Path, mode: libc::mode_t) [path];
    rename (old: Path, new: Path) [old, new];
    unlink (path: Path) [path];
}

macro_rules! open_stream {
    ($($name:ident),+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(path: Path, mode: *const c_char) -> Pointer {
            let next = next!($name(Path, *const c_char) -> Pointer);
            let mut buffer = Buffer::uninit();
            // SAFETY: libc demands two C strings.
            match unsafe { path_of_stream(path, CStr::from_ptr(mode), &mut buffer) } {
                // SAFETY: the arguments are the caller's, but for a path that outlives the call.
                Ok(path) => unsafe { next(path, mode) },
                Err(error) => fail(error),
            }
        }
    )+};
}

open_stream!(fopen, fopen64);

/// # Safety
/// `path` is null or a C string.
unsafe fn path_of_stream(path: Path, mode: &CStr, buffer: &mut Buffer) -> Result<Path> {
    let writes = mode.to_bytes().iter().any(|letter| b"wa+".contains(letter));
    // SAFETY: as the caller promises.
    match unsafe { SimulatedPath::recognise(path) } {
        Some(simulated) => simulated.redirect(buffer),
        // SAFETY: as the caller promises.
        None if writes => unsafe { opensm_outputs::redirect(path, buffer) },
        None => Ok(path),
    }
}

/// Defines replacements for the `open` family. A row's last list has the parameters as libc declares them.
///
/// Rust cannot define a variadic function. Linux's calling conventions pass `mode` as they pass a fixed parameter, and
/// the original function ignores `mode` unless the flags call for it.
macro_rules! open {
    ($([$($name:ident),+] $parameters:tt $path:ident $flags:ident $original:tt;)*) => {
        $($(open!(@one $name $parameters $path $flags $original);)+)*
    };
    (@one $name:ident ($($parameter:ident: $kind:ty),*) $path:ident $flags:ident $original:tt) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($parameter: $kind),*) -> c_int {
            let next = next!($name $original -> c_int);
            let mut buffer = Buffer::uninit();
            // SAFETY: libc demands a C string.
            match unsafe { begin_opening($path, $flags, &mut buffer) } {
                // SAFETY: the arguments are the caller's, but for a path that outlives the call.
                Ok(Opening::File($path)) => unsafe { next($($parameter),*) },
                Ok(Opening::Device(fd)) => fd,
                Err(error) => fail(error),
            }
        }
    };
}

open! {
    [open, open64] (path: Path, flags: c_int, mode: c_uint) path flags (Path, c_int, ...);
    [openat, openat64] (folder: c_int, path: Path, flags: c_int, mode: c_uint) path flags (c_int, Path, c_int, ...);
    [__open_2, __open64_2] (path: Path, flags: c_int) path flags (Path, c_int);
    [__openat_2, __openat64_2] (folder: c_int, path: Path, flags: c_int) path flags (c_int, Path, c_int);
}

enum Opening {
    /// A path that the original function must still open.
    File(Path),
    Device(c_int),
}

/// # Safety
/// `path` is null or a C string.
unsafe fn begin_opening(path: Path, flags: c_int, buffer: &mut Buffer) -> Result<Opening> {
    let writes = flags & (libc::O_ACCMODE | libc::O_CREAT) != libc::O_RDONLY;
    // SAFETY: as the caller promises.
    match unsafe { SimulatedPath::recognise(path) } {
        Some(simulated) => match simulated.device_name() {
            Some(name) => device::open(name, flags).map(|fd| Opening::Device(fd.into_raw_fd())),
            None if writes => Err(Errno::ACCESS),
            None => simulated.redirect(buffer).map(Opening::File),
        },
        // SAFETY: as the caller promises.
        None if writes => unsafe { opensm_outputs::redirect(path, buffer) }.map(Opening::File),
        None => Ok(Opening::File(path)),
    }
}
