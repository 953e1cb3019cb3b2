//! Logs the partitions that were found on ports and are being removed, because the policy in force lacks them.

use std::collections::BTreeSet;

use tracing::error;
use weft_config::Partitions;
use weft_fabric::PortRef;
use weft_mad::PKey;
use weft_text::counted;

use crate::sweep::model::SubnetModel;

const MAX_LISTED: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct UnknownPartitions {
    /// The partitions that have been reported, or that a policy of this term has given out. Stored as full-member keys.
    accounted_for: BTreeSet<PKey>,
}

impl UnknownPartitions {
    pub(crate) fn note_given(&mut self, table: &[PKey]) {
        self.accounted_for
            .extend(table.iter().filter(|key| key.as_full() != PKey::DEFAULT_FULL).map(|key| key.as_full()));
    }

    /// `ports` have been read, and are about to be written.
    pub(crate) fn report(
        &mut self,
        model: &SubnetModel,
        partitions: &Partitions,
        ports: impl Iterator<Item = PortRef>,
    ) {
        let mut unknown = BTreeSet::new();
        let mut holders = Vec::new();
        for port in ports {
            let is_unknown = |key: &&PKey| {
                key.partition() != 0 && !self.accounted_for.contains(&key.as_full()) && partitions.sl(**key).is_none()
            };
            let mut held = model.topology.port(port).pkeys.iter().filter(is_unknown).peekable();
            if held.peek().is_some() {
                holders.push(port);
            }
            unknown.extend(held.map(|key| key.as_full()));
        }
        let Some(&example) = holders.first() else { return };
        self.accounted_for.extend(&unknown);

        let mut losses =
            Vec::from_iter(unknown.iter().take(MAX_LISTED).map(|key| format!("P_Key {:#06x}", key.partition())));
        if unknown.len() > MAX_LISTED {
            losses.push(format!("{} more", unknown.len() - MAX_LISTED));
        }
        error!(
            target: "system",
            code = "8112",
            "Removing partitions that were found on the fabric: {}, from {} such as {}. The partitions in force do not include them",
            losses.join(", "),
            counted(holders.len(), "port"),
            model.topology.name(example),
        );
    }
}
