//! What can be wrong with a policy whose values are each valid.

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
pub enum Section {
    PortGroups,
    ArbitrationScopes,
    MappingScopes,
    Levels,
    MatchRules,
    Ulps,
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub section: Section,
    pub index: usize,
    /// The field, as YAML spells it, and the entry of its list.
    pub field: Option<(&'static str, usize)>,
}

#[derive(Debug)]
pub struct Finding {
    /// `None` for the policy as a whole.
    pub place: Option<Place>,
    pub message: String,
}

impl Section {
    fn item(self, index: usize) -> Place {
        Place { section: self, index, field: None }
    }
}

impl Place {
    fn field(self, key: &'static str) -> Self {
        self.entry(key, 0)
    }

    fn entry(self, key: &'static str, entry: usize) -> Self {
        Self { field: Some((key, entry)), ..self }
    }

    fn says(self, message: impl Into<String>) -> Finding {
        Finding { place: Some(self), message: message.into() }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Place { section, index, field }) = self.place else { return write!(f, "levels: {}", self.message) };
        let list = match section {
            Section::PortGroups => "port_groups",
            Section::ArbitrationScopes => "setup.vlarb_tables",
            Section::MappingScopes => "setup.sl2vl_tables",
            Section::Levels => "levels",
            Section::MatchRules => "match_rules",
            Section::Ulps => "ulps",
        };
        let field = field.map(|(key, _)| format!(".{key}")).unwrap_or_default();
        write!(f, "{list}[{index}]{field}: {}", self.message)
    }
}

/// Returns what deserves a notice, or the first fault.
pub fn check(policy: &QosPolicy, partitions: &Partitions) -> Result<Vec<Finding>, Finding> {
    let mut checker = Checker { policy, partitions, remarks: Vec::new() };
    checker.sizes()?;
    let groups = checker.names(Section::PortGroups, "port group", policy.port_groups.iter().map(|group| &group.name));
    let levels = checker.names(Section::Levels, "level", policy.levels.iter().map(|level| &level.name));
    checker.idle_fields();
    checker.setup(&groups)?;
    checker.match_rules(&groups, &levels)?;
    for (index, rule) in policy.ulps.iter().enumerate() {
        checker.ulp_rule(Section::Ulps.item(index), rule)?;
    }
    checker.default_level(levels.folded.contains(DEFAULT_LEVEL))?;
    Ok(checker.remarks)
}

/// Those that a reference can name.
struct Names<'a> {
    noun: &'static str,
    written: Vec<&'a str>,
    folded: BTreeSet<String>,
}

impl Names<'_> {
    fn find(&self, name: &Name, place: Place) -> Result<(), Finding> {
        if self.folded.contains(&name.folded()) {
            return Ok(());
        }
        let guess = nearest(&name.0, self.written.iter().copied(), 2);
        let advice = guess.map(|guess| format!("; did you mean {}?", quoted(guess))).unwrap_or_default();
        Err(place.says(format!("no {} is named {}{advice}", self.noun, quoted(&name.0))))
    }
}

struct Checker<'a> {
    policy: &'a QosPolicy,
    partitions: &'a Partitions,
    remarks: Vec<Finding>,
}

impl<'a> Checker<'a> {
    fn sizes(&self) -> Result<(), Finding> {
        let QosPolicy { port_groups, setup, levels, match_rules, ulps } = self.policy;
        let sizes = [
            (Section::PortGroups, port_groups.len(), "port groups"),
            (Section::ArbitrationScopes, setup.vlarb_tables.len(), "arbitration scopes"),
            (Section::MappingScopes, setup.sl2vl_tables.len(), "SL-to-VL scopes"),
            (Section::Levels, levels.len(), "levels"),
            (Section::MatchRules, match_rules.len(), "match rules"),
            (Section::Ulps, ulps.len(), "ULP rules"),
        ];
        sizes.into_iter().find(|&(_, size, _)| size > MAX_ITEMS).map_or(Ok(()), |(section, _, noun)| {
            Err(section.item(MAX_ITEMS).says(format!("more than {MAX_ITEMS} {noun}, the limit for a QoS policy")))
        })
    }

