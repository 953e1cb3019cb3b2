//! Finds routes to one LID that follow the orders of two stages, and differ little from given routes.

use weft_fabric::SwitchId;

use super::trees::RootedTree;
use super::turns::ChannelOrder;
use super::usage::TurnUsage;
use crate::channels::{Channel, Channels, Egresses};
use crate::hops::UNREACHED;
use crate::search::column::Column;

/// After this many attempts to free the switches that find no egress, all routes to the LID take the escape tree.
const MAX_ATTEMPTS: usize = 64;

pub(super) struct Detour<'a> {
    pub channels: &'a Channels,
    pub usage: &'a TurnUsage<'a>,
    pub orders: [&'a ChannelOrder; 2],
    pub escape: Option<&'a RootedTree>,
    /// Chooses among egresses that are equally good. Neighbouring LIDs should differ in it.
    pub rotation: usize,
}

/// The routes so far.
struct Growth {
    column: Column,
    /// [`UNREACHED`] for a switch whose route does not follow both orders to the target.
    hops: Vec<u16>,
    /// The switches that must keep their egress on the escape tree.
    is_pinned: Vec<bool>,
}

impl Detour<'_> {
    /// The result is complete if there is an escape tree.
    pub(super) fn routes_like(&self, model: &Column) -> Column {
        let channels = self.channels;
        let count = channels.switch_count();
        let mut growth = Growth { column: model.clone(), hops: vec![UNREACHED; count], is_pinned: vec![false; count] };
        let mut stranded = self.grow(&mut growth);
        if let Some(escape) = self.escape.filter(|_| !stranded.is_empty()) {
            let along_tree = escape.towards(channels, model.target);
            for _ in 0..MAX_ATTEMPTS {
                self.pin(&mut growth, &stranded, &along_tree);
                stranded = self.grow(&mut growth);
                if stranded.is_empty() {
                    return Column::of(channels, model.target, growth.column.egresses);
                }
            }
            return Column::of(channels, model.target, along_tree);
        }
        for switch in stranded {
            growth.column.egresses[switch.index()] = None;
        }
        Column::of(channels, model.target, growth.column.egresses)
    }

    /// Keeps the routes that fit, and gives the other switches a new egress. Returns the switches that find none.
    fn grow(&self, growth: &mut Growth) -> Vec<SwitchId> {
        growth.hops.fill(UNREACHED);
        growth.hops[growth.column.target.index()] = 0;
        let mut stranded = growth.column.arriving.clone();
        stranded.retain(|&switch| !self.join(growth, self.own_egress(growth, switch)));
        let arrivals = growth.column.arrivals();
        stranded.extend(self.channels.switches().filter(|switch| !arrivals[switch.index()]));
        loop {
            let count = stranded.len();
            stranded.retain(|&switch| {
                let egress = self.own_egress(growth, switch).or_else(|| self.other_egress(growth, switch));
                !self.join(growth, egress)
            });
            if stranded.len() == count {
                return stranded;
            }
        }
    }

    /// Returns whether there was an egress to join by.
    fn join(&self, growth: &mut Growth, egress: Option<Channel>) -> bool {
        let Some(egress) = egress else { return false };
        let switch = self.channels.from(egress).index();
        growth.column.egresses[switch] = Some(egress);
        growth.hops[switch] = growth.hops[self.channels.to[egress].index()] + 1;
        true
    }

    fn own_egress(&self, growth: &Growth, switch: SwitchId) -> Option<Channel> {
        growth.column.egresses[switch.index()].filter(|&egress| self.fits(growth, egress))
    }

    fn other_egress(&self, growth: &Growth, switch: SwitchId) -> Option<Channel> {
        if growth.is_pinned[switch.index()] {
            return None;
        }
        let leaving = self.channels.leaving(switch);
        let count = leaving.len();
        let fitting = leaving.enumerate().filter(|&(_, it)| self.fits(growth, it) && self.usage.is_in_use(it));
        let best =
            fitting.min_by_key(|&(at, it)| (growth.hops[self.channels.to[it].index()], (at + self.rotation) % count));
        best.map(|(_, egress)| egress)
    }

    #[inline]
    fn fits(&self, growth: &Growth, egress: Channel) -> bool {
        let next = self.channels.to[egress].index();
        let may_turn = |onward| self.orders.iter().all(|order| order.allows(egress, onward));
        growth.hops[next] != UNREACHED && growth.column.egresses[next].is_none_or(may_turn)
    }

    /// Sends the stranded switches at the edge of the routes along the tree, until they can turn onto a route.
    fn pin(&self, growth: &mut Growth, stranded: &[SwitchId], along_tree: &Egresses) {
        for first in stranded.iter().filter_map(|switch| along_tree[switch.index()]) {
            let mut next = Some(first).filter(|&it| growth.hops[self.channels.to[it].index()] != UNREACHED);
            while let Some(egress) = next {
                let switch = self.channels.from(egress).index();
                growth.column.egresses[switch] = Some(egress);
                growth.is_pinned[switch] = true;
                next = along_tree[self.channels.to[egress].index()].filter(|_| !self.fits(growth, egress));
            }
        }
        growth.column.follow(self.channels);
    }
}
