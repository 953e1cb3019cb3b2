//! Tries the configured engines in turn, and has the verifier check the routes of each.

use crate::change::Cached;
use crate::verify::verify_since;
use crate::{Engine, Fallback, Flaw, Problem, Routes, RoutingError, route};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub engine: Engine,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Verified(Routes),
    /// The routes have this credit loop, but are used because the operator named the engine.
    AcceptedWithLoop(Routes, Flaw),
    /// The engine cannot route this fabric.
    Refused(RoutingError),
    /// The routes failed verification, and must not be written.
    Rejected(Flaw),
}

impl Outcome {
    pub fn routes(&self) -> Option<&Routes> {
        match self {
            Self::Verified(routes) | Self::AcceptedWithLoop(routes, _) => Some(routes),
            Self::Refused(_) | Self::Rejected(_) => None,
        }
    }
}

/// The list ends with the first attempt whose routes may be written, if there is one. It is empty after a
/// cancel.
pub fn plan(problem: &Problem) -> Vec<Attempt> {
    let attempts = plan_with(problem, route);
    if problem.progress.is_cancelled() { Vec::new() } else { attempts }
}

fn plan_with(problem: &Problem, route: impl Fn(Engine, &Problem) -> Result<Routes, RoutingError>) -> Vec<Attempt> {
    let named = &problem.options.engines;
    let last = (named.is_empty() || problem.options.fallback == Fallback::Auto).then_some(Engine::Auto);
    let attempt = |engine, problem: &Problem, is_named: bool| {
        let outcome = match route(engine, problem) {
            Err(error) => Outcome::Refused(error),
            Ok(routes) => match verify_since(problem, &routes, problem.previous.verified.get()) {
                Ok(verified) => Outcome::Verified(Routes { verified: Cached::new(verified), ..routes }),
                Err(flaw) if is_named && flaw.is_credit_loop() => Outcome::AcceptedWithLoop(routes, flaw),
                Err(flaw) => Outcome::Rejected(flaw),
            },
        };
        Attempt { engine, outcome }
    };
    let mut attempts = Vec::<Attempt>::new();
    let mut tried = Vec::new();
    for engine in named.iter().copied().chain(last) {
        if tried.contains(&engine) {
            continue;
        }
        tried.push(engine);
        let first = attempt(engine, problem, engine != Engine::Auto);
        let auto_failed = engine == Engine::Auto && matches!(first.outcome, Outcome::Rejected(_));
        attempts.push(first);
        if auto_failed {
            // Drop the previous routes and the options, since either may have caused the fault in `auto`.
            let plain = Problem { previous: &Routes::default(), options: &Default::default(), ..*problem };
            attempts.push(attempt(Engine::UpDown, &plain, false));
        }
        if attempts.last().is_some_and(|attempt| attempt.outcome.routes().is_some()) {
            break;
        }
    }
    attempts
}

#[cfg(test)]
mod tests {
    use weft_fabric::shapes;

    use super::*;
    use crate::Options;
    use crate::fixture::with_problem;

    /// The outcomes on a ring. If `is_faulty`, `auto` returns the routes of `minhop`.
    fn outcomes(engines: &[Engine], fallback: Fallback, is_faulty: bool) -> Vec<String> {
        let options = &Options { engines: engines.into(), fallback, ..Options::default() };
        let stand_in = |engine| if is_faulty && engine == Engine::Auto { Engine::MinHop } else { engine };
        let attempts = with_problem(&shapes::torus(&[6], 1), &[], |problem, _| {
            plan_with(&Problem { options, ..*problem }, |engine, problem| route(stand_in(engine), problem))
        });
        let word = |outcome: &Outcome| format!("{outcome:?}").split('(').next().unwrap().to_lowercase();
        attempts.iter().map(|attempt| format!("{} {}", attempt.engine, word(&attempt.outcome))).collect()
    }

    #[test]
    fn engines_are_tried_in_order_and_auto_last() {
        use Engine::*;
        assert_eq!(outcomes(&[], Fallback::None, false), ["auto verified"]);
        assert_eq!(outcomes(&[FatTree, UpDown, Nue], Fallback::Auto, false), ["ftree refused", "updn verified"]);
        let refusals = ["ftree refused", "lash refused"];
        assert_eq!(outcomes(&[FatTree, Lash, FatTree], Fallback::None, false), refusals);
        assert_eq!(outcomes(&[FatTree, Lash], Fallback::Auto, false), [&refusals[..], &["auto verified"]].concat());
    }

    #[test]
    fn a_credit_loop_is_written_only_for_an_engine_that_was_named() {
        assert_eq!(outcomes(&[Engine::MinHop], Fallback::Auto, false), ["minhop acceptedwithloop"]);
        for named in [&[][..], &[Engine::Auto]] {
            assert_eq!(outcomes(named, Fallback::None, true), ["auto rejected", "updn verified"]);
        }
    }
}
