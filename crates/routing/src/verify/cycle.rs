//! Finds a short cycle in the channel dependency graph of a VL.

use std::collections::VecDeque;
use std::iter::successors;

use super::turns::VlTurns;
use crate::Progress;
use crate::channels::{Channel, Channels};

/// How many searches look for a shorter cycle than the first.
const RETRIES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    New,
    OnPath,
    Clear,
}

pub(super) fn find(channels: &Channels, vl: &VlTurns, progress: &Progress) -> Option<Vec<Channel>> {
    let shortest_through = |channel| {
        progress.advance();
        shortest_through(channels, vl, channel)
    };
    progress.advance();
    let first = shortest_through(channel_on_cycle(channels, vl)?)?;
    let retries = first.iter().step_by(first.len().div_ceil(RETRIES)).copied();
    progress.until_cancelled(retries).filter_map(shortest_through).min_by_key(Vec::len)
}

/// Finds a channel that is on some cycle, depth first.
fn channel_on_cycle(channels: &Channels, vl: &VlTurns) -> Option<Channel> {
    let mut marks = channels.each(Mark::New);
    let mut path = Vec::new();
    let mut starts = channels.all();
    loop {
        let next = match path.last_mut() {
            None => starts.next()?,
            Some((channel, awaited)) => match Iterator::next(awaited) {
                Some(next) => next,
                None => {
                    marks[*channel] = Mark::Clear;
                    path.pop();
                    continue;
                }
            },
        };
        match marks[next] {
            Mark::New => {
                marks[next] = Mark::OnPath;
                path.push((next, vl.awaited_by(next)));
            }
            Mark::OnPath => return Some(next),
            Mark::Clear => {}
        }
    }
}

/// Finds the shortest cycle through `start`, breadth first.
fn shortest_through(channels: &Channels, vl: &VlTurns, start: Channel) -> Option<Vec<Channel>> {
    let mut before = channels.each(None);
    let mut queue = VecDeque::from([start]);
    while let Some(channel) = queue.pop_front() {
        for next in vl.awaited_by(channel) {
            if next == start {
                let mut cycle = Vec::from_iter(successors(Some(channel), |&channel| before[channel]));
                cycle.reverse();
                return Some(cycle);
            }
            if before[next].is_none() {
                before[next] = Some(channel);
                queue.push_back(next);
            }
        }
    }
    None
}
