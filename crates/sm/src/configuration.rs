//! Everything that the administrator's flags and files tell the manager.

use std::sync::Arc;

use weft_config::{Policy, Settings};
use weft_routing::Options;

use crate::fabric_policy::Inherited;

#[derive(Clone, Debug, Default)]
pub struct Configuration {
    pub settings: Settings,
    pub policy: Arc<Policy>,
    pub routing: Options,
    pub origin: Origin,
    /// The keys whose values in the files are no longer those of `settings`, since only a restart changes them.
    pub awaiting_restart: Vec<&'static str>,
    /// Empty, except in the configuration that a master derives from its files and the fabric.
    pub inherited: Arc<Inherited>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// The operator has just had the files read, by a start or a reload.
    #[default]
    Files,
    /// They were read earlier: a command has adjusted a setting, or the port is back after a driver reload.
    Memory,
}
