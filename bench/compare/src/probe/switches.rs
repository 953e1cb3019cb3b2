//! SMPs to the switches. Directed routes are used, so no SM has to run.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use weft_fabric::{NodeId, Topology};
use weft_mad::{BlockNum, DirectedPath, LftBlock, Lid, SwitchInfo};

use super::{Outcome, Port, find};
use crate::Fabric;

/// One byte for each LFT entry, by LID and then by switch, so that files with different LinearFDBTops compare.
pub(crate) const TABLES_FILE: &str = "tables";
const READING_WINDOW: usize = 32;
/// How often each switch is queried to measure the rate.
const ROUNDS: usize = 100;

pub(crate) fn rate(port: &Port, map: &Topology, window: usize) -> Outcome<f64> {
    let paths = paths_to_switches(map)?;
    let start = Instant::now();
    let targets = paths.iter().cycle().take(ROUNDS * paths.len()).map(|&path| (path, 0));
    Ok(port.get::<LftBlock>(window, targets)?.len() as f64 / start.elapsed().as_secs_f64())
}

pub(crate) fn save_tables(port: &Port, map: &Topology) -> Outcome {
    let paths = paths_to_switches(map)?;
    let infos = port.get::<SwitchInfo>(READING_WINDOW, paths.iter().map(|&path| (path, 0)))?;
    let top = infos.iter().map(SwitchInfo::linear_fdb_top).max().unwrap_or(Lid::UNASSIGNED);
    let cells = (0..=BlockNum::of(top).0).flat_map(|block| paths.iter().map(move |&path| (path, block.into())));
    let blocks = port.get::<LftBlock>(READING_WINDOW, cells)?;
    let rows = Vec::from_iter(blocks.chunks(paths.len()));
    let entries = |lid| rows[BlockNum::of(lid).index()].iter().map(move |block| block.port(lid).0);
    Ok(std::fs::write(TABLES_FILE, Vec::from_iter((1..=top.0).map(Lid).flat_map(entries)))?)
}

/// The shortest directed route to each switch, in the order of the topology's nodes.
fn paths_to_switches(map: &Topology) -> Outcome<Vec<DirectedPath>> {
    let home = find(map, Fabric::PROBE_HOST).ok_or("the probe's host is not on the map")?;
    let mut paths = BTreeMap::<NodeId, _>::new();
    let mut frontier = VecDeque::from([(home, DirectedPath::LOCAL)]);
    while let Some((node, path)) = frontier.pop_front() {
        for (egress, ingress) in map.links_of(node) {
            if map.node(ingress.node).is_switch() && !paths.contains_key(&ingress.node) {
                let path = path.then(egress.number).ok_or("a switch is too far for a directed route")?;
                paths.insert(ingress.node, path);
                frontier.push_back((ingress.node, path));
            }
        }
    }
    Ok(paths.into_values().collect())
}
