//! Compares the routes in use with fresh ones. That takes as long as a cold start, so [`crate::plan`] never does it.

use crate::channels::Channels;
use crate::routes::drift::{Comparison, Margin};
use crate::search::{Congestion, Search};
use crate::{Attempt, Engine, Problem, Routes, auto, history, plan};

#[derive(Debug, Default)]
pub struct Review {
    /// `None` unless the routes in use are clearly worse than fresh ones.
    pub comparison: Option<Comparison>,
    /// The attempts that gave the fresh routes, if the gain is worth a change that nobody has asked for.
    pub fresh: Option<Vec<Attempt>>,
}

/// Reviews `problem.previous`, which [`plan`] has computed for this problem.
pub fn review(problem: &Problem) -> Review {
    compare(problem).filter(|_| !problem.progress.is_cancelled()).unwrap_or_default()
}

fn compare(problem: &Problem) -> Option<Review> {
    let routes = problem.previous;
    let channels = &Channels::new(problem.graph);
    let options = &problem.options.used_by(routes.engine?).0;
    let measured = &Problem { options, ..*problem };
    let congestion = |routes: &Routes| {
        let counts = history::load_counts(&Problem { previous: routes, ..*measured }, channels, &routes.tables);
        Search::resume(measured, channels, routes.tables.clone(), &counts.loads).congestion()
    };
    let in_use = congestion(routes);
    problem.stop_if_cancelled().ok()?;
    let unrooted = &Problem { options: &options.used_by(Engine::Auto).0, ..*problem };
    if auto::least_congestion(unrooted, channels).is_some_and(|least| !Margin::Narrow.is_exceeded(in_use, least)) {
        return None;
    }
    let attempts = plan(&Problem { previous: &Routes { tree: routes.tree.clone(), ..Routes::default() }, ..*problem });
    let fresh = congestion(attempts.last()?.outcome.routes()?);
    let comparison = Comparison {
        busiest: in_use.busiest.round() as u64,
        fresh_busiest: fresh.busiest.round() as u64,
        squares_percent: (100.0 * in_use.overall / fresh.overall).round() as u64,
    };
    let margin = routes.review_margin().unwrap_or(Margin::Narrow);
    Margin::Narrow
        .is_exceeded(in_use, fresh)
        .then(|| Review { comparison: Some(comparison), fresh: margin.is_exceeded(in_use, fresh).then_some(attempts) })
}

impl Margin {
    fn is_exceeded(self, in_use: Congestion, fresh: Congestion) -> bool {
        let (on_busiest, on_squares) = match self {
            Self::Narrow => (1.1, 1.05),
            // The repair of one ISL can put all of its routes on one other ISL.
            Self::Wide => (2.0, 1.2),
        };
        in_use.busiest > on_busiest * fresh.busiest || in_use.overall > on_squares * fresh.overall
    }
}
