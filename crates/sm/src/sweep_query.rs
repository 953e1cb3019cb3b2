//! The operator's queries that only the sweep can answer. The sweep handles them between its batches.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use weft_mad::{Guid, PortInfo, PortNum};

use crate::configuration::Configuration;
use crate::forecast::PendingForecast;

#[derive(Debug)]
pub enum SweepQuery {
    /// Reads the HCA ports that are not linked to this subnet, through a port of the same HCA that is.
    SparePorts(QueryCallback<SparePortReport>),
    /// Works out what a reload to this configuration would write.
    Reload(Arc<Configuration>, QueryCallback<PendingForecast>),
    /// Works out what a forced reroute would write.
    Reroute(QueryCallback<PendingForecast>),
}

/// Waits until the fabric has the stored memberships of these ports.
#[derive(Debug)]
pub struct TenantWaiter {
    pub members: BTreeSet<Guid>,
    /// Gets those of `members` that lack their change, because no SMP reaches them or their switch.
    pub done: QueryCallback<Vec<Guid>>,
}

/// Receives the result. The callback is dropped uncalled if this SM is not master, or has too many queries.
pub struct QueryCallback<T>(pub Box<dyn FnOnce(T) + Send>);

impl<T> fmt::Debug for QueryCallback<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("QueryCallback")
    }
}

#[derive(Clone, Debug, Default)]
pub struct SparePortReport {
    pub ports: Vec<SparePort>,
    /// The node GUIDs of the HCAs that did not respond, or were skipped because others did not.
    pub unread: BTreeSet<Guid>,
}

#[derive(Clone, Copy, Debug)]
pub struct SparePort {
    pub node_guid: Guid,
    pub number: PortNum,
    pub info: PortInfo,
}
