//! Resolves references to port groups and partitions whose names look like numbers.
//!
//! Where one name or a list may stand, serde_yaml converts an unquoted `0x10` before we see it, and the reference
//! arrives as `16`. The definition of the name keeps its spelling.

use std::collections::{BTreeMap, BTreeSet};

use super::QosPolicy;
use super::values::{List, Name};
use crate::Partitions;

impl QosPolicy {
    /// Gives each reference that names nothing the spelling of the defined name that has the same value.
    pub(crate) fn restore_numeric_names(&mut self, partitions: &Partitions) {
        let groups = Spellings::of(self.port_groups.iter().map(|group| group.name.0.as_str()));
        for rule in &mut self.match_rules {
            groups.restore([&mut rule.source, &mut rule.destination]);
        }
        for scope in &mut self.setup.vlarb_tables {
            groups.restore([&mut scope.group, &mut scope.across]);
        }
        for scope in &mut self.setup.sl2vl_tables {
            groups.restore([&mut scope.group, &mut scope.across, &mut scope.across_from, &mut scope.across_to]);
        }
        Spellings::of(partitions.names()).restore(self.port_groups.iter_mut().map(|group| &mut group.partition));
    }
}

/// The defined names that YAML would read as another type, keyed by the converted text.
struct Spellings(BTreeMap<String, String>);

impl Spellings {
    fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let names: BTreeSet<&str> = names.collect();
        let pairs = names.iter().filter_map(|&name| Some((converted(name)?, name.to_owned())));
        Self(pairs.filter(|(converted, _)| !names.contains(converted.as_str())).collect())
    }

    fn restore<'a>(&self, lists: impl IntoIterator<Item = &'a mut List<Name>>) {
        for reference in lists.into_iter().flat_map(|list| &mut list.0) {
            if let Some(spelling) = self.0.get(&reference.0) {
                reference.0.clone_from(spelling);
            }
        }
    }
}

/// The text that a list reader gets for the unquoted `name`, if YAML takes the name for a boolean or a number.
fn converted(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    if name == "true" || name == "false" {
        return Some(name);
    }
    // `serde_yaml::Number` holds only 64 bits.
    let wide = weft_text::strip_hex_prefix(&name).and_then(|digits| u128::from_str_radix(digits, 16).ok());
    wide.map(|number| number.to_string()).or_else(|| Some(name.parse::<serde_yaml::Number>().ok()?.to_string()))
}
