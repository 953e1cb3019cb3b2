//! Tells the log which engine is used and why, whenever that changes.

use tracing::{error, info, warn};
use weft_routing::{Attempt, Engine, Flaw, Outcome};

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
    pub fn update(&mut self, named: &[Engine], attempts: &[Attempt]) {
        let said = std::mem::take(&mut self.0);
        // A topic is said once for as long as it lasts, whatever the detail.
        let mut say = |gravity, topic: String, detail: &str| {
            match gravity {
                _ if said.contains(&topic) || self.0.contains(&topic) => {}
                Gravity::Note => info!("{topic}{detail}"),
                Gravity::Warning => warn!("{topic}{detail}"),
                Gravity::AutoFailed => error!(code = "8109", "{topic}{detail}"),
                Gravity::NoRoutes => error!(code = "8106", "{topic}{detail}"),
            }
            self.0.push(topic);
        };
        for (earlier, Attempt { engine, outcome }) in attempts.iter().enumerate() {
            if let Some(routes) = outcome.routes() {
                let reason = match (earlier, named) {
                    (0, []) => "the default, since no engine is configured",
                    (0, _) => "as configured",
                    _ => "the engines before it failed",
                };
                say(Gravity::Note, format!("Routing with {engine}: {reason}"), "");
                routes.remarks.iter().for_each(|line| say(Gravity::Note, line.clone(), ""));
                routes.warnings.iter().for_each(|line| say(Gravity::Warning, line.clone(), ""));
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
                    say(
                        Gravity::Warning,
                        format!("The routes of {engine} {risk}"),
                        &format!(": {flaw}. Those of auto cannot"),
                    );
                }
                Outcome::Refused(error) => {
                    say(Gravity::Warning, format!("{engine} cannot route this fabric: {error}"), "")
                }
                Outcome::Rejected(flaw) if *engine == Engine::Auto => {
                    let topic = "The routes of auto failed the verifier, so plain Up/Down takes over";
                    say(Gravity::AutoFailed, topic.into(), &format!(": {flaw}"));
                }
                Outcome::Rejected(flaw) => {
                    say(Gravity::Warning, format!("The tables of {engine} are not written: {flaw}"), "")
                }
            }
        }
        if attempts.last().is_none_or(|attempt| attempt.outcome.routes().is_none()) {
            say(Gravity::NoRoutes, "No engine can route the fabric, so the switches keep their tables".into(), "");
        }
    }
}
