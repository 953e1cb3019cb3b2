//! The traffic on each channel when every port sends to every LID, and the cost of adding to it.
//!
//! Two flows to one port never run at once for long, since that port's link is the limit. So the cost of a LID's routes
//! counts only the traffic of other LIDs, and its own routes tend to merge, as the optimal routes of a fat tree do.

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;

use super::column::Column;
use super::tasks;
use crate::Problem;
use crate::channels::{Channel, Channels, PerChannel};

/// What a channel costs besides its load.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CostWeights {
    /// The cost of a hop, in typical loads.
    pub hop: f64,
    /// The cost, in hops, of each ISL that a route shares with the route to another LID of the same port.
    pub overlap: f64,
    /// The relative surcharge on a channel that has the typical load. It grows with the square of the load.
    pub steepness: f64,
    /// The relative rise of that surcharge at the typical load. It grows with the fourth power of the load.
    pub peak: f64,
}

/// How uneven the traffic between hosts is. Loads are divided by the rates, and less is better.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Congestion {
    pub busiest: f64,
    /// The sum of the squares of the loads, which is least when they are in proportion to the rates.
    pub overall: f64,
}

#[derive(Clone)]
pub(crate) struct Loads<'a> {
    channels: &'a Channels,
    /// What each switch's ports send to a LID.
    sent: Vec<u64>,
    /// The fastest rate divided by the channel's. Zero if its traffic is not to count.
    rate_factor: PerChannel<f64>,
    loads: PerChannel<u64>,
    costs: PerChannel<f64>,
    cost_weights: CostWeights,
    typical: f64,
}

impl<'a> Loads<'a> {
    pub(crate) fn new(channels: &'a Channels, sent: Vec<u64>, is_ignored: impl Fn(Channel) -> bool) -> Self {
        let fastest = f64::from(channels.inverse_rate.values().copied().min().unwrap_or(1));
        let rate_factor =
            |channel| if is_ignored(channel) { 0.0 } else { f64::from(channels.inverse_rate[channel]) / fastest };
        Self {
            channels,
            sent,
            rate_factor: channels.all().map(rate_factor).collect(),
            loads: channels.each(0),
            costs: channels.each(0.0),
            cost_weights: CostWeights::default(),
            typical: 1.0,
        }
    }

    /// Empty loads for the traffic of hosts and switches together.
    pub(crate) fn of_all_ports(problem: &Problem, channels: &'a Channels) -> Self {
        Self::new(channels, tasks::senders(problem).iter().map(|offered| offered.by_all.into()).collect(), |_| false)
    }

    pub(crate) fn costs(&self) -> &PerChannel<f64> {
        &self.costs
    }

    pub(crate) fn sent(&self, switch: SwitchId) -> u64 {
        self.sent[switch.index()]
    }

    pub(crate) fn cost_weights(&self) -> CostWeights {
        self.cost_weights
    }

    pub(crate) fn hop_cost(&self) -> f64 {
        self.cost_weights.hop * self.typical
    }

    /// The typical load when the cost weights were set.
    pub(crate) fn typical(&self) -> f64 {
        self.typical
    }

    /// The mean load that a route meets.
    pub(crate) fn typical_now(&self) -> f64 {
        let total: f64 = self.channels.all().map(|channel| self.load(channel)).sum();
        let squares: f64 = self.channels.all().map(|channel| self.load(channel) * self.load(channel)).sum();
        squares / total.max(1.0)
    }

    /// Also takes the typical load from the present loads.
    pub(crate) fn set_cost_weights(&mut self, cost_weights: CostWeights) {
        let least = self.sent.iter().copied().max().unwrap_or(0).max(1) as f64;
        self.cost_weights = cost_weights;
        self.typical = self.typical_now().max(least);
        for channel in self.channels.all() {
            self.update_cost(channel);
        }
    }

    /// The channel's traffic, divided by its relative rate.
    #[inline]
    pub(crate) fn load(&self, channel: Channel) -> f64 {
        self.loads[channel] as f64 * self.rate_factor[channel]
    }

