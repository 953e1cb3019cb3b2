//! No LFT or MFT Set may close a forwarding loop over Active links.
//!
//! A loop is unavoidable only if it passes a cable that has moved unnoticed, or a block whose contents
//! the master has been misled about in its term:
//!
//! - Another SM has written the block since.
//! - A delayed Set has landed after a later SMP for the same block.
//! - An SMP for that block number went over such a cable, and so may have reached the wrong switch.
//! - The switch has garbled its response to a Get.

use std::collections::{BTreeMap, BTreeSet};

use weft_fabric::{NodeId, PortRef, Topology};
use weft_mad::{AttributeId, BlockNum, LftBlock, Lid, MftBlock, MftCell, Moment, PortNum, PortState};
use weft_sim::{ExecutedSmp, Simulator};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Block {
    Lft(BlockNum),
    Mft(MftCell),
}

impl Block {
    fn of_smp(smp: &ExecutedSmp) -> Option<Self> {
        let header = smp.request.header();
        match header.attribute() {
            AttributeId::LinearForwardingTable => Some(Self::Lft(BlockNum(header.modifier() as u16))),
            AttributeId::MulticastForwardingTable => Some(Self::Mft(MftCell::from_modifier(header.modifier()))),
            _ => None,
        }
    }

    fn of_entry(lid: Lid, egress: PortNum) -> Self {
        if lid.is_multicast() { Self::Mft(MftCell::of(lid, egress)) } else { Self::Lft(BlockNum::of(lid)) }
    }
}

/// The latest SMP of one SM for one block.
#[derive(Clone, Copy)]
struct Access {
    sent_at: Moment,
    /// The block does not hold what that SM has reason to believe.
    is_misleading: bool,
}

#[derive(Default)]
pub(super) struct LoopCheck {
    /// For each block of each switch, the last access from each SM's port.
    accesses: BTreeMap<(NodeId, Block), BTreeMap<PortRef, Access>>,
    /// The same for the time of the last Set.
    writes: BTreeMap<(NodeId, Block), BTreeMap<PortRef, Moment>>,
    /// When each SM's port last read a switch's SwitchInfo while that had no LinearFDBTop.
    top_reads: BTreeMap<(NodeId, PortRef), Moment>,
    /// The far ends that NodeInfo Gets have found for each port, the latest last.
    probed_peers: BTreeMap<PortRef, Vec<PortRef>>,
}

impl LoopCheck {
    pub(super) fn note(&mut self, fabric: &Simulator, smp: &ExecutedSmp) {
        if smp.request.header().attribute() == AttributeId::NodeInfo
            && let Some(&(near, far)) = route(fabric, smp).last()
        {
            for (port, peer) in [(near, far), (far, near)] {
                let peers = self.probed_peers.entry(port).or_default();
                peers.push(peer);
                peers.dedup();
            }
        }
        if smp.request.header().attribute() == AttributeId::SwitchInfo
            && fabric.topology().node(smp.node).switch_info.top_in_force().is_none()
        {
            self.top_reads.insert((smp.node, smp.sender), smp.sent_at);
        }
        let Some(block) = Block::of_smp(smp) else { return };
        // The SMP may have been meant for any other switch.
        let is_astray = route(fabric, smp).iter().any(|&(near, _)| self.has_moved(fabric, near));
        if is_astray {
            let same_blocks = self.accesses.iter_mut().filter(|((_, other), _)| *other == block);
            for access in same_blocks.filter_map(|(_, accesses)| accesses.get_mut(&smp.sender)) {
                access.is_misleading = true;
            }
        }
        if smp.replaced.is_some() {
            self.writes.entry((smp.node, block)).or_default().insert(smp.sender, smp.sent_at);
        }
        let accesses = self.accesses.entry((smp.node, block)).or_default();
        if smp.replaced.is_some_and(|replaced| replaced != smp.request.payload()) {
            for access in accesses.values_mut() {
                access.is_misleading = true;
            }
        }
        if accesses.get(&smp.sender).is_none_or(|last| last.sent_at <= smp.sent_at) {
            let is_misleading = is_astray || smp.is_garbled && smp.replaced.is_none();
            accesses.insert(smp.sender, Access { sent_at: smp.sent_at, is_misleading });
        }
    }

