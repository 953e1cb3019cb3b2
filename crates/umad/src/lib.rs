//! The local InfiniBand port, through libibumad.
//!
//! This crate also runs under ibsim's preload library, which replaces only some of libc (see `os`). ibsim's library
//! crashes on a MAD that no descriptor is registered for, so open both QPs before claiming IsSM, and close them last.

#![allow(unsafe_code)]

mod errors;
#[cfg(feature = "verbs-events")]
mod events;
mod library;
mod os;
mod queue;
mod record;
mod sysfs;

use std::sync::Arc;

use library::Library;
use os::Fd;
use queue::{PERFORMANCE_AGENTS, Queue, Registration, sm_agents};
use sysfs::{DeviceFile, Sysfs};
use weft_mad::PortState;
use weft_mad::transport::{IsSmClaim, LocalPort, MadQueue, PortError, PortEvents, QueuePair, Transport};

/// The InfiniBand devices of this host.
pub struct Umad {
    library: Arc<Library>,
    sysfs: Sysfs,
}

impl Umad {
    /// Loads libibumad, without opening any device.
    pub fn load() -> Result<Self, PortError> {
        Ok(Self { library: Arc::new(Library::load(library::SONAME)?), sysfs: Sysfs::at("/sys/class") })
    }

    fn open_queue(&self, port: &LocalPort, agents: &[Registration]) -> Result<Box<dyn MadQueue>, PortError> {
        let path = self.sysfs.device_file(port, DeviceFile::Umad)?;
        let descriptor = self.library.open_port(port).map_err(|error| errors::open(&path, &error))?;
        Ok(Box::new(Queue::register(descriptor, agents)?))
    }
}

impl Transport for Umad {
    fn ports(&self) -> Result<Vec<LocalPort>, PortError> {
        self.sysfs.ports()
    }

    fn state(&self, port: &LocalPort) -> Option<PortState> {
        self.sysfs.state(port)
    }

    fn open(&self, port: &LocalPort, queue_pair: QueuePair) -> Result<Box<dyn MadQueue>, PortError> {
        self.open_queue(port, sm_agents(queue_pair))
    }

    fn open_performance(&self, port: &LocalPort) -> Result<Box<dyn MadQueue>, PortError> {
        self.open_queue(port, PERFORMANCE_AGENTS)
    }

    fn claim_is_sm(&self, port: &LocalPort) -> Result<IsSmClaim, PortError> {
        let path = self.sysfs.device_file(port, DeviceFile::IsSm)?;
        // Without O_NONBLOCK, the open would block until the current holder closes the file.
        let claim = Fd::open(&path, libc::O_RDWR | libc::O_NONBLOCK).map_err(|error| errors::open(&path, &error))?;
        Ok(Box::new(claim))
    }

    #[cfg(feature = "verbs-events")]
    fn events(&self, port: &LocalPort) -> Option<Box<dyn PortEvents>> {
        match events::VerbsEvents::open(port) {
            Ok(events) => Some(Box::new(events)),
            Err(error) => {
                tracing::debug!("{port} gives no events, so its state is polled: {error}");
                None
            }
        }
    }

    #[cfg(not(feature = "verbs-events"))]
    fn events(&self, _port: &LocalPort) -> Option<Box<dyn PortEvents>> {
        None
    }
}
