//! Random faults, repairs, reloads, restarts and failovers. `weft check` is OK exactly while the fabric is intact.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use weft_fabric::{NodeId, PortRef, Topology, shapes};
use weft_mad::{LinkRate, LinkWidth};
use weft_sim::{Behaviour, Simulator};

use crate::common::eventually;
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;
use crate::seeds::sharded_test;

const STEPS: usize = 24;
/// The SMs' hosts, each with its priority.
const SMS: [(&str, &str); 2] = [("H0", "9"), ("H3", "1")];
/// These nodes and the cables between them stay intact, so that the SMs can always reach each other.
const SPARED: [&str; 5] = ["H0", "S0", "S6", "S1", "H3"];
/// A link that is struck often would rightly be reported as flapping.
const SETTINGS: &str = "flap_threshold 0\n";
/// After a takeover, uneven routes stay until the operator orders a reroute. The simulator does not judge their balance.
const IGNORED: [&str; 2] = ["--ignore", "unbalanced_routes"];

sharded_test!(check_is_ok_exactly_while_the_fabric_is_intact, 4, run);

#[derive(Clone, Copy, Debug)]
enum Fault {
    Unplugged(PortRef),
    Narrow(PortRef, LinkRate),
    Off(NodeId),
    Silent(NodeId),
}

struct Cluster {
    daemons: [Option<TestDaemon>; 2],
    fabric: ThreadedFabric,
    intact: Topology,
    random: Pcg64,
    faults: Vec<Fault>,
    steps: Vec<String>,
}

fn run(seed: u64) -> Result<(), String> {
    let intact = shapes::fat_tree2(6);
    let fabric = ThreadedFabric::with_speed(intact.clone(), 1);
    let random = Pcg64::seed_from_u64(seed);
    let mut cluster = Cluster { daemons: [None, None], fabric, intact, random, faults: Vec::new(), steps: Vec::new() };
    // No SM can miss what it has never seen.
    cluster.start_missing_daemons();
    for daemon in cluster.daemons.iter().flatten() {
        daemon.wait_for_check(0, &[]);
    }
    for step in 0..STEPS {
        cluster.start_missing_daemons();
        cluster.compare().map_err(|fault| format!("{fault} after {:#?}", cluster.steps))?;
        // Most changes meet a settled SM. The others race with its restart, or happen while no SM runs.
        let is_before = step % 2 == 0;
        for changes_fabric in [is_before, !is_before] {
            if changes_fabric { cluster.change_fabric() } else { cluster.disturb_sms() }
        }
    }
    Ok(())
}

impl Cluster {
    fn start_missing_daemons(&mut self) {
        let conf = self.fabric.sandbox.write("conf", SETTINGS);
        let first = self.random.random_range(0..2);
        for index in [first, 1 - first] {
            let (host, priority) = SMS[index];
            self.daemons[index].get_or_insert_with(|| self.fabric.start_apart(host, &["-p", priority, "-F", &conf]));
        }
    }

    /// A fault must show as soon as a master has swept. A repair may take a retry of the SM.
    fn compare(&self) -> Result<(), String> {
        let is_intact = self.fabric.with(|sim| is_intact(sim, &self.intact));
        let mut last = None;
        let verdict = eventually(|| {
            let master = self.daemons.iter().flatten().find(|daemon| daemon.weft(&["sweep"]).status.success())?;
            let (status, _) = *last.insert(master.check(&IGNORED));
            // Status 3 is that of an SM which has just handed the subnet over.
            (status != 3 && (status == 0 || !is_intact)).then_some(status)
        });
        match verdict {
            Some(status) if (status == 0) == is_intact => Ok(()),
            _ => Err(format!("intact: {is_intact}, check: {last:?}")),
        }
    }

    fn disturb_sms(&mut self) {
        let (step, stopped) = match self.random.random_range(0..8) {
            0 => ("stop the first SM", 0..1),
            1 => ("stop the second SM", 1..2),
            2 => ("stop both SMs", 0..2),
            3 | 4 => ("reload", 0..0),
            _ => return,
        };
        for daemon in self.daemons.iter().flatten().filter(|_| stopped.is_empty()) {
            daemon.weft(&["reload"]).success();
        }
        for daemon in &mut self.daemons[stopped.clone()] {
            *daemon = None;
        }
        self.steps.push(step.into());
        if stopped.len() == 1 {
            let survivor = self.daemons.iter().flatten().next().unwrap();
            survivor.wait_for_status("the failover", |status| status["role"] == "master");
        }
    }

    fn change_fabric(&mut self) {
        if self.random.random_range(0..4) < 2 * self.faults.len() {
            let fault = self.faults.swap_remove(self.random.random_range(0..self.faults.len()));
            let is_replaced = self.random.random_bool(0.4);
            self.steps.push(format!("repair {fault:?}, by a new node if it is off: {is_replaced}"));
            self.fabric.with(|sim| match fault {
                Fault::Unplugged(port) => sim.plug(port),
                Fault::Narrow(port, rate) => sim.set_link_rate(port, rate),
                Fault::Off(node) if is_replaced => sim.replace(node),
                Fault::Off(node) => sim.power_on(node),
                Fault::Silent(node) => sim.set_behaviour(node, Behaviour::Normal),
            });
            return;
        }
        let fault = self.choose_fault();
        self.steps.push(format!("{fault:?}"));
        self.faults.push(fault);
        self.fabric.with(|sim| match fault {
            Fault::Unplugged(port) => sim.unplug(port),
            Fault::Narrow(port, rate) => sim.set_link_rate(port, LinkRate { width: LinkWidth::X1, ..rate }),
            Fault::Off(node) => sim.power_off(node),
            Fault::Silent(node) => sim.set_behaviour(node, Behaviour::Silent),
        });
    }

    /// Chooses among the links whose nodes have no fault yet.
    fn choose_fault(&mut self) -> Fault {
        let spared = SPARED.map(|name| self.fabric.node(name));
        let struck = Vec::from_iter(self.faults.iter().flat_map(|&fault| match fault {
            Fault::Unplugged(port) | Fault::Narrow(port, _) => [port.node, self.intact.peer(port).unwrap().node],
            Fault::Off(node) | Fault::Silent(node) => [node; 2],
        }));
        let links =
            self.intact.nodes().filter(|(id, _)| !spared.contains(id)).flat_map(|(id, _)| self.intact.links_of(id));
        let links =
            Vec::from_iter(links.filter(|(near, far)| !struck.contains(&near.node) && !struck.contains(&far.node)));
        let port = links.choose(&mut self.random).unwrap().0;
        match self.random.random_range(0..7) {
            0 | 1 => Fault::Unplugged(port),
            2 => Fault::Narrow(port, self.intact.rate(port)),
            3 => Fault::Silent(port.node),
            _ => Fault::Off(port.node),
        }
    }
}

/// Whether each cable is in its place and at its rate, and each node answers.
fn is_intact(sim: &Simulator, intact: &Topology) -> bool {
    let topology = sim.topology();
    let is_sound = |(near, far)| topology.peer(near) == Some(far) && topology.rate(near) == intact.rate(near);
    let answers = |id| sim.is_powered(id) && sim.behaviour(id) == Behaviour::Normal;
    intact.nodes().all(|(id, _)| answers(id) && intact.links_of(id).all(is_sound))
}
