//! An SM's start on ibsim, and its reaction to an event there.

use std::time::Duration;

use weft_fabric::{PortRef, Topology};

use crate::Fabric;
use crate::common::{Process, Sm, TestFabric};
use crate::ibsim::IbsimFabric;
use crate::meter::{Traffic, cpu_time};
use crate::report::Figures;

/// A long sweep interval keeps periodic sweeps out of the measurements.
const RARE_SWEEPS: &str = "-s 3600";

/// The time runs until `SUBNET UP`. The MADs and the CPU time count until the SM is idle.
pub(crate) fn start(simulator: &IbsimFabric, sm: Sm, flags: &str, name: &str, figures: &mut Figures) -> Process {
    let flags = format!("{RARE_SWEEPS} {flags}");
    let traffic = Traffic::start(&simulator.ibsim);
    let mut started = simulator.start(sm, Fabric::SM_HOST, &flags);
    started.log.expect("SUBNET UP");
    figures.time(name, traffic.elapsed());
    figures.count(format!("{name}, MADs"), traffic.until_idle(&simulator.ibsim, &started.process).mads);
    figures.time(&format!("{name}, CPU"), cpu_time(&started.process));
    started.process
}

/// Gives ibsim's console `command`, and returns the time until the SM's last MAD.
pub(crate) fn inject(
    simulator: &mut IbsimFabric,
    sm_process: &Process,
    name: &str,
    command: &str,
    figures: &mut Figures,
) -> Duration {
    let traffic = Traffic::start(&simulator.ibsim);
    simulator.console(command);
    let reaction = traffic.until_idle(&simulator.ibsim, sm_process);
    assert!(reaction.mads > 0, "the SM did not react to {command}");
    figures.time(name, reaction.time);
    figures.count(format!("{name}, MADs"), reaction.mads);
    reaction.time
}

/// ibsim knows a node by the identifier in the topology file.
pub(crate) fn console_name(topology: &Topology, port: PortRef) -> String {
    format!("\"{}\"[{}]", topology.node(port.node).description, port.number)
}
