//! The operator's routing options. Switches are named by their node GUID, and end ports by their port GUID.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU8, NonZeroU32};
use std::sync::Arc;

use weft_fabric::{Endpoint, Topology};
use weft_mad::{Guid, PortNum};

use crate::Engine;
use crate::files::{LidMatrix, TableFile};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The engines to try, in order.
    pub engines: Vec<Engine>,
    pub fallback: Fallback,
    /// The root switches. If none is on the fabric, the engine finds its own.
    pub roots: Vec<Guid>,
    pub compute_nodes: BTreeSet<Guid>,
    pub io_nodes: BTreeSet<Guid>,
    /// These IDs replace the GUIDs in deciding which end of an ISL is up, between switches of the same level.
    pub ids: BTreeMap<Guid, u64>,
    /// These end ports are routed first, in this order.
    pub routing_order: Vec<Guid>,
    /// For each switch, the ports that are tried first. For `dor`, that is the order of the dimensions.
    pub port_orders: BTreeMap<Guid, Vec<PortNum>>,
    /// What it costs to leave a switch by a port, where that is not one hop.
    pub hop_weights: BTreeMap<(Guid, PortNum), NonZeroU8>,
    /// Switch ports whose traffic does not count as load.
    pub ignored_ports: BTreeSet<(Guid, PortNum)>,
    pub port_shifting: bool,
    pub scatter: Option<Scatter>,
    /// The lowest VL that `lash` puts routes on.
    pub first_vl: u8,
    /// What the engine `file` loads.
    pub tables_file: Option<Arc<TableFile>>,
    /// The hop counts that the engine `file` routes by, if it has no tables to load.
    pub lid_matrix: Option<Arc<LidMatrix>>,
}

/// What follows when every engine in the list has failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fallback {
    #[default]
    Auto,
    None,
}

/// A choice at random among ports that are equally good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scatter {
    pub seed: NonZeroU32,
    /// Whether the ports in [`Options::routing_order`] are exempt from scattering.
    pub skips_ordered: bool,
}

/// Whether to change previous entries that still work, but that the engine would not have chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rebalancing {
    /// Entries move to give a new ISL its share, and those of unused LIDs are cleared.
    Allowed,
    /// Entries that work stay, and those of unused LIDs are cleared. The next run that is `Allowed` gives the new ISLs
    /// their share.
    Later,
    /// Only entries that are missing or unsafe change.
    Deferred,
}

impl Options {
    pub fn with_engine(engine: Engine) -> Self {
        Self { engines: vec![engine], ..Self::default() }
    }

    /// Resolves `roots` to switch node GUIDs. A root may also be named by its port GUID, or by an HCA cabled to it.
    pub fn with_roots_on(&self, topology: &Topology) -> Self {
        let named = BTreeSet::from_iter(self.roots.iter().copied());
        let mut switches = BTreeMap::new();
        if named.is_empty() {
            return self.clone();
        }
        for Endpoint { port, guid, .. } in topology.endpoints() {
            let switch = topology.node(topology.peer(port).unwrap_or(port).node).guid();
            for guid in [guid, topology.node(port.node).guid()] {
                if named.contains(&guid) {
                    switches.entry(guid).or_insert(switch);
                }
            }
        }
        Self { roots: self.roots.iter().map(|guid| *switches.get(guid).unwrap_or(guid)).collect(), ..self.clone() }
    }
}
