//! Hosts that send the SA the requests of Linux's IPoIB driver, with its timeouts and resends.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::sa::{ComponentMask, JoinState, McMemberRecord, PathRecord, Record, SaHeader};
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{Gid, Lid, Method, Moment, PKey, PortState, Scope, Signature, Status, TransactionId};
use weft_sim::{Descriptor, Simulator};

use crate::harness::{SECOND, World, connected};

/// The kernel sends a request ten times within its timeout, with one TID.
const RESENDS: u8 = 9;
const JOIN_TIMEOUT: Duration = Duration::from_secs(3);
const PATH_TIMEOUT: Duration = SECOND;

pub(crate) fn broadcast_mgid() -> Gid {
    Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL)
}

pub(crate) fn ipv4_mgid(number: usize) -> Gid {
    Gid::multicast(Scope::LINK_LOCAL, Signature::Ipv4, 0xffff << 80 | number as u128)
}

enum Pending {
    Join,
    Path(PortRef),
}

/// How a request ended.
enum Outcome {
    Answered(Pending, Vec<u8>),
    /// The SA refused the request, or the last resend timed out.
    Failed,
}

/// The IPoIB interface of one HCA port.
#[derive(Default)]
struct Interface {
    descriptor: Option<Descriptor>,
    /// The groups that are joined after the broadcast group.
    other_groups: Vec<Gid>,
    only_sends: bool,
    joined: BTreeMap<Gid, McMemberRecord>,
    pending: BTreeMap<u32, Pending>,
    last_transaction: u32,
    next_join: Moment,
}

#[derive(Default)]
pub(crate) struct IpoibHosts {
    interfaces: BTreeMap<PortRef, Interface>,
    pub paths_found: usize,
    /// Requests that were refused, or timed out after all their resends.
    pub failures: usize,
}

impl IpoibHosts {
    /// Puts an interface on each HCA port. The nth joins the broadcast group, and then `other_groups(n)`.
    pub(crate) fn everywhere(world: &World, other_groups: impl Fn(usize) -> Vec<Gid>) -> Self {
        let fabric = world.fabric();
        let ports = fabric.topology().end_ports().filter(|port| !fabric.topology().node(port.node).is_switch());
        let interface = |(rank, port)| (port, Interface { other_groups: other_groups(rank), ..Interface::default() });
        Self { interfaces: ports.enumerate().map(interface).collect(), ..Self::default() }
    }

    /// Makes the port's future joins SendOnlyFullMember.
    pub(crate) fn only_send(&mut self, port: PortRef) {
        self.interfaces.get_mut(&port).unwrap().only_sends = true;
    }

    /// Stops the port from sending any more requests, so that it never joins again.
    pub(crate) fn silence(&mut self, port: PortRef) {
        self.interfaces.remove(&port);
    }

    pub(crate) fn ports(&self) -> Vec<PortRef> {
        self.interfaces.keys().copied().collect()
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.interfaces.values().all(|interface| interface.pending.is_empty())
    }

    pub(crate) fn mlid(&self, mgid: Gid) -> Option<Lid> {
        self.interfaces.values().find_map(|interface| interface.joined.get(&mgid)).map(McMemberRecord::mlid)
    }

    pub(crate) fn ask_for_path(&mut self, world: &World, from: PortRef, to: PortRef) {
        let fabric = &mut *world.fabric();
        let path = *PathRecord::default()
            .set_sgid(gid(fabric, from))
            .set_dgid(gid(fabric, to))
            .set_path_count(1)
            .set_pkey(PKey::DEFAULT_FULL);
        let interface = self.interfaces.get_mut(&from).unwrap();
        interface.send(fabric, from, (Method::Get, 0x340c, PATH_TIMEOUT), &path, Pending::Path(to));
    }

    /// Runs the world. The hosts look at their ports and their replies once in each `tick`.
    pub(crate) fn run_for(&mut self, world: &mut World, duration: Duration, tick: Duration) {
        let end = world.now() + duration;
        while world.now() < end {
            self.step(&mut world.fabric());
            world.run_for(tick.min(end - world.now()));
        }
        self.step(&mut world.fabric());
    }

    /// Takes the replies that have come, and sends each interface's next join.
    pub(crate) fn step(&mut self, fabric: &mut Simulator) {
        let reregistered: BTreeSet<PortRef> = fabric.take_reregistrations().into_iter().collect();
        for (&port, interface) in &mut self.interfaces {
            while let Some(answer) = interface.receive(fabric) {
                match answer {
                    Outcome::Answered(Pending::Join, data) => {
                        let record = McMemberRecord::from_bytes(&data);
                        interface.joined.insert(record.mgid(), record);
                    }
                    Outcome::Answered(Pending::Path(to), data) => {
                        assert_eq!(PathRecord::from_bytes(&data).dlid(), fabric.topology().port(to).info.lid());
                        self.paths_found += 1;
                    }
                    Outcome::Failed => {
                        self.failures += 1;
                        interface.next_join = fabric.now() + SECOND;
                    }
                }
            }
            let is_active = fabric.topology().port(port).info.state() == PortState::Active;
            if !is_active || reregistered.contains(&port) {
                interface.joined.clear();
                interface.pending.clear();
            }
            if is_active {
                interface.join_next(fabric, port);
            }
        }
    }

