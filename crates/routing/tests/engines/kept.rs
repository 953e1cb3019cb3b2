//! Routes that work stay until a run that may rebalance, or until a review has found better ones.

use weft_fabric::SwitchId;
use weft_fabric::shapes::{dragonfly, fat_tree2, fat_tree3, torus};
use weft_routing::{Engine, Options, Rebalancing, Routes, plan, review, verify};

use crate::checker::crosses;
use crate::subnet::Subnet;

/// Routes as the SM does.
fn planned(subnet: &Subnet, engine: Engine, rebalancing: Rebalancing, previous: &Routes) -> Routes {
    let subnet = Subnet { options: Options::with_engine(engine), rebalancing, ..subnet.clone() };
    let previous = Routes { tables: previous.tables.reshaped(&subnet.graph, subnet.top), ..previous.clone() };
    plan(&subnet.problem(&previous)).pop().unwrap().outcome.routes().unwrap().clone()
}

#[test]
fn sound_routes_stay_under_every_engine_and_through_a_repair() {
    for topology in [torus(&[4, 4], 1), dragonfly(3, 1, 1), fat_tree3(4)] {
        let subnet = Subnet::new(topology, 0);
        let Routes { tables, tree, .. } = subnet.fresh(Engine::Nue);
        let found = Routes { tables, tree, ..Routes::default() };
        let cable = subnet.isls()[3];
        let rest = subnet.without(cable);
        let by_auto = planned(&subnet, Engine::Auto, Rebalancing::Deferred, &found);
        let by_auto = planned(&rest, Engine::Auto, Rebalancing::Later, &by_auto);
        let others = |routes: &Routes| {
            let moved = subnet.moved(&found.tables, &routes.tables).into_iter();
            moved.filter(|&entry| !crosses(&subnet, &found.tables, entry, cable)).count()
        };
        for engine in crate::SINGLE_VL {
            let kept = planned(&subnet, engine, Rebalancing::Deferred, &found);
            assert_eq!(subnet.moved(&found.tables, &kept.tables), [], "{engine}");
            assert!(others(&planned(&rest, engine, Rebalancing::Later, &kept)) <= others(&by_auto), "{engine}");
        }
    }
}

#[test]
fn an_isl_that_returns_moves_no_route_until_rebalancing_is_allowed() {
    for (topology, engine) in
        [(fat_tree3(4), Engine::Auto), (fat_tree2(8), Engine::UpDown), (torus(&[4, 4], 1), Engine::Auto)]
    {
        let whole = Subnet::new(topology, 0);
        let first = planned(&whole, engine, Rebalancing::Later, &Routes::default());
        for cable in whole.isls().into_iter().step_by(5) {
            let cut = planned(&whole.without(cable), engine, Rebalancing::Later, &first);
            let idle = planned(&whole, engine, Rebalancing::Later, &cut);
            assert_eq!(whole.moved(&cut.tables, &idle.tables), [], "{engine}");
            let last = planned(&whole, engine, Rebalancing::Allowed, &idle);
            assert_eq!(whole.moved(&first.tables, &last.tables), [], "{engine}");
            assert_eq!([&cut, &idle, &last].map(Routes::has_idle_isls), [false, true, false]);
            assert!(!cut.is_review_due() && !last.is_review_due());
        }
    }
}

#[test]
fn a_leaf_that_returns_gets_its_former_routes_at_once() {
    let whole = Subnet::new(fat_tree2(8), 0);
    let first = planned(&whole, Engine::Auto, Rebalancing::Later, &Routes::default());
    let rest = whole.without_switch(whole.graph.guids()[SwitchId(3).index()]);
    let without = planned(&rest, Engine::Auto, Rebalancing::Later, &first);
    let back = planned(&whole, Engine::Auto, Rebalancing::Later, &without);
    assert_eq!(whole.moved(&first.tables, &back.tables), []);
    assert_eq!(verify(&whole.graph, &whole.destinations, &back), Ok(()));
}

#[test]
fn a_new_isl_calls_for_one_review_which_finds_nothing_wrong_with_good_routes() {
    let whole = Subnet::new(fat_tree2(8), 0);
    let first = planned(&whole.without(whole.isls()[0]), Engine::Auto, Rebalancing::Later, &Routes::default());
    let mut grown = planned(&whole, Engine::Auto, Rebalancing::Later, &first);
    assert!(!first.is_review_due() && grown.is_review_due());
    let comparison = review(&whole.problem(&grown)).comparison;
    assert_eq!(comparison.unwrap().fresh_busiest, 28);
    grown.note_review(comparison);
    assert!(!grown.is_review_due());
    assert_eq!(review(&whole.problem(&whole.fresh(Engine::Auto))).comparison, None);
}
