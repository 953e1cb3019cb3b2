//! Tells of partitions that a port holds and loses, because the policy in force lacks them.

use std::collections::BTreeSet;

use tracing::error;
use weft_config::Partitions;
use weft_fabric::PortRef;
use weft_mad::PKey;

use crate::sweep::model::Known;

const MAX_LISTED: usize = 32;

#[derive(Debug, Default)]
pub struct Strays {
    /// As full members' keys: those that have been reported, and those that a policy of this term has given out.
    accounted_for: BTreeSet<PKey>,
}

impl Strays {
    pub fn note_given(&mut self, table: &[PKey]) {
        self.accounted_for
            .extend(table.iter().filter(|key| key.as_full() != PKey::DEFAULT_FULL).map(|key| key.as_full()));
    }

    /// `ports` have been read, and are about to be written.
    pub fn report(&mut self, known: &Known, partitions: &Partitions, ports: impl Iterator<Item = PortRef>) {
        let (mut strays, mut holders) = (BTreeSet::new(), Vec::new());
        for port in ports {
            let is_stray = |key: &&PKey| {
                key.partition() != 0
                    && !self.accounted_for.contains(&key.as_full())
                    && partitions.service_level(**key).is_none()
            };
            let mut held = known.topology.port(port).pkeys.iter().filter(is_stray).peekable();
            holders.extend(held.peek().map(|_| port));
            strays.extend(held.map(|key| key.as_full()));
        }
        let Some(&example) = holders.first() else { return };
        self.accounted_for.extend(&strays);

        let mut losses =
            Vec::from_iter(strays.iter().take(MAX_LISTED).map(|key| format!("P_Key {:#06x}", key.partition())));
        losses.extend((strays.len() > MAX_LISTED).then(|| format!("{} more", strays.len() - MAX_LISTED)));
        error!(
            target: "system",
            code = "8112",
            "Removing partitions that were found on the fabric: {}, from {} ports such as {}. The partitions in force do not include them",
            losses.join(", "),
            holders.len(),
            known.topology.name(example),
        );
    }
}
