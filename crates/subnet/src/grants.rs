//! The P_Keys that the endpoints of one end port get. They all have to pass the switch port that faces it.

use std::collections::BTreeSet;

use weft_config::tenants::PartitionsInForce;
use weft_config::{MemberPort, PortPKeys, Settings};
use weft_fabric::{Endpoint, PortRef, Topology};
use weft_mad::PKey;

#[derive(Clone, Copy)]
pub struct GrantRules<'a> {
    pub partitions: PartitionsInForce<'a>,
    pub settings: &'a Settings,
    pub sm_port: PortRef,
}

pub struct Grant<'t> {
    pub endpoint: Endpoint<'t>,
    pub keys: PortPKeys,
    /// The keys that the endpoint should have, and for which the switch port has no room.
    pub withheld: Vec<PKey>,
}

/// An endpoint as member lists can name it.
pub fn member_port(topology: &Topology, endpoint: Endpoint<'_>, sm_port: PortRef) -> MemberPort {
    match endpoint.vport {
        Some(_) => MemberPort::virtual_port(endpoint.guid),
        None => {
            let node_type = topology.node(endpoint.port.node).info.node_type();
            MemberPort::physical(endpoint.guid, node_type, endpoint.port == sm_port)
        }
    }
}

impl GrantRules<'_> {
    pub fn pkeys_of(&self, port: MemberPort) -> PortPKeys {
        self.partitions.pkeys_of(port, self.settings.allow_both_pkeys)
    }

    /// The port's own endpoint comes first.
    ///
    /// A switch port that has no room for its keys stops enforcing. Only the partition file may cause that: neither a
    /// tenant nor a virtual port gets a key that does not fit.
    pub fn grants_at<'t>(&self, topology: &'t Topology, end_port: PortRef) -> Vec<Grant<'t>> {
        let grant = |endpoint| {
            let keys = self.pkeys_of(member_port(topology, endpoint, self.sm_port));
            Grant { endpoint, keys, withheld: Vec::new() }
        };
        let mut grants = Vec::from_iter(topology.endpoints_at(end_port).map(grant));
        let is_filtering = |&port: &PortRef| {
            self.settings.enforces_partitions() && topology.node(port.node).is_switch() && topology.pkey_slots(port) > 0
        };
        let Some(switch_port) = topology.peer(end_port).filter(is_filtering) else { return grants };
        let slots = topology.pkey_slots(switch_port);
        if grants.iter().map(|grant| grant.keys.keys.len()).sum::<usize>() <= slots {
            return grants;
        }

        let of_file = grants[0].keys.keys.iter().filter(|&&key| !self.partitions.is_tenant_key(key));
        let mut passing = BTreeSet::from_iter(of_file.map(|key| key.partition()));
        let mut wanted = Vec::from_iter(grants.iter().flat_map(|grant| &grant.keys.keys).map(|key| key.partition()));
        // Partitions that are in use keep their room.
        let in_use = BTreeSet::from_iter(topology.port(switch_port).pkeys.iter().map(|key| key.partition()));
        wanted.sort_by_key(|partition| !in_use.contains(partition));
        for partition in wanted {
            if passing.len() < slots {
                passing.insert(partition);
            }
        }
        for Grant { keys: PortPKeys { keys, first }, withheld, .. } in &mut grants {
            withheld.extend(keys.extract_if(.., |key| !passing.contains(&key.partition())));
            first.take_if(|first| withheld.contains(first));
        }
        grants
    }
}
