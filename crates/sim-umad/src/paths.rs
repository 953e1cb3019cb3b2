//! Redirects the paths of InfiniBand devices. This machine's own devices are never reached, even without a server.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use rustix::io::{Errno, Result};
use weft_sim_protocol::Request;

use crate::server;

const KEYWORD: &[u8] = b"infiniband";
const DEVICE_FILES: &[u8] = b"/dev/infiniband/";
/// These prefixes also match `infiniband_mad`, `infiniband_verbs` and the like.
const PREFIXES: [&[u8]; 2] = [b"/sys/class/infiniband", b"/dev/infiniband"];

/// A path buffer on the stack, so that a thread that is cancelled in the following call has nothing to free.
pub(crate) type Buffer = MaybeUninit<[u8; libc::PATH_MAX as usize]>;

/// An absolute path of InfiniBand, without `.`, `..` or doubled slashes.
pub(crate) struct SimulatedPath(Vec<u8>);

impl SimulatedPath {
    /// `None` unless this is an InfiniBand path. Nearly all other paths are rejected without allocating.
    ///
    /// # Safety
    /// `path` is null or a C string.
    pub(crate) unsafe fn recognise(path: *const c_char) -> Option<Self> {
        // SAFETY: as the caller promises.
        let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?.to_bytes();
        if !path.starts_with(b"/") || !path.windows(KEYWORD.len()).any(|window| window == KEYWORD) {
            return None;
        }
        let mut names: Vec<&[u8]> = vec![b""];
        for name in path.split(|&byte| byte == b'/') {
            match name {
                b"" | b"." => {}
                b".." => names.truncate((names.len() - 1).max(1)),
                _ => names.push(name),
            }
        }
        let plain = names.join(&b'/');
        PREFIXES.iter().any(|prefix| plain.starts_with(prefix)).then_some(Self(plain))
    }

    pub(crate) fn device_name(&self) -> Option<&[u8]> {
        self.0.strip_prefix(DEVICE_FILES)
    }

    /// The path of the server's copy of this file, refreshed to the host's current state.
    pub(crate) fn redirect(self, buffer: &mut Buffer) -> Result<*const c_char> {
        let root = server::call(&Request::Sysfs(server::host()?)).map_err(|_| Errno::NOENT)?.into_result()?;
        store(&[&root[..], &self.0].concat(), buffer)
    }
}

/// Makes a C string of `path` in `buffer`.
pub(crate) fn store(path: &[u8], buffer: &mut Buffer) -> Result<*const c_char> {
    let buffer = buffer.write([0; _]);
    if path.len() >= buffer.len() {
        return Err(Errno::NAMETOOLONG);
    }
    buffer[..path.len()].copy_from_slice(path);
    Ok(buffer.as_ptr().cast())
}
