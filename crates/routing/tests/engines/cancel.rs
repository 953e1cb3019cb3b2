//! A cancelled computation returns after a few more steps, wherever the cancel finds it.

use weft_fabric::Topology;
use weft_fabric::shapes::{damaged, dragonfly, fat_tree2, fat_tree3, irregular, torus};
use weft_routing::files::TableFile;
use weft_routing::{Engine, Migration, Problem, Progress, Rebalancing, Routes, Transition, dump, plan};

use crate::subnet::Subnet;

/// The steps that each thread may take after a cancel: those of the LID that it has begun.
const FURTHER_STEPS: u64 = 2;
const CANCELS: u64 = 12;

/// Cancels `work` at steps all over its run. `work` returns whether it gave a result.
fn cancel_all_over(name: &str, work: impl Fn(&Progress) -> bool) {
    let whole = Progress::default();
    assert!(work(&whole), "{name}");
    let total = whole.steps();
    let most = FURTHER_STEPS * rayon::current_num_threads() as u64;
    // The phases at the start are short, so the powers of four add cancels there.
    let early = (0..total.max(1).ilog2()).step_by(2).map(|power| 1 << power);
    for at in (0..=CANCELS).map(|part| total * part / CANCELS).chain(early) {
        let progress = Progress::cancelled_after(at);
        assert!(!work(&progress), "{name} gave a result after a cancel at step {at} of {total}");
        let steps = progress.steps();
        assert!(steps <= at + most, "{name} went on to step {steps} after a cancel at step {at} of {total}");
    }
}

fn subnet(topology: Topology, lmc: u8, engine: Engine) -> Subnet {
    let mut subnet = Subnet::new(topology, lmc);
    subnet.options.engines = vec![engine];
    if engine == Engine::File {
        let mut text = Vec::new();
        dump::lfts(&subnet.topology, &subnet.route(Engine::UpDown), &mut text).unwrap();
        subnet.options.tables_file = Some(TableFile::read(&text[..]).unwrap().into());
    }
    subnet
}

fn planned(subnet: &Subnet, previous: &Routes) -> Routes {
    plan(&subnet.problem(previous)).last().unwrap().outcome.routes().unwrap().clone()
}

/// Cancels a cold start, the loss and the return of an ISL and of a switch, and takeovers.
fn cancel_each_kind_of_plan(topology: Topology, lmc: u8) {
    for engine in Engine::ALL {
        let whole = subnet(topology.clone(), lmc, engine);
        let cut = whole.without(whole.isls()[1]);
        let smaller = whole.without_switch(whole.graph.guids()[1]);
        let deferred = Subnet { rebalancing: Rebalancing::Deferred, ..whole.clone() };
        let first = planned(&whole, &Routes::default());
        let found = |subnet: &Subnet, engine| Routes { tables: subnet.route(engine), ..Routes::default() };
        let cases = [
            ("cold start", &whole, Routes::default()),
            ("lost ISL", &cut, first.clone()),
            ("returned ISL", &whole, planned(&cut, &first)),
            ("new ISL", &whole, planned(&cut, &Routes::default())),
            ("lost switch", &smaller, first.clone()),
            ("returned switch", &whole, planned(&smaller, &first)),
            ("tables with an idle ISL", &whole, found(&cut, Engine::UpDown)),
            ("tables with a credit loop", &deferred, found(&whole, Engine::MinHop)),
        ];
        for (case, subnet, previous) in cases {
            cancel_all_over(&format!("{engine}, {case},"), |progress| {
                !plan(&Problem { progress, ..subnet.problem(&previous) }).is_empty()
            });
        }
    }
}

#[test]
fn a_plan_for_a_regular_tree_ends_at_a_cancel() {
    cancel_each_kind_of_plan(fat_tree2(8), 0);
}

#[test]
fn a_plan_for_a_damaged_tree_ends_at_a_cancel() {
    cancel_each_kind_of_plan(damaged(fat_tree3(6), 0.1, 1), 0);
}

#[test]
fn a_plan_for_a_damaged_torus_with_an_lmc_ends_at_a_cancel() {
    cancel_each_kind_of_plan(damaged(torus(&[3, 4], 1), 0.1, 2), 1);
}

#[test]
fn a_plan_for_a_damaged_dragonfly_ends_at_a_cancel() {
    cancel_each_kind_of_plan(damaged(dragonfly(3, 1, 1), 0.05, 3), 0);
}

#[test]
fn a_migration_and_a_transition_end_at_a_cancel() {
    for topology in [damaged(torus(&[5, 5], 2), 0.1, 1), damaged(fat_tree3(6), 0.1, 2), irregular(30, 2, 3)] {
        let [(subnet, held), (_, planned)] = [Engine::UpDown, Engine::Nue].map(|engine| {
            let subnet = subnet(topology.clone(), 0, engine);
            let routes = planned(&subnet, &Routes::default());
            (subnet, routes)
        });
        let Subnet { graph, destinations, .. } = &subnet;
        cancel_all_over("the migration", |progress| {
            let Routes { tables: held, tree: held_tree, .. } = &held;
            Migration { graph, destinations, held, held_tree, planned: &planned, progress }.steps().is_some()
        });
        let may_change = &vec![true; graph.switch_count()];
        cancel_all_over("the transition", |progress| {
            Transition {
                graph,
                held: &held.tables,
                planned: &planned.tables,
                may_change,
                unknown: &Default::default(),
                progress,
            }
            .next_round();
            !progress.is_cancelled()
        });
    }
}

#[test]
fn a_cancel_reaches_every_clone() {
    let subnet = Subnet::new(fat_tree2(8), 0);
    assert!(!subnet.progress.is_cancelled());
    subnet.progress.clone().cancel();
    assert_eq!(plan(&subnet.problem(&Routes::default())), []);
    assert_eq!(subnet.progress.steps(), 0);
}
