//! The connected components of the graph of usable ISLs.

use std::collections::VecDeque;

use weft_fabric::{Isl, SwitchGraph, SwitchId};
use weft_mad::PortNum;

use crate::hops::UNREACHED;

/// A component numbers its switches from 0 in the order of their GUIDs, so that a search costs no more than the
/// component's size. That matters at bring-up: until its ISLs are Active, every switch is a component.
pub(super) struct Component {
    pub switches: Vec<SwitchId>,
    pub links: Vec<Vec<Link>>,
}

/// A usable ISL, seen from one end.
pub(super) struct Link {
    pub port: PortNum,
    /// An index into [`Component::switches`].
    pub to: usize,
    pub to_port: PortNum,
    pub megabits: u32,
}

/// How far apart two switches are, which is the same in both directions.
#[derive(Clone, Copy)]
pub(super) struct Distance {
    pub hops: u16,
    /// The rate of the slowest ISL on the fastest of the shortest paths.
    pub megabits: u32,
}

impl Distance {
    pub(super) const ZERO: Self = Self { hops: 0, megabits: u32::MAX };
}

impl Component {
    pub(super) fn split(graph: &SwitchGraph, is_usable: impl Fn(SwitchId, &Isl) -> bool) -> Vec<Self> {
        let usable = Vec::from_iter(graph.switches().map(|switch| usable_isls(graph, switch, &is_usable)));
        let mut is_taken = vec![false; usable.len()];
        let mut components = Vec::new();
        for first in graph.switches() {
            let mut switches = Vec::new();
            let mut pending = vec![first];
            while let Some(switch) = pending.pop() {
                if !is_taken[switch.index()] {
                    is_taken[switch.index()] = true;
                    switches.push(switch);
                    pending.extend(usable[switch.index()].iter().map(|isl| isl.to));
                }
            }
            if !switches.is_empty() {
                components.push(Self::new(switches, &usable));
            }
        }
        components
    }

    fn new(mut switches: Vec<SwitchId>, usable: &[Vec<Isl>]) -> Self {
        switches.sort_unstable();
        let link = |&Isl { port, to, to_port, megabits }: &Isl| {
            let to = switches.partition_point(|&switch| switch < to);
            Link { port, to, to_port, megabits }
        };
        let links = switches.iter().map(|switch| usable[switch.index()].iter().map(link).collect()).collect();
        Self { switches, links }
    }

    pub(super) fn distances_from(&self, start: usize) -> Vec<Distance> {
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

/// The ISLs that both ends can use, at the lower of the rates that the ends report.
fn usable_isls(graph: &SwitchGraph, switch: SwitchId, is_usable: impl Fn(SwitchId, &Isl) -> bool) -> Vec<Isl> {
    let usable = |isl: &Isl| {
        let far_isls = graph.isls(isl.to);
        let back = &far_isls[far_isls.binary_search_by_key(&isl.to_port, |back| back.port).ok()?];
        let megabits = isl.megabits.min(back.megabits);
        (is_usable(switch, isl) && is_usable(isl.to, back)).then_some(Isl { megabits, ..*isl })
    };
    graph.isls(switch).iter().filter_map(usable).collect()
}
