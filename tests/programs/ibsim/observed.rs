//! The subnet as the diagnostic tools print it. None of our parsers is involved.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::PortRef;
use weft_mad::{Guid, Lid, Lmc, PortNum};

use crate::bench::Bench;

/// One end of a cable: the GUID of the adapter's port or of the switch, and the port's number.
type End = (Guid, PortNum);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// From both ends.
    pub cables: BTreeMap<End, End>,
    /// The base LID of each end port.
    pub lids: BTreeMap<Guid, Lid>,
    /// By switch.
    pub tables: BTreeMap<Guid, BTreeMap<Lid, PortNum>>,
    active_ends: usize,
}

impl Survey {
    pub fn take(bench: &Bench, from: &str) -> Self {
        let mut survey = Self::default();
        bench.tool(from, "ibnetdiscover --ports").lines().for_each(|line| survey.add_cable(line));
        bench.tool(from, "dump_fts -n").split("Unicast lids").skip(1).for_each(|table| survey.add_table(table));
        survey.active_ends = bench.tool(from, "iblinkinfo --line").matches(" Active/  LinkUp)").count();
        survey
    }

    /// `CA  2  1 0x0002c90300a00001 4x EDR - SW  4  1 0x0002c90300c00000 ( 'H0' - 'S0' )`
    fn add_cable(&mut self, line: &str) {
        let words: Vec<&str> = line.split_whitespace().collect();
        if let [_, lid, port, guid, _, _, "-", _, _, peer_port, peer_guid, ..] = words[..] {
            let end = |guid, port: &str| (Guid(hexadecimal(guid)), PortNum(port.parse().unwrap()));
            self.cables.insert(end(guid, port), end(peer_guid, peer_port));
            self.lids.insert(Guid(hexadecimal(guid)), Lid(lid.parse().unwrap()));
        }
    }

    /// A heading with `guid 0x0002c90300c00000`, then lines such as `0x0002 001`.
    fn add_table(&mut self, text: &str) {
        let switch = text.split_whitespace().skip_while(|&word| word != "guid").nth(1).unwrap();
        let entries = text.lines().filter(|line| line.starts_with("0x")).map(|line| {
            let (lid, port) = line.trim_end().split_once(' ').unwrap();
            (Lid(hexadecimal(lid).try_into().unwrap()), PortNum(port.parse().unwrap()))
        });
        self.tables.insert(Guid(hexadecimal(switch)), entries.collect());
    }

    /// Every cable of the bench's topology is there and Active, no LID is used twice, and each switch reaches each LID.
    #[track_caller]
    pub fn assert_up(&self, bench: &Bench, adapter_lmc: Lmc) {
        let topology = &bench.topology;
        let end = |port: PortRef| (topology.port(topology.end_port_of(port)).guid, port.number);
        assert_eq!(self.cables, topology.links().map(|(port, peer)| (end(port), end(peer))).collect());
        assert_eq!(self.active_ends, self.cables.len(), "ports that are Active");
        assert_eq!(self.tables.len(), topology.switches().count(), "tables");

        let mut used = BTreeSet::new();
        for (&guid, &base) in &self.lids {
            let count = if self.tables.contains_key(&guid) { 1 } else { adapter_lmc.lid_count() };
            assert!(base.is_unicast() && base.0.is_multiple_of(count), "{guid} has the LID {base}");
            for lid in (base.0..base.0 + count).map(Lid) {
                assert!(used.insert(lid), "LID {lid} is used twice");
                for &switch in self.tables.keys() {
                    assert_eq!(self.walk(switch, lid), Some(guid), "from {switch} to LID {lid}");
                }
            }
        }
    }

    /// Where a packet ends up. `None` if it is dropped or goes round in a circle.
    fn walk(&self, mut at: Guid, lid: Lid) -> Option<Guid> {
        for _ in 0..=self.tables.len() {
            let Some(table) = self.tables.get(&at) else { return Some(at) };
            match *table.get(&lid)? {
                PortNum::MANAGEMENT => return Some(at),
                exit => at = self.cables.get(&(at, exit))?.0,
            }
        }
        None
    }

    /// A shortest directed route from one adapter to another, as the tools take it.
    pub fn directed_route(&self, from: Guid, to: Guid) -> String {
        let mut routes = BTreeMap::from([(from, "0".to_owned())]);
        for _ in 0..self.lids.len() {
            let known = routes.clone();
            for (&(node, exit), &(peer, _)) in self.cables.iter().filter(|((node, _), _)| known.contains_key(node)) {
                routes.entry(peer).or_insert_with(|| format!("{},{exit}", known[&node]));
            }
        }
        routes[&to].clone()
    }
}

/// Runs `sminfo` with `arguments` at the node `from`. `state` is as it prints it: `3 SMINFO_MASTER`.
#[track_caller]
pub fn assert_sminfo(bench: &Bench, from: &str, arguments: &str, guid: Guid, priority: u8, state: &str) {
    let line = bench.tool(from, &format!("sminfo {arguments}"));
    assert!(line.contains(&format!("sm guid {:#x},", guid.0)), "{line}");
    assert!(line.ends_with(&format!("priority {priority} state {state}\n")), "{line}");
}

pub const MASTER: &str = "3 SMINFO_MASTER";
pub const STANDBY: &str = "2 SMINFO_STANDBY";

/// The value in a line of `smpquery`, such as `LMC:.......2`.
#[track_caller]
pub fn smpquery(bench: &Bench, from: &str, arguments: &str, field: &str) -> String {
    let output = bench.tool(from, &format!("smpquery {arguments}"));
    let value = output.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.unwrap_or_else(|| panic!("no {field} in\n{output}")).trim_start_matches('.').to_owned()
}

fn hexadecimal(word: &str) -> u64 {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).unwrap()
}
