//! The one-line message of each event.

use std::fmt::Display;

use weft_api::event::{Cable, Event, EventKind};
use weft_mad::SmState;
use weft_sm::SmStatus;
use weft_text::{counted, first_of};

use super::incident::Change;

/// The most items that a message names from one list.
const MOST_NAMED: usize = 3;

/// The first few of `count` things.
pub fn some_of(items: impl IntoIterator<Item: Display>, count: usize) -> String {
    first_of(items, count, MOST_NAMED)
}

/// `HCA H1 is down`, or `2 HCAs are down: H1, H2`.
pub fn statement(noun: &str, items: &[impl Display], count: usize, predicate: &str) -> String {
    match items {
        [only] => format!("{}{} {only} is {predicate}", noun[..1].to_uppercase(), &noun[1..]),
        _ => format!("{} are {predicate}: {}", counted(count, noun), some_of(items, count)),
    }
}

/// `H1:1 <-> S0:2 runs at 1xHDR instead of 4xHDR`, for each of the first few cables.
pub fn of_rates(cables: &[Cable]) -> String {
    let rates = cables.iter().map(|cable| {
        let [rate, former] = [&cable.rate, &cable.former_rate].map(|rate| rate.as_deref().unwrap_or_default());
        format!("{cable} runs at {rate} instead of {former}")
    });
    some_of(rates, cables.len())
}

pub fn of_reload(changes: &[String]) -> String {
    let mut clauses = vec!["The configuration is reloaded".to_string()];
    clauses.extend((!changes.is_empty()).then(|| some_of(changes, changes.len())));
    clauses.join("; ")
}

pub fn of_forgotten(cables: Vec<Cable>) -> Event {
    Event::new(EventKind::Forgotten, statement("missing cable", &cables, cables.len(), "forgotten")).with_cables(cables)
}

pub fn of_sm_status(before: SmStatus, after: SmStatus) -> Option<Event> {
    let is_new_role = before.state != after.state;
    let master = after.master.filter(|_| is_new_role || before.master != after.master);
    let role = |state| match state {
        SmState::Master => "master",
        SmState::Standby => "a standby",
        SmState::Discovering => "discovering",
        _ => "not active",
    };
    if !is_new_role {
        return master
            .map(|guid| Event::new(EventKind::MasterChanged, format!("The master is on the port with GUID {guid}")));
    }
    let master = master.map(|guid| format!("; the master is on the port with GUID {guid}")).unwrap_or_default();
    let message = format!("This SM is {}, and was {}{master}", role(after.state), role(before.state));
    Some(Event::new(EventKind::RoleChanged, message))
}

pub fn of_incident(event: &Event, changes: &[Change], still_down: usize) -> String {
    let is_down = matches!(event.kind, EventKind::SwitchDown | EventKind::HostDown | EventKind::CableDown);
    let state = if is_down { "down" } else { "up" };
    let cables = some_of(&event.cables, event.cable_count);
    let hosts = format!("{} ({})", counted(event.host_count, "HCA"), some_of(&event.hosts, event.host_count));
    let mut clauses = Vec::new();
    if event.switch_count > 0 {
        let switches = statement("switch", &event.switches, event.switch_count, state);
        clauses.push(match &event.cables[0] {
            only if event.cable_count == 1 => format!("{switches}, on {only}"),
            first => format!("{switches}, with {} such as {first}", counted(event.cable_count, "cable")),
        });
        clauses.extend((event.host_count > 0).then(|| format!("{hosts} {}", if is_down { "cut off" } else { "up" })));
    } else if event.host_count == 1 {
        clauses.push(format!("{}, on {cables}", statement("HCA", &event.hosts, 1, state)));
    } else if event.host_count > 1 {
        let mut ports =
            Vec::from_iter(changes.iter().map(|change| weft_api::names::short_name(&change.link.ends[1].name.node)));
        ports.sort();
        ports.dedup();
        let hosts = statement("HCA", &event.hosts, event.host_count, state);
        clauses.push(format!("{hosts}, on {}", some_of(&ports, ports.len())));
    } else {
        clauses.push(statement("cable", &event.cables, event.cable_count, state));
    }
    clauses.extend(changes.iter().find_map(|change| change.cause.as_ref()).map(|cause| format!("left out: {cause}")));
    let rerouted = event.rerouted_host_count.filter(|&count| count > 0 || event.switch_count == 0);
    clauses.extend(rerouted.map(|count| format!("routes to {} had to move", counted(count, "HCA"))));
    let slower = Vec::from_iter(changes.iter().filter(|change| change.is_slower()).map(Change::cable));
    clauses.extend((!slower.is_empty()).then(|| of_rates(&slower)));
    clauses.extend((still_down > 0).then(|| format!("{} still down", counted(still_down, "cable"))));
    clauses.join("; ")
}
