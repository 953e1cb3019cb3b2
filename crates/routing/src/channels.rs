//! The ISLs as a dense array of one-way channels, and the turns from one channel to the next.

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use weft_fabric::{Isl, Lfts, SwitchGraph, SwitchId};
use weft_mad::{Lid, PortNum};

/// One direction of an ISL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Channel(u32);

/// A channel into a switch, and one out of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn(u32);

pub(crate) trait Numbered: Copy {
    fn number(self) -> usize;
}

impl Numbered for Channel {
    #[inline]
    fn number(self) -> usize {
        self.index()
    }
}

impl Numbered for Turn {
    #[inline]
    fn number(self) -> usize {
        self.0 as usize
    }
}

impl Channel {
    /// The inverse of [`Self::index`].
    #[inline]
    pub(crate) fn numbered(number: u32) -> Self {
        Self(number)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A value for each `K`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IndexedVec<K, T>(Vec<T>, PhantomData<K>);

pub(crate) type PerChannel<T> = IndexedVec<Channel, T>;
pub(crate) type PerTurn<T> = IndexedVec<Turn, T>;

impl<K, T: Clone> IndexedVec<K, T> {
    pub(crate) fn fill(&mut self, value: T) {
        self.0.fill(value);
    }

    /// For an inner loop, which then keeps the address and the length in registers.
    #[inline]
    pub(crate) fn as_slice(&self) -> &[T] {
        &self.0
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }
}

impl<K, T> FromIterator<T> for IndexedVec<K, T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect(), PhantomData)
    }
}

impl<K: Numbered, T> Index<K> for IndexedVec<K, T> {
    type Output = T;

    #[inline]
    fn index(&self, key: K) -> &T {
        &self.0[key.number()]
    }
}

impl<K: Numbered, T> IndexMut<K> for IndexedVec<K, T> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut T {
        &mut self.0[key.number()]
    }
}

/// A contiguous range of the values of a [`PerTurn`].
pub(crate) struct TurnSlice<'a, T> {
    first: usize,
    values: &'a mut [T],
}

impl<T> TurnSlice<'_, T> {
    #[inline]
    pub(crate) fn at(&mut self, turn: Turn) -> &mut T {
        &mut self.values[turn.number() - self.first]
    }
}

/// The routes to one LID: each switch's egress channel. `None` where there is no route yet, and at the last switch.
pub(crate) type Egresses = [Option<Channel>];

/// A channel's inverse rate is this scale divided by its rate in Mb/s. The rounding error is at most 4%.
const INVERSE_RATE_SCALE: u32 = 1 << 26;

/// Marks a port without an ISL. An `Option` would double the cache footprint of following a route.
const NO_CHANNEL: Channel = Channel(u32::MAX);

#[derive(Clone, PartialEq)]
pub(crate) struct Channels {
    pub to: PerChannel<SwitchId>,
    from: PerChannel<SwitchId>,
    pub port: PerChannel<PortNum>,
    /// The other direction of the same ISL.
    pub reverse: PerChannel<Channel>,
    /// Proportional to the inverse of the rate.
    pub inverse_rate: PerChannel<u32>,
    /// The first of the parallel channels that join the same two switches.
    pub first_parallel: PerChannel<Channel>,
    by_switch: Vec<Range<u32>>,
    /// The channel that leaves each port, with `port_count` entries for each switch.
    by_port: Vec<Channel>,
    port_count: usize,
    /// A turn's number is the offset of its first channel plus the number of its second.
    turn_offsets: PerChannel<u32>,
    turn_count: u32,
}

impl Channels {
    pub(crate) fn new(graph: &SwitchGraph) -> Self {
        Self::ordered_by(graph, |_, _| ())
    }

    /// Sorts each switch's channels by `key`, then by rate and by neighbour. The first channel wins a tie in routing,
    /// so all leaves agree on a spine however they are cabled.
    pub(crate) fn ordered_by<K: Ord>(graph: &SwitchGraph, key: impl Fn(SwitchId, &Isl) -> K) -> Self {
        let mut isls = Vec::new();
        let mut first_parallel = Vec::new();
        let mut by_switch = Vec::new();
        let last_isls = graph.switches().filter_map(|switch| graph.isls(switch).last());
        let port_count = last_isls.map(|isl| isl.port.index() + 1).max().unwrap_or(0);
        let mut by_port = vec![NO_CHANNEL; graph.switch_count() * port_count];
        for switch in graph.switches() {
            let mut own = graph.isls(switch).to_vec();
            own.sort_by_key(|isl| (key(switch, isl), Reverse(isl.megabits), isl.to));
            let first = isls.len() as u32;
            for (channel, isl) in (first..).map(Channel).zip(&own) {
                by_port[switch.index() * port_count + isl.port.index()] = channel;
                first_parallel.push(Channel(first + own.iter().take_while(|other| other.to != isl.to).count() as u32));
            }
            isls.append(&mut own);
            by_switch.push(first..isls.len() as u32);
        }
        let mut turn_count = 0_u32;
        let turn_offsets = PerChannel::from_iter(isls.iter().map(|isl| {
            let following = &by_switch[isl.to.index()];
            turn_count += following.len() as u32;
            turn_count.wrapping_sub(following.end)
        }));
        let reverse = |isl: &Isl| by_port[isl.to.index() * port_count + isl.to_port.index()];
        Self {
            to: isls.iter().map(|isl| isl.to).collect(),
            from: graph.switches().flat_map(|switch| graph.isls(switch).iter().map(move |_| switch)).collect(),
            port: isls.iter().map(|isl| isl.port).collect(),
            reverse: isls.iter().map(reverse).collect(),
            inverse_rate: isls.iter().map(|isl| INVERSE_RATE_SCALE / isl.megabits).collect(),
            first_parallel: first_parallel.into_iter().collect(),
            by_switch,
            by_port,
            port_count,
            turn_offsets,
            turn_count,
        }
    }

