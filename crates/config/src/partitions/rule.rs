//! One definition of a partition, as partitions.conf and YAML both give it.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use weft_mad::sa::Rate;
use weft_mad::{Gid, Guid, Mtu, PKey, QKey, Scope, Sl};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub(crate) name: Option<String>,
    /// The limited-member P_Key. Zero until the P_Key is found by name or generated.
    pub(crate) pkey: PKey,
    pub(crate) indx0: bool,
    pub(crate) ipoib: bool,
    pub(crate) flags: GroupFlags,
    /// If several entries name a port, the last one counts.
    pub(crate) members: Vec<(Ports, Membership)>,
    pub(crate) groups: Vec<(Gid, GroupFlags)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Ports {
    All,
    Hcas,
    Virtual,
    Switches,
    Routers,
    Sm,
    One(Guid),
}

impl Ports {
    pub(crate) const KEYWORDS: [(&str, Self); 6] = [
        ("ALL", Self::All),
        ("ALL_CAS", Self::Hcas),
        ("ALL_VCAS", Self::Virtual),
        ("ALL_SWITCHES", Self::Switches),
        ("ALL_ROUTERS", Self::Routers),
        ("SELF", Self::Sm),
    ];
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One(guid) => write!(f, "{:#018x}", guid.0),
            _ => Self::KEYWORDS.iter().filter(|(_, ports)| ports == self).try_for_each(|(word, _)| f.write_str(word)),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Membership {
    Full,
    #[default]
    Limited,
    Both,
}

impl Membership {
    pub(crate) const KEYWORDS: [(&str, Self); 3] =
        [("full", Self::Full), ("limited", Self::Limited), ("both", Self::Both)];

    /// The membership that holding this key gives.
    pub(crate) fn of(key: PKey) -> Self {
        if key.is_full() { Self::Full } else { Self::Limited }
    }

    pub(crate) fn keyword(self) -> &'static str {
        Self::KEYWORDS[self as usize].0
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct GroupFlags {
    pub(crate) mtu: Mtu,
    pub(crate) rate: Rate,
    pub(crate) sl: Sl,
    /// One group is created for each scope. Without any scope, the group is link-local.
    pub(crate) scopes: BTreeSet<Scope>,
    /// Zero gives an IPoIB group the usual IPoIB Q_Key.
    pub(crate) qkey: QKey,
    pub(crate) traffic_class: u8,
    pub(crate) flow_label: u32,
}

impl GroupFlags {
    pub(crate) const MAX_FLOW_LABEL: u64 = 0xf_ffff;

    /// The flags that a group inherits from a rule with these flags. OpenSM does not pass on the traffic class.
    pub(crate) fn inherited(&self) -> Self {
        Self { traffic_class: 0, ..self.clone() }
    }
}

impl Default for GroupFlags {
    fn default() -> Self {
        Self {
            mtu: Mtu::BYTES_2048,
            rate: Rate::GBPS_10,
            sl: Sl(0),
            scopes: BTreeSet::new(),
            qkey: QKey(0),
            traffic_class: 0,
            flow_label: 0,
        }
    }
}
