//! `weft plan`.

use weft_api::commands::plan::{
    FabricPlan, FieldPlan, PKeyPlan, PacketLoss, PlanRequest, PlanResult, PortPlan, ReroutePlanRequest, RouteEffect,
    RoutePlan,
};
use weft_api::names::PortName;
use weft_text::{counted, escape, listed};

use super::Failure;
use super::connection::DaemonOptions;
use super::table::Table;

/// The most ports that are named for one change. The JSON lists them all.
const MOST_NAMED: usize = 4;

/// Show which settings, ports, P_Keys and routes a reload would change
///
/// The daemon reads its files as it would for a reload, and writes nothing. The exit status is 1 if it would refuse
/// them.
#[derive(clap::Args)]
pub(crate) struct PlanArguments {
    /// Show instead what `weft sweep reroute` would change
    #[arg(long)]
    reroute: bool,
    #[command(flatten)]
    connection: DaemonOptions,
}

pub(crate) fn run(PlanArguments { reroute, connection }: &PlanArguments) -> Result<(), Failure> {
    if *reroute {
        return connection.show(&connection.ask(&ReroutePlanRequest {})?, reroute_text);
    }
    connection.show(&connection.ask(&PlanRequest {})?, text)
}

fn reroute_text(routes: &RoutePlan) -> String {
    let needs_force = routes.effect.as_ref().is_some_and(|it| matches!(it.packet_loss, PacketLoss::Expected));
    let flag = if needs_force { " --force" } else { "" };
    let summary = match routes.changed_entries {
        0 => "A reroute would change no LFT.".into(),
        _ => format!("Nothing has been written. `weft sweep reroute{flag}` applies this."),
    };
    format!("{}{summary}\n", section("Routes", of_routes(routes)))
}

fn text(PlanResult { changes, notices, differences, fabric }: &PlanResult) -> String {
    let mut sections = vec![section("Settings", lines(changes)), section("Warnings", lines(notices))];
    let differences = Vec::from_iter(differences.iter().map(|difference| difference.message.clone()));
    sections.push(section("The fabric differs from the loaded files", lines(&differences)));
    let summary = match fabric {
        None => "Only the master can tell what would change on the fabric.",
        Some(FabricPlan { sets, ports, pkeys, routes }) => {
            sections.push(section("P_Keys", alike(pkeys.iter().map(|plan| (&plan.port, of_pkeys(plan))))));
            sections.push(section("Ports", alike(ports.iter().map(|plan| (&plan.port, of_port(plan))))));
            sections.extend(routes.iter().map(|routes| section("Routes", of_routes(routes))));
            let counts = Vec::from_iter(sets.iter().map(|(attribute, count)| format!("{count} {attribute}")));
            sections.push(section("Sets", lines(&counts)));
            match changes.is_empty() && sets.is_empty() && pkeys.is_empty() && routes.is_none() {
                true => "A reload would change nothing.",
                false => "Nothing has been written. `weft reload` applies this.",
            }
        }
    };
    format!("{}{summary}\n", sections.concat())
}

fn section(heading: &str, body: String) -> String {
    let indented = String::from_iter(body.lines().map(|line| format!("  {line}\n")));
    if body.is_empty() { body } else { format!("{heading}\n{indented}\n") }
}

fn lines(lines: &[String]) -> String {
    lines.iter().map(|line| escape(line) + "\n").collect()
}

/// One row for all the ports that have the same change.
fn alike<'a>(changes: impl Iterator<Item = (&'a PortName, String)>) -> String {
    let mut groups: Vec<(String, Vec<&PortName>)> = Vec::new();
    for (port, change) in changes {
        match groups.iter_mut().rfind(|(known, _)| *known == change) {
            Some((_, ports)) => ports.push(port),
            None => groups.push((change, vec![port])),
        }
    }
    let mut table = Table::default();
    for (change, ports) in &groups {
        table.row(&[&listed(ports, MOST_NAMED), change]);
    }
    table.to_string()
}

fn of_pkeys(PKeyPlan { gained, lost, moved, no_room_for, .. }: &PKeyPlan) -> String {
    let parts = [
        ("gains", &gained[..]),
        ("loses", lost),
        ("gets another index for", moved),
        ("has no room for", no_room_for.as_slice()),
    ];
    let parts = parts.iter().filter(|(_, keys)| !keys.is_empty());
    Vec::from_iter(parts.map(|(verb, keys)| format!("{verb} {}", keys.join(", ")))).join("; ")
}

fn of_port(PortPlan { fields, restarts_link, .. }: &PortPlan) -> String {
    let field = |FieldPlan { name, from, to }: &FieldPlan| match from.as_ref().zip(to.as_ref()) {
        Some((from, to)) => format!("{name} {from} -> {to}"),
        None => format!("new {name}"),
    };
    Vec::from_iter(fields.iter().map(field)).join(", ") + if *restarts_link { "; THE LINK RESTARTS" } else { "" }
}

fn of_routes(RoutePlan { engine, warnings, changed_entries, changed_lids, switches, effect }: &RoutePlan) -> String {
    let moves = engine.iter().map(|engine| match changed_entries {
        0 => format!("With {engine}, no route moves"),
        _ => format!(
            "With {engine}, {} to {} would move, on {}: {}",
            counted(*changed_entries, "route"),
            counted(*changed_lids, "LID"),
            counted(switches.len(), "switch"),
            listed(&Vec::from_iter(switches.iter().map(|plan| &plan.switch)), MOST_NAMED),
        ),
    });
    let effect = effect.iter().filter(|_| *changed_entries > 0).flat_map(of_effect);
    lines(&Vec::from_iter(moves.chain(effect).chain(warnings.iter().cloned())))
}

fn of_effect(
    RouteEffect { changed_blocks, busiest_isl_before, busiest_isl_after, packet_loss }: &RouteEffect,
) -> [String; 3] {
    let loss = match packet_loss {
        PacketLoss::None => "No packet would be lost on the way",
        PacketLoss::Possible => "Packets may be lost on the way, since this change cannot go in steps",
        PacketLoss::Expected => "PACKETS WOULD BE LOST on the way",
    };
    [
        format!("{} would change", counted(*changed_blocks, "LFT block")),
        format!("The busiest ISL would go from {busiest_isl_before} routes to {busiest_isl_after}"),
        loss.into(),
    ]
}
