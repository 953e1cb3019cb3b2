//! libibumad, loaded at run time so that the build needs no headers and a host without it can still simulate.

use std::error::Error;
use std::ffi::{CString, c_char, c_int, c_void};
use std::io;
use std::mem::offset_of;
use std::sync::Arc;
use std::time::Duration;

use weft_mad::transport::{LocalPort, PortError};

use crate::os::{self, Readiness};
use crate::queue::{AgentId, Descriptor, ReadOutcome, Registration};
use crate::record::{Header, Record};

pub(crate) const SONAME: &str = "libibumad.so.3";

/// `UMAD_CA_NAME_LEN`, less the terminator.
const MAX_DEVICE_NAME: usize = 19;

/// `struct umad_reg_attr`.
#[repr(C)]
struct RegistrationAttributes {
    mgmt_class: u8,
    mgmt_class_version: u8,
    flags: u32,
    method_mask: [u64; 2],
    oui: u32,
    rmpp_version: u8,
}

const _: () = {
    assert!(offset_of!(RegistrationAttributes, mgmt_class_version) == 1);
    assert!(offset_of!(RegistrationAttributes, flags) == 4);
    assert!(offset_of!(RegistrationAttributes, method_mask) == 8);
    assert!(offset_of!(RegistrationAttributes, oui) == 24);
    assert!(offset_of!(RegistrationAttributes, rmpp_version) == 28);
    assert!(size_of::<RegistrationAttributes>() == 32);
};

pub(crate) struct Library {
    open_port: unsafe extern "C" fn(*const c_char, c_int) -> c_int,
    close_port: unsafe extern "C" fn(c_int) -> c_int,
    size: unsafe extern "C" fn() -> usize,
    register2: unsafe extern "C" fn(c_int, *mut RegistrationAttributes, *mut u32) -> c_int,
    unregister: unsafe extern "C" fn(c_int, c_int) -> c_int,
    send: unsafe extern "C" fn(c_int, c_int, *mut c_void, c_int, c_int, c_int) -> c_int,
    recv: unsafe extern "C" fn(c_int, *mut c_void, *mut c_int, c_int) -> c_int,
    /// Keeps the functions above mapped.
    _handle: libloading::Library,
}

impl Library {
    pub(crate) fn load(name: &str) -> Result<Self, PortError> {
        Self::bind(name).map_err(|error| {
            let cause = error.source().unwrap_or(&error);
            PortError::Unavailable(format!(
                "cannot load libibumad ({cause}); install the package libibumad3 (Debian, Ubuntu, SUSE) or libibumad \
                 (RHEL, Fedora)"
            ))
        })
    }

    fn bind(name: &str) -> Result<Self, libloading::Error> {
        // SAFETY: libibumad has no initialisers with preconditions, and the fields' types are those of umad.h.
        unsafe {
            let handle = libloading::Library::new(name)?;
            Ok(Self {
                open_port: *handle.get("umad_open_port")?,
                close_port: *handle.get("umad_close_port")?,
                size: *handle.get("umad_size")?,
                register2: *handle.get("umad_register2")?,
                unregister: *handle.get("umad_unregister")?,
                send: *handle.get("umad_send")?,
                recv: *handle.get("umad_recv")?,
                _handle: handle,
            })
        }
    }

