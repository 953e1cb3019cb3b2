//! What can be wrong with a set of LFTs.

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
    #[error("switch {} sends LID {lid} to port {}, which does not lead to it", .egress.guid, .egress.number)]
    WrongEgress { egress: PortKey, lid: Lid },
    #[error("packets for LID {lid} loop through {cycle}")]
    ForwardingLoop { lid: Lid, cycle: Cycle },
    #[error("{traffic} form a credit loop on VL {vl} through {cycle}")]
    CreditLoop { vl: u8, traffic: Traffic, cycle: Cycle },
}

impl Flaw {
    /// Such tables deliver every packet, but may deadlock under load.
    pub fn is_credit_loop(&self) -> bool {
        matches!(self, Self::CreditLoop { .. })
    }
}

/// The least traffic that forms a credit loop. Each variant includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Traffic {
    /// The routes between HCA ports.
    Hcas,
    /// The routes from and to the switches' own LIDs.
    Switches,
    Multicast,
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hcas => "routes between HCAs",
            Self::Switches => "routes that include those from and to switches",
            Self::Multicast => "unicast and multicast together",
        })
    }
}

/// A cycle of egress ports: each leads to the switch of the next, and the last to the switch of the first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cycle(pub Vec<PortKey>);

impl Cycle {
    /// Starts at the lowest port, so that one cycle always reads the same.
    pub(super) fn of(graph: &SwitchGraph, channels: &Channels, cycle: impl IntoIterator<Item = Channel>) -> Self {
        let egress = |it| PortKey { guid: graph.guids()[channels.from(it).index()], number: channels.port[it] };
        let mut egresses = Vec::from_iter(cycle.into_iter().map(egress));
        let lowest = (0..egresses.len()).min_by_key(|&at| egresses[at]).unwrap_or(0);
        egresses.rotate_left(lowest);
        Self(egresses)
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
