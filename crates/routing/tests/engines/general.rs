//! Fresh routes on fabrics that are not trees.

use weft_fabric::shapes::{damaged, dragonfly, torus};
use weft_routing::{Engine, quality, verify};

use crate::subnet::Subnet;

#[test]
fn a_dragonfly_gets_nearly_the_bandwidth_of_routes_with_credit_loops() {
    let subnet = Subnet::new(dragonfly(6, 3, 3), 0);
    let [auto, sssp] = [Engine::Auto, Engine::Sssp].map(|engine| {
        let routes = subnet.fresh(engine);
        quality::measure(&subnet.problem(&routes), &routes.tables).bandwidth
    });
    assert!(auto > 0.93 * sssp, "{auto} against {sssp}");
}

#[test]
fn a_fabric_that_exceeds_the_least_budget_still_beats_updn() {
    let subnet = Subnet::new(damaged(dragonfly(10, 5, 2), 0.01, 1), 0);
    let [auto, updn] = [Engine::Auto, Engine::UpDown].map(|engine| {
        let routes = subnet.fresh(engine);
        assert_eq!(verify(&subnet.graph, &subnet.destinations, &routes), Ok(()));
        quality::measure(&subnet.problem(&routes), &routes.tables)
    });
    assert!(auto.bandwidth > 1.1 * updn.bandwidth && 2 * auto.busiest < updn.busiest, "{auto:?} against {updn:?}");
}

#[test]
fn the_best_start_does_not_depend_on_the_number_of_threads() {
    let subnet = Subnet::new(torus(&[6, 6], 1), 0);
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| subnet.route(Engine::Auto))
    });
    assert_eq!(one, three);
}