    #[inline]
    pub(crate) fn rate_factor(&self, channel: Channel) -> f64 {
        self.rate_factor[channel]
    }

    pub(crate) fn congestion(&self) -> Congestion {
        let loads = self.channels.all().map(|channel| (self.loads[channel] as f64, self.load(channel)));
        Congestion {
            busiest: loads.clone().map(|(_, load)| load).fold(0.0, f64::max),
            overall: loads.map(|(routes, load)| routes * load).sum(),
        }
    }

    /// For each switch, the traffic to the column's LID that passes it.
    pub(crate) fn passing(&self, column: &Column) -> Vec<u64> {
        let mut passing = self.sent.clone();
        for (switch, egress) in column.routes().rev() {
            passing[self.channels.to[egress].index()] += passing[switch.index()];
        }
        passing
    }

    /// Whether any traffic to `lid` passes the switch. The routes must not loop.
    pub(crate) fn passes(&self, tables: &Lfts, lid: Lid, switch: SwitchId) -> bool {
        let channels = self.channels;
        let mut pending = vec![switch];
        while let Some(near) = pending.pop() {
            if self.sent[near.index()] > 0 {
                return true;
            }
            let ingresses =
                channels.entering(near).filter(|&it| tables.port(channels.from(it), lid) == channels.port[it]);
            pending.extend(ingresses.map(|ingress| channels.from(ingress)));
        }
        false
    }

    pub(crate) fn replace(&mut self, loads: PerChannel<u64>) {
        self.loads = loads;
        for channel in self.channels.all() {
            self.update_cost(channel);
        }
    }

    pub(crate) fn add(&mut self, column: &Column) {
        self.add_times(column, 1);
    }

    /// Adds the traffic of `times` LIDs that all have these routes.
    pub(crate) fn add_times(&mut self, column: &Column, times: u64) {
        self.change(column, |load, traffic| load + times * traffic);
    }

    /// Multiplies all loads. The costs follow at the next [`Self::set_cost_weights`].
    pub(crate) fn scale(&mut self, factor: f64) {
        for load in self.loads.values_mut() {
            *load = (*load as f64 * factor) as u64;
        }
    }

    pub(crate) fn remove(&mut self, column: &Column) {
        self.change(column, |load, traffic| load - traffic);
    }

    /// For each arriving switch, the cost of its route.
    pub(crate) fn route_costs(&self, column: &Column) -> Vec<f64> {
        route_costs(self.channels, &self.costs, column)
    }

    /// The cost of the column's routes, summed over all senders.
    pub(crate) fn total_cost(&self, column: &Column) -> f64 {
        self.route_costs(column).into_iter().zip(&self.sent).map(|(cost, &sent)| cost * sent as f64).sum()
    }

    fn change(&mut self, column: &Column, change: impl Fn(u64, u64) -> u64) {
        let mut passing = self.sent.clone();
        for (switch, egress) in column.routes().rev() {
            if let traffic @ 1.. = passing[switch.index()] {
                passing[self.channels.to[egress].index()] += traffic;
                self.loads[egress] = change(self.loads[egress], traffic);
                self.update_cost(egress);
            }
        }
    }

    #[inline(always)]
    fn update_cost(&mut self, channel: Channel) {
        let load = self.load(channel);
        let CostWeights { hop, steepness, peak, .. } = self.cost_weights;
        let relative = load / self.typical;
        let square = relative * relative;
        self.costs[channel] =
            hop * self.typical + load * (1.0 + steepness * relative * relative * (1.0 + peak * square * square));
    }
}

pub(super) fn route_costs(channels: &Channels, costs: &PerChannel<f64>, column: &Column) -> Vec<f64> {
    let mut sums = vec![0.0; column.egresses.len()];
    for (switch, egress) in column.routes() {
        sums[switch.index()] = costs[egress] + sums[channels.to[egress].index()];
    }
    sums
}
