//! Explains which routing engine is used and why, and logs the explanation whenever it changes.

use tracing::{error, info, warn};
use weft_routing::{Attempt, Engine, Flaw, Outcome};

use crate::RoutingVerdict;

/// The topics that were logged for the last routing.
#[derive(Debug, Default)]
pub(crate) struct VerdictLog(Vec<String>);

#[derive(Clone, Copy)]
enum Severity {
    Note,
    Warning,
    AutoFailed,
    NoRoutes,
}

impl VerdictLog {
    /// `configured` lists the engines that are configured.
    pub(crate) fn update(&mut self, configured: &[Engine], attempts: &[Attempt]) -> RoutingVerdict {
        let logged = std::mem::take(&mut self.0);
        // A topic is logged once for as long as it lasts, even if its detail changes.
        build_verdict(configured, attempts, |severity, topic, line| {
            match severity {
                _ if logged.contains(&topic) || self.0.contains(&topic) => {}
                Severity::Note => info!("{line}"),
                Severity::Warning => warn!("{line}"),
                Severity::AutoFailed => error!(code = "8109", "{line}"),
                Severity::NoRoutes => error!(code = "8106", "{line}"),
            }
            self.0.push(topic);
        })
    }
}

impl RoutingVerdict {
    /// The verdict on attempts that were made outside a sweep. Logs nothing.
    pub fn of(attempts: &[Attempt]) -> Self {
        build_verdict(&[], attempts, |_, _, _| {})
    }
}

/// Calls `on_line` for each line with its severity, its topic (the start of the line) and the whole line.
fn build_verdict(
    configured: &[Engine],
    attempts: &[Attempt],
    mut on_line: impl FnMut(Severity, String, &str),
) -> RoutingVerdict {
    let mut verdict = RoutingVerdict::default();
    let mut add_line = |severity, topic: String, detail: &str| {
        let line = format!("{topic}{detail}");
        on_line(severity, topic, &line);
        line
    };
    for (earlier, Attempt { engine, outcome }) in attempts.iter().enumerate() {
        if let Some(routes) = outcome.routes() {
            let reason = match (earlier, configured) {
                (0, []) => "the default, since no engine is configured",
                (0, _) => "as configured",
                _ => "the engines before it failed",
            };
            add_line(Severity::Note, format!("Routing with {engine}: {reason}"), "");
            verdict.engine = Some(*engine);
            verdict.reason = reason;
            for remark in &routes.remarks {
                verdict.remarks.push(add_line(Severity::Note, remark.clone(), ""));
            }
            for warning in &routes.warnings {
                verdict.remarks.push(add_line(Severity::Warning, warning.clone(), ""));
            }
        }
        match outcome {
            Outcome::Verified(_) => {}
            Outcome::AcceptedWithLoop(_, flaw) => {
                let is_between_hcas = matches!(flaw, Flaw::CreditLoop { traffic: weft_routing::Traffic::Hcas, .. });
                let risk = if is_between_hcas {
                    "can deadlock"
                } else {
                    "can deadlock, though not by the hosts' unicast alone"
                };
                verdict.credit_loop = Some(add_line(
                    Severity::Warning,
                    format!("The routes of {engine} {risk}"),
                    &format!(": {flaw}. Those of auto cannot"),
                ));
            }
            Outcome::Refused(error) => {
                verdict.failures.push(add_line(
                    Severity::Warning,
                    format!("{engine} cannot route this fabric: {error}"),
                    "",
                ));
            }
            Outcome::Rejected(flaw) if *engine == Engine::Auto => {
                let topic = "The routes of auto failed the verifier, so plain Up/Down takes over";
                verdict.failures.push(add_line(Severity::AutoFailed, topic.into(), &format!(": {flaw}")));
            }
            Outcome::Rejected(flaw) => {
                let topic = format!("The tables of {engine} are not written: {flaw}");
                verdict.failures.push(add_line(Severity::Warning, topic, ""));
            }
        }
    }
    if attempts.last().is_none_or(|attempt| attempt.outcome.routes().is_none()) {
        verdict.reason = "No engine can route the fabric, so the switches keep their tables";
        add_line(Severity::NoRoutes, verdict.reason.into(), "");
    }
    verdict
}
