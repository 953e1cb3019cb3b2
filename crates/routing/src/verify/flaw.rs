//! What can be wrong with a set of tables.

use std::fmt;

use weft_fabric::{PortKey, SwitchGraph};
use weft_mad::{Guid, Lid};

use crate::channels::{Channel, Channels};

/// A message names no more ports of a cycle than this.
const PORTS_SHOWN: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("switch {switch} has no route to LID {lid}")]
    Hole { switch: Guid, lid: Lid },
    #[error("switch {} sends LID {lid} to port {}, which does not lead to it", .exit.guid, .exit.number)]
    WrongExit { exit: PortKey, lid: Lid },
    #[error("packets for LID {lid} loop through {cycle}")]
    ForwardingLoop { lid: Lid, cycle: Cycle },
    #[error("{traffic} form a credit loop on VL {lane} through {cycle}")]
    CreditLoop { lane: u8, traffic: Traffic, cycle: Cycle },
}

impl Flaw {
    /// Such tables deliver every packet, but may deadlock under load.
    pub fn is_credit_loop(&self) -> bool {
        matches!(self, Self::CreditLoop { .. })
    }
}

/// The least traffic that forms a credit loop. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Traffic {
    /// The routes between adapters.
    Adapters,
    /// The routes from and to the switches' own LIDs.
    Switches,
    Multicast,
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Adapters => "routes between adapters",
            Self::Switches => "routes that include those from and to switches",
            Self::Multicast => "unicast and multicast together",
        })
    }
}

/// Exits, of which each leads to the switch of the next, and the last to that of the first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cycle(pub Vec<PortKey>);

impl Cycle {
    /// Starts at the lowest port, so that one cycle always reads the same.
    pub(super) fn of(graph: &SwitchGraph, channels: &Channels, cycle: impl IntoIterator<Item = Channel>) -> Self {
        let exit = |it| PortKey { guid: graph.guids()[channels.from(it).index()], number: channels.port[it] };
        let mut exits = Vec::from_iter(cycle.into_iter().map(exit));
        let lowest = (0..exits.len()).min_by_key(|&at| exits[at]).unwrap_or(0);
        exits.rotate_left(lowest);
        Self(exits)
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, PortKey { guid: switch, number: port }) in self.0.iter().take(PORTS_SHOWN).enumerate() {
            write!(f, "{}{switch} port {port}", if at == 0 { "" } else { " -> " })?;
        }
        match self.0.len().saturating_sub(PORTS_SHOWN) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