    fn names(&mut self, section: Section, noun: &'static str, all: impl Iterator<Item = &'a Name>) -> Names<'a> {
        let mut names = Names { noun, written: Vec::new(), folded: BTreeSet::new() };
        for (index, name) in all.enumerate() {
            names.written.push(&name.0);
            if !names.folded.insert(name.folded()) {
                let message = format!("an earlier {noun} is also named {}, so this one is not used", quoted(&name.0));
                self.remarks.push(section.item(index).field("name").says(message));
            }
        }
        names
    }

    fn idle_fields(&mut self) {
        for (index, group) in self.policy.port_groups.iter().enumerate() {
            let mut names = group.partition.iter().enumerate();
            if let Some((entry, name)) = names.find(|(_, name)| self.partitions.pkey_named(&name.0).is_none()) {
                let message = format!("no partition is named {}, so it adds no ports", quoted(&name.0));
                self.remarks.push(Section::PortGroups.item(index).entry("partition", entry).says(message));
            }
        }
        if let Some(index) = self.policy.levels.iter().position(|level| !level.path_bits.is_empty()) {
            let place = Section::Levels.item(index).field("path_bits");
            self.remarks.push(place.says("path bits have no effect, as in OpenSM"));
        }
    }

    /// OpenSM does not look these groups up, so a file with an unknown one works there.
    fn setup(&mut self, groups: &Names<'_>) -> Result<(), Finding> {
        let setup = &self.policy.setup;
        let mut scopes = Vec::new();
        for (index, scope) in setup.vlarb_tables.iter().enumerate() {
            scopes.push((Section::ArbitrationScopes.item(index), vec![&scope.group, &scope.across]));
        }
        for (index, scope) in setup.sl2vl_tables.iter().enumerate() {
            let (place, size) = (Section::MappingScopes.item(index), scope.sl2vl_table.len());
            if size != 16 {
                let message = format!("the SL-to-VL table has {size} entries; expected 16, the VL of each SL");
                return Err(place.field("sl2vl_table").says(message));
            }
            scopes.push((place, vec![&scope.group, &scope.across, &scope.across_from, &scope.across_to]));
        }
        if let Some((first, _)) = scopes.first() {
            let message = "the setup section has no effect, as in OpenSM; the qos_* settings give the ports' tables";
            self.remarks.push(first.says(message));
        }
        for (place, lists) in scopes {
            let mut names = lists.iter().flat_map(|list| list.iter()).peekable();
            names.peek().ok_or_else(|| place.says("the scope names no port group; expected group or across"))?;
            if let Some(unknown) = names.find(|name| !groups.folded.contains(&name.folded())) {
                self.remarks.push(place.says(format!("no port group is named {}", quoted(&unknown.0))));
            }
        }
        Ok(())
    }

    fn match_rules(&mut self, groups: &Names<'_>, levels: &Names<'_>) -> Result<(), Finding> {
        for (index, rule) in self.policy.match_rules.iter().enumerate() {
            let place = Section::MatchRules.item(index);
            for (key, names) in [("source", &rule.source), ("destination", &rule.destination)] {
                names.iter().enumerate().try_for_each(|(entry, name)| groups.find(name, place.entry(key, entry)))?;
            }
            levels.find(&rule.level, place.field("level"))?;
            self.remarks.extend(self.has_partitions(&rule.pkey, place.field("pkey")).err());
        }
        Ok(())
    }

    fn ulp_rule(&mut self, place: Place, rule: &UlpRule) -> Result<(), Finding> {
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
            return Err(place.says(match valid {
                [] => format!("{} takes no option", rule.ulp),
                [only] if needs_one => format!("{} needs the option {only}, and takes no other", rule.ulp),
                [only] => format!("{} takes no option but {only}", rule.ulp),
                _ => format!("{} needs exactly one of the options {}", rule.ulp, valid.join(", ")),
            }));
        }
        let pkeys = rule.pkeys();
        let found = self.has_partitions(&pkeys, place);
        if rule.ulp != Ulp::Ipoib {
            self.remarks.extend(found.err());
            return Ok(());
        }
        let other_level =
            |pkey: PKey| Some((pkey, self.partitions.service_level(pkey).filter(|sl| sl.0 != rule.sl.0)?));
        found?;
        if let Some((pkey, level)) = pkeys.pkeys().find_map(other_level) {
            let message =
                format!("this sets the SL of paths only; partition {pkey} keeps SL {level} for its multicast");
            self.remarks.push(place.says(message));
        }
        Ok(())
    }

    fn has_partitions(&self, pkeys: &Ranges<PKeys>, place: Place) -> Result<(), Finding> {
        let unknown = pkeys.pkeys().find(|&pkey| self.partitions.service_level(pkey).is_none());
        unknown.map_or(Ok(()), |pkey| Err(place.says(format!("no partition has the P_Key {pkey}"))))
    }

    fn default_level(&mut self, is_named: bool) -> Result<(), Finding> {
        let ulps = self.policy.ulps.iter().enumerate();
        let mut defaults: Vec<_> = ulps.filter(|(_, rule)| rule.ulp == Ulp::Default).map(|(index, _)| index).collect();
        if !is_named && defaults.pop().is_none() && !self.policy.is_empty() {
            let message = "the policy has no default; expected a level named DEFAULT, or a ULP rule for default";
            return Err(Finding { place: None, message: message.to_owned() });
        }
        let winner = if is_named { "the level named DEFAULT" } else { "a later default" };
        let unused = |index| Section::Ulps.item(index).says(format!("this default is not used, since {winner} is"));
        self.remarks.extend(defaults.into_iter().map(unused));
        Ok(())
    }
}
