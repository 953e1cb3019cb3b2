//! Finds nodes by what people call them.

use crate::{Node, NodeId, Topology};

/// Returns the nodes that match the first of these rules that any node matches:
///
/// 1. `text` is the node's name.
/// 2. `text` is the node's name or description, ignoring case.
/// 3. `text` is the host name in the node's name or description, with or without its domain.
pub fn nodes_called(topology: &Topology, text: &str) -> Vec<NodeId> {
    let labels = |node: &Node| [node.name(), node.description].map(|label| label.to_string().trim().to_owned());
    let is_host = |label: &String| {
        let host = host_name(label);
        [(host, text), (without_domain(host), text), (host, without_domain(text))]
            .iter()
            .any(|(one, other)| one.eq_ignore_ascii_case(other))
    };
    let rules: [&dyn Fn(&Node) -> bool; 3] = [
        &|node| labels(node)[0] == text,
        &|node| labels(node).iter().any(|label| label.eq_ignore_ascii_case(text)),
        &|node| labels(node).iter().any(is_host),
    ];
    let meeting = |rule: &dyn Fn(&Node) -> bool| {
        Vec::from_iter(topology.nodes().filter(|(_, node)| rule(node)).map(|(id, _)| id))
    };
    rules.into_iter().map(meeting).find(|found| !found.is_empty() && !text.is_empty()).unwrap_or_default()
}

/// The edit distance from `typed` to a name, for suggesting the closest names. A substring has distance 0.
pub fn distance(typed: &str, name: &str) -> u64 {
    let typed = typed.to_lowercase();
    let name = name.to_lowercase();
    let edits = [&name, host_name(&name)].map(|whole| strsim::osa_distance(&typed, whole) as u64);
    if name.contains(&typed) { 0 } else { edits[0].min(edits[1]) }
}

/// The host name in a description: `node7` in `node7 mlx5_0`, or `leaf3` in `MF0;leaf3:MQM8700/U1`.
pub fn host_name(label: &str) -> &str {
    let of_switch =
        label.split_once(';').filter(|(maker, _)| maker.get(..2).is_some_and(|it| it.eq_ignore_ascii_case("MF")));
    of_switch.map_or(label.split(' ').next(), |(_, rest)| rest.split(':').next()).unwrap_or_default()
}

pub fn without_domain(host: &str) -> &str {
    host.split('.').next().unwrap_or_default()
}
