//! The subnet as the SM last published it.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_config::Policy;
use weft_fabric::{ForwardingTables, MulticastTables, PortLabel, PortRef, SwitchGraph, Topology};
use weft_mad::{Lmc, SmInfo, SubnetPrefix};
use weft_routing::{Destination, Routes};

use crate::kept_out::KeptOut;
use crate::{Cause, Digest};

/// The subnet as the sweep knows it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub topology: Topology,
    pub tables: ForwardingTables,
    pub multicast: MulticastTables,
    /// As last planned. `tables` is what the switches hold.
    pub routes: Arc<Routes>,
    /// The one that the ports' P_Keys follow.
    pub policy: Arc<Policy>,
    /// See [`MasterGroups::digest`].
    pub partitions_digest: Option<Digest>,
    /// These two are as in force, which after a takeover may not be as in the settings.
    pub subnet_prefix: SubnetPrefix,
    pub lmc: Lmc,
    /// The manager's own end port.
    pub manager: PortRef,
    /// Every manager as it last answered, this one included.
    pub managers: Vec<SmInfo>,
    /// End ports that have not taken their LIDs, and may show another port's.
    pub misaddressed: BTreeSet<PortRef>,
    pub left_out: Vec<LeftOut>,
    /// The trunks that are drained or held down. Unlike those left out, they are Active and in the topology.
    pub kept_out: Arc<KeptOut>,
}

impl Snapshot {
    /// The end ports that have their LIDs, as the routing code takes them.
    pub fn destinations(&self, graph: &SwitchGraph) -> Vec<Destination> {
        let (topology, addressed) = (&self.topology, |port: &PortRef| !self.misaddressed.contains(port));
        let destination = |port| Destination::of(topology, graph, port, topology.port(port).info.lids()?);
        topology.end_ports().filter(addressed).filter_map(destination).collect()
    }
}

/// A link that is up, behind which something keeps failing. The topology has no cable there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    /// Our end of it.
    pub gate: PortRef,
    /// The far end as the log names it, if it ever told us its name.
    pub culprit: Option<PortLabel>,
    /// It reads as a predicate: "does not answer NodeInfo".
    pub cause: Cause,
}
