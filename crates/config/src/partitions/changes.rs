//! What a reload changed in the partitions, for the log.

use std::collections::BTreeMap;

use weft_mad::PKey;

use super::rule::{Membership, Ports};
use super::{PartitionGroup, Partitions, label};

/// Beyond this many partitions, the rest are counted.
const MAX_LISTED: usize = 10;

/// What all rules together say about one partition.
#[derive(Default)]
struct Summary {
    /// The last element is the `indx0` flag of the member's rule.
    members: Vec<(Ports, Membership, bool)>,
    groups: Vec<PartitionGroup>,
}

impl Partitions {
    pub fn changes_to(&self, fresh: &Self) -> Vec<String> {
        let old = self.summaries();
        let new = fresh.summaries();
        let removed = self.by_key.iter().filter(|(pkey, _)| !fresh.by_key.contains_key(pkey));
        let mut lines: Vec<_> = removed.map(|(&pkey, was)| label(pkey, was.name.as_deref()) + " removed").collect();
        for (pkey, is) in &fresh.by_key {
            let label = label(*pkey, is.name.as_deref());
            let Some(was) = self.by_key.get(pkey) else {
                lines.push(label + " added");
                continue;
            };
            let is_opened = *pkey == PKey::DEFAULT_LIMITED && self.is_open() != fresh.is_open();
            let parts = [
                ("name", was.name != is.name && !is_opened),
                ("members", old[pkey].members != new[pkey].members || is_opened),
                ("groups", old[pkey].groups != new[pkey].groups),
                ("sl", was.sl != is.sl),
            ];
            let changed: Vec<_> = parts.iter().filter(|(_, differs)| *differs).map(|&(part, _)| part).collect();
            if !changed.is_empty() {
                lines.push(format!("{label} changed: {}", changed.join(", ")));
            }
        }
        if lines.len() > MAX_LISTED {
            let more = lines.drain(MAX_LISTED..).count();
            let verb = if more == 1 { "was" } else { "were" };
            lines.push(format!("{} {verb} added, removed or changed", weft_text::counted(more, "more partition")));
        } else if lines.is_empty() && self != fresh {
            lines.push("the order or wording of the partitions' definitions changed".to_owned());
        }
        lines
    }

    fn summaries(&self) -> BTreeMap<PKey, Summary> {
        let mut summaries: BTreeMap<_, _> = self.by_key.keys().map(|&pkey| (pkey, Summary::default())).collect();
        for rule in &self.rules {
            let members = rule.members.iter().map(|&(ports, membership)| (ports, membership, rule.indx0));
            summaries.entry(rule.pkey).or_default().members.extend(members);
        }
        for group in self.groups() {
            summaries.entry(PKey(group.pkey.partition())).or_default().groups.push(group);
        }
        summaries
    }
}
