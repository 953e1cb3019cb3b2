//! The balanced search for shortest paths under a turn rule.
//!
//! It keeps the previous entries that the rule allows, fills the rest along the least loaded paths, and then moves
//! routes onto channels that are starved. Its own output passes all three steps unchanged. While rebalancing is
//! deferred, there is no third step, and the first keeps more.

mod choice;
mod columns;
mod found;
mod loads;
mod siblings;
mod starved;
mod ways;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weft_fabric::ForwardingTables;
use weft_mad::Lid;

use self::choice::{Freedom, choose};
use self::found::Inspector;
use self::loads::{Congestion, Loads};
use self::siblings::Siblings;
use self::starved::{Eligible, starved_channels};
use self::ways::Ways;
pub use self::ways::{Rank, TurnRule};
use crate::channels::{Channel, Channels, PerChannel};
use crate::{Destination, DestinationKind, Problem, Progress, Rebalancing};

/// The problem must be valid.
pub fn balanced_tables(problem: &Problem, rule: &TurnRule) -> ForwardingTables {
    // The destinations of one switch share their ways, and balance best when routed together.
    let mut destinations = problem.destinations.to_vec();
    destinations.sort_unstable_by_key(|destination| (destination.switch, destination.lids));
    let channels = Channels::new(problem.graph);
    let mut search = Search::new(problem, &channels, rule);

    let unsettled = search.keep_valid_entries(&destinations);
    if problem.rebalancing == Rebalancing::Deferred {
        unsettled.iter().for_each(|destination| _ = search.revise(destination, Freedom::None));
        return search.tables;
    }
    // Filling gives a new trunk its first entries, after which it no longer looks new.
    let starved_before = search.starved();
    for destination in &unsettled {
        search.fill(destination);
    }
    if let Some(starved) = starved_before {
        search.feed(&starved, &destinations);
    }
    // Every move lowers the congestion, so this ends.
    while search.starved().is_some_and(|starved| search.feed(&starved, &destinations)) {}
    search.tables
}

struct Search<'a> {
    channels: &'a Channels,
    ways: Ways<'a>,
    tables: ForwardingTables,
    /// By [`DestinationKind`], so that switch LIDs spread among themselves and do not skew the hosts.
    loads: [Loads<'a>; 3],
    siblings: Siblings<'a>,
    eligible: Eligible,
    /// Only while rebalancing is deferred.
    inspector: Option<Inspector<'a>>,
    progress: &'a Progress,
}

impl<'a> Search<'a> {
    fn new(problem: &Problem<'a>, channels: &'a Channels, rule: &'a TurnRule) -> Self {
        let host_counts = problem.host_counts();
        let inspector = (problem.rebalancing == Rebalancing::Deferred).then(|| Inspector::new(problem, channels, rule));
        let may_stay =
            |tables: &ForwardingTables, lid| inspector.as_ref().is_some_and(|it| it.is_harmless(tables, lid));
        Self {
            channels,
            ways: Ways::new(channels, rule),
            tables: columns::previous_without_strays(problem, may_stay),
            loads: std::array::from_fn(|_| Loads::new(channels, &host_counts)),
            siblings: Siblings::new(channels),
            eligible: Eligible { by_channel: channels.each(0), host_lids: 0 },
            inspector,
            progress: problem.progress,
        }
    }

    /// Counts the valid entries as load and clears the others. Returns the destinations that need another look.
    fn keep_valid_entries(&mut self, destinations: &[Destination]) -> Vec<Destination> {
        let mut unsettled = Vec::new();
        for neighbours in destinations.chunk_by(|one, other| one.switch == other.switch) {
            self.ways.aim_at(neighbours[0].switch);
            let mut host_lids = 0;
            for destination in neighbours {
                let stays = self.inspector.as_ref().is_some_and(|it| it.is_served(&self.tables, destination));
                let mut kept = 0;
                for lid in destination.lids.lids() {
                    self.progress.advance();
                    let exits = self.read(lid);
                    kept += exits.iter().flatten().count();
                    host_lids += u32::from(destination.kind == DestinationKind::Host);
                    self.loads[destination.kind as usize].add(&self.ways, &exits);
                    if stays {
                        self.tables.set_port(destination.switch, lid, destination.exit);
                    } else {
                        columns::write(&mut self.tables, self.channels, destination, lid, &exits);
                    }
                }
                if !stays && (kept < self.ways.sources().len() || has_several_lids(destination)) {
                    unsettled.push(*destination);
                }
            }
            self.eligible.host_lids += host_lids;
            for way in self.ways.all() {
                self.eligible.by_channel[way.channel] += host_lids;
            }
        }
        unsettled
    }

