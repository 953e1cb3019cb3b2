//! The exits that a turn rule leaves each switch on its shortest paths to one target.

use std::ops::Range;

use weft_fabric::SwitchId;

use crate::channels::{Channel, Channels, PerChannel};
use crate::hops::UNREACHED;

/// A switch's place in a total order. The lower number is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(pub u32);

pub enum TurnRule {
    Any,
    /// No move up after a move down. Every switch but one must have a neighbour above it.
    UpThenDown(Vec<Rank>),
}

impl TurnRule {
    #[inline]
    pub(super) fn descends(&self, from: SwitchId, to: SwitchId) -> bool {
        match self {
            Self::Any => false,
            Self::UpThenDown(ranks) => ranks[from.index()] < ranks[to.index()],
        }
    }
}

#[derive(Clone, Copy)]
pub struct Way {
    pub channel: Channel,
    pub to: SwitchId,
}

/// How a switch stands towards the target.
#[derive(Clone, Copy)]
struct Standing {
    hops: u16,
    can_climb: bool,
    can_descend: bool,
    /// A table cannot tell where a packet came from, so one packet that arrives on its way down binds them all.
    must_descend: bool,
}

const UNSEEN: Standing = Standing { hops: UNREACHED, can_climb: false, can_descend: false, must_descend: false };

/// Any choice of one way at each switch reaches the target and obeys the rule. So entries can be kept, chosen and
/// moved one at a time.
pub struct Ways<'a> {
    channels: &'a Channels,
    rule: &'a TurnRule,
    /// The target, then the other switches by their distance from it.
    nearest_first: Vec<SwitchId>,
    standings: Vec<Standing>,
    ways: Vec<Way>,
    by_switch: Vec<Range<usize>>,
    allowed: PerChannel<bool>,
}

impl<'a> Ways<'a> {
    pub fn new(channels: &'a Channels, rule: &'a TurnRule) -> Self {
        Self {
            channels,
            rule,
            nearest_first: Vec::new(),
            standings: vec![UNSEEN; channels.switch_count()],
            ways: Vec::new(),
            by_switch: vec![0..0; channels.switch_count()],
            allowed: channels.each(false),
        }
    }

    /// Costs a search of the graph unless the target is the same as last time.
    pub fn aim_at(&mut self, target: SwitchId) {
        if self.nearest_first.first() != Some(&target) {
            self.measure(target);
            self.collect();
        }
    }

    /// Every switch but the target, each after all that its ways lead to.
    pub fn sources(&self) -> &[SwitchId] {
        &self.nearest_first[1..]
    }

    #[inline]
    pub fn of(&self, switch: SwitchId) -> &[Way] {
        &self.ways[self.by_switch[switch.index()].clone()]
    }

    #[inline]
    pub fn way(&self, channel: Channel) -> Way {
        Way { channel, to: self.channels.to[channel] }
    }

    pub fn all(&self) -> &[Way] {
        &self.ways
    }

    #[inline]
    pub fn allows(&self, channel: Channel) -> bool {
        self.allowed[channel]
    }

    /// Reaches every switch: the highest one reached can descend, so the one above it is reached too, up to the apex.
    fn measure(&mut self, target: SwitchId) {
        self.standings.fill(UNSEEN);
        self.standings[target.index()] = Standing { hops: 0, can_descend: true, ..UNSEEN };
        self.nearest_first.clear();
        self.nearest_first.push(target);
        let mut visited = 0;
        while let Some(&near) = self.nearest_first.get(visited) {
            visited += 1;
            let Standing { hops, can_descend, .. } = self.standings[near.index()];
            for channel in self.channels.leaving(near) {
                let far = self.channels.to[channel];
                let (standing, descends) = (&mut self.standings[far.index()], self.rule.descends(far, near));
                if standing.hops <= hops || descends && !can_descend {
                    continue;
                }
                if standing.hops == UNREACHED {
                    standing.hops = hops + 1;
                    self.nearest_first.push(far);
                }
                standing.can_descend |= descends;
                standing.can_climb |= !descends;
            }
        }
    }

    fn collect(&mut self) {
        self.ways.clear();
        self.allowed.fill(false);
        for &far in self.nearest_first.iter().rev() {
            let standing = self.standings[far.index()];
            let climbs = standing.can_climb && !standing.must_descend;
            let first = self.ways.len();
            for channel in self.channels.leaving(far) {
                let to = self.channels.to[channel];
                let (next, descends) = (&mut self.standings[to.index()], self.rule.descends(far, to));
                // A switch that can climb does not take that choice from another by descending to it.
                let allowed = if descends { next.can_descend && !(climbs && next.can_climb) } else { climbs };
                if allowed && next.hops + 1 == standing.hops {
                    next.must_descend |= descends;
                    self.ways.push(Way { channel, to });
                    self.allowed[channel] = true;
                }
            }
            self.by_switch[far.index()] = first..self.ways.len();
        }
    }
}
