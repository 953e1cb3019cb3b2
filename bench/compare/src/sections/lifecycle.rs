//! An SM's life cycle on ibsim: a cold start, a host's reboot, an ISL that fails and returns, and a restart.

use std::io::Write;
use std::time::Duration;

use weft_fabric::{PortRef, Topology};

use super::start::{console_name, inject, start};
use crate::common::{Process, Sm, TestFabric};
use crate::ibsim::IbsimFabric;
use crate::meter::{Traffic, peak_mib};
use crate::report::{Figures, compare};
use crate::{Fabric, probe};

pub(crate) fn report(fabric: &Fabric, runs: usize) -> Result<(), String> {
    let links = FailingLinks::choose(&fabric.topology);
    let links = links.ok_or_else(|| format!("{}: the lifecycle needs an ISL and a third HCA", fabric.name))?;
    compare("Lifecycle", fabric, runs, |sm| Run::new(fabric, links.isl).measure(sm, links));
    Ok(())
}

/// The HCA link and the ISL that will fail, each named by the port that ibsim's console is given.
#[derive(Clone, Copy)]
struct FailingLinks {
    host: PortRef,
    isl: PortRef,
}

impl FailingLinks {
    /// Chooses the last HCA port and the last ISL, which in the built-in shapes are far from the SM.
    fn choose(topology: &Topology) -> Option<Self> {
        let is_switch = |port: PortRef| topology.node(port.node).is_switch();
        let taken = [Fabric::SM_HOST, Fabric::PROBE_HOST].map(|host| probe::find(topology, host));
        let host = topology.end_ports().filter(|&port| !is_switch(port) && !taken.contains(&Some(port.node))).last()?;
        let (isl, _) = topology.links().filter(|&(port, peer)| is_switch(port) && is_switch(peer)).last()?;
        Some(Self { host, isl })
    }
}

struct Run {
    simulator: IbsimFabric,
    probe: String,
    figures: Figures,
}

impl Run {
    fn new(fabric: &Fabric, isl: PortRef) -> Self {
        let simulator = IbsimFabric::new(fabric.topology.clone());
        let mut map = fabric.topology.clone();
        map.disconnect(isl);
        Self {
            probe: probe::install(&simulator.folder_of(Fabric::PROBE_HOST), &map),
            simulator,
            figures: Figures::default(),
        }
    }

    fn measure(mut self, sm: Sm, links: FailingLinks) -> Figures {
        let [host, isl] = [links.host, links.isl].map(|port| console_name(&self.simulator.topology, port));
        let sm_process = start(&self.simulator, sm, "", "Cold start", &mut self.figures);
        self.inject(&sm_process, "Host down", &format!("Clear {host}"));
        self.inject(&sm_process, "Host back", &format!("ReLink {host}"));

        let tables = self.tables();
        let reroute = self.inject(&sm_process, "ISL lost", &format!("Unlink {isl}"));
        self.figures.count("ISL lost, entries moved", differences(&tables, &self.tables()));
        let silence = self.silence_after(&format!("ReLink {isl}"), reroute);
        self.figures.add("Longest SA silence, s", silence);
        Traffic::start(&self.simulator.ibsim).until_idle(&self.simulator.ibsim, &sm_process);
        self.figures.add("Peak memory, MiB", peak_mib(&sm_process));

        let tables = self.tables();
        sm_process.stop();
        let _sm_process = start(&self.simulator, sm, "", "Restart", &mut self.figures);
        self.figures.count("Restart, entries rewritten", differences(&tables, &self.tables()));
        self.figures
    }

    fn inject(&mut self, sm_process: &Process, name: &str, command: &str) -> Duration {
        inject(&mut self.simulator, sm_process, name, command, &mut self.figures)
    }

    /// The probe's queries hide when the SM's own MADs end, so the probe runs much longer than `reroute` took.
    fn silence_after(&mut self, command: &str, reroute: Duration) -> f64 {
        let mut probe = self.simulator.start_tool(Fabric::PROBE_HOST, &format!("{} silence", self.probe));
        probe.stdout().expect(probe::READY);
        self.simulator.console(command);
        std::thread::sleep(3 * reroute.max(Duration::from_millis(300)));
        writeln!(probe.stdin()).unwrap();
        probe::figure(&probe.finish().success())
    }

    fn tables(&self) -> Vec<u8> {
        self.simulator.start_tool(Fabric::PROBE_HOST, &format!("{} tables", self.probe)).finish().success();
        std::fs::read(self.simulator.folder_of(Fabric::PROBE_HOST).join(probe::TABLES_FILE)).unwrap()
    }
}

fn differences(before: &[u8], after: &[u8]) -> u64 {
    (before.iter().zip(after).filter(|(old, new)| old != new).count() + before.len().abs_diff(after.len())) as u64
}
