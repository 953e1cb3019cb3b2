//! A port's asynchronous events, through libibverbs.

use std::ffi::{CStr, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::time::Duration;

use rdma_sys::{ibv_async_event, ibv_context, ibv_event_type};
use weft_mad::PortNum;
use weft_mad::transport::{LocalPort, PortError, PortEvents};

use crate::errors;
use crate::os::{self, Readiness};

const DEVICE_FATAL: u32 = ibv_event_type::IBV_EVENT_DEVICE_FATAL as u32;
const PORT_CHANGES: [u32; 4] = [
    ibv_event_type::IBV_EVENT_PORT_ACTIVE as u32,
    ibv_event_type::IBV_EVENT_PORT_ERR as u32,
    ibv_event_type::IBV_EVENT_LID_CHANGE as u32,
    ibv_event_type::IBV_EVENT_SM_CHANGE as u32,
];

const _: () = assert!(size_of::<ibv_event_type>() == size_of::<u32>());

/// Some drivers cannot unload while a verbs context is open, so drop this once the device is gone.
pub(crate) struct VerbsEvents {
    context: NonNull<ibv_context>,
    port: PortNum,
}

// SAFETY: libibverbs ties a context to no thread.
unsafe impl Send for VerbsEvents {}

impl VerbsEvents {
    pub(crate) fn open(port: &LocalPort) -> io::Result<Self> {
        let events = Self { context: open_device(&port.device)?, port: port.number };
        // SAFETY: the call takes no pointer.
        if unsafe { libc::fcntl(events.fd(), libc::F_SETFL, libc::O_NONBLOCK) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(events)
    }

    fn fd(&self) -> c_int {
        // SAFETY: the context is open until drop.
        unsafe { self.context.as_ref().async_fd }
    }

    /// Reads the next event. Returns its type and, for a port event, the port number.
    fn next(&mut self) -> io::Result<(u32, c_int)> {
        let mut storage = MaybeUninit::<ibv_async_event>::zeroed();
        let event = storage.as_mut_ptr();
        // SAFETY: the context is open and the event is writable and initialised. Its type is read as an integer,
        // because a newer kernel may send one that the enum lacks.
        unsafe {
            if rdma_sys::ibv_get_async_event(self.context.as_ptr(), event) != 0 {
                return Err(io::Error::last_os_error());
            }
            let fields = ((&raw const (*event).event_type).cast::<u32>().read(), (*event).element.port_num);
            rdma_sys::ibv_ack_async_event(event);
            Ok(fields)
        }
    }
}

impl PortEvents for VerbsEvents {
    fn wait(&mut self, timeout: Duration) -> Result<bool, PortError> {
        match os::wait_for_input(self.fd(), timeout).map_err(|error| errors::receive(&error))? {
            Readiness::Idle => Ok(false),
            Readiness::Broken => Err(PortError::DeviceGone),
            Readiness::Readable => match self.next() {
                Ok((event, event_port)) => is_change(self.port, event, event_port),
                Err(error) if errors::is_transient(&error) => Ok(false),
                Err(error) => Err(errors::receive(&error)),
            },
        }
    }
}

impl Drop for VerbsEvents {
    fn drop(&mut self) {
        // SAFETY: the context is open and is not used again.
        unsafe { rdma_sys::ibv_close_device(self.context.as_ptr()) };
    }
}

fn is_change(port: PortNum, event: u32, event_port: c_int) -> Result<bool, PortError> {
    if event == DEVICE_FATAL {
        return Err(PortError::DeviceGone);
    }
    Ok(PORT_CHANGES.contains(&event) && event_port == c_int::from(port.0))
}

fn open_device(name: &str) -> io::Result<NonNull<ibv_context>> {
    let mut count = 0;
    // SAFETY: a list that is not null holds `count` named devices until it is freed, and a context outlives the list.
    unsafe {
        let list = rdma_sys::ibv_get_device_list(&mut count);
        if list.is_null() {
            return Err(io::Error::last_os_error());
        }
        let device = std::slice::from_raw_parts(list, count.try_into().unwrap_or(0))
            .iter()
            .find(|&&device| CStr::from_ptr(rdma_sys::ibv_get_device_name(device)).to_bytes() == name.as_bytes());
        let context = match device {
            Some(&device) => NonNull::new(rdma_sys::ibv_open_device(device)).ok_or_else(io::Error::last_os_error),
            None => Err(io::Error::other("libibverbs does not list the device")),
        };
        rdma_sys::ibv_free_device_list(list);
        context
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changes_of_this_port_count() {
        let outcome = |event: ibv_event_type, port| is_change(PortNum(2), event as u32, port);
        assert_eq!(outcome(ibv_event_type::IBV_EVENT_PORT_ERR, 2), Ok(true));
        assert_eq!(outcome(ibv_event_type::IBV_EVENT_PORT_ERR, 1), Ok(false));
        assert_eq!(outcome(ibv_event_type::IBV_EVENT_GID_CHANGE, 2), Ok(false));
        assert_eq!(outcome(ibv_event_type::IBV_EVENT_DEVICE_FATAL, 0), Err(PortError::DeviceGone));
        assert_eq!(is_change(PortNum(2), 999, 2), Ok(false));
    }
}
