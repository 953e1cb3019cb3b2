//! `status`, with OpenSM's labels. The lines for which weftsm has no counterpart are left out.

use std::io::{self, Write};

use weft_mad::{SmInfo, SmState};
use weft_reports::status::SmObservation;

use crate::program_name::VERSION_AS_OPENSM;
use crate::view::View;

pub(super) fn write(out: &mut impl Write, view: &View) -> io::Result<()> {
    let settings = &view.state.configuration.settings;
    let subnet = view.observer.snapshot();
    let observation = view.observer.observe();
    let engine = subnet.as_ref().and_then(|subnet| subnet.routes.engine);
    for (label, value) in [
        ("OpenSM Version", VERSION_AS_OPENSM.to_owned()),
        ("SM State", state(observation.as_ref().map(|it| it.own.state())).into()),
        ("SM Priority", settings.sm_priority.to_string()),
        ("SA State", if subnet.is_some() { "Ready" } else { "Init" }.into()),
        ("Routing Engine", engine.map_or("none".into(), |engine| engine.to_string())),
        ("Loaded event plugins", "<none>".into()),
    ] {
        writeln!(out, "   {label:20} : {value}")?;
    }
    let Some(SmObservation { own, peers, overview, received, sa_statistics: sa }) = observation else {
        return writeln!(out, "\n   The port with GUID {} is away, or the SM is stuck\n", view.state.port_guid);
    };
    let outstanding = overview.outstanding;
    let management = overview.statistics;
    let dropped = sa.repeats + sa.stale + sa.overflowed;
    let counters = [
        ("QP0 MADs outstanding", outstanding as u64),
        ("QP0 MADs rcvd", received),
        ("QP0 MADs sent", management.sent),
        ("QP0 unknown MADs rcvd", management.malformed + management.unexpected),
        ("SA MADs rcvd", sa.answered + sa.ignored + dropped),
        ("SA MADs sent", sa.answered),
        ("SA unknown MADs rcvd", sa.ignored),
        ("SA MADs ignored", dropped),
    ];
    write_section(out, "MAD stats", &counters)?;
    let interval = settings.sweep_interval.unwrap_or_default().as_secs();
    let flags = [("Sweeping enabled", view.state.is_sweeping.into()), ("Sweep interval (seconds)", interval)];
    write_section(out, "Subnet flags", &flags)?;

    write_section(out, "Known SMs", &[])?;
    writeln!(out, "   Port GUID       SM State    Priority\n   ---------       --------    --------")?;
    let row = |it: &SmInfo| format!("   {:#x} {} {}", it.guid().0, state(Some(it.state())), it.priority());
    writeln!(out, "{}        SELF", row(&own))?;
    peers.iter().try_for_each(|peer| writeln!(out, "{}", row(peer)))?;
    writeln!(out)
}

fn write_section(out: &mut impl Write, title: &str, numbers: &[(&str, u64)]) -> io::Result<()> {
    writeln!(out, "\n   {title}\n   {}", "-".repeat(title.len()))?;
    numbers.iter().try_for_each(|(label, number)| writeln!(out, "   {label:30} : {number}"))
}

fn state(state: Option<SmState>) -> &'static str {
    match state {
        Some(SmState::Discovering) => "Discovering",
        Some(SmState::Standby) => "Standby    ",
        Some(SmState::NotActive) => "Not Active ",
        Some(SmState::Master) => "Master     ",
        Some(SmState::Other(_)) | None => "UNKNOWN    ",
    }
}
