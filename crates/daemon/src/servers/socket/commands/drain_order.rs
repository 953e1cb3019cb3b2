//! Gives the sweep an order about a port or switch, and waits until it is carried out.

use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel;
use weft_api::protocol::{Refusal, RefusalKind};
use weft_fabric::PortKey;
use weft_reports::naming::Names;
use weft_sm::drains::{DrainAction, DrainRefusal, DrainRequest, DrainStage};
use weft_subnet::excluded::NamedPort;
use weft_text::{listed, natural_key};

use crate::servers::socket::caller::Caller;
use crate::session::observer::Observer;

const HOSTS_NAMED: usize = 50;
/// How long an order waits for its file to be written.
const DISK_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an order is awaited, even if its client has gone. A command may have further orders to give.
const LONGEST_ORDER: Duration = Duration::from_secs(600);

pub(super) struct DrainOrder<'a> {
    pub caller: &'a Caller<'a>,
    pub names: &'a Names<'a>,
    pub port: PortKey,
    /// What messages call the port or switch.
    pub label: &'a str,
    pub is_forced: bool,
}

impl DrainOrder<'_> {
    /// Returns whether anything has changed.
    pub(super) fn carry_out(&self, action: DrainAction) -> Result<bool, Refusal> {
        let Self { caller, port, is_forced, .. } = *self;
        let (sender, stages) = channel::unbounded();
        let report = Arc::new(move |stage| sender.send(stage).is_ok());
        caller.view()?.observer.request_drain(DrainRequest { action, port, is_forced, report });
        let interrupted = "the SM gave up its role, or its sweep did not end, before that was done; see `weft drain`";
        loop {
            match stages.recv_timeout(LONGEST_ORDER).map_err(|_| RefusalKind::Unavailable.because(interrupted))? {
                DrainStage::Routing => caller.progress("Routing"),
                DrainStage::Writing { step, steps } => {
                    caller.progress(format!("Writing the tables: step {step} of {steps}"))
                }
                DrainStage::Done { has_changed } => return Ok(has_changed),
                DrainStage::Refused(refusal) => return Err(RefusalKind::Refused.because(self.explain(refusal))),
            }
        }
    }

    fn explain(&self, refusal: DrainRefusal) -> String {
        let label = self.label;
        match refusal {
            DrainRefusal::CutsOff(hosts) => format!("draining {label} would cut off {}", self.list(hosts)),
            DrainRefusal::Absent => format!("{label} is not on the fabric"),
            DrainRefusal::LosesPackets => {
                format!("packets would be lost while the routes move off {label}; `--force` accepts that")
            }
            DrainRefusal::Unroutable => {
                format!("no engine that is configured can route without {label}; the log says why")
            }
            DrainRefusal::OwnLink => format!("{label} leads to the SM's own port, which would be cut off"),
            DrainRefusal::OnlyPath => {
                format!("{label} is the only path to a switch, which the SM could no longer reach")
            }
            DrainRefusal::Disabled => format!("{label} is disabled; `weft port enable` enables and undrains it"),
        }
    }

    fn list(&self, hosts: Vec<NamedPort>) -> String {
        let name = |host: NamedPort| {
            let node = self.names.topology.find(host.key.guid).map_or(host.name.to_string(), |id| self.names.name(id));
            format!("{node}:{}", host.key.number)
        };
        let mut hosts = Vec::from_iter(hosts.into_iter().map(name));
        hosts.sort_by_cached_key(|host| natural_key(host));
        listed(&hosts, HOSTS_NAMED)
    }
}

/// Waits for the disk.
pub(super) fn warning_if_unstored(observer: &Observer) -> Option<String> {
    let path = observer.unwritten_drains(DISK_TIMEOUT)?;
    Some(format!("{} is not written yet, so a restart may undo this", path.display()))
}
