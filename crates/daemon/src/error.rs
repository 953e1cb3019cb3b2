//! Why the daemon could not start.

use std::io;

use weft_mad::transport::{LocalPort, PortError};
use weft_state::error::StateError;

use crate::log::LogError;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("no InfiniBand port to manage: {0}. To try weftsm without hardware, run it with --simulate")]
    NoHardware(String),
    #[error("{0}")]
    PortChoice(String),
    #[error("cannot manage {port}: {cause}")]
    Port { port: LocalPort, cause: PortError },
    #[error(transparent)]
    Process(#[from] io::Error),
}

impl StartError {
    /// OpenSM's error code for the same failure, where log watchers know one.
    pub fn code(&self) -> Option<&'static str> {
        match self {
            Self::State(error) => error.code(),
            _ => None,
        }
    }

    /// OpenSM's exit status for the same failure, where it has one that is not 0.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::State(error) => error.exit_status(),
            Self::Log(_) => 42,
            Self::NoHardware(_) | Self::PortChoice(_) | Self::Port { .. } | Self::Process(_) => 1,
        }
    }
}