    pub(crate) fn open_port(self: &Arc<Self>, port: &LocalPort) -> io::Result<OpenPort> {
        if port.device.len() > MAX_DEVICE_NAME {
            return Err(io::Error::other(format!(
                "libibumad allows a device's name {MAX_DEVICE_NAME} characters; shorten it with `rdma dev set`"
            )));
        }
        let device = CString::new(port.device.as_str())?;
        os::clear_errno();
        // SAFETY: the name is a C string that outlives the call.
        let fd = unsafe { (self.open_port)(device.as_ptr(), port.number.0.into()) };
        if fd < 0 {
            // Every failure of open(2) is returned as -EIO, with the real cause left in errno.
            let cause = io::Error::last_os_error();
            let has_cause = fd == -libc::EIO && cause.raw_os_error() != Some(0);
            return Err(if has_cause { cause } else { io::Error::from_raw_os_error(-fd) });
        }
        let open = OpenPort { library: Arc::clone(self), fd, agents: Vec::new() };
        os::close_on_exec(fd);
        // SAFETY: `umad_size` takes no argument. Its result is final only once a port is open.
        if unsafe { (self.size)() } != size_of::<Header>() {
            return Err(io::Error::other("the kernel's ib_umad is too old: it lacks P_Key indices"));
        }
        Ok(open)
    }
}

/// A non-blocking descriptor of `umadN`.
pub(crate) struct OpenPort {
    library: Arc<Library>,
    fd: c_int,
    agents: Vec<AgentId>,
}

impl Descriptor for OpenPort {
    fn register(&mut self, registration: &Registration) -> io::Result<AgentId> {
        let mut attributes = RegistrationAttributes {
            mgmt_class: registration.class.code(),
            mgmt_class_version: registration.class_version,
            flags: 0,
            method_mask: [registration.methods, 0],
            oui: 0,
            rmpp_version: registration.rmpp_version,
        };
        let mut id = 0;
        // SAFETY: both pointers are to locals of the types that umad.h declares.
        let errno = unsafe { (self.library.register2)(self.fd, &mut attributes, &mut id) };
        if errno != 0 {
            return Err(io::Error::from_raw_os_error(errno));
        }
        let agent = AgentId(id.cast_signed());
        self.agents.push(agent);
        Ok(agent)
    }

    fn write(&self, agent: AgentId, record: &mut Record, timeout: Duration, retries: u8) -> io::Result<()> {
        let length = c_int::try_from(record.mad().len()).map_err(io::Error::other)?;
        let timeout = os::milliseconds(timeout);
        // SAFETY: the record holds a header of `umad_size()` bytes and then `length` more.
        let result =
            unsafe { (self.library.send)(self.fd, agent.0, record.as_mut_ptr(), length, timeout, retries.into()) };
        // `umad_send` returns -EIO for every failure, so the cause is in errno.
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn wait(&self, timeout: Duration) -> io::Result<Readiness> {
        os::wait_for_input(self.fd, timeout)
    }

    fn read(&self, record: &mut Record) -> io::Result<ReadOutcome> {
        let mut length = c_int::try_from(record.mad().len()).map_err(io::Error::other)?;
        // SAFETY: the record has room for a header of `umad_size()` bytes and then `length` more.
        let result = unsafe { (self.library.recv)(self.fd, record.as_mut_ptr(), &mut length, 0) };
        let error = io::Error::last_os_error();
        match usize::try_from(length) {
            Ok(length) if result >= 0 => Ok(ReadOutcome::Complete(length)),
            Ok(length) if error.raw_os_error() == Some(libc::ENOSPC) => Ok(ReadOutcome::BufferTooSmall(length)),
            _ => Err(error),
        }
    }

    fn is_unlinked(&self) -> bool {
        os::is_unlinked(self.fd)
    }
}

impl Drop for OpenPort {
    fn drop(&mut self) {
        // SAFETY: the descriptor and its agents are ours and are not used again.
        unsafe {
            // The kernel would free every agent on close, but ibsim frees only one.
            for agent in &self.agents {
                (self.library.unregister)(self.fd, agent.0);
            }
            (self.library.close_port)(self.fd);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_installed_library_has_every_function() {
        assert_eq!(Library::load(SONAME).err(), None);
    }

    #[test]
    fn a_missing_library_names_the_cause_and_the_package() {
        let Err(PortError::Unavailable(text)) = Library::load("libibumad-absent.so.3") else { panic!("it loaded") };
        assert!(text.contains("libibumad-absent.so.3") && text.contains("install the package libibumad3"), "{text}");
    }
}
