//! The partitions and the QoS configuration, which a master shares with its standbys. They include no key.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::files::TextFile;
use crate::partitions::serialized::SerializedPartitions;
use crate::settings::ROWS;
use crate::yaml::Document;
use crate::{MAX_POLICY_BYTES, Policy, QosPolicy, Settings, SettingsShown, to_yaml};

#[derive(Serialize, Deserialize)]
pub struct SharedPolicy {
    partitions: SerializedPartitions,
    /// The settings and the QoS policy, which already have a checked form in YAML.
    yaml: String,
}

impl SharedPolicy {
    pub fn new(settings: &Settings, policy: &Policy) -> Self {
        let mut shared = Settings::default();
        shared.copy_partition_settings(settings);
        shared.part_enforce = settings.part_enforce;
        shared.no_partition_enforcement = settings.no_partition_enforcement;
        shared.copy_qos_settings(settings);
        Self { partitions: SerializedPartitions::new(&policy.partitions), yaml: yaml_of(&shared, &policy.qos) }
    }

    /// What is not shared has its default.
    pub fn unpack(self) -> Result<(Settings, Policy), String> {
        let file = TextFile::decode(Path::new("the master's policy"), self.yaml.as_bytes(), MAX_POLICY_BYTES);
        let (mut loaded, _) = file.and_then(|file| Document::read(&file)).map_err(|cause| cause.to_string())?;
        loaded.policy.partitions = self.partitions.build()?;
        loaded.policy.qos.restore_numeric_names(&loaded.policy.partitions);
        Ok((loaded.settings, loaded.policy))
    }
}

/// The QoS settings and policy, however the files spell them. A digest of this text is stored, so it must never change.
pub fn canonical_qos(settings: &Settings, policy: &QosPolicy) -> String {
    let mut qos = Settings::default();
    qos.copy_qos_settings(settings);
    if settings.qos { yaml_of(&qos, policy) } else { String::new() }
}

fn yaml_of(settings: &Settings, qos: &QosPolicy) -> String {
    to_yaml(settings, &Policy { qos: qos.clone(), ..Policy::default() }, &[], SettingsShown::ChangedWithoutSecrets)
}

impl Settings {
    /// Takes the settings that decide, together with the partitions, which P_Keys and groups there are.
    pub fn copy_partition_settings(&mut self, from: &Self) {
        self.allow_both_pkeys = from.allow_both_pkeys;
        self.max_rate_enum = from.max_rate_enum;
    }

    /// Takes `qos` and the tables that it turns on.
    pub fn copy_qos_settings(&mut self, from: &Self) {
        for row in ROWS.iter().filter(|row| row.key.starts_with("qos") && row.key != "qos_policy_file") {
            row.field.copy(from, self);
        }
    }
}
