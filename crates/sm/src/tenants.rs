//! The check that a change of the tenants fits the fabric, before it is stored.

use weft_config::Settings;
use weft_config::tenants::Tenants;
use weft_fabric::{Endpoint, PortRef};
use weft_subnet::Snapshot;
use weft_subnet::grants::GrantRules;

/// A P_Key table that has no room for a key that a change would add.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FullTable<'t> {
    Own { endpoint: Endpoint<'t>, slots: usize },
    SwitchPort { endpoint: Endpoint<'t>, switch_port: PortRef, slots: usize },
}

/// Absent ports always pass. If one lacks room when it comes, `weft check` says so.
pub fn find_full_table<'t>(
    subnet: &'t Snapshot,
    settings: &Settings,
    former: &Tenants,
    next: &Tenants,
) -> Option<FullTable<'t>> {
    let topology = &subnet.topology;
    let rules = GrantRules { partitions: subnet.policy.partitions.with(next), settings, sm_port: subnet.sm_port };
    let mut joining = next.ports_changed_since(former);
    joining.retain(|&guid| next.of_port(guid).count() > former.of_port(guid).count());
    topology.endpoints_with(&joining).into_iter().find_map(|endpoint| {
        let grants = rules.grants_at(topology, endpoint.port);
        let own = grants.iter().find(|grant| grant.endpoint.guid == endpoint.guid)?;
        let slots = topology.pkey_slots_of(endpoint);
        if own.keys.keys.len() + own.withheld.len() > slots {
            return Some(FullTable::Own { endpoint, slots });
        }
        // The key that finds no room may be that of an earlier order which the fabric does not have yet.
        let earlier = GrantRules { partitions: subnet.policy.partitions.with(former), ..rules };
        let withheld = |rules: GrantRules<'_>| {
            rules.grants_at(topology, endpoint.port).iter().map(|grant| grant.withheld.len()).sum::<usize>()
        };
        let switch_port = topology.peer(endpoint.port).filter(|_| withheld(rules) > withheld(earlier))?;
        Some(FullTable::SwitchPort { endpoint, switch_port, slots: topology.pkey_slots(switch_port) })
    })
}
