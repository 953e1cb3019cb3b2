//! The subnet as a tree for Slurm's topology plugin.
//!
//! Slurm wants each host under one leaf, and searches faster in a tree without parallel switches. So a host counts at
//! the switch of its first rail, and the switches of a tier that serve the same hosts become one.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use weft_fabric::{NodeId, Topology};
use weft_text::hostlist::compress;
use weft_text::{counted, natural_key};

use crate::naming::hosts::{host_of, is_aggregation_node, is_plain_word, rail_of};
use crate::tiers::tiers;

/// The name of the switch that joins the leaves of a fabric which is no tree.
const ROOT: &str = "fabric";

pub struct SlurmTree {
    /// Each switch comes after its children.
    switches: Vec<SlurmSwitch>,
    /// How many HCAs name no host.
    unnamed: usize,
    /// The names in use, in lower case.
    taken: BTreeSet<String>,
}

/// Exactly one of `nodes` and `children` is set, to a hostlist.
#[derive(Serialize)]
struct SlurmSwitch {
    switch: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    children: Option<String>,
}

impl SlurmTree {
    /// `topology` should include the missing nodes, so that a host which is down stays in the file.
    pub fn new(topology: &Topology) -> Self {
        let mut tree = Self { switches: Vec::new(), unnamed: 0, taken: [ROOT.to_owned()].into() };
        // The switches that have no parent yet, each with a node of the part of the fabric that it stands for.
        let mut roots = Vec::new();
        for (leaf, hosts) in tree.hosts_by_leaf(topology) {
            let switch = tree.name_for(topology, leaf);
            roots.push((leaf, switch.clone()));
            let nodes = Some(compress(hosts.iter().map(String::as_str)));
            tree.switches.push(SlurmSwitch { switch, nodes, children: None });
        }
        let tiers = tiers(topology);
        for tier in (0..tiers.values().copied().max().unwrap_or(0)).rev() {
            for part in parts_from(topology, &tiers, tier) {
                let children = Vec::from_iter(roots.extract_if(.., |(id, _)| part.contains(id)).map(|(_, name)| name));
                let top =
                    part.iter().min_by_key(|&id| (tiers[id], natural_key(&topology.node(*id).name().to_string())));
                let Some(&top) = top.filter(|_| !children.is_empty()) else { continue };
                let name = if children.len() == 1 { children[0].clone() } else { tree.name_for(topology, top) };
                tree.add_parent(&name, &children);
                roots.push((top, name));
            }
        }
        tree.add_parent(ROOT, &Vec::from_iter(roots.into_iter().map(|(_, name)| name)));
        tree
    }

    /// The text of `topology.conf`.
    pub fn to_conf(&self) -> String {
        let lines = self.switches.iter().map(|SlurmSwitch { switch, nodes, children }| {
            let key = if nodes.is_some() { "Nodes" } else { "Switches" };
            format!("SwitchName={switch} {key}={}\n", nodes.as_deref().or(children.as_deref()).unwrap_or_default())
        });
        self.comment() + &String::from_iter(lines)
    }

    /// The text of `topology.yaml`.
    pub fn to_yaml(&self) -> Result<String, serde_yaml::Error> {
        #[derive(Serialize)]
        struct Entry<'a> {
            topology: &'static str,
            cluster_default: bool,
            tree: BTreeMap<&'static str, &'a [SlurmSwitch]>,
        }
        let entry = Entry { topology: ROOT, cluster_default: true, tree: [("switches", &self.switches[..])].into() };
        Ok(self.comment() + &serde_yaml::to_string(&[entry])?)
    }

    pub fn is_empty(&self) -> bool {
        self.switches.is_empty()
    }

    fn comment(&self) -> String {
        match self.unnamed {
            0 => String::new(),
            count => format!("# Left out for want of a host name in the description: {}\n", counted(count, "HCA")),
        }
    }

    /// Sorted by the leaves' names.
    fn hosts_by_leaf(&mut self, topology: &Topology) -> Vec<(NodeId, Vec<String>)> {
        let mut first_rails = BTreeMap::new();
        for (id, node) in topology.nodes().filter(|(_, node)| !node.is_switch() && !is_aggregation_node(node)) {
            let Some(host) = host_of(node) else {
                self.unnamed += 1;
                continue;
            };
            for (port, far) in topology.links_of(id).filter(|(_, far)| topology.node(far.node).is_switch()) {
                let rail = (natural_key(&rail_of(topology, port)), far.node);
                let first = first_rails.entry(host.clone()).or_insert(rail.clone());
                *first = rail.min(first.clone());
            }
        }
        let mut by_leaf: BTreeMap<NodeId, Vec<String>> = BTreeMap::new();
        for (host, (_, leaf)) in first_rails {
            by_leaf.entry(leaf).or_default().push(host);
        }
        let mut leaves = Vec::from_iter(by_leaf);
        leaves.sort_by_cached_key(|&(id, _)| {
            (natural_key(&topology.node(id).name().to_string()), topology.node(id).guid())
        });
        leaves
    }

    /// A single child needs no parent.
    fn add_parent(&mut self, name: &str, children: &[String]) {
        if children.len() > 1 {
            let children = Some(compress(children.iter().map(String::as_str)));
            self.switches.push(SlurmSwitch { switch: name.into(), nodes: None, children });
        }
    }

    /// The switch's own name if Slurm can take it, and otherwise one made of its GUID.
    fn name_for(&mut self, topology: &Topology, id: NodeId) -> String {
        let node = topology.node(id);
        let own = Some(node.name().short_name().to_string().trim().to_owned()).filter(|name| is_plain_word(name));
        let by_guid = (0..).map(|count| format!("sw-{:016x}-{count}", node.guid().0));
        own.into_iter().chain(by_guid).find(|name| self.taken.insert(name.to_lowercase())).unwrap_or_default()
    }
}

/// The connected parts of the switches in this tier and below.
fn parts_from(topology: &Topology, tiers: &BTreeMap<NodeId, u16>, tier: u16) -> Vec<BTreeSet<NodeId>> {
    let mut unseen = BTreeSet::from_iter(tiers.iter().filter(|&(_, &it)| it >= tier).map(|(&id, _)| id));
    let mut parts = Vec::new();
    while let Some(start) = unseen.pop_first() {
        let mut part = BTreeSet::from([start]);
        let mut unvisited = vec![start];
        while let Some(switch) = unvisited.pop() {
            for neighbor in topology.links_of(switch).map(|(_, far)| far.node).filter(|it| unseen.remove(it)) {
                part.insert(neighbor);
                unvisited.push(neighbor);
            }
        }
        parts.push(part);
    }
    parts.sort_by_cached_key(|part| part.iter().map(|&id| natural_key(&topology.node(id).name().to_string())).min());
    parts
}
