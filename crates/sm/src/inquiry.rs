//! Questions of the operator that only the sweep can answer. It takes them up at the end of a pass.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use weft_mad::{Guid, PortInfo, PortNum};

use crate::Configuration;
use crate::forecast::Forecast;

#[derive(Debug)]
pub enum Inquiry {
    /// Reads the ports of adapters that are not cabled to this subnet, through a port that is.
    SparePorts(Recipient<SpareReading>),
    /// Works out what a reload to this configuration would write.
    Reload(Arc<Configuration>, Recipient<Forecast>),
}

/// It is dropped without a call if this manager is not master, or has too many inquiries.
pub struct Recipient<T>(pub Box<dyn FnOnce(T) + Send>);

impl<T> fmt::Debug for Recipient<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Recipient")
    }
}

#[derive(Clone, Debug, Default)]
pub struct SpareReading {
    pub ports: Vec<SparePort>,
    /// The node GUIDs of the adapters that were silent, or were not asked because others were.
    pub unread: BTreeSet<Guid>,
}

#[derive(Clone, Copy, Debug)]
pub struct SparePort {
    pub node_guid: Guid,
    pub number: PortNum,
    pub info: PortInfo,
}
