//! The metrics of the SM and the SA.

use weft_api::commands::status::Role;
use weft_api::degradation::DegradationKind;
use weft_api::exposition::Exposition;
use weft_api::finding::{FindingKind, Severity};
use weft_mad::{NodeType, PortState, SmState};
use weft_sm::{Phase, SweepDepth, SweepRecord};

use crate::status::report::sm_entry;
use crate::status::{StatusInputs, name_of};

pub(super) fn of_role(inputs: &StatusInputs, out: &mut Exposition) {
    let daemon = &inputs.daemon;
    let overview = inputs.overview();
    let names = inputs.names();
    out.gauge("info", &["release", "port_guid"], "Always 1. The labels name the release and the local port")
        .add(&[&env!("CARGO_PKG_VERSION"), &daemon.port_guid], true);
    out.gauge("role", &["role"], "1 for this SM's role, and 0 for the other roles")
        .add_each(Role::ALL.map(|role| (role, role == inputs.role())));
    out.gauge("role_age_seconds", &[], "How long this SM has had its role")
        .add(&[], overview.map(|it| it.now - it.since));
    out.gauge("priority", &[], "This SM's priority").add(&[], u64::from(daemon.configuration.settings.sm_priority.0));
    out.gauge("standing_aside", &[], "1 while this SM ranks last after weft handover")
        .add(&[], overview.map(|it| it.is_aside));

    let degradations = inputs.degradations(names.as_ref());
    let count = |kind| degradations.iter().filter(|it| it.kind == kind).count();
    out.gauge("degraded", &["kind"], "How many conditions of each kind weft status lists as degraded")
        .add_each(DegradationKind::ALL.iter().map(|&kind| (kind, count(kind))));
    out.counter("reloads_total", &["outcome"], "Reloads of the files: applied or refused")
        .add_each([("applied", daemon.reloads.applied), ("refused", daemon.reloads.refused)]);

    let others = out.gauge("other_manager_up", &["node", "port_guid", "role"], "For each other SM, 1 if it answers");
    for it in overview.iter().flat_map(|it| &it.others).map(|other| sm_entry(other, names.as_ref())) {
        others.add(&[&it.port.node, &it.port_guid, &it.role], it.answering);
    }
}

pub(super) fn of_replicas(inputs: &StatusInputs, out: &mut Exposition) {
    let names = inputs.names();
    let mut standbys = Vec::new();
    if let Some(overview) = inputs.overview() {
        let others = overview.others.iter().filter(|other| other.state == Some(SmState::Standby));
        match overview.state {
            SmState::Master => standbys.extend(others.map(|other| (other.port, other.replica))),
            SmState::Standby => standbys.extend(overview.own_port.map(|port| (port, overview.replica))),
            _ => {}
        }
    }
    let labels = &["node", "port_guid"];
    let help = "How far a standby's replica lags. A master reports each of its standbys, and a standby itself";
    let lags = out.gauge("standby_lag_seconds", labels, help);
    for (port, replica) in &standbys {
        lags.add(&[&name_of(port, names.as_ref()).node, &port.guid], replica.map(|it| it.lag));
    }
    let warm = out.gauge("standby_warm", labels, "1 if a takeover by this standby would start from its replica");
    for (port, replica) in &standbys {
        warm.add(&[&name_of(port, names.as_ref()).node, &port.guid], replica.is_some_and(|it| it.is_warm));
    }
}

pub(super) fn of_subnet(inputs: &StatusInputs, out: &mut Exposition) {
    let topology = inputs.subnet.as_ref().map(|subnet| &subnet.topology);
    let count = |kind| topology.map(|it| it.nodes().filter(|(_, node)| node.info.node_type() == kind).count());
    let kinds = [("switch", NodeType::Switch), ("adapter", NodeType::ChannelAdapter), ("router", NodeType::Router)];
    out.gauge("nodes", &["kind"], "The nodes of the subnet: switch, adapter or router")
        .add_each(kinds.map(|(name, kind)| (name, count(kind))));

    let count = |wants_active| {
        let topology = topology?;
        let links = topology.nodes().flat_map(|(id, _)| topology.links_of(id)).filter(|(near, far)| near < far);
        let is_active = |port| topology.port(port).info.state() == PortState::Active;
        Some(links.filter(|&(near, far)| (is_active(near) && is_active(far)) == wants_active).count())
    };
    out.gauge(
        "links",
        &["state"],
        "The links of the subnet: active or not_active. Links that are down or left out do not count",
    )
    .add_each([("active", count(true)), ("not_active", count(false))]);

    out.gauge("unmanaged_ports", &[], "End ports that no SMP reaches: those of silent nodes, and those behind them")
        .add(&[], inputs.subnet.as_ref().map(|subnet| subnet.unmanaged.len()));

    let engine = inputs.overview().and_then(|it| it.routing.as_ref()?.engine);
    out.gauge("routing_engine_info", &["engine"], "1 for the engine that made the routes")
        .add_each(engine.map(|engine| (engine, true)));
}

