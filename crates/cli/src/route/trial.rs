//! One engine's run on a fabric, with its time, verdict and quality.

use std::time::{Duration, Instant};

use weft_routing::quality::{Quality, measure};
use weft_routing::{Engine, Flaw, Problem, RoutingError, Traffic, route, verify};

pub(super) struct Trial {
    pub engine: Engine,
    /// The engine's time, without verification.
    pub time: Duration,
    /// `None` unless every packet arrives.
    pub quality: Option<Quality>,
    pub remarks: Vec<String>,
    verdict: Verdict,
}

enum Verdict {
    Sound,
    Flawed(Flaw),
    Refused(RoutingError),
}

impl Trial {
    pub(super) fn run(engine: Engine, problem: &Problem) -> Self {
        let start = Instant::now();
        let routes = route(engine, problem);
        let time = start.elapsed();
        match routes {
            Ok(routes) => {
                let flaw = verify(problem.graph, problem.destinations, &routes).err();
                let quality = flaw.as_ref().is_none_or(Flaw::is_credit_loop).then(|| measure(problem, &routes.tables));
                Self {
                    engine,
                    time,
                    quality,
                    remarks: [routes.remarks, routes.warnings].concat(),
                    verdict: flaw.map_or(Verdict::Sound, Verdict::Flawed),
                }
            }
            Err(error) => Self { engine, time, quality: None, remarks: Vec::new(), verdict: Verdict::Refused(error) },
        }
    }

    pub(super) fn delivers(&self) -> bool {
        self.quality.is_some()
    }

    /// Scripts rely on these words.
    pub(super) fn verdict(&self) -> &'static str {
        match self.verdict {
            Verdict::Sound => "sound",
            Verdict::Flawed(Flaw::CreditLoop { traffic: Traffic::Hcas, .. }) => "credit-loop",
            Verdict::Flawed(Flaw::CreditLoop { traffic: Traffic::Switches, .. }) => "switch-credit-loop",
            Verdict::Flawed(Flaw::CreditLoop { traffic: Traffic::Multicast, .. }) => "multicast-credit-loop",
            Verdict::Flawed(_) => "broken",
            Verdict::Refused(_) => "refused",
        }
    }

    /// Why the verdict is not "sound".
    pub(super) fn reason(&self) -> Option<String> {
        match &self.verdict {
            Verdict::Sound => None,
            Verdict::Flawed(flaw) => Some(flaw.to_string()),
            Verdict::Refused(error) => Some(error.to_string()),
        }
    }
}
