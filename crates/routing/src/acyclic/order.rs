//! Topological orders of the channels. A turn that follows the order cannot close a cycle, so it needs no search.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::channels::{Channel, Channels, PerTurn};
use crate::routes::history::Rank;

/// An order that all `used` turns follow. `None` if they form a cycle.
pub(crate) fn of_turns(channels: &Channels, used: &PerTurn<bool>) -> Option<Vec<Channel>> {
    let mut awaiting = channels.each(0_u32);
    for (from, to) in channels.turns() {
        awaiting[to] += u32::from(used[channels.turn(from, to)]);
    }
    let mut order = Vec::from_iter(channels.all().filter(|&channel| awaiting[channel] == 0));
    let mut visited = 0;
    while let Some(&from) = order.get(visited) {
        visited += 1;
        for to in channels.leaving(channels.to[from]).filter(|&to| used[channels.turn(from, to)]) {
            awaiting[to] -= 1;
            if awaiting[to] == 0 {
                order.push(to);
            }
        }
    }
    (order.len() == channels.all().len()).then_some(order)
}

/// An order that few of the turns go against, by weight. Each channel in it is the one that has least weight on turns
/// from the channels that are still to come.
pub(super) fn of_weights(channels: &Channels, weights: &PerTurn<u64>) -> Vec<Channel> {
    let mut awaiting = channels.each(0);
    for (from, to) in channels.turns() {
        awaiting[to] += weights[channels.turn(from, to)];
    }
    let mut queue = BinaryHeap::from_iter(channels.all().map(|channel| Reverse((awaiting[channel], channel))));
    let mut is_placed = channels.each(false);
    let mut order = Vec::new();
    while order.len() < channels.all().len()
        && let Some(Reverse((_, from))) = queue.pop()
    {
        if is_placed[from] {
            continue;
        }
        is_placed[from] = true;
        order.push(from);
        for to in channels.leaving(channels.to[from]).filter(|&to| !is_placed[to]) {
            if let weight @ 1.. = weights[channels.turn(from, to)] {
                awaiting[to] -= weight;
                queue.push(Reverse((awaiting[to], to)));
            }
        }
    }
    order
}

/// The channels that climb, from the bottom up, and then those that descend, from the top down.
pub(crate) fn up_then_down(channels: &Channels, ranks: &[Rank]) -> Vec<Channel> {
    let mut order = Vec::from_iter(channels.all());
    order.sort_by_key(|&channel| {
        let [from, to] = [channels.from(channel), channels.to[channel]].map(|it| i64::from(ranks[it.index()].0));
        if from > to { -from } else { from }
    });
    order
}
