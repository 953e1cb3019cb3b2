//! Says how the fabric differs from an SM's files, and what the operator can do about it.

use tracing::{error, info, warn};
use weft_config::{PartitionGroup, PortPKeys};
use weft_mad::{Guid, Key, PKey};

use super::part::Value;
use super::partitions::GroupDifference;
use super::{FabricPolicy, PolicyPart, Role};

/// A message lists at most this many P_Keys of a port.
const MOST_LISTED: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub part: PolicyPart,
    pub outcome: DifferenceOutcome,
    /// Any user may read the message, so it never holds an M_Key.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DifferenceOutcome {
    /// This master keeps what it found.
    Kept,
    /// This standby would keep the fabric's value at a takeover.
    KeptAtTakeover,
    /// This standby would apply its files, which have been edited.
    AppliedAtTakeover,
    /// This master cannot store its new M_Key, and so gives it to no port.
    MKeyNotStored,
}

impl Difference {
    /// Ignores the message, because the counts in it change as ports are read.
    pub fn is_new_since(&self, earlier: &[Self]) -> bool {
        earlier.iter().all(|old| (old.part, old.outcome) != (self.part, self.outcome))
    }
}

pub(crate) fn log_changes(before: &[Difference], after: &[Difference]) {
    for Difference { outcome, message, .. } in after.iter().filter(|it| it.is_new_since(before)) {
        match outcome {
            DifferenceOutcome::MKeyNotStored => error!(target: "system", code = "8113", "{message}"),
            _ => warn!(target: "system", "{message}"),
        }
    }
    if after.is_empty() && !before.is_empty() {
        info!("The fabric's policy no longer differs from this SM's files");
    }
}

impl FabricPolicy {
    pub(crate) fn differences(&self, role: Role, name: impl Fn(Guid) -> String) -> Vec<Difference> {
        let difference = |part| {
            let detail = match part {
                PolicyPart::Partitions => self.describe_partitions(&name).or_else(|| self.describe_replicated(part)),
                PolicyPart::Qos => self.describe_replicated(part),
                _ => self.describe_value(part).or_else(|| self.describe_exceptions(part, &name)),
            }?;
            let outcome = match role {
                Role::Master if part == PolicyPart::MKey && self.store_failure.is_some() => {
                    DifferenceOutcome::MKeyNotStored
                }
                Role::Master => DifferenceOutcome::Kept,
                Role::Standby if self.edits.is_pending(part) => DifferenceOutcome::AppliedAtTakeover,
                Role::Standby => DifferenceOutcome::KeptAtTakeover,
            };
            Some(Difference { part, outcome, message: self.message(part, outcome, &detail) })
        };
        PolicyPart::ALL.into_iter().filter_map(difference).collect()
    }

    fn message(&self, part: PolicyPart, outcome: DifferenceOutcome, detail: &str) -> String {
        let subject = match part {
            PolicyPart::Partitions => "partitions",
            PolicyPart::Enforcement => "partition enforcement",
            PolicyPart::MKey => "M_Key protection",
            PolicyPart::SubnetPrefix => "subnet prefix",
            PolicyPart::Lmc => "LMC",
            PolicyPart::Vls => "VLs",
            PolicyPart::Qos => "QoS",
        };
        let takeover = match part {
            // Log watchers match this text.
            PolicyPart::Partitions => "A takeover would change the partitions".to_owned(),
            _ => format!("A takeover would change the {subject}"),
        };
        let load = if matches!(part, PolicyPart::SubnetPrefix | PolicyPart::Lmc) { "restart" } else { "reload" };
        let to_keep = match part {
            PolicyPart::Partitions => "give this SM the partition file that the fabric has".to_owned(),
            PolicyPart::Qos => "give this SM the QoS settings and policy that the fabric has".to_owned(),
            _ => format!("give this SM the fabric's {}", part.name()),
        };
        match outcome {
            DifferenceOutcome::Kept if part.is_given(&self.files) && !part.awaits_restart(&self.files) => format!(
                "Keeping the {subject} found on the fabric: {detail}. To agree, {to_keep} and {load}. \
                 To change the fabric, reload with the files as they are; weft plan shows the effect"
            ),
            DifferenceOutcome::Kept => {
                format!("Keeping the {subject} found on the fabric: {detail}. To agree, {to_keep} and {load}")
            }
            DifferenceOutcome::KeptAtTakeover => format!(
                "{takeover} only after an edit or a reload, and this SM's files differ: \
                 {detail}. To agree, {to_keep} and {load}"
            ),
            DifferenceOutcome::AppliedAtTakeover => format!(
                "{takeover}, since this SM has loaded an edit: {detail}. \
                 Make the same edit on the master, or undo it here"
            ),
            DifferenceOutcome::MKeyNotStored => format!(
                "No port gets the new M_Key until it is stored: {}. The ports keep their protection. \
                 Free or repair the state folder; this SM tries again by itself",
                self.store_failure.as_deref().unwrap_or_default()
            ),
        }
    }

