//! A manager's start on ibsim.

use crate::Fabric;
use crate::common::Process;
use crate::ibsim::Bench;
use crate::meter::{Traffic, cpu_time};
use crate::report::Figures;
use crate::served::Sm;

/// So that no periodic sweep falls into a measurement.
const RARE_SWEEPS: &str = "-s 3600";

/// The time runs until `SUBNET UP`, and the MADs and the CPU time count until the manager rests.
pub fn start(bench: &Bench, sm: Sm, flags: &str, name: &str, figures: &mut Figures) -> Process {
    let (flags, traffic) = (format!("{RARE_SWEEPS} {flags}"), Traffic::start(&bench.ibsim));
    let mut manager = match sm {
        Sm::Weftsm => bench.weftsm(Fabric::MANAGER, &flags),
        Sm::OpenSm => bench.opensm(Fabric::MANAGER, &flags),
    };
    manager.log.expect("SUBNET UP");
    figures.time(name, traffic.elapsed());
    figures.count(format!("{name}, MADs"), traffic.until_rest(&bench.ibsim, &manager.process).mads);
    figures.time(&format!("{name}, CPU"), cpu_time(&manager.process));
    manager.process
}
