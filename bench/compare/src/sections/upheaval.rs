//! An imperfect fabric on ibsim: a cold start with a cable out, that cable, a switch that fails and returns, and a restart.

use weft_fabric::{NodeId, Topology};

use super::start::{console_name, inject, start};
use crate::common::Sm;
use crate::ibsim::IbsimFabric;
use crate::meter::peak_mib;
use crate::report::{Figures, compare};
use crate::{Fabric, probe};

/// OpenSM's fastest settings that route any fabric. Its `ftree` refuses these.
const TUNED_OPENSM: &str = "-R updn -A -n 64";

pub(crate) fn report(fabric: &Fabric, runs: usize) -> Result<(), String> {
    let topology = &fabric.topology;
    let switch = far_switch(topology).ok_or_else(|| format!("{}: the upheaval needs a second switch", fabric.name))?;
    let isl = topology.links_of(switch).map(|(near, _)| near).find(|&port| topology.is_isl(port));
    let isl = console_name(topology, isl.ok_or_else(|| format!("{}: a switch has no ISL", fabric.name))?);
    let switch = format!("\"{}\"", topology.node(switch).description);
    compare("Upheaval", fabric, runs, |sm| {
        let flags = if sm == Sm::OpenSm { TUNED_OPENSM } else { "" };
        let mut simulator = IbsimFabric::new(topology.clone());
        let mut figures = Figures::default();
        simulator.console(&format!("Unlink {isl}"));
        let sm_process = start(&simulator, sm, flags, "Cold start", &mut figures);
        for (name, command) in [
            ("New ISL", format!("ReLink {isl}")),
            ("Switch lost", format!("Unlink {switch}")),
            ("Switch back", format!("ReLink {switch}")),
        ] {
            inject(&mut simulator, &sm_process, name, &command, &mut figures);
        }
        figures.add("Peak memory, MiB", peak_mib(&sm_process));
        sm_process.stop();
        start(&simulator, sm, flags, "Restart", &mut figures);
        figures
    });
    Ok(())
}

/// The last switch that the SM is not cabled to.
fn far_switch(topology: &Topology) -> Option<NodeId> {
    let sm_host = probe::find(topology, Fabric::SM_HOST)?;
    let switches = topology.switches().map(|(switch, _)| switch);
    switches.filter(|&switch| topology.links_of(switch).all(|(_, far)| far.node != sm_host)).last()
}
