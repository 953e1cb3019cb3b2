//! Topological orders of the channels. A turn that follows the order cannot close a cycle, so it needs no search.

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

/// The channels that climb, from the bottom up, and then those that descend, from the top down.
pub(crate) fn up_then_down(channels: &Channels, ranks: &[Rank]) -> Vec<Channel> {
    let mut order = Vec::from_iter(channels.all());
    order.sort_by_key(|&channel| {
        let [from, to] = [channels.from(channel), channels.to[channel]].map(|it| i64::from(ranks[it.index()].0));
        if from > to { -from } else { from }
    });
    order
}
