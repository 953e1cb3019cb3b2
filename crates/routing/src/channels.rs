//! The trunks as one dense array of one-way channels.

use std::ops::{Index, IndexMut, Range};

use weft_fabric::{SwitchGraph, SwitchId};
use weft_mad::PortNum;

/// One direction of a trunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Channel(u32);

impl Channel {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A value for each channel.
#[derive(Clone)]
pub struct PerChannel<T>(Vec<T>);

impl<T: Clone> PerChannel<T> {
    pub fn fill(&mut self, value: T) {
        self.0.fill(value);
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T> Index<Channel> for PerChannel<T> {
    type Output = T;

    #[inline]
    fn index(&self, channel: Channel) -> &T {
        &self.0[channel.0 as usize]
    }
}

impl<T> IndexMut<Channel> for PerChannel<T> {
    #[inline]
    fn index_mut(&mut self, channel: Channel) -> &mut T {
        &mut self.0[channel.0 as usize]
    }
}

/// The routes to one LID: each switch's exit, or `None` where it has none yet and at the last switch.
pub type Exits = [Option<Channel>];

/// A rate is this divided by its slowness, to within 4% at the highest rate.
const SLOWNESS_SCALE: u32 = 1 << 26;

pub struct Channels {
    pub to: PerChannel<SwitchId>,
    pub port: PerChannel<PortNum>,
    /// The other direction of the same trunk.
    pub reverse: PerChannel<Channel>,
    /// The inverse of the rate.
    pub slowness: PerChannel<u32>,
    /// The first of the channels that join the same two switches.
    pub bundle: PerChannel<Channel>,
    by_switch: Vec<Range<u32>>,
    by_port: Vec<Vec<Option<Channel>>>,
}

impl Channels {
    pub fn new(graph: &SwitchGraph) -> Self {
        let (mut to, mut port, mut slowness, mut bundle) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut by_switch, mut by_port, mut to_port) = (Vec::new(), Vec::new(), Vec::new());
        for switch in graph.switches() {
            let mut trunks = graph.trunks(switch).to_vec();
            let mut ports = vec![None; trunks.last().map_or(0, |trunk| trunk.port.index() + 1)];
            // The first channel wins a tie. Going by neighbour, all leaves agree on a spine however they are cabled.
            trunks.sort_by_key(|trunk| (std::cmp::Reverse(trunk.megabits), trunk.to));
            let first = to.len() as u32;
            for (channel, trunk) in (first..).map(Channel).zip(&trunks) {
                ports[trunk.port.index()] = Some(channel);
                to.push(trunk.to);
                port.push(trunk.port);
                to_port.push(trunk.to_port);
                slowness.push(SLOWNESS_SCALE / trunk.megabits);
                bundle.push(Channel(first + trunks.iter().take_while(|other| other.to != trunk.to).count() as u32));
            }
            by_switch.push(first..to.len() as u32);
            by_port.push(ports);
        }
        let back = |(to, port): (&SwitchId, PortNum)| by_port[to.index()][port.index()].expect("a trunk has two ends");
        let reverse = PerChannel(to.iter().zip(to_port).map(back).collect());
        let (to, port, slowness, bundle) = (PerChannel(to), PerChannel(port), PerChannel(slowness), PerChannel(bundle));
        Self { to, port, reverse, slowness, bundle, by_switch, by_port }
    }

    pub fn switch_count(&self) -> usize {
        self.by_switch.len()
    }

    pub fn switches(&self) -> impl Iterator<Item = SwitchId> + use<> {
        (0..=u16::MAX).take(self.switch_count()).map(SwitchId)
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = Channel> + DoubleEndedIterator + Clone + use<> {
        (0..self.to.0.len() as u32).map(Channel)
    }

    #[inline]
    pub fn from(&self, channel: Channel) -> SwitchId {
        self.to[self.reverse[channel]]
    }

    /// The fastest first.
    #[inline]
    pub fn leaving(&self, switch: SwitchId) -> impl ExactSizeIterator<Item = Channel> + Clone + use<> {
        self.by_switch[switch.index()].clone().map(Channel)
    }

    #[inline]
    pub fn at_port(&self, switch: SwitchId, port: PortNum) -> Option<Channel> {
        *self.by_port[switch.index()].get(port.index())?
    }

    pub fn each<T: Clone>(&self, value: T) -> PerChannel<T> {
        PerChannel(vec![value; self.to.0.len()])
    }
}
