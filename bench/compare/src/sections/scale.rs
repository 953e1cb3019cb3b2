//! weftsm alone, on fabrics up to a full subnet.

use std::process::Command;
use std::time::Instant;

use weft_fabric::ibnetdiscover;
use weft_routing::{Engine, Routes, route, verify};

use crate::Fabric;
use crate::common::{Process, WEFTSM};
use crate::meter::{await_rest, cpu_time, peak_mib};
use crate::report::{Figures, print_table};
use crate::served::{Bench, Sm};
use crate::subnet::Subnet;

/// With `--simulate`, the manager shares its process with the simulator's tables. So its own memory is measured in a
/// second start, on `weft sim serve`, where the simulator is another process.
pub fn report_subnet(fabric: &Fabric, runs: usize) {
    let tables_mib = entries(&Subnet::new(&fabric.topology)) / f64::from(1 << 20);
    let run = |_| {
        let mut figures = Figures::default();
        simulate(fabric, &mut figures);
        let (bench, start) = (Bench::new(&fabric.topology), Instant::now());
        let manager = bench.bring_up(Sm::Weftsm, Fabric::MANAGER, "").process;
        figures.time("On weft sim: SUBNET UP", start.elapsed());
        await_rest(&manager);
        figures.time("On weft sim: the manager's CPU", cpu_time(&manager));
        figures.add("On weft sim: the manager's peak memory, MiB", peak_mib(&manager));
        figures.add("One copy of the forwarding tables, MiB", tables_mib);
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
    await_rest(&both);
    figures.add("With --simulate: peak memory with the simulator's, MiB", peak_mib(&both));
}

pub fn report_routing(series: &[Fabric], runs: usize) {
    let mut base = None;
    let rows = series.iter().map(|fabric| {
        let subnet = Subnet::new(&fabric.topology);
        let times = Figures::median_of((0..runs).map(|_| route_afresh(&subnet)));
        let (routing, verification) = (times.get("Routing, s"), times.get("Verification, s"));
        let each = (routing + verification) * 1e9 / entries(&subnet);
        let (switches, lids) = (subnet.graph.switch_count() as f64, subnet.top().0.into());
        (fabric.name.as_str(), vec![switches, lids, routing, verification, each, each / *base.get_or_insert(each)])
    });
    let headings = ["Fabric", "Switches", "LIDs", "Routing, s", "Verification, s", "Both, ns per entry", "Growth"];
    print_table("Routing from scratch", &headings, rows);
}

fn route_afresh(subnet: &Subnet) -> Figures {
    let (none, mut figures) = (Routes::default(), Figures::default());
    let (problem, start) = (subnet.problem(&none), Instant::now());
    let routes = route(Engine::Auto, &problem).unwrap_or_else(|cause| panic!("cannot route: {cause}"));
    figures.time("Routing", start.elapsed());
    let start = Instant::now();
    verify(&problem, &routes).unwrap_or_else(|flaw| panic!("the routes have a flaw: {flaw}"));
    figures.time("Verification", start.elapsed());
    figures
}

/// Switches times LIDs. Each is one byte.
fn entries(subnet: &Subnet) -> f64 {
    (subnet.graph.switch_count() * subnet.top().index()) as f64
}
