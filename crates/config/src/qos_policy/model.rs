//! The parts of a QoS policy. The fields are named after the keywords of qos-policy.conf, and are the YAML keys too.

use serde::{Deserialize, Serialize};
use weft_mad::PKey;

use super::ranges::{Guids, IpPorts, PKeys, PathBits, QosClasses, Ranges, ServiceIds, SwitchPorts};
use super::values::{
    ArbitrationEntry, Description, GroupNodeType, List, Name, PortName, SlNumber, Ulp, UpTo, VlNumber,
};
use crate::units::{MtuInBytes, RateInGigabits};
use crate::visitors::one_or_more;

/// The name of the QoS level for a path that no rule matches.
pub(super) const DEFAULT_LEVEL: &str = "default";

/// A port is in the group if any field names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a port group with the keys name, use, port_guid and so on")]
pub(super) struct PortGroup {
    pub name: Name,
    #[serde(rename = "use", skip_serializing_if = "Option::is_none")]
    pub description: Option<Description>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub port_guid: Ranges<Guids>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub port_name: List<PortName>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub partition: List<Name>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub pkey: Ranges<PKeys>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub node_type: List<GroupNodeType>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a QoS level with the keys name, use, sl and so on")]
pub(super) struct LevelDefinition {
    pub name: Name,
    #[serde(rename = "use", skip_serializing_if = "Option::is_none")]
    pub description: Option<Description>,
    pub sl: SlNumber,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mtu_limit: Option<MtuInBytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<RateInGigabits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packet_life: Option<UpTo<63>>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub pkey: Ranges<PKeys>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub path_bits: Ranges<PathBits>,
}

/// A path matches if it satisfies every field that is not empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a match rule with the keys source, level and so on")]
pub(super) struct MatchRule {
    #[serde(rename = "use", skip_serializing_if = "Option::is_none")]
    pub description: Option<Description>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub source: List<Name>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub destination: List<Name>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub qos_class: Ranges<QosClasses>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub service_id: Ranges<ServiceIds>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub pkey: Ranges<PKeys>,
    pub level: Name,
}

/// A short form of a match rule and its QoS level. At most one of the options may be given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a ULP rule with the keys ulp, sl and so on")]
pub(super) struct UlpRule {
    pub ulp: Ulp,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub port_num: Ranges<IpPorts>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub service_id: Ranges<ServiceIds>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub pkey: Ranges<PKeys>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub target_port_guid: Ranges<Guids>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub source_port_guid: Ranges<Guids>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub source_target_port_guid: Ranges<Guids>,
    pub sl: SlNumber,
}

impl UlpRule {
    /// In the order of the fields.
    pub(super) const OPTIONS: [&str; 6] =
        ["port-num", "service-id", "pkey", "target-port-guid", "source-port-guid", "source-target-port-guid"];

    pub(super) fn given_options(&self) -> Vec<&'static str> {
        let empty = [
            self.port_num.is_empty(),
            self.service_id.is_empty(),
            self.pkey.is_empty(),
            self.target_port_guid.is_empty(),
            self.source_port_guid.is_empty(),
            self.source_target_port_guid.is_empty(),
        ];
        Self::OPTIONS.into_iter().zip(empty).filter(|&(_, is_empty)| !is_empty).map(|(option, _)| option).collect()
    }

    /// The P_Keys of which a query must name one to match. Empty if the rule ignores P_Keys.
    pub(super) fn pkeys(&self) -> Ranges<PKeys> {
        match self.ulp {
            Ulp::Ipoib if self.pkey.is_empty() => Ranges::of_pkeys([PKey::DEFAULT_FULL]),
            _ => self.pkey.clone(),
        }
    }
}

/// The qos-setup section. OpenSM reads these tables but does not apply them, and neither does weftsm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the keys vlarb_tables and sl2vl_tables")]
pub(super) struct Setup {
    #[serde(default, deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    pub vlarb_tables: Vec<ArbitrationScope>,
    #[serde(default, deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    pub sl2vl_tables: Vec<SlToVlScope>,
}

impl Setup {
    pub(super) fn is_empty(&self) -> bool {
        self.vlarb_tables.is_empty() && self.sl2vl_tables.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scope with the keys group, across and so on")]
pub(super) struct ArbitrationScope {
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub group: List<Name>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub across: List<Name>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub vlarb_high: List<ArbitrationEntry>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub vlarb_low: List<ArbitrationEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vl_high_limit: Option<UpTo<255>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a scope with the keys group, across and so on")]
pub(super) struct SlToVlScope {
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub group: List<Name>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub across: List<Name>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub across_from: List<Name>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub across_to: List<Name>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub from: Ranges<SwitchPorts>,
    #[serde(default, skip_serializing_if = "Ranges::is_empty")]
    pub to: Ranges<SwitchPorts>,
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub sl2vl_table: List<VlNumber>,
}
