//! The table of settings, and the operations on all settings: defaults, comparison and reload.

mod flag;
#[macro_use]
mod row;
mod table;

pub(crate) use flag::{FILE, Flag, Radix, ValueSource};
pub(crate) use row::{Applies, Effect, Row};
#[cfg(test)]
pub(crate) use table::GROUPS;
pub(crate) use table::ROWS;
pub use table::Settings;
use weft_mad::{Key, Lmc, SubnetPrefix, VlCount};

use crate::{DEFAULT_SA_KEY, DEFAULT_SM_KEY, PartitionEnforcement};

pub(crate) fn find_row(key: &str) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.keys().any(|known| known == key))
}

impl Settings {
    pub fn m_key(&self) -> Key {
        self.m_key.unwrap_or(Key::NONE)
    }

    pub fn subnet_prefix(&self) -> SubnetPrefix {
        self.subnet_prefix.unwrap_or(SubnetPrefix::LINK_LOCAL)
    }

    pub fn lmc(&self) -> Lmc {
        self.lmc.unwrap_or(Lmc(0))
    }

    pub fn max_op_vls(&self) -> VlCount {
        self.max_op_vls.unwrap_or(VlCount::FIFTEEN)
    }

    /// Fills in the cold-start values of the unset keys that a running fabric would otherwise decide.
    #[must_use]
    pub fn with_defaults(&self) -> Self {
        Self {
            m_key: Some(self.m_key()),
            subnet_prefix: Some(self.subnet_prefix()),
            lmc: Some(self.lmc()),
            max_op_vls: Some(self.max_op_vls()),
            ..self.clone()
        }
    }

    /// Whether switch ports are to check the P_Keys of packets, in either direction.
    pub fn enforces_partitions(&self) -> bool {
        !self.no_partition_enforcement && self.part_enforce != PartitionEnforcement::Off
    }

    /// Whether any host can know the SA_Key. Old OpenSM releases had the default in the other byte order.
    pub fn has_public_sa_key(&self) -> bool {
        [DEFAULT_SA_KEY.0, DEFAULT_SA_KEY.0.swap_bytes()].contains(&self.sa_key.0)
    }

    /// Like [`Self::has_public_sa_key`]. With an SM_Key of 0, every key is accepted.
    pub fn has_public_sm_key(&self) -> bool {
        [Key::NONE.0, DEFAULT_SM_KEY.0, DEFAULT_SM_KEY.0.swap_bytes()].contains(&self.sm_key.0)
    }

    /// The keys that `fresh` changes and that need a restart.
    pub fn awaiting_restart(&self, fresh: &Settings) -> Vec<&'static str> {
        let changed = ROWS.iter().filter(|row| row.applies == Applies::Restart && row.field.differs(self, fresh));
        changed.map(|row| row.key).collect()
    }

    /// The settings in force after a reload that read `fresh`, and a log line for each difference.
    pub fn reloaded(&self, fresh: &Settings) -> (Settings, Vec<String>) {
        let mut next = self.clone();
        let mut lines = Vec::new();
        let filled = self.with_defaults();
        for row in ROWS.iter().filter(|row| row.field.differs(self, fresh)) {
            let old = if row.field.differs(&filled, fresh) { &filled } else { self };
            let values = match (shown(row, old), shown(row, fresh)) {
                (Some(old), Some(new)) => format!(" from {old} to {new}"),
                _ => String::new(),
            };
            if row.applies == Applies::Reload {
                row.field.copy(fresh, &mut next);
            }
            let caveat = match (row.effect, row.applies) {
                (Effect::Active, Applies::Reload) => "",
                (Effect::Active, Applies::Restart) => ", which needs a restart",
                (Effect::Ignored, _) => ", which has no effect",
            };
            lines.push(format!("{} changed{values}{caveat}", row.key));
        }
        (next, lines)
    }

    /// A log line for each setting that is not at its default, and that the daemon does not act on.
    pub(crate) fn no_effect_notices(&self) -> Vec<String> {
        let defaults = Self::default();
        let ignored = ROWS.iter().filter(|row| row.effect == Effect::Ignored && row.field.differs(self, &defaults));
        ignored
            .map(|row| {
                let flag = row.flag.map(|flag| format!(" (--{})", flag.long)).unwrap_or_default();
                format!("{}{flag} has no effect", row.key)
            })
            .collect()
    }
}

/// A setting's value for the log, unless it is a secret.
fn shown(row: &Row, settings: &Settings) -> Option<String> {
    let texts = row.field.format(settings);
    (!row.field.is_secret()).then(|| if texts.is_empty() { "the default".to_owned() } else { texts.join(", ") })
}
