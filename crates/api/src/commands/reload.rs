//! `weft reload`.

use serde::{Deserialize, Serialize};

use crate::commands::standbys::StandbyReceipt;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct ReloadRequest {
    /// A master answers only once it has written the change to the fabric.
    #[serde(default)]
    pub waits: bool,
}

/// The lines that the reload has put in the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reloaded {
    pub changes: Vec<String>,
    pub notices: Vec<String>,
    /// The daemon is master, and its sweep for this reload has ended.
    #[serde(default)]
    pub on_fabric: bool,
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
