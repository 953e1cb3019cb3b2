//! `status`: what this SM is doing and why, in any role.

use weft_api::commands::status::{
    FindingCounts, PhaseEntry, ReplicaEntry, Role, RoutingEntry, SmEntry, StatusReport, SweepEntry,
};
use weft_api::finding::Severity;
use weft_api::names::GuidText;
use weft_election::Implementation;
use weft_mad::Moment;
use weft_sm::replica::ReplicaStatus;
use weft_sm::{OtherSm, RoutingVerdict, SmPort, SweepDepth, SweepRecord};
use weft_text::natural_key;

use crate::naming::Names;
use crate::status::{StatusInputs, name_of};

pub fn status_report(inputs: &StatusInputs) -> StatusReport {
    let daemon = &inputs.daemon;
    let overview = inputs.overview();
    let names = inputs.names();
    let names = names.as_ref();
    let own_port = overview.and_then(|it| it.own_port);
    let others = overview.iter().flat_map(|it| &it.others).map(|other| sm_entry(other, names));
    let mut other_managers: Vec<SmEntry> = others.collect();
    other_managers.sort_by_cached_key(|it| (it.role != Role::Master, natural_key(&it.port.node)));
    let unseen = || match daemon.absence {
        Some(_) => format!("Waiting for the port with GUID {} to return", daemon.port_guid),
        None => "The SM is stuck".into(),
    };
    let current_sweep = overview.and_then(|it| {
        let phase = Some(it.sweeps.phase.name().into());
        Some(SweepEntry { phase, ..sweep_entry(it.sweeps.current.as_ref()?, it.now) })
    });
    StatusReport {
        release: env!("CARGO_PKG_VERSION").into(),
        device: daemon.device.clone(),
        port_guid: GuidText(daemon.port_guid),
        port: own_port.map(|port| name_of(&port, names)),
        lid: own_port.as_ref().and_then(lid_of),
        role: inputs.role(),
        reason: overview.map_or_else(unseen, |it| it.reason.clone()),
        role_age_seconds: overview.map(|it| (it.now - it.since).as_secs_f64()),
        priority: daemon.configuration.settings.sm_priority.0,
        standing_aside: overview.is_some_and(|it| it.is_aside),
        replica: overview.and_then(|it| it.replica).map(replica_entry),
        replica_problem: overview.and_then(|it| it.replica_fault.clone()),
        other_managers,
        routing: overview.and_then(|it| it.routing.clone()).map(routing_entry),
        current_sweep,
        last_sweep: overview.and_then(|it| Some(sweep_entry(it.sweeps.last()?, it.now))),
        last_heavy_sweep: overview
            .and_then(|it| Some(sweep_entry(&it.sweeps.ended.get(&SweepDepth::Heavy)?.last, it.now))),
        outstanding_mads: overview.map(|it| it.outstanding),
        degraded: inputs.degradations(names),
        findings: inputs.findings.as_ref().map(|findings| {
            let critical = findings.iter().filter(|finding| finding.severity == Severity::Critical).count();
            FindingCounts { critical, warning: findings.len() - critical }
        }),
    }
}

pub fn sm_entry(OtherSm { port, state, priority, status, replica }: &OtherSm, names: Option<&Names<'_>>) -> SmEntry {
    SmEntry {
        port: name_of(port, names),
        port_guid: GuidText(port.guid),
        lid: lid_of(port),
        role: Role::of(*state),
        priority: priority.map(|priority| priority.0),
        is_weftsm: status.implementation == Some(Implementation::Weftsm),
        answering: state.is_some() && status.is_responsive,
        allowed: status.is_allowed,
        standing_aside: status.is_aside,
        replica: replica.map(replica_entry),
    }
}

fn replica_entry(ReplicaStatus { lag, is_in_step, is_warm }: ReplicaStatus) -> ReplicaEntry {
    ReplicaEntry { lag_seconds: lag.as_secs_f64(), in_step: is_in_step, warm: is_warm }
}

fn routing_entry(RoutingVerdict { engine, reason, remarks, .. }: RoutingVerdict) -> RoutingEntry {
    RoutingEntry { engine: engine.map(|engine| engine.to_string()), reason: reason.into(), remarks }
}

pub fn sweep_entry(sweep: &SweepRecord, now: Moment) -> SweepEntry {
    let phases =
        sweep.phases.iter().map(|(phase, time)| PhaseEntry { phase: phase.name().into(), seconds: time.as_secs_f64() });
    SweepEntry {
        kind: sweep.depth.name().into(),
        cause: sweep.cause.into(),
        age_seconds: (now - sweep.began).as_secs_f64(),
        duration_seconds: sweep.duration().as_secs_f64(),
        passes: sweep.passes,
        phase: None,
        phases: phases.collect(),
    }
}

fn lid_of(port: &SmPort) -> Option<u16> {
    port.lid.is_unicast().then_some(port.lid.0)
}
