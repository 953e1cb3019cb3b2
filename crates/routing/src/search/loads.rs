//! The traffic on each channel when every port sends to every LID, and the price of adding to it.
//!
//! Two flows to one port never run at once for long, since its own link is the limit. So a LID's routes pay only for
//! the traffic of the other LIDs, and do best to keep together. That is what the optimal routes of a fat tree do.

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::Lid;

use super::column::Column;
use crate::channels::{Channel, Channels, PerChannel};

/// An account of traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    /// From hosts to hosts. Nothing else can skew their routes.
    Hosts,
    /// From every port to every adapter, for the entries that carry no traffic between hosts.
    Adapters,
    /// From every port to the switches, whose LIDs are spread among themselves.
    Switches,
}

impl Traffic {
    pub const ALL: [Self; 3] = [Self::Hosts, Self::Adapters, Self::Switches];
}

/// What a channel costs besides its load.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tariff {
    /// For the hop itself, in typical loads.
    pub hop: f64,
    /// In hops: for each trunk that a route shares with that to another LID of the port.
    pub overlap: f64,
    /// How much dearer than its load a channel with the typical load is. It grows with the square of the load.
    pub steepness: f64,
}

/// How uneven the traffic between hosts is. Loads are divided by the rates, and less is better.
#[derive(Clone, Copy, Debug)]
pub struct Congestion {
    pub busiest: f64,
    /// The sum of the squares of the loads, which is least when they are in proportion to the rates.
    pub overall: f64,
}

#[derive(Clone)]
pub struct Loads<'a> {
    channels: &'a Channels,
    /// What each switch's ports send to a LID.
    sent: Vec<u64>,
    /// The fastest rate divided by the channel's. Zero if its traffic is not to count.
    scarcity: PerChannel<f64>,
    loads: PerChannel<u64>,
    tolls: PerChannel<f64>,
    prices: PerChannel<f64>,
    tariff: Tariff,
    typical: f64,
}

impl<'a> Loads<'a> {
    pub fn new(channels: &'a Channels, sent: Vec<u64>, is_ignored: impl Fn(Channel) -> bool) -> Self {
        let fastest = f64::from(channels.slowness.values().copied().min().unwrap_or(1));
        let scarcity =
            |channel| if is_ignored(channel) { 0.0 } else { f64::from(channels.slowness[channel]) / fastest };
        Self {
            channels,
            sent,
            scarcity: channels.all().map(scarcity).collect(),
            loads: channels.each(0),
            tolls: channels.each(0.0),
            prices: channels.each(0.0),
            tariff: Tariff::default(),
            typical: 1.0,
        }
    }

    pub fn prices(&self) -> &PerChannel<f64> {
        &self.prices
    }

    pub fn sent(&self, switch: SwitchId) -> u64 {
        self.sent[switch.index()]
    }

    pub fn tariff(&self) -> Tariff {
        self.tariff
    }

    pub fn hop_price(&self) -> f64 {
        self.tariff.hop * self.typical
    }

    /// The mean load that a route meets.
    pub fn typical_now(&self) -> f64 {
        let total: f64 = self.channels.all().map(|channel| self.load(channel)).sum();
        let squares: f64 = self.channels.all().map(|channel| self.load(channel) * self.load(channel)).sum();
        squares / total.max(1.0)
    }

    /// Takes the typical load from the present ones.
    pub fn set_tariff(&mut self, tariff: Tariff) {
        let least = self.sent.iter().copied().max().unwrap_or(0).max(1) as f64;
        (self.tariff, self.typical) = (tariff, self.typical_now().max(least));
        self.channels.all().for_each(|channel| self.reprice(channel));
    }

    /// Prices are the loads again, and the typical load is 1.
    pub fn clear_tariff(&mut self) {
        (self.tariff, self.typical) = (Tariff::default(), 1.0);
        self.channels.all().for_each(|channel| self.reprice(channel));
    }

    /// In typical loads.
    pub fn set_toll(&mut self, channel: Channel, toll: f64) {
        self.tolls[channel] = toll;
        self.reprice(channel);
    }

    /// Divided by the rate.
    #[inline]
    pub fn load(&self, channel: Channel) -> f64 {
        self.loads[channel] as f64 * self.scarcity[channel]
    }

    #[inline]
    pub fn scarcity(&self, channel: Channel) -> f64 {
        self.scarcity[channel]
    }

    pub fn congestion(&self) -> Congestion {
        let loads = self.channels.all().map(|channel| (self.loads[channel] as f64, self.load(channel)));
        Congestion {
            busiest: loads.clone().map(|(_, load)| load).fold(0.0, f64::max),
            overall: loads.map(|(routes, load)| routes * load).sum(),
        }
    }

    /// For each switch, the traffic to the column's LID that passes it.
    pub fn passing(&self, column: &Column) -> Vec<u64> {
        let mut passing = self.sent.clone();
        for (switch, exit) in column.routes().rev() {
            passing[self.channels.to[exit].index()] += passing[switch.index()];
        }
        passing
    }

    /// Whether any traffic to `lid` passes the switch. The routes must not loop.
    pub fn passes(&self, tables: &ForwardingTables, lid: Lid, switch: SwitchId) -> bool {
        let (channels, mut pending) = (self.channels, vec![switch]);
        while let Some(near) = pending.pop() {
            if self.sent[near.index()] > 0 {
                return true;
            }
            let inlets = channels.entering(near).filter(|&it| tables.port(channels.from(it), lid) == channels.port[it]);
            pending.extend(inlets.map(|inlet| channels.from(inlet)));
        }
        false
    }

    pub fn replace(&mut self, loads: PerChannel<u64>) {
        self.loads = loads;
        self.channels.all().for_each(|channel| self.reprice(channel));
    }

    pub fn add(&mut self, column: &Column) {
        self.change(column, |load, traffic| load + traffic);
    }

    pub fn remove(&mut self, column: &Column) {
        self.change(column, |load, traffic| load - traffic);
    }

    /// For each arriving switch, the price of its route.
    pub fn route_prices(&self, column: &Column) -> Vec<f64> {
        route_prices(self.channels, &self.prices, column)
    }

    /// What all senders pay together.
    pub fn bill(&self, column: &Column) -> f64 {
        self.route_prices(column).into_iter().zip(&self.sent).map(|(price, &sent)| price * sent as f64).sum()
    }

    fn change(&mut self, column: &Column, change: impl Fn(u64, u64) -> u64) {
        let mut passing = self.sent.clone();
        for (switch, exit) in column.routes().rev() {
            if let traffic @ 1.. = passing[switch.index()] {
                passing[self.channels.to[exit].index()] += traffic;
                self.loads[exit] = change(self.loads[exit], traffic);
                self.reprice(exit);
            }
        }
    }

    #[inline]
    fn reprice(&mut self, channel: Channel) {
        let load = self.load(channel);
        let relative = load / self.typical;
        self.prices[channel] = (self.tolls[channel] + self.tariff.hop) * self.typical
            + load * (1.0 + self.tariff.steepness * relative * relative);
    }
}

pub fn route_prices(channels: &Channels, prices: &PerChannel<f64>, column: &Column) -> Vec<f64> {
    let mut sums = vec![0.0; column.exits.len()];
    for (switch, exit) in column.routes() {
        sums[switch.index()] = prices[exit] + sums[channels.to[exit].index()];
    }
    sums
}
