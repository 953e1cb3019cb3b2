//! The device file of a raw HCA's driver. Each read and each write is one frame.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use weft_fabric::NodeId;

use super::{ServeError, names};
use crate::Simulator;
use crate::raw_frames::{FromDriver, MAX_FRAME_SIZE};

/// The most frames that one round of the server takes from a device, so that no host starves the others.
const FRAMES_PER_ROUND: usize = 64;

pub(crate) struct RawDevice {
    node: NodeId,
    path: PathBuf,
    pub file: OwnedFd,
}

impl RawDevice {
    pub(crate) fn open(simulator: &mut Simulator, name: &str, path: &Path) -> Result<Self, ServeError> {
        let node = names::node(simulator.topology(), name).map_err(ServeError::Refused)?;
        if simulator.topology().node(node).is_switch() {
            return Err(ServeError::Refused(format!("{name:?} is a switch, and only an HCA can be raw")));
        }
        let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = rustix::fs::open(path, flags, Mode::empty()).map_err(ServeError::at(path))?;
        simulator.make_raw(node);
        Ok(Self { node, path: path.into(), file })
    }

    pub(crate) fn receive(&self, simulator: &mut Simulator) -> Result<(), ServeError> {
        let mut buffer = [0; MAX_FRAME_SIZE];
        for _ in 0..FRAMES_PER_ROUND {
            let frame = match rustix::io::read(&self.file, &mut buffer) {
                Err(Errno::AGAIN | Errno::INTR) => break,
                outcome => outcome.and_then(|size| FromDriver::decode(&buffer[..size]).ok_or(Errno::PROTO)),
            };
            simulator.take_raw_input(self.node, frame.map_err(ServeError::at(&self.path))?);
        }
        Ok(())
    }

    pub(crate) fn send(&self, simulator: &mut Simulator) -> Result<(), ServeError> {
        for message in simulator.take_raw_output(self.node) {
            rustix::io::write(&self.file, &message.encode()).map_err(ServeError::at(&self.path))?;
        }
        Ok(())
    }
}
