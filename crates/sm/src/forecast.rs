//! What a reload or a reroute would change on the fabric, as `weft plan` reports it.

use std::sync::Arc;

use weft_config::Settings;
use weft_fabric::{Lfts, PortRef, Topology};
use weft_mad::{AttributeId, PKey};
use weft_subnet::{SaChanges, Snapshot};

use crate::routing_verdict::RoutingVerdict;

/// Tells what the SA would change if it were given this snapshot and these settings.
pub type ForeseeSaChanges<'a> = &'a dyn Fn(Arc<Snapshot>, &Settings) -> SaChanges;

/// A forecast that has not been worked out yet. That may take long, so the sweep leaves it to the caller.
pub struct PendingForecast(pub(crate) Box<dyn FnOnce(ForeseeSaChanges<'_>) -> Forecast + Send>);

impl PendingForecast {
    pub fn compute(self, sa_changes: ForeseeSaChanges<'_>) -> Forecast {
        (self.0)(sa_changes)
    }
}

pub struct Forecast {
    pub topology: Topology,
    /// Every Set, in order. The other fields explain these.
    pub sets: Vec<PlannedSet>,
    pub ports: Vec<PortChange>,
    pub pkeys: Vec<PKeyChange>,
    /// `None` if nothing changes that the routes depend on.
    pub rerouting: Option<Rerouting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlannedSet {
    pub port: PortRef,
    pub attribute: AttributeId,
    pub modifier: u32,
}

pub struct PortChange {
    pub port: PortRef,
    pub fields: Vec<FieldChange>,
    /// An HCA takes a new MTU or number of VLs only when its link trains.
    pub restarts_link: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldChange {
    /// The field's name in the standard.
    pub name: String,
    /// The values before and after. `None` for a key, which is secret, and for a table.
    pub values: Option<(String, String)>,
}

/// A change of an end port's P_Keys. The switch port that faces it changes too.
pub struct PKeyChange {
    pub port: PortRef,
    pub before: Vec<PKey>,
    pub after: Vec<PKey>,
    /// The first P_Key that the port's table has no room for.
    pub first_dropped: Option<PKey>,
}

pub struct Rerouting {
    pub verdict: RoutingVerdict,
    /// The LFTs that the switches hold now, and those that they would hold.
    pub before: Lfts,
    pub after: Lfts,
    /// The number of routes between HCAs on the busiest ISL.
    pub busiest_before: u64,
    pub busiest_after: u64,
}
