//! `weft reload`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::commands::standbys::StandbyReceipt;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct ReloadRequest {
    /// The longest that a master puts off its answer while it writes the change to the fabric.
    #[serde(default)]
    pub wait: Option<Duration>,
}

/// The lines that the reload has put in the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reloaded {
    pub changes: Vec<String>,
    pub notices: Vec<String>,
    /// Whether the master's sweep for this reload has ended. `None` without a wait, and unless the daemon is master.
    #[serde(default)]
    pub on_fabric: Option<bool>,
    /// Empty unless the daemon is master.
    #[serde(default)]
    pub standbys: Vec<StandbyReceipt>,
}

impl Request for ReloadRequest {
    const COMMAND: &'static str = "reload";
    type Answer = Reloaded;

    fn changes_anything(&self) -> bool {
        true
    }
}
