//! Writes partitions as a partitions.conf that OpenSM reads too.

use std::collections::BTreeMap;

use weft_mad::{Gid, PKey};

use super::rule::{GroupFlags, Membership, Ports, Rule};
use super::{DEFAULT_NAME, PartitionGroup, Partitions};

/// Each member has a line of its own, since OpenSM cuts long lines.
pub(crate) fn to_conf(rules: &[Rule]) -> String {
    let mut text = String::new();
    for Rule { name, pkey, indx0, ipoib, flags, members, groups } in rules {
        text.extend(name.iter().map(|name| plain_name(name) + "="));
        text += &pkey.to_string();
        text.extend([(ipoib, ", ipoib"), (indx0, ", indx0")].iter().filter(|(is_on, _)| **is_on).map(|it| it.1));
        text += &format!("{} :", differences(flags, &GroupFlags::default()));
        for (mgid, own) in groups {
            text += &format!("\n    mgid={mgid}{}", differences(own, &flags.inherited()));
        }
        let members = members.iter().map(|(ports, membership)| format!("\n    {ports}={}", membership.keyword()));
        // A group's flags take the rest of its line.
        let list = Vec::from_iter(members).join(",");
        text += &if list.is_empty() { "\n    NONE".to_owned() } else { list };
        text += " ;\n";
    }
    text
}

/// YAML allows names that would be syntax in partitions.conf.
fn plain_name(name: &str) -> String {
    let name = name.trim().replace(|it: char| "=,:;#".contains(it) || it.is_control(), "_");
    if name == "mgid" { name + "_" } else { name }
}

/// The flags to write where those of `usual` apply without a word.
fn differences(flags: &GroupFlags, usual: &GroupFlags) -> String {
    let words = |GroupFlags { mtu, rate, sl, scopes, qkey, traffic_class, flow_label }: &GroupFlags| {
        let mut words = vec![format!("mtu={}", mtu.0), format!("rate={}", rate.0), format!("sl={sl}")];
        words.extend([format!("Q_Key={qkey}"), format!("TClass={traffic_class}"), format!("FlowLabel={flow_label}")]);
        words.extend(scopes.iter().map(|scope| format!("scope={}", scope.0)));
        words
    };
    let usual = words(usual);
    words(flags).into_iter().filter(|word| !usual.contains(word)).map(|word| format!(", {word}")).collect()
}

impl Rule {
    /// Spreads members over rules like this one. Those that are marked go in a second rule, which has `indx0`.
    pub(crate) fn with_members(self, members: impl Iterator<Item = ((Ports, Membership), bool)>) -> Vec<Self> {
        let (first, others): (Vec<_>, Vec<_>) = members.partition(|&(_, is_first)| is_first);
        let rule = |indx0, members: Vec<(_, bool)>| Self {
            indx0,
            members: members.into_iter().map(|(member, _)| member).collect(),
            ..self.clone()
        };
        let plain = (!others.is_empty() || first.is_empty()).then(|| rule(false, others));
        plain.into_iter().chain((!first.is_empty()).then(|| rule(true, first))).collect()
    }
}

impl Partitions {
    /// Rules that give these partitions, and that say what an absent file leaves unsaid.
    pub(crate) fn equivalent_rules(&self) -> Vec<Rule> {
        let default = |members: &[(Ports, Membership)]| Rule {
            name: Some(DEFAULT_NAME.to_owned()),
            pkey: PKey::DEFAULT_LIMITED,
            members: members.into(),
            ..Rule::default()
        };
        let mut rules = match &self.inherited {
            Some(_) => self.inherited_rules(),
            None if self.is_open() => return vec![Rule { ipoib: true, ..default(&[(Ports::All, Membership::Full)]) }],
            None => self.rules.clone(),
        };
        // OpenSM leaves its own port limited unless the last word on it says otherwise.
        let last = rules.iter().rfind(|rule| rule.pkey == PKey::DEFAULT_LIMITED);
        let own = (Ports::Sm, Membership::Full);
        if let Some(last) = last.filter(|last| last.members.last() != Some(&own)) {
            let flags = GroupFlags { sl: last.flags.sl, ..GroupFlags::default() };
            rules.push(Rule { name: last.name.clone(), flags, ..default(&[own]) });
        }
        rules
    }

    fn inherited_rules(&self) -> Vec<Rule> {
        let mut members = BTreeMap::<PKey, Vec<_>>::new();
        for (ports, held) in self.inherited.iter().flat_map(|inherited| inherited.entries()) {
            for &key in held.keys.iter().filter(|key| key.is_full() || !held.keys.contains(&key.as_full())) {
                let has_both = key.is_full() && held.keys.contains(&PKey(key.partition()));
                let membership = if has_both { Membership::Both } else { Membership::of(key) };
                let is_first = held.first.is_some_and(|first| first.partition() == key.partition());
                members.entry(PKey(key.partition())).or_default().push(((ports, membership), is_first));
            }
        }
        let mut groups = BTreeMap::<PKey, Vec<PartitionGroup>>::new();
        for group in self.groups() {
            groups.entry(PKey(group.pkey.partition())).or_default().push(group);
        }
        let rules_of = |(pkey, members): (PKey, Vec<_>)| {
            let (broadcast, others): (Vec<_>, Vec<_>) =
                groups.remove(&pkey).unwrap_or_default().into_iter().partition(PartitionGroup::is_broadcast);
            let rule = Rule {
                name: self.name(pkey).map(Into::into),
                pkey,
                ipoib: !broadcast.is_empty(),
                flags: broadcast
                    .first()
                    .map(|group| GroupFlags { scopes: [].into(), ..definition(group).1 })
                    .unwrap_or_default(),
                groups: others.iter().map(definition).collect(),
                ..Rule::default()
            };
            rule.with_members(members.into_iter())
        };
        members.into_iter().flat_map(rules_of).collect()
    }
}

fn definition(
    &PartitionGroup { mgid, qkey, mtu, rate, sl, traffic_class, flow_label, .. }: &PartitionGroup,
) -> (Gid, GroupFlags) {
    (mgid, GroupFlags { mtu, rate, sl, scopes: [mgid.scope()].into(), qkey, traffic_class, flow_label })
}
