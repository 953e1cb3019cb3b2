//! The stages that read and write P_Key tables.

use tracing::{error, warn};
use weft_fabric::PortRef;
use weft_mad::{PKeyBlock, Status};
use weft_text::counted;

use super::{Outcome, Run, tables};
use crate::dispatch::Failure;
use crate::sweep::model::SubnetModel;
use crate::sweep::plan::PKeyFindings;
use crate::sweep::smp_client::SweepIo;
use crate::sweep::state::Task;
use crate::sweep_triggers::ReadDepth;

/// The most partitions that one line of the log names.
const MAX_LISTED: usize = 32;

impl<Io: SweepIo> Run<'_, Io> {
    pub(super) async fn plan_pkeys(&mut self) -> Outcome {
        let Run { io, state, programmer, configuration } = self;
        let pkeys = &mut programmer.plan.pkeys;
        for port in state.work.take(Task::PlanVPorts) {
            pkeys.note_changed_vports(state, port);
        }
        let mut unknown = pkeys.find_work(state, configuration, &state.tenants);
        unknown.retain(|at| state.is_managed(at.port));
        tables::read::<PKeyBlock>(*io, state, unknown, |state, port, failure| match failure {
            Failure::Refused(status) if may_refuse(state, port) => {
                let is_new = state.model.note_refusal::<PKeyBlock>(port);
                if is_new {
                    log_refusal(state, port, status);
                }
            }
            failure => tables::record_failure::<PKeyBlock>(state, port, failure),
        })
        .await;
        let findings = pkeys.update(state, state.grant_rules());
        log_findings(state, &findings);
        for &port in &findings.unread_vports {
            state.mark_vports_stale(port, ReadDepth::Ports);
        }
        self.follow_with_enforcement(findings.planned);
        Outcome::DONE
    }

    /// Gives the SA a snapshot in which running hosts already have the keys that they are about to get.
    pub(super) fn announce_pkeys(&mut self) -> Outcome {
        let grants = self.programmer.plan.pkeys.grants(self.state);
        if !grants.is_empty() {
            self.programmer.publish_with(self.io, self.state, grants);
        }
        Outcome::DONE
    }

    pub(super) async fn write_pkeys(&mut self) -> Outcome {
        let Run { io, state, programmer, .. } = self;
        let pkeys = &mut programmer.plan.pkeys.tables;
        // A switch port goes first, so that it lets a new key pass as soon as its host has it.
        let (of_end_ports, of_switch_ports) = pkeys.diff(state).into_iter().partition(|at| state.is_end_port(at.port));
        for blocks in [of_switch_ports, of_end_ports] {
            let written = tables::write(*io, state, blocks, |_, at| pkeys.wanted(at), may_refuse).await;
            for (port, status) in written.refusals {
                log_refusal(state, port, status);
            }
        }
        let done = pkeys.take_done(state);
        self.follow_with_enforcement(done);
        Outcome::DONE
    }

    /// Queues a PortInfo write for the switch ports that have their tables, and whose enforcement must change.
    fn follow_with_enforcement(&mut self, ports: Vec<PortRef>) {
        let Run { state, programmer, configuration, .. } = self;
        for port in ports {
            let present = (state.info(port).enforces_inbound(), state.info(port).enforces_outbound());
            let wanted = programmer.plan.pkeys.wanted_enforcement(state, &configuration.settings, port);
            if !state.is_end_port(port) && wanted.is_some_and(|wanted| wanted != present) {
                state.work[Task::ComparePortInfo].insert(port);
            }
        }
    }
}

/// A switch port that refuses its table and is not enforcing stays in use unenforced, so that its HCA is not lost.
fn may_refuse(model: &SubnetModel, port: PortRef) -> bool {
    !model.is_end_port(port) && !model.is_enforcing(port)
}

fn log_refusal(model: &SubnetModel, port: PortRef, status: Status) {
    let name = model.topology().name(port);
    error!(code = "0507", "{name} refuses its P_Key table with status {status}, and enforces no partitions");
}

fn log_findings(model: &SubnetModel, findings: &PKeyFindings) {
    let name = |port| model.topology().name(port);
    if let Some(port) = findings.unfiltered {
        warn!("Some switches cannot enforce partitions, such as that of {}", name(port));
    }
    let (unknown, holders) = &findings.unknown;
    if let Some(&example) = holders.first() {
        let mut losses =
            Vec::from_iter(unknown.iter().take(MAX_LISTED).map(|key| format!("P_Key {:#06x}", key.partition())));
        if unknown.len() > MAX_LISTED {
            losses.push(format!("{} more", unknown.len() - MAX_LISTED));
        }
        error!(
            target: "system",
            code = "8112",
            "Removing partitions that were found on the fabric: {}, from {} such as {}. The partitions in force do not include them",
            losses.join(", "),
            counted(holders.len(), "port"),
            name(example),
        );
    }
    if let Some(&(port, key)) = findings.overfull.first() {
        let count = findings.overfull.len();
        error!(
            code = "0512",
            "The P_Key table of {} has no room for {key}. Ports with that fault: {count}",
            name(port)
        );
    }
    if let Some(&port) = findings.unenforced.first() {
        let count = findings.unenforced.len();
        error!(
            code = "0507",
            "{} has no room for the P_Keys of the port behind it, and enforces none. Ports with that fault: {count}",
            name(port),
        );
    }
}
