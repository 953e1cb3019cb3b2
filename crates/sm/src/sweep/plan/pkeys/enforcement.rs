//! Partition enforcement: decides which switch ports check the P_Keys of an HCA's packets, and by which keys.

use weft_config::{MemberPort, PartitionEnforcement, Settings};
use weft_fabric::PortRef;
use weft_mad::PKey;

use crate::Configuration;
use crate::sweep::model::SubnetModel;

/// Whether a switch port that does not enforce lets a host into a partition that it should not be in.
pub(crate) fn needs_enforcement(Configuration { settings, policy, .. }: &Configuration) -> bool {
    is_wanted(settings) && !policy.partitions.is_open()
}

fn is_wanted(settings: &Settings) -> bool {
    !settings.no_partition_enforcement && settings.part_enforce != PartitionEnforcement::Off
}

/// Whether this switch port should enforce partitions. That includes a port whose HCA has stopped answering SMPs: the
/// HCA still has its link, and must not keep its partitions by staying silent.
pub(super) fn should_enforce(model: &SubnetModel, settings: &Settings, switch_port: PortRef) -> bool {
    let faces_hca = model.topology().peer(switch_port).is_some_and(|far| !model.is_switch(far))
        || model.faces_lost_hca(switch_port);
    is_wanted(settings) && faces_hca && !model.is_end_port(switch_port) && model.pkey_slots(switch_port) > 0
}

/// The keys for a switch port whose HCA does not answer. Nothing confirms who is there, so rights can only shrink.
pub(super) fn keys_of_silent_hca(
    model: &SubnetModel,
    configuration: &Configuration,
    switch_port: PortRef,
    hca_port: Option<MemberPort>,
) -> Vec<PKey> {
    let held = model.topology().port(switch_port).pkeys.iter().copied();
    let Some(granted) = hca_port.map(|hca_port| configuration.pkeys_of(hca_port).keys) else {
        let partitions = &configuration.policy.partitions;
        let has_no_file = partitions.is_open() || partitions.is_inherited();
        return held.filter(|&key| has_no_file || partitions.sl(key).is_some()).collect();
    };
    if model.is_enforcing(switch_port) { held.filter_map(|key| limited_to(key, &granted)).collect() } else { granted }
}

/// What is left of a key that a port holds, if the port may have only `granted`.
pub(super) fn limited_to(key: PKey, granted: &[PKey]) -> Option<PKey> {
    let most = granted.iter().copied().filter(|it| it.partition() == key.partition()).max()?;
    Some(most.min(key))
}
