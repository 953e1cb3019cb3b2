//! The subnet as the diagnostic tools print it. None of our parsers is involved.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::PortRef;
use weft_mad::{Guid, Lid, Lmc, PortNum};

use super::fabric::IbsimFabric;
use crate::common::TestFabric;

/// One end of a link: the GUID of the HCA port or of the switch, and the port number.
type End = (Guid, PortNum);

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct ObservedSubnet {
    /// Each link is listed from both of its ends.
    pub links: BTreeMap<End, End>,
    /// The base LID of each end port.
    pub lids: BTreeMap<Guid, Lid>,
    /// The LFT of each switch, by GUID.
    pub lfts: BTreeMap<Guid, BTreeMap<Lid, PortNum>>,
    active_ends: usize,
}

impl ObservedSubnet {
    pub(super) fn read(fabric: &IbsimFabric, from: &str) -> Self {
        let mut observed = Self::default();
        for line in fabric.tool(from, "ibnetdiscover --ports").lines() {
            observed.add_link(line);
        }
        for lft in fabric.tool(from, "dump_fts -n").split("Unicast lids").skip(1) {
            observed.add_lft(lft);
        }
        observed.active_ends = fabric.tool(from, "iblinkinfo --line").matches(" Active/  LinkUp)").count();
        observed
    }

    /// Parses a line such as `CA  2  1 0x0002c90300a00001 4x EDR - SW  4  1 0x0002c90300c00000 ( 'H0' - 'S0' )`.
    fn add_link(&mut self, line: &str) {
        let words: Vec<&str> = line.split_whitespace().collect();
        if let [_, lid, port, guid, _, _, "-", _, _, peer_port, peer_guid, ..] = words[..] {
            let end = |guid, port: &str| (Guid(hexadecimal(guid)), PortNum(port.parse().unwrap()));
            self.links.insert(end(guid, port), end(peer_guid, peer_port));
            self.lids.insert(Guid(hexadecimal(guid)), Lid(lid.parse().unwrap()));
        }
    }

    /// Parses a heading with `guid 0x0002c90300c00000`, followed by lines such as `0x0002 001`.
    fn add_lft(&mut self, text: &str) {
        let switch = text.split_whitespace().skip_while(|&word| word != "guid").nth(1).unwrap();
        let entries = text.lines().filter(|line| line.starts_with("0x")).map(|line| {
            let (lid, port) = line.trim_end().split_once(' ').unwrap();
            (Lid(hexadecimal(lid).try_into().unwrap()), PortNum(port.parse().unwrap()))
        });
        self.lfts.insert(Guid(hexadecimal(switch)), entries.collect());
    }

    /// Asserts that every link of the topology is Active, that no LID is used twice, and that each switch reaches each
    /// LID.
    #[track_caller]
    pub(super) fn assert_up(&self, fabric: &IbsimFabric, hca_lmc: Lmc) {
        let topology = &fabric.topology;
        let end = |port: PortRef| (topology.port(topology.end_port_of(port)).guid, port.number);
        assert_eq!(self.links, topology.links().map(|(port, peer)| (end(port), end(peer))).collect());
        assert_eq!(self.active_ends, self.links.len(), "ports that are Active");
        assert_eq!(self.lfts.len(), topology.switches().count(), "tables");

        let mut used = BTreeSet::new();
        for (&guid, &base) in &self.lids {
            let count = if self.lfts.contains_key(&guid) { 1 } else { hca_lmc.lid_count() };
            assert!(base.is_unicast() && base.0.is_multiple_of(count), "{guid} has the LID {base}");
            for lid in (base.0..base.0 + count).map(Lid) {
                assert!(used.insert(lid), "LID {lid} is used twice");
                for &switch in self.lfts.keys() {
                    assert_eq!(self.trace(switch, lid), Some(guid), "from {switch} to LID {lid}");
                }
            }
        }
    }

    /// Follows the LFTs to the port where a packet arrives. Returns `None` if the packet is dropped or loops.
    fn trace(&self, mut at: Guid, lid: Lid) -> Option<Guid> {
        for _ in 0..=self.lfts.len() {
            let Some(lft) = self.lfts.get(&at) else { return Some(at) };
            match *lft.get(&lid)? {
                PortNum::MANAGEMENT => return Some(at),
                egress => at = self.links.get(&(at, egress))?.0,
            }
        }
        None
    }

    /// A shortest directed route from one HCA to another, written as the tools take it.
    pub(super) fn directed_route(&self, from: Guid, to: Guid) -> String {
        let mut routes = BTreeMap::from([(from, "0".to_owned())]);
        for _ in 0..self.lids.len() {
            let known = routes.clone();
            for (&(node, egress), &(peer, _)) in self.links.iter().filter(|((node, _), _)| known.contains_key(node)) {
                routes.entry(peer).or_insert_with(|| format!("{},{egress}", known[&node]));
            }
        }
        routes[&to].clone()
    }
}

fn hexadecimal(word: &str) -> u64 {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).unwrap()
}
