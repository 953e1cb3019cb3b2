//! The exits that a turn rule leaves each switch on its shortest paths to one target.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use weft_fabric::{PortSet, SwitchId};

use super::rule::TurnRule;
use crate::channels::{Channel, Channels, PerChannel};

#[derive(Clone, Copy)]
pub struct Way {
    pub channel: Channel,
    pub to: SwitchId,
}

/// A channel, with all that a search asks about it in one place.
#[derive(Clone, Copy)]
struct Step {
    to: SwitchId,
    /// In hops.
    length: u8,
    length_back: u8,
    descends: bool,
    descends_back: bool,
}

/// How a switch stands towards the target.
#[derive(Clone, Copy)]
struct Standing {
    distance: u32,
    can_climb: bool,
    can_descend: bool,
    /// A table cannot tell where a packet came from, so one packet that arrives on its way down binds them all.
    must_descend: bool,
}

const UNSEEN: Standing = Standing { distance: u32::MAX, can_climb: false, can_descend: false, must_descend: false };

/// Any choice of one way at each switch reaches the target and obeys the rule. So entries can be kept, chosen and
/// moved one at a time.
pub struct Ways<'a> {
    channels: &'a Channels,
    rule: &'a TurnRule<'a>,
    steps: PerChannel<Step>,
    /// The target, then the other switches by their distance from it.
    nearest_first: Vec<SwitchId>,
    standings: Vec<Standing>,
    ways: Vec<Way>,
    by_switch: Vec<Range<usize>>,
    allowed: PerChannel<bool>,
}

impl<'a> Ways<'a> {
    /// The `lengths` are in hops.
    pub fn new(channels: &'a Channels, rule: &'a TurnRule<'a>, lengths: PerChannel<u8>) -> Self {
        let step = |channel| {
            let (from, to) = (channels.from(channel), channels.to[channel]);
            let (length, length_back) = (lengths[channel], lengths[channels.reverse[channel]]);
            Step { to, length, length_back, descends: rule.descends(from, to), descends_back: rule.descends(to, from) }
        };
        Self {
            channels,
            rule,
            steps: channels.all().map(step).collect(),
            nearest_first: Vec::new(),
            standings: vec![UNSEEN; channels.switch_count()],
            ways: Vec::new(),
            by_switch: vec![0..0; channels.switch_count()],
            allowed: channels.each(false),
        }
    }

    /// Costs a search of the graph unless the target is the same as last time.
    pub fn aim_at(&mut self, target: SwitchId) {
        if self.nearest_first.first() == Some(&target) {
            return;
        }
        self.nearest_first.clear();
        self.ways.clear();
        self.allowed.fill(false);
        if let TurnRule::Listed(ports) = self.rule {
            self.follow_list(target, |switch| ports(switch, target));
        } else {
            self.measure(target);
            self.collect();
        }
    }

    /// Every switch with a way, each after all that its ways lead to.
    pub fn sources(&self) -> &[SwitchId] {
        &self.nearest_first[1..]
    }

    #[inline]
    pub fn of(&self, switch: SwitchId) -> &[Way] {
        &self.ways[self.by_switch[switch.index()].clone()]
    }

    #[inline]
    pub fn allows(&self, channel: Channel) -> bool {
        self.allowed[channel]
    }

    /// Reaches every switch: the highest one reached can descend, so the one above it is reached too, up to the apex.
    fn measure(&mut self, target: SwitchId) {
        let standings = &mut self.standings[..];
        standings.fill(UNSEEN);
        standings[target.index()] = Standing { distance: 0, can_descend: true, ..UNSEEN };
        let mut by_distance = BTreeMap::from([(0, vec![target])]);
        while let Some((distance, mut ring)) = by_distance.pop_first() {
            ring.retain(|switch| standings[switch.index()].distance == distance);
            ring.sort_unstable();
            for &near in &ring {
                let can_descend = standings[near.index()].can_descend;
                for step in self.channels.leaving_in(&self.steps, near) {
                    let (standing, distance) =
                        (&mut standings[step.to.index()], distance + u32::from(step.length_back));
                    if standing.distance < distance || step.descends_back && !can_descend {
                        continue;
                    }
                    if standing.distance > distance {
                        *standing = Standing { distance, ..UNSEEN };
                        by_distance.entry(distance).or_default().push(step.to);
                    }
                    standing.can_descend |= step.descends_back;
                    standing.can_climb |= !step.descends_back;
                }
            }
            self.nearest_first.append(&mut ring);
        }
    }

    fn collect(&mut self) {
        let has_dimensions = matches!(self.rule, TurnRule::FirstDimension);
        let (standings, mut ways) = (&mut self.standings[..], std::mem::take(&mut self.ways));
        for &far in self.nearest_first.iter().rev() {
            let standing = standings[far.index()];
            let climbs = standing.can_climb && !standing.must_descend;
            let first = ways.len();
            for (channel, step) in self.channels.leaving(far).zip(self.channels.leaving_in(&self.steps, far)) {
                let next = &mut standings[step.to.index()];
                if next.distance + u32::from(step.length) != standing.distance
                    || has_dimensions && ways.get(first).is_some_and(|way| way.to != step.to)
                {
                    continue;
                }
                // A switch that can climb does not take that choice from another by descending to it.
                if if step.descends { next.can_descend && !(climbs && next.can_climb) } else { climbs } {
                    next.must_descend |= step.descends;
                    ways.push(Way { channel, to: step.to });
                    self.allowed[channel] = true;
                }
            }
            self.by_switch[far.index()] = first..ways.len();
        }
        self.ways = ways;
    }

    /// A switch joins once one of its listed ports leads to a switch that has joined, so even a wrong list cannot loop.
    fn follow_list(&mut self, target: SwitchId, listed: impl Fn(SwitchId) -> PortSet) {
        let channels = self.channels;
        let listed = Vec::from_iter(channels.switches().map(listed));
        let is_listed = |channel| listed[channels.from(channel).index()].contains(channels.port[channel]);
        // Where the list is sound, a switch waits for all its ways.
        let mut awaited =
            Vec::from_iter(channels.switches().map(|it| channels.leaving(it).filter(|&it| is_listed(it)).count()));
        let (mut has_joined, mut touching) = (vec![false; awaited.len()], BinaryHeap::from([Reverse((0, target))]));
        while let Some(Reverse((_, near))) = touching.pop() {
            if std::mem::replace(&mut has_joined[near.index()], true) {
                continue;
            }
            self.nearest_first.push(near);
            let first = self.ways.len();
            for channel in channels.leaving(near).filter(|&it| is_listed(it) && has_joined[channels.to[it].index()]) {
                self.ways.push(Way { channel, to: channels.to[channel] });
                self.allowed[channel] = true;
            }
            self.by_switch[near.index()] = first..self.ways.len();
            for far in channels.entering(near).filter(|&it| is_listed(it)).map(|it| channels.from(it)) {
                awaited[far.index()] -= 1;
                touching.push(Reverse((awaited[far.index()], far)));
            }
        }
    }
}
