//! `weft forget`: accepts that something which is missing has gone for good.

use serde::{Deserialize, Serialize};

use crate::commands::standbys::StandbyReceipt;
use crate::event::Cable;
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct ForgetRequest {
    pub what: Forgettable,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Forgettable {
    /// The missing cables and the counted errors of a node or port.
    Named(String),
    /// That the master has had a standby.
    Standby,
    All,
}

#[derive(Serialize, Deserialize)]
pub struct Forgotten {
    pub cables: Vec<Cable>,
    /// How many ports had errors that no longer count.
    pub ports_with_errors: usize,
    /// The master had lost its last standby, and is no longer degraded by that.
    pub standby: bool,
    pub standbys: Vec<StandbyReceipt>,
}

impl Request for ForgetRequest {
    const COMMAND: &'static str = "forget";
    type Answer = Forgotten;

    fn changes_anything(&self) -> bool {
        true
    }
}
