//! Settings and partitions for an SM, from the text of their files.

use std::path::Path;

use weft_config::{Partitions, Policy, Settings, Source, parse_conf};
use weft_mad::Priority;
use weft_sm::Configuration;

use super::World;

/// Parses the lines of an opensm.conf, separated by semicolons.
pub(crate) fn settings(lines: &str) -> Settings {
    parse_conf(Path::new("opensm.conf"), lines.replace(';', "\n").as_bytes()).unwrap().settings
}

pub(crate) fn configuration(lines: &str) -> Configuration {
    Configuration { settings: settings(lines), ..Configuration::default() }
}

pub(crate) fn with_priority(priority: u8) -> Settings {
    Settings { sm_priority: Priority(priority), ..Settings::default() }
}

/// Wraps the text of a policy file for its parser.
pub(crate) fn source(text: &str) -> Source<'_> {
    Source { path: Path::new("policy"), text }
}

impl World {
    /// A configuration with `rules` as its partitions.conf. In `rules`, `<H3>` stands for the port GUID of that node.
    pub(crate) fn partitioned(&self, settings: Settings, rules: &str) -> Configuration {
        let guid_of = |name| {
            let port = self.port(name, 1);
            let fabric = self.fabric();
            fabric.topology().port(fabric.topology().end_port_of(port)).guid.to_string()
        };
        // Every second part lies between angle brackets.
        let parts = rules.split(['<', '>']).enumerate();
        let text: String =
            parts.map(|(index, part)| if index % 2 == 1 { guid_of(part) } else { part.into() }).collect();
        let partitions = Partitions::parse(Source { path: Path::new("partitions.conf"), text: &text }, &mut Vec::new());
        let policy = Policy { partitions: partitions.unwrap(), ..Policy::default() };
        Configuration { settings, policy: policy.into(), ..Configuration::default() }
    }
}
