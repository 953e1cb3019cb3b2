//! Finds a short cycle among the turns of a lane.

use std::collections::VecDeque;
use std::iter::successors;

use super::turns::Lane;
use crate::Progress;
use crate::channels::{Channel, Channels};

/// The searches for a shorter cycle than the first.
const RETRIES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    New,
    OnPath,
    Clear,
}

pub fn find(channels: &Channels, lane: &Lane, progress: &Progress) -> Option<Vec<Channel>> {
    let shortest_through = |channel| {
        progress.advance();
        shortest_through(channels, lane, channel)
    };
    progress.advance();
    let first = shortest_through(channel_on_cycle(channels, lane)?)?;
    first.iter().step_by(first.len().div_ceil(RETRIES)).copied().filter_map(shortest_through).min_by_key(Vec::len)
}

/// Depth first.
fn channel_on_cycle(channels: &Channels, lane: &Lane) -> Option<Channel> {
    let (mut marks, mut path) = (channels.each(Mark::New), Vec::new());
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
                path.push((next, lane.awaited_by(next)));
            }
            Mark::OnPath => return Some(next),
            Mark::Clear => {}
        }
    }
}

/// Breadth first.
fn shortest_through(channels: &Channels, lane: &Lane, start: Channel) -> Option<Vec<Channel>> {
    let (mut before, mut queue) = (channels.each(None), VecDeque::from([start]));
    while let Some(channel) = queue.pop_front() {
        for next in lane.awaited_by(channel) {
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
