//! The parts of the policy. Each part is compared, kept or applied on its own, so an edit of one leaves the rest alone.

use std::fmt;

use weft_config::{PartitionEnforcement, PartitionGroup, Settings, canonical_qos};
use weft_mad::{Key, Lmc, SubnetPrefix, VlCount};
use weft_subnet::Digest;

use crate::configuration::Configuration;
use crate::keys::{HIDES_KEY, KeyScheme, SubnetProtection};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PolicyPart {
    /// The ports' P_Keys, and the multicast groups that the partitions keep.
    Partitions,
    Enforcement,
    MKey,
    SubnetPrefix,
    Lmc,
    Vls,
    /// The QoS settings and policy. The fabric does not show them, so only a replica carries them over.
    Qos,
}

impl PolicyPart {
    pub const ALL: [Self; 7] =
        [Self::Partitions, Self::Enforcement, Self::MKey, Self::SubnetPrefix, Self::Lmc, Self::Vls, Self::Qos];

    /// The spelling in JSON and in `weftsm-policy`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Partitions => "partitions",
            Self::Enforcement => "part_enforce",
            Self::MKey => "m_key",
            Self::SubnetPrefix => "subnet_prefix",
            Self::Lmc => "lmc",
            Self::Vls => "max_op_vls",
            Self::Qos => "qos",
        }
    }

    /// Whether the files say anything about this part. If they do not, they never change it.
    pub(super) fn is_given(self, Configuration { settings, policy, .. }: &Configuration) -> bool {
        match self {
            Self::Partitions => !policy.partitions.is_open(),
            Self::Enforcement => true,
            Self::MKey => settings.m_key.is_some(),
            Self::SubnetPrefix => settings.subnet_prefix.is_some(),
            Self::Lmc => settings.lmc.is_some(),
            Self::Vls => settings.max_op_vls.is_some(),
            Self::Qos => settings.qos,
        }
    }

    /// Whether the file's value for this part differs from the one that this process started with.
    pub(super) fn awaits_restart(self, files: &Configuration) -> bool {
        files.awaiting_restart.iter().any(|&key| key == self.name() || self == Self::Lmc && key == "lmc_esp0")
    }

    /// The digest of what the files say about this part. Digests are stored, so the hashed texts must never change:
    /// an upgrade would look like an edit.
    pub(super) fn digest(self, files: &Configuration) -> Digest {
        if !self.is_given(files) {
            return Digest::of("");
        }
        match Value::of(self, &files.settings) {
            Some(value) => value.digest(),
            None if self == Self::Qos => Digest::of(&canonical_qos(&files.settings, &files.policy.qos)),
            None => partitions_digest(files),
        }
    }

    /// The digest by which standbys know this part of the configuration that their master runs with.
    pub(super) fn shared_digest(self, master: &Configuration) -> Digest {
        match self {
            Self::Partitions => master.inherited.partitions_digest.unwrap_or_else(|| partitions_digest(master)),
            _ => self.digest(master),
        }
    }
}

/// The digest of the P_Keys and groups that the files give, even if there is no partition file.
pub(super) fn partitions_digest(Configuration { settings, policy, .. }: &Configuration) -> Digest {
    let mut text = policy.partitions.canonical_members(settings.allow_both_pkeys);
    let mut groups = policy.partitions.effective_groups(settings);
    groups.sort_by_key(|group| group.mgid);
    for PartitionGroup { mgid, pkey, qkey, mtu, rate, sl, traffic_class, flow_label } in groups {
        text += &format!("{:x} {:x} {:x} {} {} ", mgid.bits(), pkey.0, qkey.0, mtu.0, rate.0);
        text += &format!("{} {traffic_class} {flow_label}\n", sl.0);
    }
    Digest::of(&text)
}

/// The value of a part that is the same for the whole subnet, which is every part but the partitions and QoS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Value {
    Enforcement(PartitionEnforcement),
    MKey(SubnetProtection),
    /// The ports show protection level 1 and no M_Key. Either they hide a key, or OpenSM wrote only the level.
    HiddenMKey,
    SubnetPrefix(SubnetPrefix),
    Lmc {
        lmc: Lmc,
        on_port0: bool,
    },
    Vls(VlCount),
}

