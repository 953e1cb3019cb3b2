//! The partitions and QoS that a master has shared. They stand in for this SM's files, until it applies its own.

use std::sync::Arc;

use weft_config::{Policy, Settings};
use weft_subnet::Digest;

use super::part::Value;
use super::{FabricPolicy, PolicyPart};
use crate::configuration::Configuration;

#[derive(Clone, Debug)]
pub(super) struct SharedPart {
    pub configuration: Arc<Configuration>,
    digest: Digest,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Replicated {
    pub partitions: Option<SharedPart>,
    pub qos: Option<SharedPart>,
    /// The parts are the master's latest, so the fabric need not be read to learn the partitions.
    pub is_current: bool,
}

impl FabricPolicy {
    pub(crate) fn trusts_master(&self) -> bool {
        self.replicated.is_current
    }

    /// The files' settings, with the master's partition and QoS settings where those are in force.
    pub(crate) fn base_settings(&self) -> &Settings {
        &self.base.settings
    }

    pub(crate) fn note_master_policy(&mut self, master: &Arc<Configuration>, is_current: bool) {
        let Replicated { partitions, qos, is_current: was_current } = &self.replicated;
        let is_known =
            |part: &Option<SharedPart>| part.as_ref().is_some_and(|part| Arc::ptr_eq(&part.configuration, master));
        // Partitions that may be outdated are still better than none.
        let takes_partitions = is_current || !PolicyPart::Partitions.is_given(&self.files);
        if !is_known(qos) || is_known(partitions) != takes_partitions || *was_current != is_current {
            let shared =
                |part: PolicyPart| SharedPart { configuration: master.clone(), digest: part.shared_digest(master) };
            self.set_replicated(Replicated {
                partitions: takes_partitions.then(|| shared(PolicyPart::Partitions)),
                qos: Some(shared(PolicyPart::Qos)),
                is_current,
            });
        }
        if is_current {
            for part in [PolicyPart::Partitions, PolicyPart::Qos] {
                self.edits.compare_with_fabric(part, None, self.shared_digest(part));
                if self.differing_part(part).is_none() {
                    self.edits.end(part);
                }
            }
            if let Some(value) = Value::of(PolicyPart::Enforcement, &master.settings) {
                self.note_value_in_force(PolicyPart::Enforcement, value);
            }
        }
    }

    /// The master shares nothing, so only the fabric shows its policy.
    pub(crate) fn forget_master_policy(&mut self) {
        if self.replicated.qos.is_some() {
            self.set_replicated(Replicated::default());
        }
    }

    /// From here on, ports that arrive are read as usual, and a reload can turn off QoS that the files had turned on.
    pub(crate) fn begin_term(&mut self) {
        self.replicated.is_current = false;
        if self.differing_part(PolicyPart::Qos).is_none() {
            self.replicated.qos = None;
        }
    }

    /// The master's part, if this SM's files have another.
    pub(super) fn differing_part(&self, part: PolicyPart) -> Option<&SharedPart> {
        let own = if part == PolicyPart::Partitions { self.file_digests.0 } else { self.file_digests.1 };
        self.shared_part(part).filter(|shared| shared.digest != own)
    }

    /// Puts the master's parts in the place of the files' parts.
    pub(super) fn rebase(&mut self) {
        let [partitions, qos] = [PolicyPart::Partitions, PolicyPart::Qos].map(|part| self.differing_part(part));
        let digest = partitions.map_or(self.file_digests.0, |shared| shared.digest);
        let mut base = self.files.clone();
        if let Some(SharedPart { configuration: master, .. }) = partitions {
            let Configuration { settings, policy, .. } = Arc::make_mut(&mut base);
            settings.copy_partition_settings(&master.settings);
            *policy = Arc::new(Policy { partitions: master.policy.partitions.clone(), ..Policy::clone(policy) });
        }
        if let Some(SharedPart { configuration: master, .. }) = qos {
            let Configuration { settings, policy, .. } = Arc::make_mut(&mut base);
            settings.copy_qos_settings(&master.settings);
            Arc::make_mut(policy).qos = master.policy.qos.clone();
        }
        self.partitions.compare_with(&base, digest);
        self.base = base;
    }

    pub(super) fn shared_digest(&self, part: PolicyPart) -> Option<Digest> {
        self.shared_part(part).map(|shared| shared.digest)
    }

    fn shared_part(&self, part: PolicyPart) -> Option<&SharedPart> {
        match part {
            PolicyPart::Partitions => self.replicated.partitions.as_ref(),
            PolicyPart::Qos => self.replicated.qos.as_ref(),
            _ => None,
        }
    }

    fn set_replicated(&mut self, replicated: Replicated) {
        if replicated.is_current {
            self.partitions.forget();
        }
        if replicated.is_current || self.replicated.is_current {
            self.has_all_tables = replicated.is_current;
        }
        self.replicated = replicated;
        self.rebase();
    }
}
