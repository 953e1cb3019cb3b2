//! What a reload would change on the fabric.

use weft_fabric::{ForwardingTables, PortRef, Topology};
use weft_mad::PKey;
use weft_routing::{Progress, Routes};

use crate::RoutingVerdict;
use crate::sweep::{Job, verdict_of};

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
    /// An adapter takes a new MTU or lane count only as its link trains.
    pub restarts_link: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldChange {
    /// As in the standard.
    pub name: &'static str,
    /// Before and after. `None` for a key, which is secret, and for a table.
    pub values: Option<(String, String)>,
}

/// Of an end port. The switch port that faces it follows.
pub struct PKeyChange {
    pub port: PortRef,
    pub before: Vec<PKey>,
    pub after: Vec<PKey>,
    /// The first key that its table has no room for.
    pub left_out: Option<PKey>,
}

/// Routing may take long, so the sweep leaves it to whoever has asked.
pub struct Rerouting {
    pub(crate) job: Job,
    /// What the switches hold.
    pub tables: ForwardingTables,
}

impl Rerouting {
    /// There are no routes if no engine can make them.
    pub fn compute(&self) -> (RoutingVerdict, Option<Routes>) {
        let attempts = self.job.run(&Progress::default());
        let routes = attempts.last().and_then(|attempt| attempt.outcome.routes().cloned());
        (verdict_of(self.job.engines(), &attempts), routes)
    }
}