    fn fill(&mut self, destination: &Destination) {
        self.revise(destination, Freedom::None);
        // Every move makes the port's LIDs less crowded, so this ends.
        while has_several_lids(destination) && self.revise(destination, Freedom::AwayFromSiblings).moved {}
    }

    fn starved(&self) -> Option<PerChannel<bool>> {
        let [hosts, _, switches] = &self.loads;
        starved_channels(self.channels, hosts, switches, &self.eligible)
    }

    /// Moves routes onto the starved channels while that lowers the congestion. Returns whether any moved.
    fn feed(&mut self, starved: &PerChannel<bool>, destinations: &[Destination]) -> bool {
        // The greatest relief first, or routes that are well off would take the room. Going by its magnitude alone
        // leaves most destinations in the order of their switches.
        let hosts =
            destinations.iter().enumerate().filter(|(_, destination)| destination.kind == DestinationKind::Host);
        let mut queue = BinaryHeap::from_iter(hosts.map(|(index, _)| (Congestion::MAX.ilog2(), Reverse(index))));
        let mut moved = false;
        while let Some((magnitude, Reverse(index))) = queue.pop() {
            let freedom = Freedom::Towards { channels: starved, least_relief: 1 << magnitude };
            let revision = self.revise(&destinations[index], freedom);
            moved |= revision.moved;
            queue.extend(revision.relief_forgone.checked_ilog2().map(|magnitude| (magnitude, Reverse(index))));
        }
        moved
    }

    /// Chooses again for each LID of the destination, as far as `freedom` allows.
    fn revise(&mut self, destination: &Destination, freedom: Freedom) -> Revision {
        self.ways.aim_at(destination.switch);
        let mut all_exits: Vec<_> = destination.lids.lids().map(|lid| self.read(lid)).collect();
        let (ways, loads) = (&self.ways, &mut self.loads[destination.kind as usize]);
        let mut revision = Revision::default();
        all_exits[1..].iter().for_each(|exits| self.siblings.add(exits));
        for (index, lid) in destination.lids.lids().enumerate() {
            self.progress.advance();
            if index > 0 {
                self.siblings.add(&all_exits[index - 1]);
                self.siblings.remove(&all_exits[index]);
            }
            let exits = &mut all_exits[index];
            loads.remove(ways, exits);
            let mut proposal = exits.clone();
            choose(ways, loads, &self.siblings, freedom, &mut proposal);
            let mut moves = proposal != *exits;
            if moves && let Freedom::Towards { least_relief, .. } = freedom {
                // Each switch chose as if it alone moved, so together they may overshoot.
                let relief = loads.congestion_from(ways, exits).saturating_sub(loads.congestion_from(ways, &proposal));
                if relief < least_relief {
                    revision.relief_forgone = revision.relief_forgone.max(relief);
                    moves = false;
                }
            }
            if moves {
                *exits = proposal;
                columns::write(&mut self.tables, self.channels, destination, lid, exits);
                revision.moved = true;
            }
            loads.add(ways, exits);
        }
        all_exits.iter().rev().skip(1).for_each(|exits| self.siblings.remove(exits));
        revision
    }

    fn read(&self, lid: Lid) -> Vec<Option<Channel>> {
        columns::read(&self.tables, self.channels, &self.ways, lid)
    }
}

#[derive(Default)]
struct Revision {
    moved: bool,
    /// The greatest relief that was too small to move for.
    relief_forgone: Congestion,
}

fn has_several_lids(destination: &Destination) -> bool {
    destination.lids.lmc().lid_count() > 1
}
