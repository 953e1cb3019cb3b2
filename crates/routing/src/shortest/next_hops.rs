//! The next hops that a turn rule allows each switch on its shortest paths to one target.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use weft_fabric::{PortSet, SwitchId};

use super::rule::TurnRule;
use crate::channels::{Channel, Channels, PerChannel};

#[derive(Clone, Copy)]
pub(crate) struct NextHop {
    pub channel: Channel,
    pub to: SwitchId,
}

/// Everything that the search needs to know about a channel, in one place.
#[derive(Clone, Copy)]
struct ChannelInfo {
    to: SwitchId,
    /// In hops.
    length: u8,
    length_back: u8,
    descends: bool,
    descends_back: bool,
}

/// A switch's distance from the target, and whether its route may start upwards or downwards.
#[derive(Clone, Copy)]
struct SwitchState {
    distance: u32,
    can_climb: bool,
    can_descend: bool,
    /// An LFT cannot tell where a packet came from, so if any packet arrives on its way down, all must descend.
    must_descend: bool,
}

const UNSEEN: SwitchState =
    SwitchState { distance: u32::MAX, can_climb: false, can_descend: false, must_descend: false };

/// Any choice of one next hop at each switch reaches the target and obeys the rule. So entries can be kept, chosen and
/// moved one at a time.
pub(crate) struct NextHops<'a> {
    channels: &'a Channels,
    rule: &'a TurnRule<'a>,
    infos: PerChannel<ChannelInfo>,
    /// The target, then the other switches by their distance from it.
    nearest_first: Vec<SwitchId>,
    states: Vec<SwitchState>,
    next_hops: Vec<NextHop>,
    by_switch: Vec<Range<usize>>,
    allowed: PerChannel<bool>,
}

impl<'a> NextHops<'a> {
    /// The `lengths` are in hops.
    pub(crate) fn new(channels: &'a Channels, rule: &'a TurnRule<'a>, lengths: PerChannel<u8>) -> Self {
        let info = |channel| {
            let from = channels.from(channel);
            let to = channels.to[channel];
            let length = lengths[channel];
            let length_back = lengths[channels.reverse[channel]];
            ChannelInfo {
                to,
                length,
                length_back,
                descends: rule.descends(from, to),
                descends_back: rule.descends(to, from),
            }
        };
        Self {
            channels,
            rule,
            infos: channels.all().map(info).collect(),
            nearest_first: Vec::new(),
            states: vec![UNSEEN; channels.switch_count()],
            next_hops: Vec::new(),
            by_switch: vec![0..0; channels.switch_count()],
            allowed: channels.each(false),
        }
    }

    /// Costs a search of the graph unless the target is the same as last time.
    pub(crate) fn set_target(&mut self, target: SwitchId) {
        if self.nearest_first.first() == Some(&target) {
            return;
        }
        self.nearest_first.clear();
        self.next_hops.clear();
        self.allowed.fill(false);
        if let TurnRule::Listed(ports) = self.rule {
            self.follow_list(target, |switch| ports(switch, target));
        } else {
            self.find_distances(target);
            self.collect_next_hops();
        }
    }

    /// Every switch that has a next hop, each after all switches that its next hops lead to.
    pub(crate) fn sources(&self) -> &[SwitchId] {
        &self.nearest_first[1..]
    }

    #[inline]
    pub(crate) fn of(&self, switch: SwitchId) -> &[NextHop] {
        &self.next_hops[self.by_switch[switch.index()].clone()]
    }

    #[inline]
    pub(crate) fn allows(&self, channel: Channel) -> bool {
        self.allowed[channel]
    }

    /// Finds the distances. Every switch is reached: the highest one so far can descend, so its neighbour above is
    /// reached too, and so on up to the apex.
    fn find_distances(&mut self, target: SwitchId) {
        let states = &mut self.states[..];
        states.fill(UNSEEN);
        states[target.index()] = SwitchState { distance: 0, can_descend: true, ..UNSEEN };
        let mut by_distance = BTreeMap::from([(0, vec![target])]);
        while let Some((distance, mut ring)) = by_distance.pop_first() {
            ring.retain(|switch| states[switch.index()].distance == distance);
            ring.sort_unstable();
            for &near in &ring {
                let can_descend = states[near.index()].can_descend;
                for info in self.channels.leaving_in(&self.infos, near) {
                    let state = &mut states[info.to.index()];
                    let distance = distance + u32::from(info.length_back);
                    if state.distance < distance || info.descends_back && !can_descend {
                        continue;
                    }
                    if state.distance > distance {
                        *state = SwitchState { distance, ..UNSEEN };
                        by_distance.entry(distance).or_default().push(info.to);
                    }
                    state.can_descend |= info.descends_back;
                    state.can_climb |= !info.descends_back;
                }
            }
            self.nearest_first.append(&mut ring);
        }
    }

    fn collect_next_hops(&mut self) {
        let has_dimensions = matches!(self.rule, TurnRule::FirstDimension);
        let states = &mut self.states[..];
        let mut next_hops = std::mem::take(&mut self.next_hops);
        for &far in self.nearest_first.iter().rev() {
            let state = states[far.index()];
            let climbs = state.can_climb && !state.must_descend;
            let first = next_hops.len();
            for (channel, info) in self.channels.leaving(far).zip(self.channels.leaving_in(&self.infos, far)) {
                let next = &mut states[info.to.index()];
                if next.distance + u32::from(info.length) != state.distance
                    || has_dimensions && next_hops.get(first).is_some_and(|next_hop| next_hop.to != info.to)
                {
                    continue;
                }
                // A switch that can climb does not descend to another that can, which would force that one to descend.
                let is_allowed = if info.descends { next.can_descend && !(climbs && next.can_climb) } else { climbs };
                if is_allowed {
                    next.must_descend |= info.descends;
                    next_hops.push(NextHop { channel, to: info.to });
                    self.allowed[channel] = true;
                }
            }
            self.by_switch[far.index()] = first..next_hops.len();
        }
        self.next_hops = next_hops;
    }

    /// A switch joins once one of its listed ports leads to a switch that has joined, so even a wrong list cannot loop.
    fn follow_list(&mut self, target: SwitchId, listed: impl Fn(SwitchId) -> PortSet) {
        let channels = self.channels;
        let listed = Vec::from_iter(channels.switches().map(listed));
        let is_listed = |channel| listed[channels.from(channel).index()].contains(channels.port[channel]);
        // If the list is consistent, a switch joins only after all its next hops have.
        let mut awaited =
            Vec::from_iter(channels.switches().map(|it| channels.leaving(it).filter(|&it| is_listed(it)).count()));
        let mut has_joined = vec![false; awaited.len()];
        let mut touching = BinaryHeap::from([Reverse((0, target))]);
        while let Some(Reverse((_, near))) = touching.pop() {
            if has_joined[near.index()] {
                continue;
            }
            has_joined[near.index()] = true;
            self.nearest_first.push(near);
            let first = self.next_hops.len();
            for channel in channels.leaving(near).filter(|&it| is_listed(it) && has_joined[channels.to[it].index()]) {
                self.next_hops.push(NextHop { channel, to: channels.to[channel] });
                self.allowed[channel] = true;
            }
            self.by_switch[near.index()] = first..self.next_hops.len();
            for far in channels.entering(near).filter(|&it| is_listed(it)).map(|it| channels.from(it)) {
                awaited[far.index()] -= 1;
                touching.push(Reverse((awaited[far.index()], far)));
            }
        }
    }
}
