//! Gives new ISLs their share of the host traffic. An entry moves only to use one, or to separate a port's LIDs.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::column::Column;
use super::tasks::Task;
use super::{AllowedPaths, Search};
use crate::change::LidSet;
use crate::channels::Channel;
use crate::load_kinds::LoadKind;

/// Following the routes from both ends of a channel costs about as much as reading this many entries of a column.
pub(crate) const WALK_COST: usize = 16;

/// The channels that lack their share of the routes, and the LIDs that may move onto them.
#[derive(Default)]
pub(crate) struct NewLinks {
    pub channels: Vec<Channel>,
    /// `None` if all LIDs may move.
    pub lids: Option<LidSet>,
}

impl NewLinks {
    /// The tasks whose routes may move.
    pub(crate) fn movable(&self, tasks: &[Task]) -> Vec<Task> {
        if self.channels.is_empty() {
            return Vec::new();
        }
        let may_move = |task: &&Task| self.lids.as_ref().is_none_or(|lids| lids.contains(task.lid));
        tasks.iter().filter(may_move).copied().collect()
    }
}

impl Search<'_> {
    /// Moves routes onto the new ISLs. Every task must already have its routes.
    pub(crate) fn use_new_links(&mut self, paths: &mut impl AllowedPaths, tasks: &[Task], new_links: &NewLinks) {
        let new = &new_links.channels;
        let tasks = &new_links.movable(tasks);
        let switches = self.channels.switch_count();
        self.separate_siblings(paths, tasks, |_, _| vec![false; switches]);
        for group in tasks.chunk_by(Task::is_same_group).filter(|group| group[0].is_host()) {
            // Move the LIDs with the greatest gain first, or routes that gain little would fill the new ISLs. A task is
            // queued again only with a lower magnitude, so the loop ends.
            let mut queue = BinaryHeap::from_iter((0..group.len()).map(|index| (u64::MAX.ilog2(), Reverse(index))));
            while !self.problem.progress.is_cancelled()
                && let Some((magnitude, Reverse(index))) = queue.pop()
            {
                let task = &group[index];
                if new.len() * WALK_COST < switches && !self.may_gain(task, new) {
                    self.problem.progress.advance();
                    continue;
                }
                let present = self.take_with_siblings(paths, task);
                let proposal = self.propose(paths, &present, new);

                let loads = self.loads(LoadKind::Hosts);
                let gain = loads.total_cost(&present) - loads.total_cost(&proposal);
                let relief = (gain as u64).max(1).ilog2();
                if relief < magnitude && proposal.egresses != present.egresses {
                    queue.push((relief, Reverse(index)));
                }
                self.put(task, if relief < magnitude { &present } else { &proposal });
            }
        }
    }

    /// Whether any new channel starts a route that is cheaper than the present one, or at least no longer.
    fn may_gain(&self, task: &Task, new: &[Channel]) -> bool {
        let channels = self.channels;
        let costs = self.loads(LoadKind::Hosts).costs();
        let measure = |start, first| {
            channels.walk(&self.tables, start, task.lid).fold(first, |(hops, cost), on| (hops + 1, cost + costs[on]))
        };
        new.iter().any(|&offer| {
            let (hops, cost) = measure(channels.to[offer], (1, costs[offer]));
            let (present_hops, present_cost) = measure(channels.from(offer), (0, 0.0));
            hops <= present_hops || cost < present_cost
        })
    }

    fn propose(&self, paths: &mut impl AllowedPaths, present: &Column, new: &[Channel]) -> Column {
        let channels = self.channels;
        let mut offered = self.offer_new_channels(paths, present, new);
        offered.follow(channels);
        // An entry that carries no host traffic stays, or all such entries would move onto the new ISL.
        let passing = self.loads(LoadKind::Hosts).passing(&offered);
        let mut proposal = present.clone();
        for (switch, egress) in offered.routes() {
            if proposal.egresses[switch.index()] != Some(egress)
                && passing[switch.index()] > 0
                && proposal.leads_away(channels, egress)
                && paths.try_divert(&proposal, switch, egress)
            {
                proposal.egresses[switch.index()] = Some(egress);
            }
        }
        proposal.follow(channels);
        proposal
    }

    /// Offers each switch the routes over the new channels, working backwards from them while switches accept.
    fn offer_new_channels(&self, paths: &mut impl AllowedPaths, present: &Column, new: &[Channel]) -> Column {
        let channels = self.channels;
        let mut column = present.clone();
        let mut offers = VecDeque::from_iter(new.iter().copied());
        let mut has_taken = vec![false; column.egresses.len()];
        while let Some(offer) = offers.pop_front() {
            let switch = channels.from(offer);
            let Some(egress) = column.egresses[switch.index()] else { continue };
            let cost =
                |first| column.route(channels, first).map(|on| self.loads(LoadKind::Hosts).costs()[on]).sum::<f64>();
            let is_better = self.siblings.sharing(offer) <= self.siblings.sharing(egress) && cost(offer) < cost(egress);
            if offer == egress
                || is_better && column.leads_away(channels, offer) && paths.try_divert(&column, switch, offer)
            {
                column.egresses[switch.index()] = Some(offer);
                if !has_taken[switch.index()] {
                    has_taken[switch.index()] = true;
                    offers.extend(channels.entering(switch));
                }
            }
        }
        column
    }
}