    /// [`Self::check_multicast`] for the subnet of the first SM.
    #[track_caller]
    pub(crate) fn assert_multicast_works(&self, world: &World) {
        assert_eq!(self.check_multicast(world, world.sms[0].runtime.port), Ok(()), "{:#?}", world.log().lines());
    }

    /// Checks that every host in the subnet of `sm_port` has joined its groups, and that a packet to a group reaches
    /// exactly the other members.
    pub(crate) fn check_multicast(&self, world: &World, sm_port: PortRef) -> Result<(), String> {
        let fabric = world.fabric();
        let name = |port| fabric.topology().name(port);
        let mut groups: BTreeMap<(Gid, Lid), Vec<PortRef>> = BTreeMap::new();
        for port in connected(&fabric, sm_port) {
            let Some(interface) = self.interfaces.get(&port) else { continue };
            for mgid in interface.wanted() {
                let record = interface.joined.get(&mgid).ok_or(format!("{} is not in {mgid}", name(port)))?;
                groups.entry((mgid, record.mlid())).or_default().push(port);
            }
        }
        if groups.keys().map(|&(mgid, _)| mgid).collect::<BTreeSet<_>>().len() != groups.len() {
            return Err(format!("the members of a group have different MLIDs: {:?}", groups.keys()));
        }
        // Two HCAs back to back have no MFT between them to check.
        if fabric.topology().peer(sm_port).is_some_and(|far| self.interfaces.contains_key(&far)) {
            return Ok(());
        }
        for ((mgid, mlid), members) in groups {
            for &sender in members.iter().step_by(members.len().div_ceil(20)) {
                let reached = fabric.multicast_reach(sender, mlid)?;
                if !reached.iter().eq(members.iter().filter(|&&member| member != sender)) {
                    let count = reached.len();
                    let others = members.len() - 1;
                    return Err(format!("{} reaches {count} ports for the {others} others in {mgid}", name(sender)));
                }
            }
        }
        Ok(())
    }
}

impl Interface {
    fn wanted(&self) -> impl Iterator<Item = Gid> {
        [broadcast_mgid()].into_iter().chain(self.other_groups.iter().copied())
    }

    fn join_next(&mut self, fabric: &mut Simulator, port: PortRef) {
        let is_joining = self.pending.values().any(|pending_request| matches!(pending_request, Pending::Join));
        if is_joining || fabric.now() < self.next_join {
            return;
        }
        let Some(mgid) = self.wanted().find(|mgid| !self.joined.contains_key(mgid)) else { return };
        let (mut request, mask) = match self.joined.get(&broadcast_mgid()) {
            Some(&broadcast) => (broadcast, 0x173f7),
            None => (*McMemberRecord::default().set_pkey(PKey::DEFAULT_FULL), 0x10083),
        };
        let state = if self.only_sends { JoinState::SEND_ONLY_FULL_MEMBER } else { JoinState::FULL_MEMBER };
        request.set_mgid(mgid).set_port_gid(gid(fabric, port)).set_join_state(state);
        self.send(fabric, port, (Method::Set, mask, JOIN_TIMEOUT), &request, Pending::Join);
    }

    fn send<R: Record>(
        &mut self,
        fabric: &mut Simulator,
        port: PortRef,
        how: (Method, u64, Duration),
        record: &R,
        pending_request: Pending,
    ) {
        let (method, mask, timeout) = how;
        let descriptor = *self.descriptor.get_or_insert_with(|| fabric.open_client(port, QueuePair::Gsi).unwrap());
        self.last_transaction += 1;
        let header = SaHeader::request::<R>(method, TransactionId(self.last_transaction.into()), ComponentMask(mask));
        let to = Address {
            lid: fabric.topology().port(port).info.master_sm_lid(),
            queue_pair_number: 1,
            ..Address::default()
        };
        let request = Outgoing { to, mad: header.single_mad(record.bytes()), timeout: timeout / 10, retries: RESENDS };
        if fabric.send(descriptor, &request).is_ok() {
            self.pending.insert(self.last_transaction, pending_request);
        }
    }

    /// The outcome of the next pending request that has ended.
    fn receive(&mut self, fabric: &mut Simulator) -> Option<Outcome> {
        loop {
            let Ok(incoming) = fabric.receive(self.descriptor?) else {
                // The host has rebooted.
                *self = Self { other_groups: std::mem::take(&mut self.other_groups), ..Self::default() };
                return None;
            };
            let (Incoming::Mad { mad, .. } | Incoming::TimedOut { mad }) = incoming?;
            let transaction = weft_mad::MadHeader::decode(&mad).unwrap().transaction().sender_half();
            if let Some(pending_request) = self.pending.remove(&transaction) {
                return Some(match SaHeader::decode(&mad) {
                    Ok((header, data)) if header.common().status() == Status::OK => {
                        Outcome::Answered(pending_request, data.to_vec())
                    }
                    _ => Outcome::Failed,
                });
            }
        }
    }
}

fn gid(fabric: &Simulator, port: PortRef) -> Gid {
    let port = fabric.topology().port(port);
    Gid::new(port.info.subnet_prefix(), port.guid)
}
