//! The progress counter that a watchdog follows.

use weft_fabric::Lfts;
use weft_fabric::shapes::{fat_tree2, torus};
use weft_routing::{Engine, Rebalancing};

use crate::subnet::Subnet;

fn steps(subnet: &Subnet, engine: Engine, previous: &Lfts) -> usize {
    let before = subnet.progress.steps();
    subnet.reroute(engine, previous);
    (subnet.progress.steps() - before) as usize
}

#[test]
fn each_lid_is_a_step_when_it_is_routed_and_another_when_it_is_checked() {
    for (radix, lmc) in [(4, 0), (12, 0), (12, 3)] {
        for rebalancing in [Rebalancing::Allowed, Rebalancing::Deferred] {
            let subnet = Subnet { rebalancing, ..Subnet::new(fat_tree2(radix), lmc) };
            for engine in crate::SINGLE_VL {
                assert!(steps(&subnet, engine, &Lfts::default()) >= subnet.lids().count());
                assert!(steps(&subnet, engine, &subnet.route(engine)) >= 2 * subnet.lids().count());
            }
        }
    }
}

#[test]
fn each_switch_is_a_step_in_each_phase_of_finding_the_roots() {
    // Without hosts there are no leaves, so the phases are the neighbours, the centre and the ranks.
    let subnet = Subnet { destinations: Vec::new(), ..Subnet::new(torus(&[6, 6], 0), 0) };
    let [minhop, updn] = [Engine::MinHop, Engine::UpDown].map(|engine| steps(&subnet, engine, &Lfts::default()));
    assert_eq!(updn - minhop, 3 * 36);
}
