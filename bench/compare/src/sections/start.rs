//! An SM's start on ibsim.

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
