//! Moves single routes off the busiest channels of a tree.
//!
//! The routes are found from those channels backwards, so the work is in proportion to the overload and not to the
//! size of the tables.

use weft_fabric::{Lfts, SwitchId};
use weft_mad::{BlockNum, Lid};

use crate::Progress;
use crate::channels::{Channel, Channels, PerChannel};
use crate::search::Loads;
use crate::search::tasks::Task;
use crate::shortest::TurnRule;

/// The first round aims to take this share off the highest load. A round that fails halves the share.
const FIRST_STEP: f64 = 0.08;
const LAST_STEP: f64 = 0.005;
/// The most entries that are looked up, for each entry of the tables. Small tables count as [`LEAST_ENTRIES`].
const LOOKUPS_PER_ENTRY: usize = 2;
const LEAST_ENTRIES: usize = 1 << 20;

pub(super) struct Relief<'a> {
    channels: &'a Channels,
    rule: &'a TurnRule<'a>,
    /// The senders and the rates. Its loads are those from before any move.
    traffic: &'a Loads<'a>,
    tables: &'a mut Lfts,
    loads: PerChannel<f64>,
    lookups_left: usize,
}

impl<'a> Relief<'a> {
    /// All routes in `tables` must arrive, and obey `rule`.
    pub(super) fn new(channels: &'a Channels, rule: &'a TurnRule, traffic: &'a Loads, tables: &'a mut Lfts) -> Self {
        let loads = channels.all().map(|channel| traffic.load(channel)).collect();
        let lookups_left = LOOKUPS_PER_ENTRY * (tables.top().index() * channels.switch_count()).max(LEAST_ENTRIES);
        Self { channels, rule, traffic, tables, loads, lookups_left }
    }

    /// Lowers the highest load as far as it can, but not below `least`. Only the routes to `hosts` move.
    pub(super) fn run(mut self, hosts: &[&Task], least: f64, progress: &Progress) {
        let mut hosts = hosts.to_vec();
        hosts.sort_unstable_by_key(|task| task.lid);
        let mut step = FIRST_STEP;
        while step >= LAST_STEP && self.lookups_left > 0 && !progress.is_cancelled() {
            let mut busiest = Vec::from_iter(self.channels.all());
            let peak = self.loads.values().copied().fold(0.0, f64::max);
            let aim = (peak * (1.0 - step)).max(least);
            if peak <= least * (1.0 + LAST_STEP) {
                return;
            }
            busiest.retain(|&channel| self.loads[channel] > aim);
            busiest.sort_by(|&one, &other| self.loads[other].total_cmp(&self.loads[one]));
            // Relief for the other channels is of no use once one of them cannot reach the aim.
            let mut busiest = progress.until_cancelled(busiest).inspect(|_| progress.advance());
            if !busiest.all(|channel| self.relieve(channel, &hosts, aim)) {
                step /= 2.0;
            }
        }
    }

    /// Returns whether the channel's load is down to `aim`.
    fn relieve(&mut self, channel: Channel, hosts: &[&Task], aim: f64) -> bool {
        let switch = self.channels.from(channel);
        let mut crossing = Vec::new();
        for hosts in hosts.chunk_by(|one, other| BlockNum::of(one.lid) == BlockNum::of(other.lid)) {
            let block = &self.tables.row(BlockNum::of(hosts[0].lid))[switch.index()];
            crossing.extend(hosts.iter().filter(|task| block.port(task.lid) == self.channels.port[channel]));
        }
        self.spend(hosts.len() / 8);
        let mut routes =
            Vec::from_iter(crossing.into_iter().map(|task: &&Task| (self.senders(switch, task.lid), *task)));
        // A LID with little traffic here has no down path to lose.
        routes.sort_by_key(|(senders, _)| senders[0].1);
        for (senders, task) in routes {
            // A switch that others route through moves only while all of them still do.
            let mut has_moved = false;
            for &(sender, traffic) in senders.iter().rev().filter(|&&(_, traffic)| traffic > 0) {
                if self.loads[channel] <= aim || self.lookups_left == 0 {
                    return self.loads[channel] <= aim;
                }
                if !has_moved || traffic == self.traffic.sent(sender) && self.senders(sender, task.lid)[0].1 == traffic
                {
                    has_moved |= self.divert(sender, task, traffic, channel, aim);
                }
            }
        }
        self.loads[channel] <= aim
    }

