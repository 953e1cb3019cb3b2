//! What [`Control`] does with other ports' M_Keys: it puts one on each TrapRepress, and tells another SM whose key a
//! link needs.

use std::collections::BTreeMap;

use weft_fabric::{PortKey, Topology};
use weft_mad::{Attribute, DirectedPath, Guid, Key, Lid, Method, Moment, SmInfo, Smp, Status};

use super::Control;
use crate::keys::{Access, KeyScheme, LinkQuery, Secret};

/// The port GUID for each base LID. `None` if several ports show the LID.
pub(super) type LidOwners = BTreeMap<Lid, Option<Guid>>;

impl Control {
    /// Notes the M_Keys that are in force for the rest of this term, or until the next call.
    pub(crate) fn note_key_scheme(&mut self, scheme: KeyScheme) {
        self.term.key_scheme = Some(scheme);
    }

    /// The M_Key for the TrapRepress. `None` if a key might reach another port than its own: the source then repeats
    /// its trap.
    pub(super) fn repress_key(&mut self, trap: &Smp, source: Lid) -> Option<Key> {
        match self.term.key_scheme {
            None => self.sm_info_agent.m_key_check.shared_key(),
            Some(KeyScheme::Shared(key)) => Some(key),
            // The TrapRepress would take the return path, whatever source LID the trap shows.
            Some(KeyScheme::PerPort(_)) if trap.is_directed() => None,
            Some(KeyScheme::PerPort(secret)) => {
                let owners = self.term.lid_owners.get_or_insert_with(|| lid_owners(&self.term.topology));
                Some(secret.key_of((*owners.get(&source)?)?))
            }
        }
    }

    /// Keeps a standby's view of the fabric, for a master that knows fewer links.
    pub(crate) fn note_standby_links(&mut self, links: Option<(Topology, Secret)>) {
        self.term.standby_links = links;
    }

    /// Remembers the way back to an SM that polls this master with the right M_Key. The sweep may have no route to it.
    pub(super) fn note_poller(&mut self, poll: &Smp, now: Moment) {
        let is_directed = poll.is_directed() && poll.dr_slid() == Lid::PERMISSIVE;
        if is_directed && self.sm_info_agent.m_key_check.access(poll.m_key(), now) == Access::Write {
            let ingress_ports = poll.return_path();
            self.term.last_poller = DirectedPath::from_egress_ports(ingress_ports.egress_ports().iter().rev().copied());
        }
    }

    /// The path to the SM that has polled last, if any has since the last call.
    pub(crate) fn take_last_poller(&mut self) -> Option<DirectedPath> {
        self.term.last_poller.take()
    }

    /// `None` unless the request is another SM's [`LinkQuery`].
    pub(super) fn answer_link_query(&self, request: &Smp) -> Option<Smp> {
        let (topology, secret) = match self.term.key_scheme {
            _ if request.header().method() != Method::Get => return None,
            Some(scheme) => (&self.term.topology, scheme.secret()?),
            None => self.term.standby_links.as_ref().map(|(topology, secret)| (topology, *secret))?,
        };
        let query = LinkQuery::read(&request.attribute::<SmInfo>().payload(), request.m_key(), secret)?;
        let far = query.0.find(topology).and_then(|near| topology.peer(near));
        let far = far.map(|far| PortKey { guid: topology.port(topology.end_port_of(far)).guid, number: far.number });
        Some(request.response(Status::OK, &query.answer(far, secret)))
    }
}

fn lid_owners(topology: &Topology) -> LidOwners {
    let mut owners = LidOwners::new();
    for port in topology.end_ports().map(|port| topology.port(port)).filter(|port| port.info.lid().is_unicast()) {
        owners.entry(port.info.lid()).and_modify(|owner| *owner = None).or_insert(Some(port.guid));
    }
    owners
}
