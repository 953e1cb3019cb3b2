//! Why a start, or a reload, failed.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use weft_config::ConfigError;
use weft_mad::transport::{LocalPort, PortError};
use weft_routing::UnknownEngine;

use crate::log::LogError;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Engine(#[from] UnknownEngine),
    /// A file that a setting names cannot be read, written or understood.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error(transparent)]
    Log(#[from] LogError),
    #[error("no InfiniBand port to manage: {0}. To try weftsm without hardware, run it with --simulate")]
    NoHardware(String),
    #[error("{0}")]
    PortChoice(String),
    #[error("cannot manage {port}: {cause}")]
    Port { port: LocalPort, cause: PortError },
    #[error("cannot create the state folder {} (OSM_CACHE_DIR names another): {cause}", path.display())]
    StateFolder { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Process(#[from] io::Error),
}

impl StartError {
    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.into(), cause: cause.to_string() }
    }

    /// OpenSM's error code for the same failure, where log watchers know one.
    pub fn code(&self) -> Option<&'static str> {
        matches!(self, Self::Config(ConfigError::QosPolicy(_))).then_some("AC03")
    }

    /// OpenSM's status for the same failure, where it has one that is not 0.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Config(error) => error.exit_status(),
            Self::Engine(_) | Self::File { .. } => 255,
            Self::Log(_) => 42,
            Self::NoHardware(_)
            | Self::PortChoice(_)
            | Self::Port { .. }
            | Self::StateFolder { .. }
            | Self::Process(_) => 1,
        }
    }
}
