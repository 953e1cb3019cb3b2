//! A master's CPU time on the served simulator, with the default settings.

use std::time::Duration;

use crate::common::{Process, Sm, TestFabric};
use crate::meter::{cpu_time, load, wait_until_idle};
use crate::report::{Figures, compare};
use crate::served::ServedFabric;
use crate::{Fabric, probe};

/// A host that waits for each answer, and one that does not.
const WINDOWS: [usize; 2] = [1, 16];

/// Much of a query's cost is receiving and sending. An echo in the SA's place measures that part.
pub(crate) fn report_paths(fabric: &Fabric, runs: usize, queries: usize) {
    compare("Path records", fabric, runs, |sm| {
        let (simulator, master) = idle_master(fabric, sm);
        let mut figures = Figures::default();
        let probe = |host| {
            let mut command = simulator.command_on(host);
            command.arg(probe::install(&simulator.folder_of(host), &fabric.topology));
            command
        };
        let microseconds_each = |server: &Process, window: usize| {
            let mut command = probe(Fabric::PROBE_HOST);
            let before = cpu_time(server);
            Process::start(command.arg("paths").args([window, queries].map(|it| it.to_string()))).finish().success();
            (cpu_time(server) - before).as_secs_f64() * 1e6 / queries as f64
        };
        let costs = WINDOWS.map(|window| microseconds_each(&master, window));
        drop(master);
        let echo = Process::start(probe(Fabric::SM_HOST).arg("echo"));
        echo.stdout().expect(probe::READY);
        for (window, cost) in WINDOWS.into_iter().zip(costs) {
            let floor = microseconds_each(&echo, window);
            figures.add(format!("CPU for each query, {window} at a time, µs"), cost);
            figures.add(format!("A bare echo, {window} at a time, µs"), floor);
            figures.add(format!("Beyond the echo, {window} at a time, µs"), cost - floor);
        }
        figures
    });
}

pub(crate) fn report_idle(fabric: &Fabric, runs: usize, time: Duration) {
    compare("Idle master", fabric, runs, |sm| {
        let (_simulator, master) = idle_master(fabric, sm);
        let mut figures = Figures::default();
        figures.add("Share of a core, %", 100.0 * load(&master, time));
        figures
    });
}

fn idle_master(fabric: &Fabric, sm: Sm) -> (ServedFabric, Process) {
    let simulator = ServedFabric::new(&fabric.topology);
    let master = simulator.bring_up(sm, Fabric::SM_HOST, "").process;
    wait_until_idle(&master);
    (simulator, master)
}
