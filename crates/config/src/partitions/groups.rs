//! The multicast groups that the partition rules define, and the checks that reject a group.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weft_mad::sa::Rate;
use weft_mad::{Gid, Mtu, PKey, QKey, Scope, Signature, Sl};

use super::rule::{GroupFlags, Rule};
use crate::Settings;

const IPOIB_QKEY: QKey = QKey(0x0b1b);

/// A multicast group that a partition defines. The group exists even without members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionGroup {
    /// The MGID with its scope filled in, and with the P_Key too if this is an IPoIB group.
    pub mgid: Gid,
    /// The full-member P_Key.
    pub pkey: PKey,
    pub qkey: QKey,
    pub mtu: Mtu,
    pub rate: Rate,
    /// The SL in the file, which applies only with the setting `qos`.
    pub sl: Sl,
    pub traffic_class: u8,
    pub flow_label: u32,
}

impl PartitionGroup {
    /// The IPoIB broadcast group that the flag `ipoib` alone gives a partition.
    pub fn default_broadcast(pkey: PKey) -> Self {
        group(Gid::ipoib_broadcast(Scope::LINK_LOCAL, pkey), pkey, &GroupFlags::default())
    }

    /// The group with the values that the settings leave it.
    pub(crate) fn under(self, settings: &Settings) -> Self {
        let rate = self.rate.lowered_to(|rate| rate.0 <= settings.max_rate_enum);
        Self { rate, sl: if settings.qos { self.sl } else { Sl(0) }, ..self }
    }

    pub fn is_broadcast(&self) -> bool {
        self.mgid == Gid::ipoib_broadcast(Scope::LINK_LOCAL, self.pkey)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Groups {
    pub(super) in_order: Vec<PartitionGroup>,
    positions: BTreeMap<Gid, usize>,
}

impl Groups {
    /// Calls `warn` for each group that is rejected or differs from its definition.
    pub(super) fn add(&mut self, rule: &Rule, warn: &mut impl FnMut(String)) {
        if rule.ipoib {
            if rule.flags.scopes.iter().any(|&scope| scope != Scope::LINK_LOCAL) {
                warn("the broadcast group is link-local, as in OpenSM: scope counts only for the other groups".into());
            }
            self.insert(group(Gid::ipoib_broadcast(Scope::LINK_LOCAL, rule.pkey), rule.pkey, &rule.flags), warn);
        }
        for (mgid, flags) in &rule.groups {
            let written = group(*mgid, rule.pkey, flags);
            if self.positions.contains_key(&written.mgid) && ipoib_conflict(*mgid, flags, rule).is_none() {
                // OpenSM keeps the existing group and ignores the scopes of this definition.
                self.insert(written, warn);
                continue;
            }
            for scope in flags.scopes.iter().copied().chain(flags.scopes.is_empty().then_some(Scope::LINK_LOCAL)) {
                let scoped = with_scope(written.mgid, scope);
                match ipoib_conflict(*mgid, flags, rule).or_else(|| reserved(scoped)) {
                    Some(reason) => warn(format!("the group {mgid} is left out, as in OpenSM: {reason}")),
                    None => self.insert(PartitionGroup { mgid: scoped, ..written }, warn),
                }
            }
        }
    }

    pub(super) fn insert(&mut self, group: PartitionGroup, warn: &mut impl FnMut(String)) {
        let position = *self.positions.entry(group.mgid).or_insert(self.in_order.len());
        match self.in_order.get(position) {
            None => self.in_order.push(group),
            Some(first) if *first == group => {}
            Some(_) => warn(format!("the group {} keeps its first definition, which differs", group.mgid)),
        }
    }
}

fn group(mut mgid: Gid, pkey: PKey, flags: &GroupFlags) -> PartitionGroup {
    let GroupFlags { mtu, rate, sl, mut qkey, traffic_class, flow_label, .. } = *flags;
    let pkey = pkey.as_full();
    if mgid.ipoib_pkey().is_some() {
        mgid.0[4..6].copy_from_slice(&pkey.0.to_be_bytes());
        qkey = if qkey == QKey(0) { IPOIB_QKEY } else { qkey };
    }
    PartitionGroup { mgid, pkey, qkey, mtu, rate, sl, traffic_class, flow_label }
}

fn with_scope(mut mgid: Gid, scope: Scope) -> Gid {
    mgid.0[1] = mgid.0[1] & 0xf0 | scope.0;
    mgid
}

/// Why an IPoIB group does not fit its partition, if it does not.
fn ipoib_conflict(mgid: Gid, flags: &GroupFlags, rule: &Rule) -> Option<&'static str> {
    let pkey = mgid.ipoib_pkey()?;
    let is_any_broadcast = mgid == Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL);
    if pkey != PKey(0) && pkey != rule.pkey.as_full() && !is_any_broadcast {
        Some("the third word of an IP group must be 0, or the partition's P_Key with its top bit set")
    } else if (flags.mtu, flags.rate) != (rule.flags.mtu, rule.flags.rate) {
        Some("an IP group must have the mtu and rate of its partition")
    } else {
        None
    }
}

/// Why the standard reserves this MGID, if it does.
fn reserved(mgid: Gid) -> Option<&'static str> {
    if mgid.ipoib_pkey().is_none() && mgid.0[1] & 0xe0 != 0 {
        Some("it must start with ff0 or ff1")
    } else if mgid.signature() == Signature::Sa && mgid.scope() == Scope::LINK_LOCAL {
        Some("link-local groups with the signature a01b are the SA's own")
    } else {
        None
    }
}
