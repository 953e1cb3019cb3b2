//! What a reload would change on the fabric, as `weft plan` reports it.

use weft_fabric::{Lfts, PortRef, Topology};
use weft_mad::PKey;
use weft_routing::Routes;

use crate::routing_verdict::RoutingVerdict;

pub struct Forecast {
    pub topology: Topology,
    pub ports: Vec<PortChange>,
    pub pkeys: Vec<PKeyChange>,
    /// `None` if nothing changes that the routes depend on.
    pub rerouting: Option<Rerouting>,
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
    pub name: &'static str,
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

/// A routing that has not been computed yet. It may take long, so the sweep leaves it to the caller.
pub struct Rerouting {
    pub(crate) job: Box<dyn Fn() -> (RoutingVerdict, Option<Routes>) + Send + Sync>,
    /// The LFTs that the switches hold now.
    pub lfts: Lfts,
}

impl Rerouting {
    /// The routes are `None` if no engine can route the fabric.
    pub fn compute(&self) -> (RoutingVerdict, Option<Routes>) {
        (self.job)()
    }
}
