//! Asks the other managers who they are.

use std::collections::BTreeSet;

use weft_fabric::PortRef;
use weft_mad::{Lid, PortState, SmInfo};

use super::known::Known;
use super::wire::{Query, Wire};
use crate::Host;
use crate::dispatch::Failure;
use crate::election::{Verdict, verdict};

#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub port: PortRef,
    pub info: SmInfo,
}

impl Peer {
    pub fn describe(&self, known: &Known) -> String {
        let (state, name) = (self.info.state().to_string().to_uppercase(), known.topology.name(self.port));
        format!("the {state} manager with GUID {} and priority {} on {name}", self.info.guid(), self.info.priority())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Standing {
    Lead,
    Follow(Peer),
    /// A lesser master has yet to step down.
    Outwait(Peer),
    /// A master seems to be on this port, or behind it, but cannot be asked.
    Doubt(PortRef),
}

/// Asks the ports in [`Known::unasked`].
pub async fn consult(wire: &Wire<'_, impl Host>, known: &mut Known) -> Standing {
    let mut ports = std::mem::take(&mut known.unasked);
    ports.retain(|&port| port != known.root && known.has_manager(port));
    let (mut peers, mut doubt) = (Vec::new(), None);
    wire.exchange(
        known,
        ports,
        |_, port| Query::get(port, 0),
        |known, port, answer: Result<SmInfo, _>| {
            known.managers.remove(&port);
            let end_port = known.topology.port(port);
            let names_itself = end_port.info.lid().is_unicast() && end_port.info.master_sm_lid() == end_port.info.lid();
            match answer {
                Ok(info) if info.guid() == end_port.guid => peers.push(Peer { port, info }),
                Err(Failure::NoAnswer | Failure::Withdrawn) if names_itself => doubt = Some(port),
                // The kernel refuses on behalf of a manager that has gone.
                _ => {}
            }
        },
    )
    .await;
    known.managers.extend(peers.iter().map(|peer| (peer.port, peer.info)));
    let infos: Vec<SmInfo> = peers.iter().map(|peer| peer.info).collect();
    match verdict(&wire.own_sm_info(), &infos) {
        Verdict::Follow(index) => Standing::Follow(peers[index]),
        Verdict::Outwait(index) => Standing::Outwait(peers[index]),
        Verdict::Lead => doubt.map_or(Standing::Lead, Standing::Doubt),
    }
}

/// A running link to a node that is alive but left out, while the ports name a master that is none of those we read.
pub fn hidden_master(known: &Known) -> Option<PortRef> {
    let gate = known.troubles.left_out_but_alive().find(|&gate| known.info(gate).state() == PortState::Active)?;
    let lids: BTreeSet<Lid> = known.topology.end_ports().map(|port| known.info(port).lid()).collect();
    let running =
        known.topology.end_ports().map(|port| known.info(port)).filter(|info| info.state() == PortState::Active);
    running.map(|info| info.master_sm_lid()).any(|lid| lid.is_unicast() && !lids.contains(&lid)).then_some(gate)
}
