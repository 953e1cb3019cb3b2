//! One VL's channel dependency graph, which takes a set of routes completely or not at all.

use crate::channels::{Channel, Channels, PerTurn};
use crate::dependencies::DependencyGraph;

/// A channel into a switch, and the one by which a route leaves it.
pub(super) type Dependency = (Channel, Channel);

pub(super) struct VlGraph<'a> {
    channels: &'a Channels,
    dependencies: DependencyGraph<'a>,
    /// Turns that close a cycle on their own. No route is ever taken off a VL, so they always will.
    always_cyclic: PerTurn<bool>,
    added: Vec<Dependency>,
    is_limited: bool,
}

impl<'a> VlGraph<'a> {
    /// `order` has every channel once, and turns that follow it are quick to add. Searches have no limit yet.
    pub(super) fn new(channels: &'a Channels, order: &[Channel]) -> Self {
        let dependencies = DependencyGraph::in_order(channels, order.iter().copied());
        Self { channels, dependencies, always_cyclic: channels.each_turn(false), added: Vec::new(), is_limited: false }
    }

    /// Starts the budget for searches, unless it is running.
    /// Once it is spent, only turns that need no search are added.
    pub(super) fn limit_searches(&mut self) {
        if !self.is_limited {
            self.is_limited = true;
            self.dependencies.limit_steps();
        }
    }

    /// Adds all the turns, or none if they may close a cycle.
    pub(super) fn try_add(&mut self, turns: impl Iterator<Item = Dependency> + Clone) -> bool {
        if turns.clone().any(|(from, to)| self.always_cyclic[self.channels.turn(from, to)]) {
            return false;
        }
        self.added.clear();
        for (from, to) in turns {
            if self.dependencies.has(from, to) {
                continue;
            }
            if !self.dependencies.try_add(from, to) {
                self.refuse(from, to);
                return false;
            }
            self.added.push((from, to));
        }
        true
    }

    /// Removes the turns that were added before the failed turn, and notes whether that turn closes a cycle on its own.
    fn refuse(&mut self, from: Channel, to: Channel) {
        for &(from, to) in &self.added {
            self.dependencies.release(from, to);
        }
        if self.dependencies.try_add(from, to) {
            self.dependencies.release(from, to);
        } else {
            self.always_cyclic[self.channels.turn(from, to)] = true;
        }
    }
}

/// The channels that lead away from the hosts, and then those that lead back: the order of a tree's routes.
/// `heights` is indexed by switch.
pub(super) fn up_then_down(channels: &Channels, heights: &[u16]) -> Vec<Channel> {
    let mut order = Vec::from_iter(channels.all());
    order.sort_by_key(|&channel| {
        let [from, to] = [channels.from(channel), channels.to[channel]].map(|it| i32::from(heights[it.index()]));
        (from - to, (to - from) * from)
    });
    order
}
