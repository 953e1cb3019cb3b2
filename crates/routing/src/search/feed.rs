//! Gives new trunks their share of the hosts' traffic. An entry moves only to cross one, or to part a port's LIDs.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::column::Column;
use super::tasks::Task;
use super::{Paths, Search, Traffic};
use crate::basis::Growth;
use crate::channels::Channel;

impl Search<'_> {
    /// All tasks must have their routes.
    pub fn feed(&mut self, paths: &mut impl Paths, tasks: &[Task], growth: &Growth) {
        let (new, tasks) = (&growth.channels, &growth.among(tasks));
        let switches = self.channels.switch_count();
        self.part(paths, tasks, |_, _| vec![false; switches]);
        for group in tasks.chunk_by(Task::is_beside).filter(|group| group[0].is_host()) {
            // The greatest relief first, or routes that are well off would take the room. A task that is put back has a
            // lower magnitude than before, so this ends.
            let mut queue = BinaryHeap::from_iter((0..group.len()).map(|index| (u64::MAX.ilog2(), Reverse(index))));
            while let Some((magnitude, Reverse(index))) = queue.pop() {
                let task = &group[index];
                let present = self.take_whole(paths, task);
                let proposal = self.propose(paths, &present, new);

                let relief = ((self.loads(Traffic::Hosts).bill(&present) - self.loads(Traffic::Hosts).bill(&proposal))
                    as u64)
                    .max(1)
                    .ilog2();
                if relief < magnitude && proposal.exits != present.exits {
                    queue.push((relief, Reverse(index)));
                }
                self.put(task, if relief < magnitude { &present } else { &proposal });
            }
        }
    }

    fn propose(&self, paths: &mut impl Paths, present: &Column, new: &[Channel]) -> Column {
        let channels = self.channels;
        let mut tempted = self.tempt(paths, present, new);
        tempted.follow(channels);
        // An entry that no host's route passes stays, or they would all crowd onto the new trunk.
        let (passing, mut proposal) = (self.loads(Traffic::Hosts).passing(&tempted), present.clone());
        for (switch, exit) in tempted.routes() {
            if proposal.exits[switch.index()] != Some(exit)
                && passing[switch.index()] > 0
                && proposal.leads_away(channels, exit)
                && paths.diverts(&proposal, switch, exit)
            {
                proposal.exits[switch.index()] = Some(exit);
            }
        }
        proposal.follow(channels);
        proposal
    }

    /// Offers each switch the routes over the new channels, from those backwards as far as they are taken.
    fn tempt(&self, paths: &mut impl Paths, present: &Column, new: &[Channel]) -> Column {
        let (channels, mut column) = (self.channels, present.clone());
        let (mut offers, mut has_taken) = (VecDeque::from_iter(new.iter().copied()), vec![false; column.exits.len()]);
        while let Some(offer) = offers.pop_front() {
            let switch = channels.from(offer);
            let Some(exit) = column.exits[switch.index()] else { continue };
            let price =
                |first| column.route(channels, first).map(|on| self.loads(Traffic::Hosts).prices()[on]).sum::<f64>();
            let is_better = self.siblings.crowding(offer) <= self.siblings.crowding(exit) && price(offer) < price(exit);
            if offer == exit || is_better && column.leads_away(channels, offer) && paths.diverts(&column, switch, offer)
            {
                column.exits[switch.index()] = Some(offer);
                if !std::mem::replace(&mut has_taken[switch.index()], true) {
                    offers.extend(channels.entering(switch));
                }
            }
        }
        column
    }
}
