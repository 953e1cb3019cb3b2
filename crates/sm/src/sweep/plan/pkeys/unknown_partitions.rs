//! Finds the partitions that are on ports and are being removed, because the policy in force lacks them.

use std::collections::BTreeSet;

use weft_config::tenants::PartitionsInForce;
use weft_fabric::PortRef;
use weft_mad::PKey;

use crate::sweep::model::SubnetModel;

#[derive(Clone, Debug, Default)]
pub(crate) struct UnknownPartitions {
    /// The partitions that have been reported, or that a policy of this term has given out. Stored as full-member keys.
    accounted_for: BTreeSet<PKey>,
}

impl UnknownPartitions {
    pub(crate) fn note_given(&mut self, table: &[PKey]) {
        self.accounted_for
            .extend(table.iter().filter(|key| key.as_full() != PKey::DEFAULT_FULL).map(|key| key.as_full()));
    }

    /// `ports` have been read, and are about to be written. Returns the partitions, and the ports that hold any.
    pub(crate) fn find(
        &mut self,
        model: &SubnetModel,
        partitions: PartitionsInForce<'_>,
        ports: impl Iterator<Item = PortRef>,
    ) -> (BTreeSet<PKey>, Vec<PortRef>) {
        let mut unknown = BTreeSet::new();
        let mut holders = Vec::new();
        for port in ports {
            let is_unknown = |key: &&PKey| {
                let is_known = partitions.is_tenant_key(**key) || partitions.sl(**key).is_some();
                key.partition() != 0 && !self.accounted_for.contains(&key.as_full()) && !is_known
            };
            let mut held = model.topology().port(port).pkeys.iter().filter(is_unknown).peekable();
            if held.peek().is_some() {
                holders.push(port);
            }
            unknown.extend(held.map(|key| key.as_full()));
        }
        self.accounted_for.extend(&unknown);
        (unknown, holders)
    }
}