    /// An SM whose files leave a shared part out agrees with any.
    fn describe_replicated(&self, part: PolicyPart) -> Option<String> {
        let master = &self.differing_part(part).filter(|_| part.is_given(&self.files))?.configuration;
        if part == PolicyPart::Qos {
            let detail = if master.settings.qos {
                "the fabric has other QoS settings or rules"
            } else {
                "the fabric has no QoS"
            };
            return Some(detail.to_owned());
        }
        let changes = master.policy.partitions.changes_to(&self.files.policy.partitions);
        let changes = if changes.is_empty() {
            "allow_both_pkeys or max_rate_enum changed".to_owned()
        } else {
            changes.join("; ")
        };
        Some(format!("compared with the fabric, {changes}"))
    }

    fn describe_value(&self, part: PolicyPart) -> Option<String> {
        let settings = &self.files.settings;
        let found = *self.values.get(&part).filter(|found| !found.is_set_by(part, settings))?;
        let wanted = Value::of(part, settings)?;
        let (found_key, wanted_key) = (found.key_scheme().setting(), wanted.key_scheme().setting());
        Some(if !part.is_given(&self.files) {
            format!("the fabric has {found}, and {} is not set", part.name())
        } else if ![wanted_key, Key::NONE].contains(&found_key) && wanted_key != Key::NONE {
            "the fabric has another M_Key than m_key".to_owned()
        } else {
            format!("the fabric has {found}, and the files have {wanted}")
        })
    }

    fn describe_exceptions(&self, part: PolicyPart, name: impl Fn(Guid) -> String) -> Option<String> {
        let (ports, what): (Vec<Guid>, _) = match part {
            PolicyPart::MKey => (self.inherited.protections.keys().copied().collect(), "has an M_Key of its own"),
            PolicyPart::Vls => {
                let narrow = self.inherited.links.iter().filter(|(_, limits)| limits.vls.is_some());
                (narrow.map(|(end, _)| end.guid).collect(), "has a link with fewer VLs than it could run")
            }
            _ => return None,
        };
        Some(format!("{} {what}{}", name(*ports.first()?), and_more(ports.len() - 1, "port")))
    }

    fn describe_partitions(&self, name: impl Fn(Guid) -> String) -> Option<String> {
        let mut clauses = Vec::new();
        let mut ports = self.partitions.differing_ports();
        if let Some((port, table)) = ports.next() {
            let wanted = table.wanted(port, false, &self.base);
            let more = and_more(ports.count(), "port");
            clauses.push(format!("{} has the P_Keys {}, not {}{more}", name(port), list(&table.keys), list(&wanted)));
        }
        let groups = self.partitions.group_differences(&self.base);
        if let Some(GroupDifference { mgid, found, wanted }) = groups.first() {
            let state = match (found, wanted) {
                (Some(found), Some(wanted)) => format!("has {}, not {}", values(found), values(wanted)),
                (Some(_), None) => "is not in the files".to_owned(),
                (None, _) => "does not exist".to_owned(),
            };
            clauses.push(format!("the group {mgid} {state}{}", and_more(groups.len() - 1, "group")));
        }
        if clauses.is_empty() && self.partitions.master_differs() {
            clauses.push("the master's partition file gives other P_Keys to ports that are away".to_owned());
        }
        let source = if PolicyPart::Partitions.is_given(&self.files) { "" } else { "there is no partition file; " };
        (!clauses.is_empty()).then(|| format!("{source}{}", clauses.join("; ")))
    }
}

fn and_more(count: usize, noun: &str) -> String {
    match count {
        0 => String::new(),
        1 => format!(" (and 1 more {noun} differs)"),
        _ => format!(" (and {count} more {noun}s differ)"),
    }
}

fn list(PortPKeys { keys, first }: &PortPKeys) -> String {
    let mut sorted = keys.clone();
    sorted.sort();
    let mut words = Vec::from_iter(sorted.iter().take(MOST_LISTED).map(PKey::to_string));
    words.extend((keys.len() > MOST_LISTED).then(|| format!("and {} more", keys.len() - MOST_LISTED)));
    words.extend(first.map(|key| format!("with {key} at index 0")));
    words.join(" ")
}

/// A group's values, in the syntax of partitions.conf.
fn values(group: &PartitionGroup) -> String {
    let PartitionGroup { pkey, qkey, mtu, rate, sl, traffic_class, flow_label, .. } = group;
    format!(
        "P_Key {pkey} mtu={} rate={} sl={} Q_Key={:#x} TClass={traffic_class} FlowLabel={flow_label}",
        mtu.0, rate.0, sl.0, qkey.0
    )
}
