//! Finds the QoS level of a path.
//!
//! A rule tests the source, the destination and the request independently. Each of the three therefore yields a set of
//! rules, which the caller can cache. The first rule that is in all three sets decides.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use weft_mad::sa::{Lifetime, Rate};
use weft_mad::{Mtu, NodeType, PKey, PortNum, Sl};

use super::QosPolicy;
use super::model::{DEFAULT_LEVEL, LevelDefinition, PortGroup, UlpRule};
use super::ranges::{Guids, PKeys, QosClasses, Range, Ranges, ServiceIds};
use super::values::{GroupNodeType, Name, Ulp};
use crate::{MemberPort, Partitions};

/// The ServiceID of a TCP port is one of these bases plus the port number.
const SDP_SERVICES: u64 = 0x1_0000;
const RDMA_CM_SERVICES: u64 = 0x106_0000;
const RDS_PORT: u64 = 18634;
const ISER_PORT: u64 = 3260;

/// The SL and the limits that a QoS level gives a path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QosLevel {
    pub sl: Sl,
    pub mtu_limit: Option<Mtu>,
    pub rate_limit: Option<Rate>,
    pub lifetime: Option<Lifetime>,
    pkeys: Ranges<PKeys>,
}

/// The properties of an end port by which a port group can name it.
#[derive(Clone, Debug)]
pub struct QosPort<'a> {
    pub port: MemberPort,
    pub node_name: &'a [u8],
    /// The port's own number, or all port numbers of a switch.
    pub numbers: RangeInclusive<PortNum>,
    pub pkeys: &'a [PKey],
}

/// The components of a query that rules look at.
#[derive(Clone, Copy, Debug, Default)]
pub struct PathRequest {
    pub service_id: Option<u64>,
    pub qos_class: Option<u16>,
    pub pkey: Option<PKey>,
}

/// One bit for each rule.
#[derive(Clone, Debug)]
pub struct RuleSet(Box<[u64]>);

/// The rules that a port can match as a source and as a destination.
#[derive(Clone, Debug)]
pub struct PortRules {
    as_source: RuleSet,
    as_destination: RuleSet,
}

/// A checked policy, with its names resolved and its ULP rules expanded into match rules.
#[derive(Debug, Default)]
pub struct Matcher {
    groups: Vec<ResolvedGroup>,
    levels: Vec<QosLevel>,
    rules: Vec<ResolvedRule>,
    default_level: Option<usize>,
}

#[derive(Debug, Default)]
struct ResolvedGroup {
    guids: Ranges<Guids>,
    names: BTreeMap<Vec<u8>, BTreeSet<PortNum>>,
    pkeys: Ranges<PKeys>,
    kinds: Vec<GroupNodeType>,
}

/// An empty field matches anything.
#[derive(Debug, Default)]
struct ResolvedRule {
    sources: BTreeSet<usize>,
    destinations: BTreeSet<usize>,
    qos_classes: Ranges<QosClasses>,
    service_ids: Ranges<ServiceIds>,
    pkeys: Ranges<PKeys>,
    level: usize,
}

impl Matcher {
    pub fn new(policy: &QosPolicy, partitions: &Partitions) -> Self {
        let groups = first_indexes(policy.port_groups.iter().map(|group| &group.name));
        let levels = first_indexes(policy.levels.iter().map(|level| &level.name));
        let look_up = |names: &[Name]| names.iter().map(|name| groups.get(&name.folded()).copied()).collect();
        let rules = policy.match_rules.iter().filter_map(|rule| {
            let sources: Option<_> = look_up(&rule.source);
            let destinations: Option<_> = look_up(&rule.destination);
            Some(ResolvedRule {
                sources: sources?,
                destinations: destinations?,
                qos_classes: rule.qos_class.clone(),
                service_ids: rule.service_id.clone(),
                pkeys: rule.pkey.clone(),
                level: *levels.get(&rule.level.folded())?,
            })
        });
        let mut matcher = Self {
            groups: policy.port_groups.iter().map(|group| ResolvedGroup::new(group, partitions)).collect(),
            levels: policy.levels.iter().map(QosLevel::new).collect(),
            rules: rules.collect(),
            default_level: None,
        };
        for rule in &policy.ulps {
            matcher.add_ulp_rule(rule);
        }
        matcher.default_level = levels.get(DEFAULT_LEVEL).copied().or(matcher.default_level);
        matcher
    }

    pub fn rules_for_port(&self, port: &QosPort<'_>) -> PortRules {
        let is_in: Vec<bool> = self.groups.iter().map(|group| group.contains(port)).collect();
        let admits = |groups: &BTreeSet<usize>| groups.is_empty() || groups.iter().any(|&group| is_in[group]);
        PortRules {
            as_source: self.rules_where(|rule| admits(&rule.sources)),
            as_destination: self.rules_where(|rule| admits(&rule.destinations)),
        }
    }

    pub fn rules_for_request(&self, request: PathRequest) -> RuleSet {
        self.rules_where(|rule| {
            (rule.qos_classes.is_empty() || request.qos_class.is_some_and(|it| rule.qos_classes.contains(it.into())))
                && (rule.service_ids.is_empty() || request.service_id.is_some_and(|it| rule.service_ids.contains(it)))
                && (rule.pkeys.is_empty() || request.pkey.is_some_and(|it| rule.pkeys.has_partition_of(it)))
        })
    }

