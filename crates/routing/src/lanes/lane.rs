//! One lane's channel dependency graph, which takes a set of routes whole or not at all.

use crate::channels::{Channel, Channels, PerTurn};
use crate::dependencies::Dependencies;

/// A channel into a switch, and the one by which a route leaves it.
pub type Step = (Channel, Channel);

pub struct Lane<'a> {
    channels: &'a Channels,
    dependencies: Dependencies<'a>,
    /// Turns that were refused by themselves. No route leaves a lane, so they always will be.
    barred: PerTurn<bool>,
    added: Vec<Step>,
    is_limited: bool,
}

impl<'a> Lane<'a> {
    /// Turns that follow `order`, which has every channel once, are quick to add. Searches have no limit yet.
    pub fn new(channels: &'a Channels, order: &[Channel]) -> Self {
        let dependencies = Dependencies::in_order(channels, order.iter().copied());
        Self { channels, dependencies, barred: channels.each_turn(false), added: Vec::new(), is_limited: false }
    }

    /// Starts the budget for searches, unless it has begun. After it, the lane takes only turns that need none.
    pub fn limit_searches(&mut self) {
        if !std::mem::replace(&mut self.is_limited, true) {
            self.dependencies.limit_steps();
        }
    }

    /// Adds all the steps, or none if they may close a cycle.
    pub fn admit(&mut self, steps: impl Iterator<Item = Step> + Clone) -> bool {
        if steps.clone().any(|(from, to)| self.barred[self.channels.turn(from, to)]) {
            return false;
        }
        self.added.clear();
        for (from, to) in steps {
            if self.dependencies.has(from, to) {
                continue;
            }
            if !self.dependencies.admit(from, to) {
                self.refuse(from, to);
                return false;
            }
            self.added.push((from, to));
        }
        true
    }

    /// Takes back the steps that came before the one that failed, and notes whether it fails without them.
    fn refuse(&mut self, from: Channel, to: Channel) {
        self.added.iter().for_each(|&(from, to)| self.dependencies.release(from, to));
        if self.dependencies.admit(from, to) {
            self.dependencies.release(from, to);
        } else {
            self.barred[self.channels.turn(from, to)] = true;
        }
    }
}

/// The channels that lead away from the hosts, and then those that lead back: the order of a tree's routes.
/// `heights` is indexed by switch.
pub fn up_then_down(channels: &Channels, heights: &[u16]) -> Vec<Channel> {
    let mut order = Vec::from_iter(channels.all());
    order.sort_by_key(|&channel| {
        let [from, to] = [channels.from(channel), channels.to[channel]].map(|it| i32::from(heights[it.index()]));
        (from - to, (to - from) * from)
    });
    order
}