    pub(super) fn check(&self, fabric: &Simulator, set: &ExecutedSmp, term_start: Moment) -> Result<(), String> {
        for (lid, egress) in added_entries(set) {
            let Some(hops) = find_loop(fabric, lid, set.node.port(egress)) else { continue };
            let last_access = |hop: &PortRef| {
                let accesses = self.accesses.get(&(hop.node, Block::of_entry(lid, hop.number)))?;
                accesses.get(&set.sender).filter(|access| term_start <= access.sent_at)
            };
            // A master does not read the LFT of a switch that it found without a LinearFDBTop.
            let was_taken_by_other_sm = |hop: &PortRef| {
                let mut writes = self.writes.get(&(hop.node, Block::of_entry(lid, hop.number))).into_iter().flatten();
                let seen = self.top_reads.get(&(hop.node, set.sender));
                writes.any(|(&sender, sent_at)| sender != set.sender && seen.is_some_and(|seen| seen <= sent_at))
            };
            let is_misjudged = |hop: &PortRef| {
                last_access(hop).map_or_else(|| was_taken_by_other_sm(hop), |it| it.is_misleading)
                    || self.has_moved(fabric, *hop)
            };
            if !hops.iter().any(is_misjudged) {
                let names = Vec::from_iter(hops.iter().map(|&hop| fabric.topology().name(hop).to_string()));
                return Err(format!("closed a loop for LID {:#x}: {}", lid.0, names.join(", ")));
            }
        }
        Ok(())
    }

    /// Whether the port's cable has been moved, and an SM may not know. The response to a probe can be lost, so only
    /// an Active link shows that the probe has had its effect.
    fn has_moved(&self, fabric: &Simulator, port: PortRef) -> bool {
        let Some(peers) = self.probed_peers.get(&port) else { return false };
        let is_active = fabric.topology().port(port).info.state() == PortState::Active;
        peers.last().copied() != fabric.topology().peer(port) || peers.len() > 1 && !is_active
    }
}

/// The near and far end of each cable on the SMP's directed route, up to any that has been pulled since.
fn route(fabric: &Simulator, smp: &ExecutedSmp) -> Vec<(PortRef, PortRef)> {
    let topology = fabric.topology();
    let mut cables = Vec::new();
    let mut node = smp.sender.node;
    for &number in smp.request.initial_path().egress_ports() {
        let near = node.port(number);
        let Some(far) = peer(topology, near) else { break };
        cables.push((near, far));
        node = far.node;
    }
    cables
}

/// `None` also if the node has no such port.
fn peer(topology: &Topology, port: PortRef) -> Option<PortRef> {
    if topology.node(port.node).has_port(port.number) { topology.peer(port) } else { None }
}

/// Each LID with an egress port that it did not have before the Set. Any new loop passes one of these.
fn added_entries(set: &ExecutedSmp) -> Vec<(Lid, PortNum)> {
    let Some((block, replaced)) = Block::of_smp(set).zip(set.replaced) else { return Vec::new() };
    match block {
        Block::Lft(number) => {
            let written = LftBlock(set.request.payload());
            let entries = number.lids().filter(|lid| lid.is_unicast()).map(|lid| (lid, written.port(lid)));
            entries.filter(|&(lid, port)| port != LftBlock(replaced).port(lid)).collect()
        }
        Block::Mft(cell) => {
            let written = MftBlock(set.request.payload());
            let added_ports = |mlid| {
                let added = written.mask(mlid) & !MftBlock(replaced).mask(mlid);
                let bits = (0..MftCell::PORTS).filter(move |bit| added >> bit & 1 == 1);
                bits.map(move |bit| (mlid, PortNum(cell.position * MftCell::PORTS + bit)))
            };
            (cell.first_mlid().0..=cell.last_mlid().0).map(Lid).flat_map(added_ports).collect()
        }
    }
}

/// The egress ports by which a packet for `lid` that leaves by `start` comes to leave by `start` again.
fn find_loop(fabric: &Simulator, lid: Lid, start: PortRef) -> Option<Vec<PortRef>> {
    let mut visited = BTreeSet::new();
    let mut paths = vec![vec![start]];
    while let Some(path) = paths.pop() {
        for next in next_hops(fabric, lid, path[path.len() - 1]) {
            if next == start {
                return Some(path);
            }
            let is_new = visited.insert(next);
            if is_new {
                paths.push([&path[..], &[next]].concat());
            }
        }
    }
    None
}

/// The ports by which the next switch sends on a data packet that has left by `egress`.
fn next_hops(fabric: &Simulator, lid: Lid, egress: PortRef) -> Vec<PortRef> {
    let topology = fabric.topology();
    let is_active = |port| topology.port(port).info.state() == PortState::Active;
    let Some(ingress) = peer(topology, egress)
        .filter(|&far| topology.node(far.node).is_switch() && is_active(egress) && is_active(far))
    else {
        return Vec::new();
    };
    if !lid.is_multicast() {
        return vec![ingress.node.port(fabric.lft_entry(ingress.node, lid))];
    }
    let ports = fabric.mft_ports(ingress.node, lid).into_iter();
    ports.filter(|&port| port != ingress.number).map(|port| ingress.node.port(port)).collect()
}
