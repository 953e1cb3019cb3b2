//! Tries the engines in turn, and lets the verifier judge what each makes.

use crate::change::Memo;
use crate::verify::verify_since;
use crate::{Engine, Fallback, Flaw, Problem, Routes, RoutingError, route};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub engine: Engine,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Sound(Routes),
    /// The routes have this credit loop, but the administrator named the engine.
    Obeyed(Routes, Flaw),
    Refused(RoutingError),
    /// The routes must not be written.
    Rejected(Flaw),
}

impl Outcome {
    pub fn routes(&self) -> Option<&Routes> {
        match self {
            Self::Sound(routes) | Self::Obeyed(routes, _) => Some(routes),
            Self::Refused(_) | Self::Rejected(_) => None,
        }
    }
}

/// Ends with the first attempt whose routes may be written, if there is one.
pub fn plan(problem: &Problem) -> Vec<Attempt> {
    plan_with(problem, route)
}

fn plan_with(problem: &Problem, route: impl Fn(Engine, &Problem) -> Result<Routes, RoutingError>) -> Vec<Attempt> {
    let named = &problem.options.engines;
    let last = (named.is_empty() || problem.options.fallback == Fallback::Auto).then_some(Engine::Auto);
    let (mut attempts, mut tried) = (Vec::<Attempt>::new(), Vec::new());
    let mut attempt = |engine, problem: &Problem, is_named: bool| {
        if attempts.last().is_some_and(|attempt| attempt.outcome.routes().is_some()) {
            return false;
        }
        let verified = |routes| (verify_since(problem, &routes, problem.previous.proof.get()), routes);
        let outcome = match route(engine, problem).map(verified) {
            Err(error) => Outcome::Refused(error),
            Ok((Ok(proof), routes)) => Outcome::Sound(Routes { proof: Memo::new(proof), ..routes }),
            Ok((Err(flaw), routes)) if is_named && flaw.is_credit_loop() => Outcome::Obeyed(routes, flaw),
            Ok((Err(flaw), _)) => Outcome::Rejected(flaw),
        };
        let is_rejected = matches!(outcome, Outcome::Rejected(_));
        attempts.push(Attempt { engine, outcome });
        is_rejected
    };
    for engine in named.iter().copied().chain(last) {
        if !tried.contains(&engine) && attempt(engine, problem, engine != Engine::Auto) && engine == Engine::Auto {
            // With nothing that could have led auto astray.
            let (previous, options) = (&Routes::default(), &Default::default());
            attempt(Engine::UpDown, &Problem { previous, options, ..*problem }, false);
        }
        tried.push(engine);
    }
    attempts
}

#[cfg(test)]
mod tests {
    use weft_fabric::shapes;

    use super::*;
    use crate::Options;
    use crate::fixture::with_problem;

    /// On a ring, where `auto` makes the routes of `minhop` if it `is_faulty`.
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
        assert_eq!(outcomes(&[], Fallback::None, false), ["auto sound"]);
        assert_eq!(outcomes(&[FatTree, UpDown, Nue], Fallback::Auto, false), ["ftree refused", "updn sound"]);
        let refusals = ["ftree refused", "lash refused"];
        assert_eq!(outcomes(&[FatTree, Lash, FatTree], Fallback::None, false), refusals);
        assert_eq!(outcomes(&[FatTree, Lash], Fallback::Auto, false), [&refusals[..], &["auto sound"]].concat());
    }

    #[test]
    fn a_credit_loop_is_written_only_for_an_engine_that_was_named() {
        assert_eq!(outcomes(&[Engine::MinHop], Fallback::Auto, false), ["minhop obeyed"]);
        for named in [&[][..], &[Engine::Auto]] {
            assert_eq!(outcomes(named, Fallback::None, true), ["auto rejected", "updn sound"]);
        }
    }
}
