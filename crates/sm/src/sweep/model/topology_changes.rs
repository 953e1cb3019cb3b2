//! Adds and removes cables and nodes, and keeps the lists of work true to them.

use tracing::info;
use weft_fabric::{PortRef, Topology};
use weft_mad::{DirectedPath, Guid, Lid, PortInfo, PortNum, PortState};

use super::Known;
use super::directed_routes::Paths;
use crate::agenda::Look;
use crate::sweep::smp_client::Target;

impl Known {
    /// Takes in an end port that has just been found.
    pub fn admit(&mut self, end_port: PortRef, guid: Guid) {
        // The port that had this GUID may be detached, and not yet pruned.
        [Some(end_port), self.by_port_guid.get(&guid).copied()].into_iter().flatten().for_each(|it| self.unlist(it));
        let port = self.topology.port_mut(end_port);
        (port.guid, port.info) = (guid, PortInfo::default());
        self.by_port_guid.insert(guid, end_port);
        self.by_lid.insert((Lid::UNASSIGNED, guid));
        self.managers.remove(&end_port);
        self.unread.insert(end_port);
        self.look(end_port, Look::Full);
        self.unregistered.insert(end_port);
        if self.is_switch(end_port) {
            self.unclaimed.insert(end_port.node);
        }
    }

    /// The end port that has this GUID and is still attached.
    pub fn find_port(&self, guid: Guid) -> Option<PortRef> {
        self.by_port_guid.get(&guid).copied().filter(|&port| is_attached(&self.topology, self.root, port))
    }

    /// The end ports that show this as their base LID.
    pub fn find_lid(&self, lid: Lid) -> impl Iterator<Item = PortRef> {
        let guids = self.by_lid.range((lid, Guid(0))..=(lid, Guid(u64::MAX)));
        guids.filter_map(|&(_, guid)| self.find_port(guid))
    }

    pub fn link(&mut self, gate: PortRef, far: PortRef) {
        self.cut(gate);
        self.cut(far);
        self.topology.connect(gate, far);
        [gate, far].iter().for_each(|end| _ = self.lost_hosts.remove(end));
        self.unconfigured.extend([gate, far]);
        self.forget_lane_tables(gate);
        self.forget_lane_tables(far);
        self.paths_are_stale |= self.is_gate(far);
        self.needs_writes = true;
    }

    /// Forgets the cable of `port`, and has the far end looked at if it is a switch's.
    pub fn cut(&mut self, port: PortRef) {
        let Some(far) = self.topology.peer(port) else { return };
        if self.info(far).state() == PortState::Active {
            info!("Link down: {} <-> {}", self.topology.name(port), self.topology.name(far));
        }
        self.disconnect(port);
        if self.is_gate(far) {
            self.look(far, Look::Ports);
            // If that switch has died, its neighbours say so at once, where asking it would cost a timeout.
            let neighbors = self.topology.links_of(far.node).map(|(_, neighbor)| neighbor);
            let switches: Vec<PortRef> = neighbors.filter(|&neighbor| self.is_switch(neighbor)).collect();
            switches.into_iter().for_each(|switch| self.look(switch, Look::Glance));
        }
    }

    pub(super) fn disconnect(&mut self, port: PortRef) {
        let Some(far) = self.topology.disconnect(port) else { return };
        for (gate, host) in [(port, far), (far, port)] {
            // One that was never read whole may have taken the place of another.
            let was_host = !self.is_switch(host) && !self.unread.contains(&host);
            if was_host && self.is_switch(gate) && self.info(gate).state() == PortState::Active {
                self.lost_hosts.insert(gate, self.candidate(host));
            }
        }
        let was_active = [port, far].iter().any(|&end| self.info(end).state() == PortState::Active);
        let was_on_trial = [port, far].iter().any(|&end| self.troubles.is_left_out(end));
        self.has_news |= was_active && !was_on_trial;
        self.needs_writes = true;
        self.loosened.extend([port.node, far.node]);
        if self.is_gate(port) && self.is_gate(far) {
            (self.paths_are_stale, self.may_have_orphans) = (true, true);
        }
    }

    /// Removes what could not be read whole, and what no path of at most 63 hops leads to.
    pub fn prune(&mut self) {
        let unread: Vec<PortRef> = self.unread.iter().copied().filter(|&port| port != self.root).collect();
        unread.into_iter().for_each(|end_port| self.detach(end_port));
        if self.may_have_orphans {
            self.orphans().into_iter().for_each(|end_port| self.detach(end_port));
            self.may_have_orphans = false;
        }
        let loosened = std::mem::take(&mut self.loosened);
        for &id in &loosened {
            let is_loose = id != self.root.node && self.topology.links_of(id).next().is_none();
            for port in (0..=self.topology.node(id).info.port_count()).map(|number| id.port(PortNum(number))) {
                if is_loose || !is_attached(&self.topology, self.root, port) {
                    self.purge(port);
                }
            }
            if is_loose {
                self.unclaimed.remove(&id);
                self.tables.forget(self.topology.node(id).guid());
                self.topology.remove_node(id);
            }
        }
        if !loosened.is_empty() {
            self.refresh_paths();
        }
    }

    /// The switches that no path leads to, and the hosts that are one hop too far.
    fn orphans(&self) -> Vec<PortRef> {
        let (paths, mut orphans) = (Paths::new(&self.topology, self.root, |_| true), Vec::new());
        for switch in self.topology.switches().map(|(id, _)| id.port(PortNum::MANAGEMENT)) {
            match paths.to(&self.topology, Target::Node(switch)).map(|path| usize::from(path.hop_count())) {
                None => orphans.push(switch),
                Some(DirectedPath::MAX_HOPS) => {
                    let neighbors = self.topology.links_of(switch.node).map(|(_, far)| far);
                    orphans.extend(neighbors.filter(|&far| !self.is_switch(far)));
                }
                Some(_) => {}
            }
        }
        orphans
    }

    /// The gates that led to it will be probed again.
    fn detach(&mut self, end_port: PortRef) {
        for (port, far) in self.cables_of(end_port) {
            self.disconnect(port);
            if self.is_gate(far) && !self.troubles.is_left_out(far) {
                self.unprobed.insert(far);
            }
        }
    }

    /// Each as our end and the far end.
    pub(super) fn cables_of(&self, end_port: PortRef) -> Vec<(PortRef, PortRef)> {
        self.topology.links_of(end_port.node).filter(|&(port, _)| self.topology.end_port_of(port) == end_port).collect()
    }

    /// Drops all mention of the port.
    fn purge(&mut self, port: PortRef) {
        for ports in [
            &mut self.managers,
            &mut self.unprobed,
            &mut self.unread,
            &mut self.unasked,
            &mut self.unkeyed,
            &mut self.unenforceable,
            &mut self.babbling,
            &mut self.unconfigured,
            &mut self.unregistered,
        ] {
            ports.remove(&port);
        }
        self.suspects.remove(&port);
        self.lost_hosts.remove(&port);
        self.looks.remove(&port);
        self.troubles.clear(port);
        self.unlist(port);
    }

    fn unlist(&mut self, port: PortRef) {
        let (guid, lid) = (self.topology.port(port).guid, self.info(port).lid());
        if self.by_port_guid.get(&guid) == Some(&port) {
            self.by_port_guid.remove(&guid);
            self.by_lid.remove(&(lid, guid));
        }
    }
}

fn is_attached(topology: &Topology, root: PortRef, port: PortRef) -> bool {
    port == root || topology.node(port.node).is_switch() || topology.peer(port).is_some()
}