    /// The QoS level of a path. `None` only if the policy is empty.
    pub fn level(&self, request: &RuleSet, source: &PortRules, destination: &PortRules) -> Option<&QosLevel> {
        let of_ports = source.as_source.0.iter().zip(&destination.as_destination.0);
        let words =
            request.0.iter().zip(of_ports).map(|(request, (source, destination))| request & source & destination);
        let first = words.enumerate().find(|&(_, word)| word != 0);
        let level = first.map(|(index, word)| self.rules[index * 64 + word.trailing_zeros() as usize].level);
        level.or(self.default_level).map(|level| &self.levels[level])
    }

    fn rules_where(&self, passes: impl Fn(&ResolvedRule) -> bool) -> RuleSet {
        let word =
            |rules: &[ResolvedRule]| rules.iter().rev().fold(0, |word, rule| word << 1 | u64::from(passes(rule)));
        RuleSet(self.rules.chunks(64).map(word).collect())
    }

    fn add_ulp_rule(&mut self, rule: &UlpRule) {
        let level = self.levels.len();
        self.levels.push(QosLevel { sl: Sl(rule.sl.0), ..QosLevel::default() });
        let services = |base: u64, first_port: u64, last_port: u64| match rule.port_num.is_empty() {
            true => Ranges::from_iter([Range::new(base + first_port, base + last_port)]),
            false => rule.port_num.shifted(base),
        };
        let service_ids = match rule.ulp {
            Ulp::Default => {
                self.default_level = Some(level);
                return;
            }
            Ulp::Sdp => services(SDP_SERVICES, 0, u16::MAX.into()),
            Ulp::Rds => services(RDMA_CM_SERVICES, RDS_PORT, RDS_PORT),
            Ulp::Iser => services(RDMA_CM_SERVICES, ISER_PORT, ISER_PORT),
            Ulp::Any | Ulp::Srp | Ulp::Ipoib => rule.service_id.clone(),
        };
        let both = self.add_group(&rule.source_target_port_guid);
        let sources = self.add_group(&rule.source_port_guid).or(both).into_iter().collect();
        let destinations = self.add_group(&rule.target_port_guid).or(both).into_iter().collect();
        self.rules.push(ResolvedRule {
            sources,
            destinations,
            service_ids,
            pkeys: rule.pkeys(),
            level,
            ..ResolvedRule::default()
        });
    }

    fn add_group(&mut self, guids: &Ranges<Guids>) -> Option<usize> {
        if guids.is_empty() {
            return None;
        }
        self.groups.push(ResolvedGroup { guids: guids.clone(), ..ResolvedGroup::default() });
        Some(self.groups.len() - 1)
    }
}

/// The index at which each name first occurs.
fn first_indexes<'a>(names: impl Iterator<Item = &'a Name>) -> BTreeMap<String, usize> {
    let mut first_indexes = BTreeMap::new();
    for (index, name) in names.enumerate() {
        first_indexes.entry(name.folded()).or_insert(index);
    }
    first_indexes
}

impl QosLevel {
    fn new(level: &LevelDefinition) -> Self {
        Self {
            sl: Sl(level.sl.0),
            mtu_limit: level.mtu_limit.map(|limit| limit.0),
            rate_limit: level.rate_limit.map(|limit| limit.0),
            lifetime: level.packet_life.map(|code| Lifetime(code.0)),
            pkeys: level.pkey.clone(),
        }
    }

    pub fn limits_pkeys(&self) -> bool {
        !self.pkeys.is_empty()
    }

    pub fn allows(&self, pkey: PKey) -> bool {
        !self.limits_pkeys() || self.pkeys.has_partition_of(pkey)
    }
}

impl ResolvedGroup {
    fn new(group: &PortGroup, partitions: &Partitions) -> Self {
        let named = Ranges::of_pkeys(group.partition.iter().filter_map(|name| partitions.pkey_named(&name.0)));
        let mut names: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for port in group.port_name.iter() {
            names.entry(port.node.0.as_bytes().to_vec()).or_default().insert(port.number);
        }
        let mut kinds = group.node_type.to_vec();
        kinds.sort_unstable_by_key(|&kind| kind as u8);
        kinds.dedup();
        Self {
            guids: group.port_guid.clone(),
            names,
            pkeys: named.ranges().chain(group.pkey.ranges()).collect(),
            kinds,
        }
    }

    fn contains(&self, port: &QosPort<'_>) -> bool {
        let is_of = |kind: &GroupNodeType| match kind {
            GroupNodeType::Hca => port.port.node_type == NodeType::ChannelAdapter,
            GroupNodeType::Switch => port.port.node_type == NodeType::Switch,
            GroupNodeType::Router => port.port.node_type == NodeType::Router,
            GroupNodeType::Sm => port.port.is_sm,
            GroupNodeType::All => true,
        };
        let has_number = |numbers: &BTreeSet<PortNum>| numbers.iter().any(|number| port.numbers.contains(number));
        self.guids.contains(port.port.port_guid.0)
            || self.kinds.iter().any(is_of)
            || self.names.get(port.node_name).is_some_and(has_number)
            || !self.pkeys.is_empty() && port.pkeys.iter().any(|&pkey| self.pkeys.has_partition_of(pkey))
    }
}