impl Value {
    pub(crate) fn of(part: PolicyPart, settings: &Settings) -> Option<Self> {
        Some(match part {
            PolicyPart::Partitions | PolicyPart::Qos => return None,
            PolicyPart::Enforcement if settings.no_partition_enforcement => {
                Self::Enforcement(PartitionEnforcement::Off)
            }
            PolicyPart::Enforcement => Self::Enforcement(settings.part_enforce),
            PolicyPart::MKey => Self::MKey(SubnetProtection::new(settings)),
            PolicyPart::SubnetPrefix => Self::SubnetPrefix(settings.subnet_prefix()),
            PolicyPart::Lmc => {
                Self::Lmc { lmc: settings.lmc(), on_port0: settings.lmc_esp0 && settings.lmc() != Lmc(0) }
            }
            PolicyPart::Vls => Self::Vls(settings.max_op_vls()),
        })
    }

    pub(crate) fn is_set_by(self, part: PolicyPart, settings: &Settings) -> bool {
        match self {
            Self::HiddenMKey => settings.m_key() == Key::NONE && settings.m_key_protection_level == HIDES_KEY,
            _ => Self::of(part, settings) == Some(self),
        }
    }

    pub(crate) fn apply_to(self, settings: &mut Settings) {
        match self {
            Self::Enforcement(directions) => {
                settings.no_partition_enforcement = false;
                settings.part_enforce = directions;
            }
            Self::MKey(protection) => protection.apply_to(settings),
            Self::HiddenMKey => {}
            Self::SubnetPrefix(prefix) => settings.subnet_prefix = Some(prefix),
            Self::Lmc { lmc, on_port0 } => {
                settings.lmc = Some(lmc);
                settings.lmc_esp0 = on_port0;
            }
            Self::Vls(vls) => settings.max_op_vls = Some(vls),
        }
    }

    pub(crate) fn key_scheme(self) -> KeyScheme {
        if let Self::MKey(protection) = self { protection.scheme } else { KeyScheme::NONE }
    }

    pub(crate) fn digest(self) -> Digest {
        Digest::of(&match self {
            Self::Enforcement(directions) => direction_word(directions).to_owned(),
            Self::MKey(protection) => {
                let per_port = if protection.scheme.secret().is_some() { " per port" } else { "" };
                format!(
                    "{:x} {} {}{per_port}",
                    protection.scheme.setting().0,
                    protection.level,
                    protection.lease_seconds()
                )
            }
            Self::HiddenMKey => "hidden".to_owned(),
            Self::SubnetPrefix(prefix) => format!("{:x}", prefix.0),
            Self::Lmc { lmc, on_port0 } => format!("{} {}", lmc.0, u8::from(on_port0)),
            Self::Vls(vls) => vls.0.to_string(),
        })
    }
}

/// Uses the syntax of opensm.conf, and never shows an M_Key.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Enforcement(directions) => write!(f, "part_enforce {}", direction_word(directions)),
            Self::MKey(protection) if protection.scheme == KeyScheme::NONE => f.write_str("no M_Key"),
            Self::MKey(protection) => write!(
                f,
                "an M_Key with {}m_key_protection_level {} and m_key_lease_period {}",
                if protection.scheme.secret().is_some() { "m_key_per_port TRUE, " } else { "" },
                protection.level,
                protection.lease_seconds()
            ),
            Self::HiddenMKey => f.write_str("m_key_protection_level 1, which hides any M_Key from this SM"),
            Self::SubnetPrefix(prefix) => write!(f, "subnet_prefix {:#018x}", prefix.0),
            Self::Lmc { lmc, on_port0: false } => write!(f, "lmc {}", lmc.0),
            Self::Lmc { lmc, on_port0: true } => write!(f, "lmc {} with lmc_esp0", lmc.0),
            Self::Vls(vls) => write!(f, "max_op_vls {} (VL0 to VL{})", vls.0, vls.count().saturating_sub(1)),
        }
    }
}

fn direction_word(directions: PartitionEnforcement) -> &'static str {
    match directions {
        PartitionEnforcement::Both => "both",
        PartitionEnforcement::Inbound => "in",
        PartitionEnforcement::Outbound => "out",
        PartitionEnforcement::Off => "off",
    }
}
