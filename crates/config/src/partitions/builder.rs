//! Combines rules into partitions, in file order and with the same results as OpenSM.

use std::collections::{BTreeMap, BTreeSet};

use weft_mad::{Guid, NodeType, PKey, Sl};

use super::members::table_order;
use super::rule::{Membership, Ports, Rule};
use super::{DEFAULT_NAME, MemberPort, Partition, Partitions, label};
use crate::error::quoted;

/// The number of multicast LIDs.
const MAX_GROUPS: usize = 16_383;
const MAX_NAME_BYTES: usize = 255;

pub(crate) struct PartitionsBuilder {
    partitions: Partitions,
    /// The P_Keys that a rule has defined. The default partition exists even without a rule.
    defined: BTreeSet<PKey>,
    generated: BTreeSet<PKey>,
}

impl PartitionsBuilder {
    pub(crate) fn new() -> Self {
        let mut partitions = Partitions {
            rules: Vec::new(),
            by_key: BTreeMap::new(),
            by_name: [(DEFAULT_NAME.to_owned(), PKey::DEFAULT_LIMITED)].into(),
            members: Default::default(),
            groups: Default::default(),
            inherited: None,
        };
        partitions.apply(&default_rule(&[(Ports::All, Membership::Limited), (Ports::Sm, Membership::Full)]), &mut drop);
        Self { partitions, defined: BTreeSet::new(), generated: BTreeSet::new() }
    }

    /// The label of the partition that already has this rule's P_Key under another name.
    pub(crate) fn other_name_of_pkey(&self, rule: &Rule) -> Option<String> {
        let first = &self.partitions.by_key.get(&rule.pkey).filter(|_| self.defined.contains(&rule.pkey))?.name;
        (rule.name.is_some() && rule.name != *first).then(|| label(rule.pkey, first.as_deref()))
    }

    /// The error and the notices are about this rule, so the caller adds its location.
    pub(crate) fn add(&mut self, mut rule: Rule, warn: &mut impl FnMut(String)) -> Result<(), String> {
        let is_bad =
            |name: &&String| name.len() > MAX_NAME_BYTES || name.contains(|c: char| c.is_control() && c != '\t');
        if let Some(name) = rule.name.as_ref().filter(is_bad) {
            let name = quoted(name);
            return Err(format!(
                "invalid name {name}; expected up to {MAX_NAME_BYTES} bytes without control characters"
            ));
        }
        if rule.pkey == PKey(0) {
            let named = rule.name.as_ref().and_then(|name| self.partitions.by_name.get(name));
            rule.pkey = named.copied().map_or_else(|| self.generate(), Ok)?;
        } else if let Some(other) = self.other_name_of_pkey(&rule) {
            if self.generated.contains(&rule.pkey) {
                return Err(format!("this P_Key was generated for {other}; give that partition a P_Key of its own"));
            }
            warn(format!("this P_Key is that of {other}, so the two are one partition"));
        }

        let partition = self.partitions.by_key.entry(rule.pkey).or_default();
        if partition.sl != Sl(0) && partition.sl != rule.flags.sl {
            warn(format!("the partition's sl is that of its last definition: {}, not {}", rule.flags.sl, partition.sl));
        }
        if self.defined.insert(rule.pkey) {
            partition.name.clone_from(&rule.name);
            self.register_name(&rule);
        } else {
            rule.name.clone_from(&partition.name);
        }
        self.partitions.apply(&rule, warn);
        self.partitions.rules.push(rule);
        if self.partitions.groups.in_order.len() > MAX_GROUPS {
            return Err(format!("more than {MAX_GROUPS} multicast groups, which is all that a subnet can hold"));
        }
        Ok(())
    }

    /// The lowest P_Key that no earlier rule has.
    fn generate(&mut self) -> Result<PKey, String> {
        let mut keys = (self.generated.last().map_or(0, |last| last.0) + 1..PKey::DEFAULT_LIMITED.0).map(PKey);
        let pkey = keys.find(|pkey| !self.defined.contains(pkey)).ok_or("no P_Key is left for this partition")?;
        self.generated.insert(pkey);
        Ok(pkey)
    }

    /// The default partition is found only as "Default". If two partitions share a name, OpenSM finds the first in its
    /// table.
    fn register_name(&mut self, rule: &Rule) {
        if rule.pkey != PKey::DEFAULT_LIMITED {
            let name = rule.name.clone().unwrap_or_else(|| format!("{:04x}", rule.pkey.0));
            let pkey = self.partitions.by_name.entry(name).or_insert(rule.pkey);
            *pkey = std::cmp::min_by_key(*pkey, rule.pkey, |&pkey| table_order(pkey));
        }
    }

    /// The notices are about the file as a whole.
    pub(crate) fn finish(self, warn: &mut impl FnMut(String)) -> Partitions {
        let mut partitions = self.partitions;
        if partitions.is_open() {
            partitions.apply(&Rule { ipoib: true, ..default_rule(&[(Ports::All, Membership::Full)]) }, warn);
        }
        let sm = MemberPort::physical(Guid(0), NodeType::ChannelAdapter, true);
        if partitions.members.of(sm).0.get(&PKey::DEFAULT_LIMITED) == Some(&Membership::Limited) {
            warn("the SM's port stays a full member of the default partition; OpenSM needs SELF=full last".into());
        }
        partitions
    }
}

fn default_rule(members: &[(Ports, Membership)]) -> Rule {
    Rule { pkey: PKey::DEFAULT_LIMITED, members: members.into(), ..Rule::default() }
}

impl Partitions {
    fn apply(&mut self, rule: &Rule, warn: &mut impl FnMut(String)) {
        let partition: &mut Partition = self.by_key.entry(rule.pkey).or_default();
        partition.sl = rule.flags.sl;
        partition.has_members |= !rule.members.is_empty();
        self.members.add(rule);
        self.groups.add(rule, warn);
    }
}