    /// `switch` and then the switches whose routes to `lid` pass it, nearest first, each with the traffic that leaves it.
    fn senders(&mut self, switch: SwitchId, lid: Lid) -> Vec<(SwitchId, u64)> {
        let mut senders = vec![(switch, self.traffic.sent(switch))];
        let mut parents = vec![0];
        let mut visited = 0;
        while let Some(&(near, _)) = senders.get(visited) {
            self.spend(self.channels.leaving(near).len());
            for far in self.ingresses(near, lid).map(|ingress| self.channels.from(ingress)) {
                senders.push((far, self.traffic.sent(far)));
                parents.push(visited);
            }
            visited += 1;
        }
        for (index, &parent) in parents.iter().enumerate().skip(1).rev() {
            senders[parent].1 += senders[index].1;
        }
        senders
    }

    fn ingresses(&self, switch: SwitchId, lid: Lid) -> impl Iterator<Item = Channel> {
        let row = self.tables.row(BlockNum::of(lid));
        let Self { channels, .. } = *self;
        channels.entering(switch).filter(move |&it| row[channels.from(it).index()].port(lid) == channels.port[it])
    }

    /// Gives `switch` the least loaded route of the same length that avoids `busy`, and takes no channel above `aim`.
    /// Returns whether there is one.
    fn divert(&mut self, switch: SwitchId, task: &Task, traffic: u64, busy: Channel, aim: f64) -> bool {
        let Self { channels, rule, .. } = *self;
        let lid = task.lid;
        let present = Vec::from_iter(channels.walk(self.tables, switch, lid));
        let added = |channel| traffic as f64 * self.traffic.rate_factor(channel);
        let route = |first| std::iter::once(first).chain(channels.walk(self.tables, channels.to[first], lid));
        let cost = |first| {
            let mut route = route(first);
            let mut last = None;
            let mut sum = 0.0;
            for channel in route.by_ref().take(present.len()) {
                let is_new = !present.contains(&channel);
                let load = self.loads[channel] + if is_new { added(channel) } else { 0.0 };
                if channel == busy
                    || is_new && load > aim
                    || last.is_some_and(|it| !rule.may_turn(channels, it, channel))
                {
                    return None;
                }
                last = Some(channel);
                sum += load * load;
            }
            last.filter(|&last| channels.to[last] == task.destination.switch).map(|_| sum)
        };
        let is_siblings =
            |egress| task.destination.lids.lids().any(|it| self.tables.port(switch, it) == channels.port[egress]);
        let egresses = channels.leaving(switch).filter(|&it| self.loads[it] + added(it) <= aim && !is_siblings(it));
        let best = egresses.filter_map(|it| Some((cost(it)?, it))).min_by(|one, other| one.0.total_cmp(&other.0));
        let best =
            best.filter(|&(_, egress)| self.ingresses(switch, lid).all(|it| rule.may_turn(channels, it, egress)));
        let changes = best.map(|(_, egress)| (egress, Vec::from_iter(route(egress))));
        self.spend(channels.leaving(switch).len() * present.len());
        let Some((egress, route)) = changes else { return false };
        for (route, sign) in [(present, -1.0), (route, 1.0)] {
            for channel in route {
                self.loads[channel] += sign * traffic as f64 * self.traffic.rate_factor(channel);
            }
        }
        self.tables.set_port(switch, lid, channels.port[egress]);
        true
    }

    fn spend(&mut self, lookups: usize) {
        self.lookups_left = self.lookups_left.saturating_sub(lookups);
    }
}
