//! Runs the algorithms that make up each engine.

use weft_fabric::Lfts;

use crate::shortest::{self, Balance, TurnRule};
use crate::{Engine, Problem, Routes, RoutingError, auto, file_engine, layering, ranks};

/// Routes every destination from every switch, and keeps what it can of the previous routes. Nothing is verified.
pub fn route(engine: Engine, problem: &Problem) -> Result<Routes, RoutingError> {
    problem.stop_if_cancelled()?;
    problem.validate()?;
    let (options, ignored_keys) = problem.options.used_by(engine);
    // Another engine's routes are treated like routes that were found on the fabric.
    let Routes { tables, tree, engine: former, .. } = problem.previous;
    let found = Routes { tables: tables.clone(), tree: tree.clone(), ..Routes::default() };
    let previous = if *former == Some(engine) { problem.previous } else { &found };
    let mut routes = run(engine, &Problem { options: &options, previous, ..*problem })?;
    problem.stop_if_cancelled()?;
    routes.remarks.extend(ignored_keys.iter().map(|key| format!("{key} has no effect with the engine {engine}")));
    routes.warnings.extend(options.unknown_guid_warnings(problem.graph, problem.destinations));
    Ok(Routes { engine: Some(engine), ..routes })
}

fn run(engine: Engine, problem: &Problem) -> Result<Routes, RoutingError> {
    if problem.graph.switch_count() == 0 {
        return Ok(Routes { tables: Lfts::empty(problem.graph, problem.top), ..Routes::default() });
    }
    let minhop = |problem: &Problem| shortest::route(problem, &TurnRule::Any, Balance::Greedy, Vec::new());
    let sssp = |problem: &Problem| shortest::route(problem, &TurnRule::Any, Balance::Global, Vec::new());
    let ranked =
        |ranks: Vec<_>, remarks| shortest::route(problem, &TurnRule::UpThenDown(&ranks), Balance::Greedy, remarks);
    Ok(match engine {
        Engine::Auto => auto::auto(problem)?,
        Engine::MinHop => minhop(problem)?,
        Engine::UpDown => {
            let mut remarks = Vec::new();
            ranked(ranks::below_roots(problem, &mut remarks), remarks)?
        }
        Engine::DownUp => ranked(ranks::above_hosts(problem), Vec::new())?,
        Engine::FatTree => auto::fat_tree(problem)?,
        Engine::DimensionOrder => shortest::route(problem, &TurnRule::FirstDimension, Balance::Greedy, Vec::new())?,
        Engine::Sssp => sssp(problem)?,
        Engine::Dfsssp => layering::by_lid(problem, sssp)?,
        Engine::Lash => layering::by_switch(problem, minhop)?,
        Engine::Nue => auto::nue(problem)?,
        Engine::File => match &problem.options.lid_matrix {
            Some(matrix) => file_engine::by_matrix(problem, matrix)?,
            None => {
                let tree = problem.central_tree(&problem.previous.tree);
                Routes { tables: file_engine::loaded_tables(problem)?, tree, ..Routes::default() }
            }
        },
    })
}
