//! The metrics of the subnet manager and its administrator.

use weft_api::commands::status::{ManagerEntry, Role};
use weft_api::degradation::DegradationKind;
use weft_api::exposition::Exposition;
use weft_mad::{NodeType, PortState};
use weft_sm::{Depth, Phase, SweepRecord};

use crate::status::Figures;
use crate::status::report::manager_entry;

pub fn of_role(figures: &Figures, out: &mut Exposition) {
    let (view, overview, names) = (&figures.view, figures.overview(), figures.names());
    out.gauge("info", "Always 1. The labels name the release and the port")
        .add(&[("release", &env!("CARGO_PKG_VERSION")), ("port_guid", &view.port_guid)], true);
    out.gauge("role", "1 for the role that this manager has")
        .add_each("role", Role::ALL.map(|role| (role, role == figures.role())));
    out.gauge("role_age_seconds", "How long it has had that role").add(&[], overview.map(|it| it.now - it.since));
    out.gauge("priority", "Its priority").add(&[], u64::from(view.configuration.settings.sm_priority.0));
    out.gauge("standing_aside", "1 while it ranks last after weft handover").add(&[], overview.map(|it| it.is_aside));

    let degradations = figures.degradations(names.as_ref());
    let count = |kind| degradations.iter().filter(|it| it.kind == kind).count();
    out.gauge("degraded", "How many things of each kind weft status lists as degraded")
        .add_each("kind", DegradationKind::ALL.iter().map(|&kind| (kind, count(kind))));
    out.counter("reloads_total", "Reloads of the files")
        .add_each("outcome", [("applied", view.reloads.applied), ("refused", view.reloads.refused)]);

    let others = out.gauge("other_manager_up", "For each other manager, 1 if it answers");
    for it in overview.iter().flat_map(|it| &it.others).map(|other| manager_entry(other, names.as_ref())) {
        others.add(&[("node", &it.port.node), ("port_guid", &it.port_guid), ("role", &it.role)], it.answering);
    }
}

pub fn of_subnet(figures: &Figures, out: &mut Exposition) {
    let topology = figures.subnet.as_ref().map(|subnet| &subnet.topology);
    let count = |kind| topology.map(|it| it.nodes().filter(|(_, node)| node.info.node_type() == kind).count());
    let kinds = [("switch", NodeType::Switch), ("adapter", NodeType::ChannelAdapter), ("router", NodeType::Router)];
    out.gauge("nodes", "The nodes of the subnet").add_each("kind", kinds.map(|(name, kind)| (name, count(kind))));

    let count = |wants_active| {
        let topology = topology?;
        let links = topology.nodes().flat_map(|(id, _)| topology.links_of(id)).filter(|(near, far)| near < far);
        let is_active = |port| topology.port(port).info.state() == PortState::Active;
        Some(links.filter(|&(near, far)| (is_active(near) && is_active(far)) == wants_active).count())
    };
    out.gauge("links", "The cables of the subnet")
        .add_each("state", [("active", count(true)), ("not_active", count(false))]);

    let engine = figures.overview().and_then(|it| it.routing.as_ref()?.engine);
    out.gauge("routing_engine_info", "1 for the engine that made the routes")
        .add_each("engine", engine.map(|engine| (engine, true)));
}

pub fn of_sweeps(figures: &Figures, out: &mut Exposition) {
    let overview = figures.overview();
    let tallies = Depth::ALL.map(|depth| (depth.name(), overview.and_then(|it| it.sweeps.ended.get(&depth))));
    out.counter("sweeps_total", "Sweeps that have ended")
        .add_each("kind", tallies.map(|(kind, tally)| (kind, overview.map(|_| tally.map_or(0, |it| it.count)))));
    out.gauge("last_sweep_duration_seconds", "How long the last sweep of each kind took")
        .add_each("kind", tallies.map(|(kind, tally)| (kind, tally.map(|it| it.last.duration()))));
    let ages = tallies.map(|(kind, tally)| (kind, overview.zip(tally).map(|(it, tally)| it.now - tally.last.began)));
    out.gauge("last_sweep_age_seconds", "How long ago the last sweep of each kind began").add_each("kind", ages);
    out.gauge("current_sweep_age_seconds", "How long ago the sweep that is under way began, or 0")
        .add(&[], overview.map(|it| it.sweeps.current.as_ref().map(SweepRecord::duration).unwrap_or_default()));
    let spent = |phase| overview.map(|it| it.sweeps.phase_totals.get(&phase).copied().unwrap_or_default());
    out.counter("sweep_phase_seconds_total", "The time that sweeps have spent in each phase")
        .add_each("phase", Phase::ALL.map(|phase| (phase.name(), spent(phase))));
}

pub fn of_traffic(figures: &Figures, out: &mut Exposition) {
    let (seen, smps) = (figures.seen.as_ref(), figures.overview().map(|it| it.statistics));
    out.gauge("outstanding_mads", "SMPs that wait for an answer").add(&[], seen.map(|it| it.overview.outstanding));
    out.counter("smps_sent_total", "SMPs sent").add(&[], smps.map(|it| it.sent));
    out.counter("smps_received_total", "SMPs received").add(&[], seen.map(|it| it.received));
    let dropped = smps
        .into_iter()
        .flat_map(|it| [("malformed", it.malformed), ("unexpected", it.unexpected), ("send_failed", it.send_failures)]);
    out.counter("smps_dropped_total", "SMPs that were of no use, or that the kernel would not send")
        .add_each("cause", dropped);
    out.counter("traps_total", "Traps received").add(&[], smps.map(|it| it.traps));
    let outcomes = seen.map(|it| it.administration).into_iter().flat_map(|it| {
        let under_load = [("stale", it.stale), ("overflowed", it.overflowed)];
        [("answered", it.answered), ("repeated", it.repeats), ("invalid", it.ignored)].into_iter().chain(under_load)
    });
    out.counter("sa_requests_total", "SA requests, by what became of them").add_each("outcome", outcomes);
}
