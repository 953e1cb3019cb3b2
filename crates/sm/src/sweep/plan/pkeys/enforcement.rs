//! Partition enforcement: decides which switch ports check the P_Keys of an HCA's packets, and by which keys.

use weft_config::Settings;
use weft_config::tenants::PartitionsInForce;
use weft_fabric::PortRef;
use weft_mad::PKey;
use weft_subnet::grants::GrantRules;

use crate::sweep::model::SubnetModel;

/// Whether a switch port that does not enforce lets a host into a partition that it should not be in.
pub(crate) fn needs_enforcement(rules: GrantRules<'_>) -> bool {
    rules.settings.enforces_partitions() && !rules.partitions.is_open()
}

/// Whether this switch port should enforce partitions. That includes a port whose HCA has stopped answering SMPs: the
/// HCA still has its link, and must not keep its partitions by staying silent.
pub(super) fn should_enforce(model: &SubnetModel, settings: &Settings, switch_port: PortRef) -> bool {
    let faces_hca = model.topology().peer(switch_port).is_some_and(|far| !model.is_switch(far))
        || model.faces_lost_hca(switch_port);
    settings.enforces_partitions() && faces_hca && !model.is_end_port(switch_port) && model.pkey_slots(switch_port) > 0
}

/// The keys for a switch port whose HCA does not answer. Nothing confirms who is there, so rights can only shrink.
/// `granted` is what the HCA that was last there would get, if that is known.
pub(super) fn keys_of_silent_hca(
    model: &SubnetModel,
    partitions: PartitionsInForce<'_>,
    switch_port: PortRef,
    granted: Option<Vec<PKey>>,
) -> Vec<PKey> {
    let held = model.topology().port(switch_port).pkeys.iter().copied();
    let Some(granted) = granted else {
        let has_no_file = partitions.defined.is_open() || partitions.defined.is_inherited();
        let is_kept = |&key: &PKey| has_no_file && !partitions.is_tenant_key(key) || partitions.sl(key).is_some();
        return held.filter(is_kept).collect();
    };
    if model.is_enforcing(switch_port) { held.filter_map(|key| limited_to(key, &granted)).collect() } else { granted }
}

/// What is left of a key that a port holds, if the port may have only `granted`.
pub(super) fn limited_to(key: PKey, granted: &[PKey]) -> Option<PKey> {
    let most = granted.iter().copied().filter(|it| it.partition() == key.partition()).max()?;
    Some(most.min(key))
}
