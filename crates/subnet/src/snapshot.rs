//! The subnet as the SM last published it.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use weft_config::Policy;
use weft_config::tenants::{PartitionsInForce, Tenants};
use weft_fabric::{Endpoint, Lfts, Mfts, PortLabel, PortRef, SwitchGraph, Topology};
use weft_mad::{LidRange, Lmc, PKey, SmInfo, SubnetPrefix};
use weft_routing::{Destination, Routes};

use crate::excluded::ExcludedLinks;
use crate::{Digest, FailureCause, VPortFault};

/// An immutable copy of what the sweep knows about the subnet.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub topology: Topology,
    pub lfts: Lfts,
    pub mfts: Mfts,
    /// The routes as last computed. `lfts` is what the switches hold.
    pub routes: Arc<Routes>,
    /// `lfts` may lead over a link that has gone, and the routes that avoid it are being computed.
    pub awaits_repair: bool,
    /// The policy that the ports' P_Key tables follow.
    pub policy: Arc<Policy>,
    pub tenants: Arc<Tenants>,
    /// See [`crate::MasterGroups::digest`].
    pub partitions_digest: Option<Digest>,
    /// The prefix and the LMC are those in force, which after a takeover may differ from the settings.
    pub subnet_prefix: SubnetPrefix,
    pub lmc: Lmc,
    /// The SM's own end port.
    pub sm_port: PortRef,
    /// The last SMInfo of every SM, this one included.
    pub sm_infos: Vec<SmInfo>,
    /// End ports that have not accepted their assigned LIDs, and may show the LID of another port.
    pub misaddressed: BTreeSet<PortRef>,
    /// End ports that no SMP reaches: those of silent nodes, and those behind a silent switch. The topology has their
    /// last known state.
    pub unmanaged: BTreeSet<PortRef>,
    pub failed_links: Vec<FailedLink>,
    /// The ISLs that routes avoid although they are Active and in the topology.
    pub excluded_links: Arc<ExcludedLinks>,
    /// Whether the switch ports that face HCAs have to enforce partitions to keep hosts apart.
    pub needs_enforcement: bool,
    /// The ports' M_Keys come from an `m_key` that all ports have shared.
    pub has_public_secret: bool,
    pub table_faults: Vec<(PortRef, TableFault)>,
    /// By physical port.
    pub vport_faults: Vec<(PortRef, VPortFault)>,
}

/// Why a port that is in use lacks a table that it should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TableFault {
    RefusesMft,
    RefusesPKeys,
    /// The end port's P_Key table is too small for this key, and perhaps for more.
    NoRoomFor(PKey),
}

/// The one place from which the latest snapshot is read. The SA answers from the same snapshot.
#[derive(Debug, Default)]
pub struct PublishedSnapshot(RwLock<Option<Arc<Snapshot>>>);

impl PublishedSnapshot {
    /// `None` unless this SM is master and has routed the subnet.
    pub fn get(&self) -> Option<Arc<Snapshot>> {
        self.0.read().clone()
    }

    pub fn set(&self, snapshot: Option<Arc<Snapshot>>) {
        // The old snapshot is freed after the lock is released, so that no reader waits for that.
        let _previous = std::mem::replace(&mut *self.0.write(), snapshot);
    }
}

impl Snapshot {
    pub fn partitions(&self) -> PartitionsInForce<'_> {
        self.policy.partitions.with(&self.tenants)
    }

    /// The endpoints that have their LIDs, as the routing code takes them.
    pub fn destinations(&self, graph: &SwitchGraph) -> Vec<Destination> {
        let topology = &self.topology;
        let destination = |endpoint| Destination::of_endpoint(topology, graph, endpoint, self.lids_of(endpoint)?);
        topology.endpoints().filter_map(destination).collect()
    }

    /// `None` until the endpoint has accepted its assigned LIDs.
    pub fn lids_of(&self, endpoint: Endpoint) -> Option<LidRange> {
        endpoint.lids.filter(|_| !self.misaddressed.contains(&endpoint.port))
    }
}

/// A link that is up, but whose remote node keeps failing.
///
/// The topology contains the link only if the node is *silent*: its SMA does not answer, but the link is Active.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedLink {
    /// The port at the SM's side of the link.
    pub egress_port: PortRef,
    /// The remote port as the log names it, if its node ever gave its name.
    pub remote_name: Option<PortLabel>,
    /// `Display` gives a predicate, such as "does not answer NodeInfo".
    pub cause: FailureCause,
}

impl FailedLink {
    /// Whether the subnet lacks the link, as opposed to keeping a silent node on it.
    pub fn is_left_out(&self, topology: &Topology) -> bool {
        topology.peer(self.egress_port).is_none()
    }
}
