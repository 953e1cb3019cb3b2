//! `weft plan`: what a reload or a reroute would change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::names::{NodeName, PortName};
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct PlanRequest {}

#[derive(Serialize, Deserialize)]
pub struct PlanResult {
    /// The changes and notices that `weft reload` would print.
    pub changes: Vec<String>,
    pub notices: Vec<String>,
    /// How the fabric's policy differs from the files as this SM last loaded them.
    #[serde(default)]
    pub differences: Vec<DifferencePlan>,
    /// `None` unless this SM is the master.
    pub fabric: Option<FabricPlan>,
}

#[derive(Serialize, Deserialize)]
pub struct DifferencePlan {
    pub part: String,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
pub struct FabricPlan {
    /// How many Sets the reload would send, by attribute.
    #[serde(default)]
    pub sets: BTreeMap<String, usize>,
    pub ports: Vec<PortPlan>,
    pub pkeys: Vec<PKeyPlan>,
    /// `None` if nothing changes that the routes depend on.
    pub routes: Option<RoutePlan>,
}

#[derive(Serialize, Deserialize)]
pub struct PortPlan {
    #[serde(flatten)]
    pub port: PortName,
    pub fields: Vec<FieldPlan>,
    pub restarts_link: bool,
}

#[derive(Serialize, Deserialize)]
pub struct FieldPlan {
    pub name: String,
    /// `from` and `to` are `None` for a key or a table.
    pub from: Option<String>,
    pub to: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct PKeyPlan {
    #[serde(flatten)]
    pub port: PortName,
    /// P_Keys include the full-membership bit, so a change of membership shows as one lost and one gained.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// P_Keys that get another index, which breaks the connections that use the old one.
    pub moved: Vec<String>,
    pub no_room_for: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct RoutePlan {
    /// `None` if no engine can route the fabric.
    pub engine: Option<String>,
    pub warnings: Vec<String>,
    pub changed_entries: usize,
    pub changed_lids: usize,
    pub switches: Vec<SwitchPlan>,
    /// `None` from a daemon that does not work this out.
    #[serde(flatten)]
    pub effect: Option<RouteEffect>,
}

#[derive(Serialize, Deserialize)]
pub struct RouteEffect {
    pub changed_blocks: usize,
    /// The number of routes between HCAs on the busiest ISL.
    pub busiest_isl_before: u64,
    pub busiest_isl_after: u64,
    pub packet_loss: PacketLoss,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PacketLoss {
    None,
    /// The change has no steps, so a credit loop may form while the writes land.
    Possible,
    /// No steps without loss were found. A reroute then needs `--force`.
    Expected,
}

#[derive(Serialize, Deserialize)]
pub struct SwitchPlan {
    #[serde(flatten)]
    pub switch: NodeName,
    pub changed_entries: usize,
}

/// A command of its own, so that an older daemon does not answer with the plan of a reload.
#[derive(Serialize, Deserialize)]
pub struct ReroutePlanRequest {}

impl Request for ReroutePlanRequest {
    const COMMAND: &'static str = "plan_reroute";
    type Answer = RoutePlan;

    fn changes_anything(&self) -> bool {
        false
    }
}

impl Request for PlanRequest {
    const COMMAND: &'static str = "plan";
    type Answer = PlanResult;

    fn changes_anything(&self) -> bool {
        false
    }
}
