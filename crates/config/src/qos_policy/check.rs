//! Checks a QoS policy as a whole: its size, its references and its default level.

use std::collections::BTreeSet;
use std::fmt;

use weft_mad::PKey;

use super::model::{DEFAULT_LEVEL, UlpRule};
use super::ranges::{PKeys, Ranges};
use super::values::{Name, Ulp};
use super::{MAX_ITEMS, QosPolicy};
use crate::Partitions;
use crate::error::quoted;
use crate::spelling::nearest;

/// A list within a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    PortGroups,
    ArbitrationScopes,
    SlToVlScopes,
    Levels,
    MatchRules,
    Ulps,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Location {
    pub section: Section,
    pub index: usize,
    /// The field's YAML key, and the index within the field's list.
    pub field: Option<(&'static str, usize)>,
}

#[derive(Debug)]
pub(super) struct Finding {
    /// `None` for the policy as a whole.
    pub location: Option<Location>,
    pub message: String,
}

impl Section {
    fn item(self, index: usize) -> Location {
        Location { section: self, index, field: None }
    }
}

impl Location {
    fn field(self, key: &'static str) -> Self {
        self.entry(key, 0)
    }

    fn entry(self, key: &'static str, entry: usize) -> Self {
        Self { field: Some((key, entry)), ..self }
    }

    fn finding(self, message: impl Into<String>) -> Finding {
        Finding { location: Some(self), message: message.into() }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Location { section, index, field }) = self.location else {
            return write!(f, "levels: {}", self.message);
        };
        let list = match section {
            Section::PortGroups => "port_groups",
            Section::ArbitrationScopes => "setup.vlarb_tables",
            Section::SlToVlScopes => "setup.sl2vl_tables",
            Section::Levels => "levels",
            Section::MatchRules => "match_rules",
            Section::Ulps => "ulps",
        };
        let field = field.map(|(key, _)| format!(".{key}")).unwrap_or_default();
        write!(f, "{list}[{index}]{field}: {}", self.message)
    }
}

/// Returns the warnings, or the first error.
pub(super) fn check(policy: &QosPolicy, partitions: &Partitions) -> Result<Vec<Finding>, Finding> {
    let mut checker = Checker { policy, partitions, warnings: Vec::new() };
    checker.sizes()?;
    let groups = checker.names(Section::PortGroups, "port group", policy.port_groups.iter().map(|group| &group.name));
    let levels = checker.names(Section::Levels, "level", policy.levels.iter().map(|level| &level.name));
    checker.warn_of_unused_fields();
    checker.setup(&groups)?;
    checker.match_rules(&groups, &levels)?;
    for (index, rule) in policy.ulps.iter().enumerate() {
        checker.ulp_rule(Section::Ulps.item(index), rule)?;
    }
    checker.default_level(levels.folded.contains(DEFAULT_LEVEL))?;
    Ok(checker.warnings)
}

/// The names of the port groups or of the QoS levels, for resolving references.
struct Names<'a> {
    noun: &'static str,
    written: Vec<&'a str>,
    folded: BTreeSet<String>,
}

impl Names<'_> {
    fn find(&self, name: &Name, location: Location) -> Result<(), Finding> {
        if self.folded.contains(&name.folded()) {
            return Ok(());
        }
        let guess = nearest(&name.0, self.written.iter().copied(), 2);
        let advice = guess.map(|guess| format!("; did you mean {}?", quoted(guess))).unwrap_or_default();
        Err(location.finding(format!("no {} is named {}{advice}", self.noun, quoted(&name.0))))
    }
}

struct Checker<'a> {
    policy: &'a QosPolicy,
    partitions: &'a Partitions,
    warnings: Vec<Finding>,
}

impl<'a> Checker<'a> {
    fn sizes(&self) -> Result<(), Finding> {
        let QosPolicy { port_groups, setup, levels, match_rules, ulps } = self.policy;
        let sizes = [
            (Section::PortGroups, port_groups.len(), "port groups"),
            (Section::ArbitrationScopes, setup.vlarb_tables.len(), "arbitration scopes"),
            (Section::SlToVlScopes, setup.sl2vl_tables.len(), "SL-to-VL scopes"),
            (Section::Levels, levels.len(), "levels"),
            (Section::MatchRules, match_rules.len(), "match rules"),
            (Section::Ulps, ulps.len(), "ULP rules"),
        ];
        sizes.into_iter().find(|&(_, size, _)| size > MAX_ITEMS).map_or(Ok(()), |(section, _, noun)| {
            Err(section.item(MAX_ITEMS).finding(format!("more than {MAX_ITEMS} {noun}, the limit for a QoS policy")))
        })
    }

