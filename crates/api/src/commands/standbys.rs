//! What a command that changes something says about the standbys.

use serde::{Deserialize, Serialize};

use crate::names::{GuidText, PortName};

/// A standby that the master had when a change was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StandbyReceipt {
    pub port: PortName,
    pub port_guid: GuidText,
    /// False if the standby was not in step, or did not get the change in time.
    pub has_change: bool,
}
