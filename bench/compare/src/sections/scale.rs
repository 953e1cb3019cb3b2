//! weftsm alone, on fabrics up to a full subnet.

use std::process::Command;
use std::time::Instant;

use weft_fabric::ibnetdiscover;
use weft_routing::{Engine, Routes, route, verify};

use crate::Fabric;
use crate::common::{Process, Sm, TestFabric, WEFTSM};
use crate::meter::{cpu_time, peak_mib, wait_until_idle};
use crate::report::{Figures, print_table};
use crate::served::ServedFabric;
use crate::subnet::Subnet;

/// With `--simulate`, the SM shares its process with the simulator's tables. The SM's own memory is therefore measured
/// in a second start, on `weft sim serve`, where the simulator is another process.
pub(crate) fn report_subnet(fabric: &Fabric, runs: usize) {
    let tables_mib = entries(&Subnet::new(&fabric.topology)) / f64::from(1 << 20);
    let run = |_| {
        let mut figures = Figures::default();
        simulate(fabric, &mut figures);
        let simulator = ServedFabric::new(&fabric.topology);
        let start = Instant::now();
        let sm_process = simulator.bring_up(Sm::Weftsm, Fabric::SM_HOST, "").process;
        figures.time("On weft sim: SUBNET UP", start.elapsed());
        wait_until_idle(&sm_process);
        figures.time("On weft sim: the SM's CPU", cpu_time(&sm_process));
        figures.add("On weft sim: the SM's peak memory, MiB", peak_mib(&sm_process));
        figures.add("One copy of the LFTs, MiB", tables_mib);
        figures
    };
    Figures::median_of((0..runs).map(run)).print(&format!("Subnet, {}", fabric.name));
}

fn simulate(fabric: &Fabric, figures: &mut Figures) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("net"), ibnetdiscover::write(&fabric.topology)).unwrap();
    std::fs::write(folder.path().join("conf"), "").unwrap();
    let start = Instant::now();
    let both = Process::start(Command::new(WEFTSM).args(["--simulate=net", "-F", "conf"]).current_dir(&folder));
    both.stdout().expect("SUBNET UP");
    figures.time("With --simulate: SUBNET UP", start.elapsed());
    wait_until_idle(&both);
    figures.add("With --simulate: peak memory with the simulator's, MiB", peak_mib(&both));
}

pub(crate) fn report_routing(series: &[Fabric], runs: usize) {
    let mut base = None;
    let rows = series.iter().map(|fabric| {
        let subnet = Subnet::new(&fabric.topology);
        let times = Figures::median_of((0..runs).map(|_| route_from_scratch(&subnet)));
        let routing = times.get("Routing, s");
        let verification = times.get("Verification, s");
        let each = (routing + verification) * 1e9 / entries(&subnet);
        let switches = subnet.graph.switch_count() as f64;
        let lids = subnet.top().0.into();
        (fabric.name.as_str(), vec![switches, lids, routing, verification, each, each / *base.get_or_insert(each)])
    });
    let headings = ["Fabric", "Switches", "LIDs", "Routing, s", "Verification, s", "Both, ns per entry", "Growth"];
    print_table("Routing from scratch", &headings, rows);
}

fn route_from_scratch(subnet: &Subnet) -> Figures {
    let none = Routes::default();
    let mut figures = Figures::default();
    let problem = subnet.problem(&none);
    let start = Instant::now();
    let routes = route(Engine::Auto, &problem).unwrap_or_else(|cause| panic!("cannot route: {cause}"));
    figures.time("Routing", start.elapsed());
    let start = Instant::now();
    verify(problem.graph, problem.destinations, &routes)
        .unwrap_or_else(|flaw| panic!("the routes have a flaw: {flaw}"));
    figures.time("Verification", start.elapsed());
    figures
}

/// The number of LFT entries: switches times LIDs. An entry is one byte.
fn entries(subnet: &Subnet) -> f64 {
    (subnet.graph.switch_count() * subnet.top().index()) as f64
}