    fn names(&mut self, section: Section, noun: &'static str, all: impl Iterator<Item = &'a Name>) -> Names<'a> {
        let mut names = Names { noun, written: Vec::new(), folded: BTreeSet::new() };
        for (index, name) in all.enumerate() {
            names.written.push(&name.0);
            let is_new = names.folded.insert(name.folded());
            if !is_new {
                let message = format!("an earlier {noun} is also named {}, so this one is not used", quoted(&name.0));
                self.warnings.push(section.item(index).field("name").finding(message));
            }
        }
        names
    }

    fn warn_of_unused_fields(&mut self) {
        for (index, group) in self.policy.port_groups.iter().enumerate() {
            let mut names = group.partition.iter().enumerate();
            if let Some((entry, name)) = names.find(|(_, name)| self.partitions.pkey_named(&name.0).is_none()) {
                let message = format!("no partition is named {}, so it adds no ports", quoted(&name.0));
                self.warnings.push(Section::PortGroups.item(index).entry("partition", entry).finding(message));
            }
        }
        if let Some(index) = self.policy.levels.iter().position(|level| !level.path_bits.is_empty()) {
            let location = Section::Levels.item(index).field("path_bits");
            self.warnings.push(location.finding("path bits have no effect, as in OpenSM"));
        }
    }

    /// An unknown port group is only a warning here, because OpenSM never looks these names up.
    fn setup(&mut self, groups: &Names<'_>) -> Result<(), Finding> {
        let setup = &self.policy.setup;
        let mut scopes = Vec::new();
        for (index, scope) in setup.vlarb_tables.iter().enumerate() {
            scopes.push((Section::ArbitrationScopes.item(index), vec![&scope.group, &scope.across]));
        }
        for (index, scope) in setup.sl2vl_tables.iter().enumerate() {
            let location = Section::SlToVlScopes.item(index);
            let size = scope.sl2vl_table.len();
            if size != 16 {
                let entries = weft_text::counted(size, "entry");
                let message = format!("the SL-to-VL table has {entries}; expected 16, the VL of each SL");
                return Err(location.field("sl2vl_table").finding(message));
            }
            scopes.push((location, vec![&scope.group, &scope.across, &scope.across_from, &scope.across_to]));
        }
        if let Some((first, _)) = scopes.first() {
            let message = "the setup section has no effect, as in OpenSM; the qos_* settings give the ports' tables";
            self.warnings.push(first.finding(message));
        }
        for (location, lists) in scopes {
            let mut names = lists.iter().flat_map(|list| list.iter()).peekable();
            names.peek().ok_or_else(|| location.finding("the scope names no port group; expected group or across"))?;
            if let Some(unknown) = names.find(|name| !groups.folded.contains(&name.folded())) {
                self.warnings.push(location.finding(format!("no port group is named {}", quoted(&unknown.0))));
            }
        }
        Ok(())
    }

    fn match_rules(&mut self, groups: &Names<'_>, levels: &Names<'_>) -> Result<(), Finding> {
        for (index, rule) in self.policy.match_rules.iter().enumerate() {
            let location = Section::MatchRules.item(index);
            for (key, names) in [("source", &rule.source), ("destination", &rule.destination)] {
                for (entry, name) in names.iter().enumerate() {
                    groups.find(name, location.entry(key, entry))?;
                }
            }
            levels.find(&rule.level, location.field("level"))?;
            self.warnings.extend(self.has_partitions(&rule.pkey, location.field("pkey")).err());
        }
        Ok(())
    }

    fn ulp_rule(&mut self, location: Location, rule: &UlpRule) -> Result<(), Finding> {
        let (valid, needs_one): (&[&str], bool) = match rule.ulp {
            Ulp::Default => (&[], false),
            Ulp::Sdp | Ulp::Rds | Ulp::Iser => (&["port-num"], false),
            Ulp::Ipoib => (&["pkey"], false),
            Ulp::Srp => (&["target-port-guid"], true),
            Ulp::Any => (&UlpRule::OPTIONS[1..], true),
        };
        let is_valid = match rule.given_options()[..] {
            [] => !needs_one,
            [option] => valid.contains(&option),
            _ => false,
        };
        if !is_valid {
            return Err(location.finding(match valid {
                [] => format!("{} takes no option", rule.ulp),
                [only] if needs_one => format!("{} needs the option {only}, and takes no other", rule.ulp),
                [only] => format!("{} takes no option but {only}", rule.ulp),
                _ => format!("{} needs exactly one of the options {}", rule.ulp, valid.join(", ")),
            }));
        }
        let pkeys = rule.pkeys();
        let found = self.has_partitions(&pkeys, location);
        if rule.ulp != Ulp::Ipoib {
            self.warnings.extend(found.err());
            return Ok(());
        }
        let other_sl = |pkey: PKey| Some((pkey, self.partitions.sl(pkey).filter(|sl| sl.0 != rule.sl.0)?));
        found?;
        if let Some((pkey, sl)) = pkeys.pkeys().find_map(other_sl) {
            let message = format!("this sets the SL of paths only; partition {pkey} keeps SL {sl} for its multicast");
            self.warnings.push(location.finding(message));
        }
        Ok(())
    }

    fn has_partitions(&self, pkeys: &Ranges<PKeys>, location: Location) -> Result<(), Finding> {
        let unknown = pkeys.pkeys().find(|&pkey| self.partitions.sl(pkey).is_none());
        unknown.map_or(Ok(()), |pkey| Err(location.finding(format!("no partition has the P_Key {pkey}"))))
    }

    fn default_level(&mut self, is_named: bool) -> Result<(), Finding> {
        let ulps = self.policy.ulps.iter().enumerate();
        let mut defaults: Vec<_> = ulps.filter(|(_, rule)| rule.ulp == Ulp::Default).map(|(index, _)| index).collect();
        // Without a level named DEFAULT, the last ULP default is the one in use.
        let has_default = is_named || defaults.pop().is_some();
        if !has_default && !self.policy.is_empty() {
            let message = "the policy has no default; expected a level named DEFAULT, or a ULP rule for default";
            return Err(Finding { location: None, message: message.to_owned() });
        }
        let winner = if is_named { "the level named DEFAULT" } else { "a later default" };
        let unused = |index| Section::Ulps.item(index).finding(format!("this default is not used, since {winner} is"));
        self.warnings.extend(defaults.into_iter().map(unused));
        Ok(())
    }
}
