//! Why a file could not be read or written.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use weft_config::ConfigError;
use weft_routing::UnknownEngine;

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Engine(#[from] UnknownEngine),
    #[error("the partition file has the P_Key or the name of {0}, which `weft partition` has created")]
    Clash(String),
    /// A file that a setting names cannot be read, written or understood.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("cannot create the state folder {} (OSM_CACHE_DIR names another): {cause}", path.display())]
    StateFolder { path: PathBuf, cause: io::Error },
    /// The thread that reads or writes the file could not be started.
    #[error(transparent)]
    Thread(#[from] io::Error),
}

impl StateError {
    pub fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.into(), cause: cause.to_string() }
    }

    /// OpenSM's error code for the same failure, where log watchers know one.
    pub fn code(&self) -> Option<&'static str> {
        matches!(self, Self::Config(ConfigError::QosPolicy(_))).then_some("AC03")
    }

    /// OpenSM's exit status for the same failure, where it has one that is not 0.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Config(error) => error.exit_status(),
            Self::Engine(_) | Self::Clash(_) | Self::File { .. } => 255,
            Self::StateFolder { .. } | Self::Thread(_) => 1,
        }
    }
}