    pub(crate) fn switch_count(&self) -> usize {
        self.by_switch.len()
    }

    pub(crate) fn switches(&self) -> impl Iterator<Item = SwitchId> + use<> {
        (0..=u16::MAX).take(self.switch_count()).map(SwitchId)
    }

    pub(crate) fn all(&self) -> impl ExactSizeIterator<Item = Channel> + DoubleEndedIterator + Clone + use<> {
        (0..self.to.0.len() as u32).map(Channel)
    }

    #[inline]
    pub(crate) fn from(&self, channel: Channel) -> SwitchId {
        self.from[channel]
    }

    #[inline]
    pub(crate) fn leaving(&self, switch: SwitchId) -> impl ExactSizeIterator<Item = Channel> + Clone + use<> {
        self.by_switch[switch.index()].clone().map(Channel)
    }

    /// The values of the channels that leave `switch`.
    #[inline]
    pub(crate) fn leaving_in<'a, T>(&self, values: &'a PerChannel<T>, switch: SwitchId) -> &'a [T] {
        let Range { start, end } = self.by_switch[switch.index()];
        &values.0[start as usize..end as usize]
    }

    #[inline]
    pub(crate) fn entering(&self, switch: SwitchId) -> impl ExactSizeIterator<Item = Channel> + Clone {
        self.leaving(switch).map(|channel| self.reverse[channel])
    }

    #[inline]
    pub(crate) fn at_port(&self, switch: SwitchId, port: PortNum) -> Option<Channel> {
        let channel =
            (port.index() < self.port_count).then(|| self.by_port[switch.index() * self.port_count + port.index()]);
        channel.filter(|&channel| channel != NO_CHANNEL)
    }

    /// For each channel, the one in `other` with the same port and the same two switches. Both graphs must have the
    /// same switches.
    pub(crate) fn counterparts(&self, other: &Self) -> PerChannel<Option<Channel>> {
        let counterpart =
            |it| other.at_port(self.from(it), self.port[it]).filter(|&same| other.to[same] == self.to[it]);
        self.all().map(counterpart).collect()
    }

    /// The channels that a packet for `lid` takes from `switch` on. A loop is cut short.
    pub(crate) fn walk(&self, tables: &Lfts, switch: SwitchId, lid: Lid) -> impl Iterator<Item = Channel> {
        let egress = move |switch| self.at_port(switch, tables.port(switch, lid));
        std::iter::successors(egress(switch), move |&channel| egress(self.to[channel])).take(self.switch_count())
    }

    /// `to` must leave the switch that `from` enters.
    #[inline]
    pub(crate) fn turn(&self, from: Channel, to: Channel) -> Turn {
        Turn(self.turn_offsets[from].wrapping_add(to.0))
    }

    pub(crate) fn turns(&self) -> impl Iterator<Item = (Channel, Channel)> {
        self.all().flat_map(|from| self.leaving(self.to[from]).map(move |to| (from, to)))
    }

    /// For each switch, the values of the turns that begin with a channel that leaves it.
    pub(crate) fn turns_by_switch<'a, T>(&self, values: &'a mut PerTurn<T>) -> Vec<TurnSlice<'a, T>> {
        let mut rest = &mut values.0[..];
        let mut end = 0;
        let part = |switch| {
            let first = end;
            let count = self.leaving(switch).map(|it| self.leaving(self.to[it]).len()).sum();
            end += count;
            TurnSlice { first, values: rest.split_off_mut(..count).expect("the values are for these channels") }
        };
        self.switches().map(part).collect()
    }

    pub(crate) fn each<T: Clone>(&self, value: T) -> PerChannel<T> {
        IndexedVec(vec![value; self.to.0.len()], PhantomData)
    }

    pub(crate) fn each_turn<T: Clone>(&self, value: T) -> PerTurn<T> {
        IndexedVec(vec![value; self.turn_count as usize], PhantomData)
    }
}
