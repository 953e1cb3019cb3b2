//! A manager's day on ibsim: a cold start, a host's reboot, a trunk that fails and returns, and a restart.

use std::io::Write;
use std::time::Duration;

use weft_fabric::{PortRef, Topology};

use super::start::start;
use crate::common::Process;
use crate::ibsim::Bench;
use crate::meter::{Traffic, peak_mib};
use crate::report::{Figures, compare};
use crate::served::Sm;
use crate::{Fabric, probe};

pub fn report(fabric: &Fabric, runs: usize) -> Result<(), String> {
    let victims = Victims::choose(&fabric.topology);
    let victims = victims.ok_or_else(|| format!("{}: the lifecycle needs a trunk and a third host", fabric.name))?;
    compare("Lifecycle", fabric, runs, |sm| Run::new(fabric, victims.trunk).measure(sm, victims));
    Ok(())
}

/// Each by the port that ibsim's console is given.
#[derive(Clone, Copy)]
struct Victims {
    host: PortRef,
    trunk: PortRef,
}

impl Victims {
    /// The last of each kind, which in the built-in shapes are far from the manager.
    fn choose(topology: &Topology) -> Option<Self> {
        let is_switch = |port: PortRef| topology.node(port.node).is_switch();
        let taken = [Fabric::MANAGER, Fabric::PROBE].map(|host| probe::find(topology, host));
        let host = topology.end_ports().filter(|&port| !is_switch(port) && !taken.contains(&Some(port.node))).last()?;
        let (trunk, _) = topology.links().filter(|&(port, peer)| is_switch(port) && is_switch(peer)).last()?;
        Some(Self { host, trunk })
    }
}

struct Run {
    bench: Bench,
    probe: String,
    figures: Figures,
}

impl Run {
    fn new(fabric: &Fabric, trunk: PortRef) -> Self {
        let (bench, mut map) = (Bench::new(fabric.topology.clone()), fabric.topology.clone());
        map.disconnect(trunk);
        Self { probe: probe::install(&bench.folder_of(Fabric::PROBE), &map), bench, figures: Figures::default() }
    }

    fn measure(mut self, sm: Sm, victims: Victims) -> Figures {
        let [host, trunk] = [victims.host, victims.trunk].map(|port| self.console_name(port));
        let manager = start(&self.bench, sm, "", "Cold start", &mut self.figures);
        self.strike(&manager, "Host down", &format!("Clear {host}"));
        self.strike(&manager, "Host back", &format!("ReLink {host}"));

        let tables = self.tables();
        let reroute = self.strike(&manager, "Trunk lost", &format!("Unlink {trunk}"));
        self.figures.count("Trunk lost, entries moved", differences(&tables, &self.tables()));
        let silence = self.silence_after(&format!("ReLink {trunk}"), reroute);
        self.figures.add("Longest SA silence, s", silence);
        Traffic::start(&self.bench.ibsim).until_rest(&self.bench.ibsim, &manager);
        self.figures.add("Peak memory, MiB", peak_mib(&manager));

        let tables = self.tables();
        manager.stop();
        let _manager = start(&self.bench, sm, "", "Restart", &mut self.figures);
        self.figures.count("Restart, entries rewritten", differences(&tables, &self.tables()));
        self.figures
    }

    /// ibsim knows a node by the identifier in the topology file.
    fn console_name(&self, port: PortRef) -> String {
        format!("\"{}\"[{}]", self.bench.topology.node(port.node).description, port.number)
    }

    fn strike(&mut self, manager: &Process, name: &str, command: &str) -> Duration {
        let traffic = Traffic::start(&self.bench.ibsim);
        self.bench.console(command);
        let reaction = traffic.until_rest(&self.bench.ibsim, manager);
        assert!(reaction.mads > 0, "the manager did not react to {command}");
        self.figures.time(name, reaction.time);
        self.figures.count(format!("{name}, MADs"), reaction.mads);
        reaction.time
    }

    /// The queries hide the end of the manager's own MADs, so they go on for well longer than a `reroute` has taken.
    fn silence_after(&mut self, command: &str, reroute: Duration) -> f64 {
        let mut probe = self.bench.attach(Fabric::PROBE, &self.probe, "silence");
        probe.stdout().expect(probe::READY);
        self.bench.console(command);
        std::thread::sleep(3 * reroute.max(Duration::from_millis(300)));
        writeln!(probe.stdin()).unwrap();
        probe::figure(&probe.finish().success())
    }

    fn tables(&self) -> Vec<u8> {
        self.bench.attach(Fabric::PROBE, &self.probe, "tables").finish().success();
        std::fs::read(self.bench.folder_of(Fabric::PROBE).join(probe::TABLES_FILE)).unwrap()
    }
}

fn differences(before: &[u8], after: &[u8]) -> u64 {
    (before.iter().zip(after).filter(|(old, new)| old != new).count() + before.len().abs_diff(after.len())) as u64
}
