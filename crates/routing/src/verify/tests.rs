//! Compares incremental verification with verification from scratch.

use std::collections::BTreeSet;
use std::mem::discriminant;

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use weft_fabric::shapes;
use weft_mad::PortNum;

use super::*;
use crate::fixture::{recabled, with_problem};
use crate::{Engine, route};

fn corrupt(problem: &Problem, routes: &mut Routes, random: &mut impl Rng) {
    let switch = problem.graph.switches().choose(random).unwrap();
    let lid = Lid(random.random_range(1..=problem.top.0));
    let isl = problem.graph.isls(switch).choose(random).filter(|_| random.random_bool(0.9));
    routes.tables.set_port(switch, lid, isl.map_or(PortNum::NONE, |isl| isl.port));
}

#[test]
fn incremental_verification_agrees_with_full_verification() {
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let mut flaws = Vec::new();
    let mut shortcuts = 0;
    for whole in [shapes::fat_tree3(6), shapes::torus(&[4, 4], 2)] {
        let mut sound = Routes::default();
        let mut verified = None;
        for _ in 0..400 {
            let absent = [Lid(random.random_range(1..30))];
            with_problem(&recabled(&whole, &mut random), &absent, |problem, _| {
                // The old routes on the new fabric, or repaired ones.
                let mut routes = sound.clone();
                if verified.is_none() || random.random_bool(0.7) {
                    routes = route(Engine::Auto, &Problem { previous: &sound, ..*problem }).unwrap();
                }
                for _ in 0..random.random_range(0..3) {
                    corrupt(problem, &mut routes, &mut random);
                }
                let start = problem.progress.steps();
                let verdict = verify_since(problem, &routes, verified.as_ref());
                shortcuts += usize::from(problem.progress.steps() - start < u64::from(problem.top.0) / 2);
                assert_eq!(verdict.as_ref().err(), verify(problem.graph, problem.destinations, &routes).as_ref().err());
                match verdict {
                    Ok(new) => (sound, verified) = (routes, Some(new)),
                    Err(flaw) => flaws.push(format!("{:?}", discriminant(&flaw))),
                }
            });
        }
    }
    assert_eq!(BTreeSet::from_iter(flaws).len(), 4);
    assert!(shortcuts > 100, "{shortcuts}");
}
