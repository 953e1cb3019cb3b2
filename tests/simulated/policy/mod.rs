//! What the administrator's files and settings put on the ports: P_Keys, QoS tables, M_Keys and link parameters.

mod hostile_hosts;
mod links;
mod m_keys;
mod names;
mod partitions;
mod qos;
mod takeover;

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use weft_config::{Partitions, Policy, Settings, Source, parse_conf};
use weft_fabric::PortRef;
use weft_mad::{AttributeId, Method};
use weft_sim::Verdict;
use weft_sm::Configuration;

use crate::world::{AT_ONCE, SECOND, World};

/// From the lines of an opensm.conf, between semicolons.
pub fn settings(lines: &str) -> Settings {
    parse_conf(Path::new("opensm.conf"), lines.replace(';', "\n").as_bytes()).unwrap().settings
}

pub fn configuration(lines: &str) -> Configuration {
    Configuration { settings: settings(lines), ..Configuration::default() }
}

impl World {
    /// In `rules`, `<H3>` stands for the port GUID of that node.
    pub fn partitioned(&self, settings: Settings, rules: &str) -> Configuration {
        let guid_of = |name| {
            let port = self.port(name, 1);
            let fabric = self.fabric();
            fabric.topology().port(fabric.topology().end_port_of(port)).guid.to_string()
        };
        let parts = rules.split(['<', '>']).enumerate();
        let text: String =
            parts.map(|(index, part)| if index % 2 == 1 { guid_of(part) } else { part.into() }).collect();
        let partitions = Partitions::parse(Source { path: Path::new("partitions.conf"), text: &text }, &mut Vec::new());
        let policy = Policy { partitions: partitions.unwrap(), ..Policy::default() };
        Configuration { settings, policy: policy.into(), ..Configuration::default() }
    }

    /// With the manager on H0.
    #[track_caller]
    fn bring_up(&mut self, configuration: Configuration) {
        self.start_with("H0", configuration);
        self.expect_up(SECOND, &[]);
        self.run_for(2 * SECOND);
    }

    #[track_caller]
    fn reload_and_settle(&mut self, configuration: Configuration) {
        self.managers[0].reload(configuration);
        self.expect_up(AT_ONCE, &[]);
        self.run_for(AT_ONCE);
    }

    /// Each Set that `work` causes: the port that it came in by, its attribute and its modifier.
    fn sets_during(&mut self, work: impl FnOnce(&mut Self)) -> Vec<(PortRef, AttributeId, u32)> {
        let sets = Arc::new(Mutex::new(Vec::new()));
        let seen = sets.clone();
        self.fabric().set_tap(move |delivery| {
            let header = delivery.smp.header();
            if header.method() == Method::Set {
                seen.lock().push((delivery.at, header.attribute(), header.modifier()));
            }
            Verdict::Deliver
        });
        work(self);
        std::mem::take(&mut *sets.lock())
    }
}
