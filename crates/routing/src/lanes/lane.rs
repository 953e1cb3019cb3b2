//! One lane's channel dependency graph, which takes a set of routes whole or not at all.

use crate::channels::{Channel, Channels, PerTurn};
use crate::dependencies::Dependencies;

/// A channel into a switch, and the one by which a route leaves it.
pub type Step = (Channel, Channel);

pub struct Lane<'a> {
    channels: &'a Channels,
    dependencies: Dependencies<'a>,
    /// Turns that close a cycle by themselves. No route leaves a lane, so they always will.
    barred: PerTurn<bool>,
    added: Vec<Step>,
}

impl<'a> Lane<'a> {
    pub fn new(channels: &'a Channels) -> Self {
        Self {
            channels,
            dependencies: Dependencies::new(channels),
            barred: channels.each_turn(false),
            added: Vec::new(),
        }
    }

    /// Adds all the steps, or none if they would close a cycle.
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
