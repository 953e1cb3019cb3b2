//! `portstatus`: the ports by state, width and speed, and those that run below what is enabled on them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Instant;

use weft_fabric::{PortRef, Topology};
use weft_mad::{LinkSpeed, LinkWidth, NodeType, PhysicalState, PortState};
use weft_subnet::Snapshot;

use super::nodes::{name, type_name};

/// Listed in the order in which the report shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Issue {
    Disabled,
    UnenabledSpeed,
    ReducedSpeed,
    UnenabledWidth,
    ReducedWidth,
    UnknownWidth,
}

impl Issue {
    fn label(self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::UnenabledSpeed => "with unenabled speed",
            Self::ReducedSpeed => "with reduced speed",
            Self::UnenabledWidth => "with unenabled width",
            Self::ReducedWidth => "with reduced width",
            Self::UnknownWidth => "with unknown width",
        }
    }
}

pub(super) fn write(out: &mut impl Write, subnet: &Snapshot, only: Option<NodeType>) -> io::Result<()> {
    let start = Instant::now();
    let topology = &subnet.topology;
    let nodes = || topology.nodes().filter(|(_, node)| only.is_none_or(|wanted| wanted == node.info.node_type()));
    let ports = nodes().flat_map(|(id, node)| node.external_ports().map(move |number| id.port(number)));
    let state = |port: PortRef| topology.port(port).info.state();
    // An HCA port without a link into this subnet has never been read.
    let ports: Vec<PortRef> = ports.filter(|&port| state(port) != PortState::NoChange).collect();
    let rates: Vec<_> = ports.iter().filter(|&&port| state(port).is_up()).map(|&port| topology.rate(port)).collect();

    let in_state = |wanted| ports.iter().filter(|&&port| state(port) == wanted).count();
    let mut counts =
        vec![(in_state(PortState::Down), "down".to_owned()), (in_state(PortState::Active), "active".into())];
    counts.extend(LinkWidth::ALL.into_iter().filter_map(|width| {
        Some((rates.iter().filter(|rate| rate.width == width).count(), format!("at {}X", width.lanes()?)))
    }));
    counts.extend(LinkSpeed::ALL.map(|speed| {
        (rates.iter().filter(|rate| rate.speed == speed).count(), format!("at {} Gbps", signalling_rate(speed)))
    }));
    let mut troubled: BTreeMap<Issue, Vec<PortRef>> = BTreeMap::new();
    for &port in &ports {
        for issue in issues(topology, port).into_iter().flatten() {
            troubled.entry(issue).or_default().push(port);
        }
    }

    writeln!(out, "\"{}\" port status:", only.map_or("ALL", type_name))?;
    let node_count = nodes().count();
    let micros = start.elapsed().as_micros();
    writeln!(out, "   {} port(s) scanned on {node_count} nodes in {micros} us", ports.len())?;
    counts.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, label)| writeln!(out, "   {count} {label}"))?;
    if !troubled.is_empty() {
        writeln!(out, "\nPossible issues:")?;
    }
    for (issue, ports) in troubled {
        writeln!(out, "   {} {}", ports.len(), issue.label())?;
        for PortRef { node, number } in ports {
            writeln!(out, "      {} {number} ({})", topology.node(node).guid(), name(subnet, node))?;
        }
    }
    writeln!(out)
}

fn issues(topology: &Topology, port: PortRef) -> [Option<Issue>; 2] {
    let info = &topology.port(port).info;
    if !info.state().is_up() {
        return [(info.physical_state() == PhysicalState::Disabled).then_some(Issue::Disabled), None];
    }
    let rate = topology.rate(port);
    let speeds = info.enabled_speeds(&topology.port(topology.end_port_of(port)).info);
    let widths = info.enabled_lane_counts();
    let of_width = |lanes| shortfall(lanes, &widths, Issue::UnenabledWidth, Issue::ReducedWidth);
    [
        shortfall(rate.speed, &speeds, Issue::UnenabledSpeed, Issue::ReducedSpeed),
        rate.width.lanes().map_or(Some(Issue::UnknownWidth), of_width),
    ]
}

fn shortfall<T: Ord>(active: T, enabled: &[T], unenabled: Issue, reduced: Issue) -> Option<Issue> {
    if enabled.contains(&active) { enabled.iter().any(|it| *it > active).then_some(reduced) } else { Some(unenabled) }
}

fn signalling_rate(speed: LinkSpeed) -> &'static str {
    ["2.5", "5.0", "10.0", "14.0625", "25.78125", "53.125", "106.25", "212.5"][speed as usize]
}