pub(super) fn of_findings(inputs: &StatusInputs, out: &mut Exposition) {
    let metric = out.gauge("findings", &["kind", "severity"], "How many findings of each kind weft check has");
    let Some(findings) = &inputs.findings else { return };
    for (kind, severity) in FindingKind::of_daemon().flat_map(|it| [(it, Severity::Warning), (it, Severity::Critical)])
    {
        metric
            .add(&[&kind, &severity], findings.iter().filter(|it| (it.kind, it.severity) == (kind, severity)).count());
    }
}

pub(super) fn of_sweeps(inputs: &StatusInputs, out: &mut Exposition) {
    let overview = inputs.overview();
    let totals = SweepDepth::ALL.map(|depth| (depth.name(), overview.and_then(|it| it.sweeps.ended.get(&depth))));
    out.counter("sweeps_total", &["kind"], "Sweeps that have ended: targeted, light or heavy")
        .add_each(totals.map(|(kind, total)| (kind, overview.map(|_| total.map_or(0, |it| it.count)))));
    out.gauge("last_sweep_duration_seconds", &["kind"], "How long the last sweep of each kind took")
        .add_each(totals.map(|(kind, total)| (kind, total.map(|it| it.last.duration()))));
    let ages = totals.map(|(kind, total)| (kind, overview.zip(total).map(|(it, total)| it.now - total.last.began)));
    out.gauge("last_sweep_age_seconds", &["kind"], "How long ago the last sweep of each kind began").add_each(ages);
    out.gauge("current_sweep_age_seconds", &[], "How long ago the sweep that is under way began, or 0")
        .add(&[], overview.map(|it| it.sweeps.current.as_ref().map(SweepRecord::duration).unwrap_or_default()));
    let spent = |phase| overview.map(|it| it.sweeps.phase_totals.get(&phase).copied().unwrap_or_default());
    out.counter("sweep_phase_seconds_total", &["phase"], "The time that sweeps have spent in each phase")
        .add_each(Phase::ALL.map(|phase| (phase.name(), spent(phase))));
}

pub(super) fn of_traffic(inputs: &StatusInputs, out: &mut Exposition) {
    let sm = inputs.sm.as_ref();
    let smps = inputs.overview().map(|it| it.statistics);
    out.gauge("outstanding_mads", &[], "SMPs that wait for an answer").add(&[], sm.map(|it| it.overview.outstanding));
    out.counter("smps_sent_total", &[], "SMPs sent, including resends and responses").add(&[], smps.map(|it| it.sent));
    out.counter("smps_received_total", &[], "SMPs received").add(&[], sm.map(|it| it.received));
    let dropped = smps
        .into_iter()
        .flat_map(|it| [("malformed", it.malformed), ("unexpected", it.unexpected), ("send_failed", it.send_failures)]);
    out.counter("smps_dropped_total", &["cause"], "SMPs dropped: malformed, unexpected, or send_failed in the kernel")
        .add_each(dropped);
    out.counter("traps_total", &[], "Traps received").add(&[], smps.map(|it| it.traps));
    let outcomes = sm.map(|it| it.sa_statistics).into_iter().flat_map(|it| {
        let under_load = [("stale", it.stale), ("overflowed", it.overflowed)];
        [("answered", it.answered), ("repeated", it.repeats), ("invalid", it.ignored)].into_iter().chain(under_load)
    });
    out.counter(
        "sa_requests_total",
        &["outcome"],
        "SA requests: answered, or dropped as repeated, invalid, stale or overflowed",
    )
    .add_each(outcomes);
}
