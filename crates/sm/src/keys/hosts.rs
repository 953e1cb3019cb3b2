//! The HCA ports whose M_Keys may be tried on an unknown port, and which of those keys each link has been sent.

use std::collections::BTreeMap;

use weft_fabric::PortKey;
use weft_mad::{Guid, Moment};

use super::keyring::MAX_PORTS;

/// The node behind a switch port is sent the keys of at most this many absent ports, until it has been identified.
const GUESSES_PER_LINK: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    LastRead(Moment),
    /// The port has run an SM, so its key is never a guess.
    Sm,
}

#[derive(Debug, Default)]
pub(crate) struct Hosts {
    ports: BTreeMap<Guid, Host>,
    /// Keyed by the switch port, with its port GUID.
    guessed: BTreeMap<PortKey, Vec<Guid>>,
}

impl Hosts {
    pub(crate) fn note(&mut self, port: Guid, host: Host) {
        if self.ports.get(&port).map_or(self.ports.len() < MAX_PORTS, |&known| known != Host::Sm) {
            self.ports.insert(port, host);
        }
    }

    /// The ports that have run no SM, each with when it was last read.
    pub(crate) fn candidates(&self) -> impl Iterator<Item = (Guid, Moment)> {
        self.ports.iter().filter_map(|(&port, &host)| match host {
            Host::LastRead(moment) => Some((port, moment)),
            Host::Sm => None,
        })
    }

    pub(crate) fn may_guess(&self, end: PortKey, port: Guid) -> bool {
        match self.guessed.get(&end) {
            Some(guessed) => guessed.len() < GUESSES_PER_LINK && !guessed.contains(&port),
            None => self.guessed.len() < MAX_PORTS,
        }
    }

    pub(crate) fn note_guess(&mut self, end: PortKey, port: Guid) {
        self.guessed.entry(end).or_default().push(port);
    }

    pub(crate) fn note_identified(&mut self, end: PortKey) {
        self.guessed.remove(&end);
    }
}
