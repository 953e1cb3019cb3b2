//! Says which engine is used and why. The log is told whenever that changes.

use tracing::{error, info, warn};
use weft_routing::{Attempt, Engine, Flaw, Outcome};

use crate::RoutingVerdict;

/// What has been said of the last routing.
#[derive(Debug, Default)]
pub struct Explanation(Vec<String>);

#[derive(Clone, Copy)]
enum Gravity {
    Note,
    Warning,
    AutoFailed,
    NoRoutes,
}

impl Explanation {
    /// `named` are the engines that are configured.
    pub fn update(&mut self, named: &[Engine], attempts: &[Attempt]) -> RoutingVerdict {
        let said = std::mem::take(&mut self.0);
        // A topic is said once for as long as it lasts, whatever the detail.
        judge(named, attempts, |gravity, topic, line| {
            match gravity {
                _ if said.contains(&topic) || self.0.contains(&topic) => {}
                Gravity::Note => info!("{line}"),
                Gravity::Warning => warn!("{line}"),
                Gravity::AutoFailed => error!(code = "8109", "{line}"),
                Gravity::NoRoutes => error!(code = "8106", "{line}"),
            }
            self.0.push(topic);
        })
    }
}

/// Without a word in the log.
pub fn verdict_of(named: &[Engine], attempts: &[Attempt]) -> RoutingVerdict {
    judge(named, attempts, |_, _, _| {})
}

/// `tell` gets each line, and the topic that it begins with.
fn judge(named: &[Engine], attempts: &[Attempt], mut tell: impl FnMut(Gravity, String, &str)) -> RoutingVerdict {
    let mut verdict = RoutingVerdict::default();
    let mut say = |gravity, topic: String, detail: &str| {
        let line = format!("{topic}{detail}");
        tell(gravity, topic, &line);
        line
    };
    for (earlier, Attempt { engine, outcome }) in attempts.iter().enumerate() {
        if let Some(routes) = outcome.routes() {
            let reason = match (earlier, named) {
                (0, []) => "the default, since no engine is configured",
                (0, _) => "as configured",
                _ => "the engines before it failed",
            };
            say(Gravity::Note, format!("Routing with {engine}: {reason}"), "");
            (verdict.engine, verdict.reason) = (Some(*engine), reason);
            verdict.remarks.extend(routes.remarks.iter().map(|line| say(Gravity::Note, line.clone(), "")));
            verdict.remarks.extend(routes.warnings.iter().map(|line| say(Gravity::Warning, line.clone(), "")));
        }
        match outcome {
            Outcome::Sound(_) => {}
            Outcome::Obeyed(_, flaw) => {
                let is_between_hosts =
                    matches!(flaw, Flaw::CreditLoop { traffic: weft_routing::Traffic::Adapters, .. });
                let risk = if is_between_hosts {
                    "can deadlock"
                } else {
                    "can deadlock, though not by the hosts' unicast alone"
                };
                verdict.credit_loop = Some(say(
                    Gravity::Warning,
                    format!("The routes of {engine} {risk}"),
                    &format!(": {flaw}. Those of auto cannot"),
                ));
            }
            Outcome::Refused(error) => {
                verdict.failures.push(say(Gravity::Warning, format!("{engine} cannot route this fabric: {error}"), ""));
            }
            Outcome::Rejected(flaw) if *engine == Engine::Auto => {
                let topic = "The routes of auto failed the verifier, so plain Up/Down takes over";
                verdict.failures.push(say(Gravity::AutoFailed, topic.into(), &format!(": {flaw}")));
            }
            Outcome::Rejected(flaw) => {
                let topic = format!("The tables of {engine} are not written: {flaw}");
                verdict.failures.push(say(Gravity::Warning, topic, ""));
            }
        }
    }
    if attempts.last().is_none_or(|attempt| attempt.outcome.routes().is_none()) {
        verdict.reason = "No engine can route the fabric, so the switches keep their tables";
        say(Gravity::NoRoutes, verdict.reason.into(), "");
    }
    verdict
}
