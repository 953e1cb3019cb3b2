use std::collections::BTreeSet;
use std::mem::discriminant;

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_fabric::shapes;

use super::*;
use crate::fixture::{recabled, with_problem};
use crate::{Engine, route};

fn spoil(problem: &Problem, routes: &mut Routes, random: &mut impl Rng) {
    let (switch, lid) = (problem.graph.switches().choose(random).unwrap(), Lid(random.random_range(1..=problem.top.0)));
    let trunk = problem.graph.trunks(switch).choose(random).filter(|_| random.random_bool(0.9));
    routes.tables.set_port(switch, lid, trunk.map_or(PortNum::NONE, |trunk| trunk.port));
}

#[test]
fn the_verdict_on_the_changes_is_that_on_the_whole() {
    let (mut random, mut flaws, mut shortcuts) = (Pcg64Mcg::seed_from_u64(1), Vec::new(), 0);
    for whole in [shapes::fat_tree3(6), shapes::torus(&[4, 4], 2)] {
        let (mut sound, mut proof) = (Routes::default(), None);
        for _ in 0..400 {
            let absent = [Lid(random.random_range(1..30))];
            with_problem(&recabled(&whole, &mut random), &absent, |problem, _| {
                // The old routes on the new fabric, or mended ones.
                let mut routes = sound.clone();
                if proof.is_none() || random.random_bool(0.7) {
                    routes = route(Engine::Auto, &Problem { previous: &sound, ..*problem }).unwrap();
                }
                (0..random.random_range(0..3)).for_each(|_| spoil(problem, &mut routes, &mut random));
                let start = problem.progress.steps();
                let verdict = verify_since(problem, &routes, proof.as_ref());
                shortcuts += usize::from(problem.progress.steps() - start < u64::from(problem.top.0) / 2);
                assert_eq!(verdict.as_ref().err(), verify(problem, &routes).as_ref().err());
                match verdict {
                    Ok(new) => (sound, proof) = (routes, Some(new)),
                    Err(flaw) => flaws.push(format!("{:?}", discriminant(&flaw))),
                }
            });
        }
    }
    assert_eq!(BTreeSet::from_iter(flaws).len(), 4);
    assert!(shortcuts > 100, "{shortcuts}");
}
