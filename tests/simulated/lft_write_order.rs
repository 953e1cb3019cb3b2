//! No packet loops while new LFTs land, in whatever order, and whichever writes are lost.

use weft_fabric::{NodeId, Topology, shapes};
use weft_mad::{AttributeId, Lid, Method, PortNum, PortState};
use weft_routing::{Engine, Options};
use weft_sim::{Simulator, Verdict};
use weft_sm::Configuration;

use crate::harness::{SECOND, World, reordering};

/// Finds a LID whose packets loop, by following each LID from each switch over the links that are Active.
pub(crate) fn looping_lid(fabric: &Simulator) -> Option<Lid> {
    let topology = fabric.topology();
    let next = |switch: NodeId, lid| {
        let egress = fabric.lft_entry(switch, lid);
        if egress == PortNum::MANAGEMENT || !topology.node(switch).has_port(egress) {
            return None;
        }
        let egress = switch.port(egress);
        if topology.port(egress).info.state() != PortState::Active {
            return None;
        }
        let peer = topology.peer(egress)?;
        topology.node(peer.node).is_switch().then_some(peer.node)
    };
    let switches = Vec::from_iter(topology.switches().map(|(switch, _)| switch));
    let loops = |from, lid| std::iter::successors(Some(from), |&at| next(at, lid)).nth(switches.len()).is_some();
    (1..=topology.end_ports().count() as u16).map(Lid).find(|&lid| switches.iter().any(|&from| loops(from, lid)))
}

fn rooted_at(world: &World, root: &str) -> Configuration {
    let root = world.node(root);
    let roots = vec![world.fabric().topology().node(root).guid()];
    Configuration { routing: Options { roots, ..Options::with_engine(Engine::UpDown) }, ..Configuration::default() }
}

/// A subnet that is up, and whose SMPs overtake each other from now on.
fn running(topology: Topology, seed: u64, loss: f64) -> World {
    let mut world = World::new(topology, seed);
    world.start_with("H0", rooted_at(&world, "S0"));
    world.expect_up(SECOND, &[]);
    world.fabric().set_faults(reordering(loss));
    world
}

/// Checks for a loop after each Set, until the subnet is up with new LFTs.
#[track_caller]
fn watch(world: &mut World) {
    let published = world.sms[0].runtime.subnet_up_count.get();
    let first = world.fabric().counters().lft_writes;
    let mut writes = first;
    let mut sets = 0;
    let is_up = world.run_until(60 * SECOND, |world| {
        let counters = world.fabric().counters();
        assert!(counters.lft_writes - writes <= 1, "a write was missed");
        writes = counters.lft_writes;
        if counters.sets != sets {
            sets = counters.sets;
            assert_eq!(looping_lid(&world.fabric()), None, "{:#?}", world.log().lines());
        }
        writes > first && world.sms[0].runtime.subnet_up_count.get() > published && world.check_up(&[]).is_ok()
    });
    assert!(is_up, "{:?} {:#?}", world.check_up(&[]), world.log().lines());
}

/// Two tori whose LFTs have two blocks. Each comes with a port of S1 that has an ISL.
fn fabrics() -> [(Topology, u8); 2] {
    [(shapes::torus(&[9], 7), 8), (shapes::torus(&[4, 4], 4), 5)]
}

#[test]
fn no_packet_loops_as_isls_and_switches_come_and_go() {
    for (seed, (topology, isl)) in (0..4).flat_map(|seed| fabrics().map(|fabric| (seed, fabric))) {
        let mut world = running(topology, seed, 0.02);
        world.with_port("S1", isl, Simulator::unplug);
        watch(&mut world);
        world.with_port("S1", isl, Simulator::plug);
        watch(&mut world);
        // The switch comes back empty, to neighbours whose old routes still lead to it.
        world.with_node("S2", Simulator::reboot);
        world.reload(rooted_at(&world, "S6"));
        watch(&mut world);
    }
}

#[test]
fn no_packet_loops_when_a_new_master_replaces_the_routes() {
    for (seed, (topology, isl)) in (0..4).flat_map(|seed| fabrics().map(|fabric| (seed, fabric))) {
        let mut world = running(topology, seed, 0.02);
        world.kill(0);
        world.with_port("S1", isl, Simulator::unplug);
        world.start_with("H20", rooted_at(&world, "S6"));
        watch(&mut world);
    }
}

#[test]
fn no_packet_loops_when_a_round_fails_half_way() {
    for verdict in [Verdict::Refuse, Verdict::DropRequest, Verdict::DropResponse] {
        for nth in 0..12 {
            let mut world = running(shapes::torus(&[9], 7), nth, 0.0);
            // The switch that gets the nth write fails its writes until its LFT is read.
            let mut writes = 0..;
            let mut victim = None;
            world.fabric().set_tap(move |delivery| {
                let header = delivery.smp.header();
                let switch = Some(delivery.at.node);
                match (header.attribute(), header.method()) {
                    (AttributeId::LinearForwardingTable, Method::Set)
                        if writes.next() == Some(nth) || victim == switch =>
                    {
                        victim = switch;
                        return verdict;
                    }
                    (AttributeId::LinearForwardingTable, Method::Get) if victim == switch => victim = None,
                    _ => {}
                }
                Verdict::Deliver
            });
            world.with_port("S1", 8, Simulator::unplug);
            watch(&mut world);
            world.run_for(30 * SECOND);
            world.assert_up(&[]);
            assert_eq!(world.log().count("is not as we wrote it"), 0);
        }
    }
}
