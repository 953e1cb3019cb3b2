//! The connected parts of the graph of usable trunks.

use std::collections::VecDeque;

use weft_fabric::{SwitchGraph, SwitchId, Trunk};
use weft_mad::PortNum;

use crate::hops::UNREACHED;

/// A part numbers its switches from 0 in the order of their GUIDs, so that a search costs no more than the part's size.
/// Until its trunks are Active, every switch is a part.
pub struct Part {
    pub switches: Vec<SwitchId>,
    pub links: Vec<Vec<Link>>,
}

/// A usable trunk, seen from one end.
pub struct Link {
    pub port: PortNum,
    /// An index into [`Part::switches`].
    pub to: usize,
    pub to_port: PortNum,
    pub megabits: u32,
}

/// How far apart two switches are, which is the same in both directions.
#[derive(Clone, Copy)]
pub struct Distance {
    pub hops: u16,
    /// The rate of the slowest trunk on the fastest of the shortest ways.
    pub megabits: u32,
}

impl Distance {
    pub const ZERO: Self = Self { hops: 0, megabits: u32::MAX };
}

impl Part {
    pub fn split(graph: &SwitchGraph, is_usable: impl Fn(SwitchId, &Trunk) -> bool) -> Vec<Self> {
        let usable = Vec::from_iter(graph.switches().map(|switch| usable_trunks(graph, switch, &is_usable)));
        let mut is_taken = vec![false; usable.len()];
        let mut parts = Vec::new();
        for first in graph.switches() {
            let (mut switches, mut pending) = (Vec::new(), vec![first]);
            while let Some(switch) = pending.pop() {
                if !std::mem::replace(&mut is_taken[switch.index()], true) {
                    switches.push(switch);
                    pending.extend(usable[switch.index()].iter().map(|trunk| trunk.to));
                }
            }
            if !switches.is_empty() {
                parts.push(Self::new(switches, &usable));
            }
        }
        parts
    }

    fn new(mut switches: Vec<SwitchId>, usable: &[Vec<Trunk>]) -> Self {
        switches.sort_unstable();
        let link = |&Trunk { port, to, to_port, megabits }: &Trunk| {
            let to = switches.partition_point(|&switch| switch < to);
            Link { port, to, to_port, megabits }
        };
        let links = switches.iter().map(|switch| usable[switch.index()].iter().map(link).collect()).collect();
        Self { switches, links }
    }

    pub fn distances_from(&self, start: usize) -> Vec<Distance> {
        let mut distances = vec![Distance { hops: UNREACHED, megabits: 0 }; self.switches.len()];
        distances[start] = Distance::ZERO;
        let mut queue = VecDeque::from([start]);
        while let Some(at) = queue.pop_front() {
            let here = distances[at];
            for link in &self.links[at] {
                let there = &mut distances[link.to];
                if there.hops == UNREACHED {
                    there.hops = here.hops + 1;
                    queue.push_back(link.to);
                }
                if there.hops > here.hops {
                    there.megabits = there.megabits.max(here.megabits.min(link.megabits));
                }
            }
        }
        distances
    }
}

/// The trunks that both ends can use, at the lower of the rates that the ends report.
fn usable_trunks(graph: &SwitchGraph, switch: SwitchId, is_usable: impl Fn(SwitchId, &Trunk) -> bool) -> Vec<Trunk> {
    let usable = |trunk: &Trunk| {
        let far_trunks = graph.trunks(trunk.to);
        let back = &far_trunks[far_trunks.binary_search_by_key(&trunk.to_port, |back| back.port).ok()?];
        let megabits = trunk.megabits.min(back.megabits);
        (is_usable(switch, trunk) && is_usable(trunk.to, back)).then_some(Trunk { megabits, ..*trunk })
    };
    graph.trunks(switch).iter().filter_map(usable).collect()
}
