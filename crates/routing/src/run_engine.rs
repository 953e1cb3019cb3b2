//! Runs the algorithms that make up each engine.

use weft_fabric::Lfts;

use crate::channels::Channels;
use crate::history::working;
use crate::routes::history::Origin;
use crate::shortest::{self, Balance, TurnRule};
use crate::{Engine, Problem, Rebalancing, Routes, RoutingError, auto, file_engine, layering, ranks};

/// Routes every destination from every switch, and keeps what it can of the previous routes. Nothing is verified.
pub fn route(engine: Engine, problem: &Problem) -> Result<Routes, RoutingError> {
    problem.stop_if_cancelled()?;
    problem.validate()?;
    let (options, ignored_keys) = problem.options.used_by(engine);
    // Another engine's routes are treated like routes that were found on the fabric.
    let Routes { tables, tree, engine: former, .. } = problem.previous;
    let found = Routes { tables: tables.clone(), tree: tree.clone(), ..Routes::default() };
    let previous = if *former == Some(engine) { problem.previous } else { &found };
    let problem = &Problem { options: &options, previous, ..*problem };
    let mut routes = match engine {
        Engine::Auto | Engine::FatTree | Engine::Nue => run(engine, problem)?,
        Engine::MinHop | Engine::UpDown | Engine::DownUp | Engine::DimensionOrder | Engine::Sssp => {
            run_or_keep(engine, problem)?
        }
        // These routes cannot change in steps, so nothing is gained by rebalancing them later.
        Engine::Dfsssp | Engine::Lash | Engine::File if problem.rebalancing == Rebalancing::Later => {
            run(engine, &Problem { rebalancing: Rebalancing::Allowed, ..*problem })?
        }
        Engine::Dfsssp | Engine::Lash | Engine::File => run(engine, problem)?,
    };
    problem.stop_if_cancelled()?;
    routes.remarks.extend(ignored_keys.iter().map(|key| format!("{key} has no effect with the engine {engine}")));
    routes.warnings.extend(options.unknown_guid_warnings(problem.graph, problem.destinations));
    Ok(Routes { engine: Some(engine), ..routes })
}

/// Runs an engine that drops the routes which break its rule. Routes that were found on the fabric, or that a new ISL
/// would shorten, are repaired as by `auto` instead if that moves fewer working entries.
fn run_or_keep(engine: Engine, problem: &Problem) -> Result<Routes, RoutingError> {
    let previous = problem.previous;
    let keep = |channels: &Channels| {
        auto::keep(&Problem { options: &problem.options.used_by(Engine::Auto).0, ..*problem }, channels)
    };
    if previous.break_engine_rule()
        && let Some(kept) = keep(&Channels::new(problem.graph))?
    {
        return Ok(kept);
    }
    let own = run(engine, problem)?;
    let is_found = previous.history.as_ref().is_none_or(|history| history.origin == Origin::Found);
    let has_credit_loop = previous.history.is_some() && previous.verified.get().is_none();
    if problem.rebalancing == Rebalancing::Allowed || has_credit_loop || !is_found && !own.has_idle_isls() {
        return Ok(own);
    }
    let channels = &Channels::new(problem.graph);
    let before = &previous.tables.reshaped(problem.graph, problem.top);
    let count_moved = |routes: &Routes| working::count_moved(problem, channels, before, &routes.tables);
    let moved = count_moved(&own);
    let kept = if moved > 0 { keep(channels)? } else { None };
    let Some(mut kept) = kept.filter(|kept| count_moved(kept) < moved) else { return Ok(own) };
    if is_found && let Some(history) = &mut kept.history {
        history.origin = Origin::FoundAgainstRule;
        kept.remarks.push(format!("Some routes in use are not those that {engine} allows. They stay until a reroute"));
    }
    Ok(kept)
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
