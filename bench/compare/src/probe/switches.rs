//! SMPs to the switches. They go by directed route, so they need no manager.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use weft_fabric::{NodeId, Topology};
use weft_mad::{BlockNum, DirectedPath, ForwardingBlock, Lid, SwitchInfo};

use super::{Outcome, Port, find};
use crate::Fabric;

/// One byte for each entry, by LID and then by switch, so that the files of two tops compare.
pub const TABLES_FILE: &str = "tables";
const READING_WINDOW: usize = 32;
/// For the rate, each switch is asked this often.
const ROUNDS: usize = 100;

pub fn rate(port: &Port, map: &Topology, window: usize) -> Outcome<f64> {
    let (paths, start) = (paths_to_switches(map)?, Instant::now());
    let targets = paths.iter().cycle().take(ROUNDS * paths.len()).map(|&path| (path, 0));
    Ok(port.get::<ForwardingBlock>(window, targets)?.len() as f64 / start.elapsed().as_secs_f64())
}

pub fn save_tables(port: &Port, map: &Topology) -> Outcome {
    let paths = paths_to_switches(map)?;
    let infos = port.get::<SwitchInfo>(READING_WINDOW, paths.iter().map(|&path| (path, 0)))?;
    let top = infos.iter().map(SwitchInfo::linear_fdb_top).max().unwrap_or(Lid::UNASSIGNED);
    let cells = (0..=BlockNum::of(top).0).flat_map(|block| paths.iter().map(move |&path| (path, block.into())));
    let blocks = port.get::<ForwardingBlock>(READING_WINDOW, cells)?;
    let rows = Vec::from_iter(blocks.chunks(paths.len()));
    let entries = |lid| rows[BlockNum::of(lid).index()].iter().map(move |block| block.port(lid).0);
    Ok(std::fs::write(TABLES_FILE, Vec::from_iter((1..=top.0).map(Lid).flat_map(entries)))?)
}

/// The shortest ones, in the order of the map's nodes.
fn paths_to_switches(map: &Topology) -> Outcome<Vec<DirectedPath>> {
    let home = find(map, Fabric::PROBE).ok_or("the probe's host is not on the map")?;
    let (mut paths, mut frontier) = (BTreeMap::<NodeId, _>::new(), VecDeque::from([(home, DirectedPath::LOCAL)]));
    while let Some((node, path)) = frontier.pop_front() {
        for (exit, entry) in map.links_of(node) {
            if map.node(entry.node).is_switch() && !paths.contains_key(&entry.node) {
                let path = path.then(exit.number).ok_or("a switch is too far for a directed route")?;
                paths.insert(entry.node, path);
                frontier.push_back((entry.node, path));
            }
        }
    }
    Ok(paths.into_values().collect())
}
