//! Writes a topology in the long form, within what ibsim can load.

use std::collections::BTreeMap;
use std::fmt;

use weft_mad::{NodeDescription, NodeType, PortNum};

use super::lines::guid_in_name;
use crate::{Node, NodeId, PortRef, Topology};

/// These two limits keep a line within the 255 bytes that ibsim reads.
const MAX_NAME_LENGTH: usize = 32;
const MAX_ESCAPED_LENGTH: usize = 128;

/// A node's description becomes its name if it is one plain, unique word such as `H0`, so that ibsim's console knows
/// the node by that word. Other nodes are named as `ibnetdiscover` names them: `S-0002c90300000100`.
pub fn write(topology: &Topology) -> String {
    let mut description_counts = BTreeMap::new();
    for (_, node) in topology.nodes() {
        *description_counts.entry(node.description.bytes()).or_insert(0usize) += 1;
    }
    let mut labels = vec![Label::default(); topology.slot_count()];
    for (id, node) in topology.nodes() {
        labels[id.index()] = Label::of(node, description_counts[node.description.bytes()] == 1);
    }
    File { topology, labels }.to_string()
}

#[derive(Clone, Default)]
struct Label {
    name: String,
    description: String,
}

impl Label {
    fn of(node: &Node, is_unique: bool) -> Self {
        let text = node.description.bytes();
        let is_word = (1..=MAX_NAME_LENGTH).contains(&text.len())
            && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte));
        let name = if is_unique && is_word && guid_in_name(text).is_none() {
            node.description.to_string()
        } else {
            format!("{}-{:016x}", TypeKeywords::of(node).initial, node.guid().0)
        };
        Self { name, description: escaped(node.description) }
    }
}

/// Cuts the end off a description that would be too long once escaped.
fn escaped(mut description: NodeDescription) -> String {
    loop {
        // ibsim takes any `=` on a port's line for an option.
        let text = description.to_string().replace('=', "\\x3d");
        if text.len() <= MAX_ESCAPED_LENGTH {
            return text;
        }
        description.0[description.bytes().len() - 1] = 0;
    }
}

/// What the format calls a type of node.
struct TypeKeywords {
    record: &'static str,
    guid_key: &'static str,
    initial: char,
}

impl TypeKeywords {
    fn of(node: &Node) -> Self {
        let (record, guid_key, initial) = match node.info.node_type() {
            NodeType::Switch => ("Switch", "switchguid", 'S'),
            NodeType::Router => ("Rt", "rtguid", 'R'),
            NodeType::ChannelAdapter | NodeType::Other(_) => ("Ca", "caguid", 'H'),
        };
        Self { record, guid_key, initial }
    }
}

struct File<'a> {
    topology: &'a Topology,
    /// Indexed by [`NodeId::index`].
    labels: Vec<Label>,
}

impl fmt::Display for File<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let others = self.topology.nodes().filter(|(_, node)| !node.is_switch());
        for (id, node) in self.topology.switches().chain(others) {
            self.node(f, id, node)?;
            self.topology.links_of(id).try_for_each(|(port, peer)| self.port(f, port, peer))?;
            writeln!(f)?;
        }
        Ok(())
    }
}

impl File<'_> {
    fn node(&self, f: &mut fmt::Formatter<'_>, id: NodeId, node: &Node) -> fmt::Result {
        let info = &node.info;
        let words = TypeKeywords::of(node);
        let Label { name, description } = &self.labels[id.index()];
        let port0 = node.is_switch().then(|| self.topology.port(id.port(PortNum::MANAGEMENT)));
        writeln!(f, "vendid={:#x}\ndevid={:#x}", info.vendor_id(), info.device_id())?;
        write!(f, "sysimgguid={:#x}\n{}={:#x}", info.system_image_guid().0, words.guid_key, node.guid().0)?;
        if let Some(port0) = port0 {
            write!(f, "({:x})", port0.guid.0)?;
        }
        write!(f, "\n{}\t{} \"{name}\"\t\t# \"{description}\"", words.record, info.port_count())?;
        if let Some(port0) = port0 {
            let kind = if node.switch_info.enhanced_port0() { "enhanced" } else { "base" };
            write!(f, " {kind} port 0 lid {} lmc {}", port0.info.lid(), port0.info.lmc())?;
        }
        writeln!(f)
    }

    fn port(&self, f: &mut fmt::Formatter<'_>, port: PortRef, peer: PortRef) -> fmt::Result {
        let topology = self.topology;
        let Label { name, description } = &self.labels[peer.node.index()];
        write!(f, "{}\t\"{name}\"{}\t\t# ", self.link_end(port), self.link_end(peer))?;
        if !topology.node(port.node).is_switch() {
            let info = &topology.port(port).info;
            write!(f, "lid {} lmc {} ", info.lid(), info.lmc())?;
        }
        let peer_lid = topology.port(topology.end_port_of(peer)).info.lid();
        writeln!(f, "\"{description}\" lid {peer_lid} {}", topology.rate(port))
    }

    fn link_end(&self, port: PortRef) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(f, "[{}]", port.number)?;
            if self.topology.node(port.node).is_switch() {
                return Ok(());
            }
            write!(f, "({:x}) ", self.topology.port(port).guid.0)
        })
    }
}
