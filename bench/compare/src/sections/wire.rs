//! How near a cold start comes to what ibsim can carry.

use super::start::start;
use crate::common::{Sm, TestFabric};
use crate::ibsim::IbsimFabric;
use crate::report::{Figures, compare};
use crate::{Fabric, probe};

const WINDOWS: [usize; 4] = [4, 16, 32, 64];
const NAME: &str = "Cold start with -n 64";

pub(crate) fn report(fabric: &Fabric, runs: usize) {
    let ours = compare("Wide window", fabric, runs, |sm| {
        let simulator = IbsimFabric::new(fabric.topology.clone());
        let mut figures = Figures::default();
        let flags = if sm == Sm::OpenSm { "-R ftree -A -n 64" } else { "-n 64" };
        start(&simulator, sm, flags, NAME, &mut figures);
        figures
    });
    let mads = ours.get(&format!("{NAME}, MADs"));
    let simulator = IbsimFabric::new(fabric.topology.clone());
    let probe = probe::install(&simulator.folder_of(Fabric::PROBE_HOST), &fabric.topology);
    let run = |_| {
        let mut figures = Figures::default();
        let mut best = 0.0;
        for window in WINDOWS {
            let output = simulator.start_tool(Fabric::PROBE_HOST, &format!("{probe} rate {window}")).finish().success();
            let rate = probe::figure(&output);
            figures.add(format!("Window of {window}, MADs/s"), rate);
            best = rate.max(best);
        }
        figures.add("weftsm's cold start at the best rate, s", mads / best);
        figures
    };
    Figures::median_of((0..runs).map(run)).print(&format!("Bare MAD loop, {}", fabric.name));
}
