//! A world whose hosts ask the administrator on H0.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::{PortRef, Topology, shapes};
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{Lid, PKey, PortInfo};
use weft_sim::Descriptor;

use super::layout::*;
use super::messages::{Record, Reply, Request, table};
use crate::world::{AT_ONCE, SECOND, World};

/// An end port: `"H3"`, `"S1"`, or `"D/2"` for an adapter's second port.
pub trait Place: Copy {
    fn find(self, world: &World) -> PortRef;
}

impl Place for PortRef {
    fn find(self, _: &World) -> PortRef {
        self
    }
}

impl Place for &str {
    fn find(self, world: &World) -> PortRef {
        let (name, number) = self.split_once('/').unwrap_or((self, "1"));
        let port = world.port(name, number.parse().unwrap());
        world.fabric().topology().end_port_of(port)
    }
}

/// A program with a descriptor of its own, and so with TIDs of its own.
#[derive(Clone, Copy)]
pub struct Client {
    pub descriptor: Descriptor,
    pub to: Address,
    pub timeout: Duration,
    pub retries: u8,
}

/// With the rules of a partition file for the keys that end ports have been given.
pub struct Bench(World, RefCell<String>);

impl Deref for Bench {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl DerefMut for Bench {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.0
    }
}

impl Bench {
    pub fn unmanaged(topology: Topology) -> Self {
        Self(World::new(topology, 1), RefCell::default())
    }

    /// Brought up by a manager on H0, and with an empty log.
    #[track_caller]
    pub fn up(mut self, settings: Settings) -> Self {
        let rules = self.1.take();
        if rules.is_empty() {
            self.start("H0", settings);
        } else {
            let configuration = self.partitioned(settings, &format!("Default=0x7fff, ipoib : ALL=full;\n{rules}"));
            self.start_with("H0", configuration);
        }
        self.expect_up(10 * SECOND, &[]);
        // A trap that was raised before there were routes comes again after a second.
        self.run_for(2 * SECOND);
        self.log().clear();
        self
    }

    pub fn on(topology: Topology) -> Self {
        Self::unmanaged(topology).up(Settings::default())
    }

    /// On the fabric of [`World::small`].
    pub fn with(settings: Settings) -> Self {
        Self::unmanaged(shapes::fat_tree2(8)).up(settings)
    }

    pub fn running() -> Self {
        Self::with(Settings::default())
    }

    pub fn settle(&mut self) {
        self.run_for(AT_ONCE);
    }

    pub fn at(&self, place: impl Place) -> PortRef {
        place.find(self)
    }

    pub fn port_info(&self, place: impl Place) -> PortInfo {
        let port = self.at(place);
        self.fabric().topology().port(port).info
    }

    pub fn lid(&self, place: impl Place) -> u128 {
        self.port_info(place).lid().0.into()
    }

    pub fn guid(&self, place: impl Place) -> u128 {
        let port = self.at(place);
        self.fabric().topology().port(port).guid.0.into()
    }

    pub fn gid(&self, place: impl Place) -> u128 {
        u128::from(self.port_info(place).subnet_prefix().0) << 64 | self.guid(place)
    }

    pub fn end_ports(&self) -> Vec<PortRef> {
        self.fabric().topology().end_ports().collect()
    }

    pub fn give_pkeys(&self, place: impl Place, keys: &[u16]) {
        let port = self.at(place);
        self.fabric().set_pkeys(port, &Vec::from_iter(keys.iter().copied().map(PKey)));
        let guid = self.fabric().topology().port(port).guid;
        let rule = |&key: &u16| {
            format!("p{0}={0} : {guid}={1};\n", key & 0x7fff, if key >> 15 == 1 { "full" } else { "limited" })
        };
        self.1.borrow_mut().extend(keys.iter().map(rule));
    }

    pub fn client(&self, place: impl Place) -> Client {
        let (port, lid) = (self.at(place), self.port_info(place).master_sm_lid());
        let descriptor = self.fabric().open_client(port, QueuePair::Gsi).unwrap();
        let to = Address { lid, queue_pair_number: 1, ..Address::default() };
        Client { descriptor, to, timeout: 2 * SECOND, retries: 0 }
    }

    pub fn send(&self, Client { descriptor, to, timeout, retries }: Client, request: &Request, transaction: u32) {
        self.fabric().send(descriptor, &Outgoing { to, mad: request.bytes(transaction), timeout, retries }).unwrap();
    }

    /// The client's next reply. `None` for a timeout.
    pub fn wait(&mut self, client: Client) -> Option<Reply> {
        let mut incoming = None;
        self.run_until(1000 * SECOND, |world| {
            incoming = world.fabric().receive(client.descriptor).unwrap();
            incoming.is_some()
        });
        match incoming.expect("a request ends with a reply or a timeout") {
            Incoming::Mad { from, mad } => Some(Reply { peer: from, mad }),
            Incoming::TimedOut { .. } => None,
        }
    }

    pub fn exchange(&mut self, client: Client, request: &Request) -> Option<Reply> {
        self.send(client, request, 7);
        let reply = self.wait(client);
        self.fabric().close(client.descriptor);
        reply
    }

    #[track_caller]
    pub fn ask(&mut self, place: impl Place, request: Request) -> Reply {
        let reply = self.exchange(self.client(place), &request).expect("no reply");
        assert_eq!(reply.method(), if request.method == SET { 0x81 } else { request.method | 0x80 });
        assert_eq!(reply.mad[36..44], [0; 8], "a reply has no SA_Key");
        reply
    }

    #[track_caller]
    pub fn one(&mut self, place: impl Place, request: Request) -> Record {
        self.ask(place, request).record()
    }

    #[track_caller]
    pub fn list(&mut self, place: impl Place, request: Request) -> Vec<Record> {
        self.ask(place, request.method(GET_TABLE)).records()
    }

    /// Bypasses the simulated kernel, which has only QP1 and drops what the manager has not registered for.
    pub fn inject(&self, from: Address, mad: Vec<u8>) -> Option<Reply> {
        let administrator = &self.managers[0].host.administrator;
        administrator.receive(&Incoming::Mad { from, mad }, self.now());
        administrator.serve(self.now())?.reply.map(|Outgoing { to, mad, .. }| Reply { peer: to, mad })
    }

    pub fn address_of(&self, place: impl Place) -> Address {
        Address { lid: self.port_info(place).lid(), queue_pair_number: 1, ..Address::default() }
    }

    /// Answered without any time passing, and without a word to the sweep.
    #[track_caller]
    pub fn ask_instantly(&self, place: impl Place, request: Request) -> Reply {
        self.inject(self.address_of(place), request.bytes(7)).expect("no reply")
    }

    /// All that hosts have registered, as H0 sees it with the SA_Key.
    pub fn registrations(&mut self) -> [Vec<Record>; 4] {
        [MC_MEMBER, SERVICE, GUID_INFO, INFORM_INFO_RECORD].map(|attribute| self.list("H0", table(attribute).trusted()))
    }

    /// The request gets `status`, and changes neither the registrations nor the fabric.
    #[track_caller]
    pub fn assert_refused(&mut self, place: impl Place, request: Request, status: u16) {
        self.settle();
        let before = (self.registrations(), self.list("H0", table(MC_MEMBER)), self.fabric().counters().sets);
        let reply = self.ask(place, request.clone());
        assert_eq!((reply.status(), reply.is_rmpp()), (status, false), "{request:x?}");
        self.settle();
        let after = (self.registrations(), self.list("H0", table(MC_MEMBER)), self.fabric().counters().sets);
        assert_eq!(after, before, "{request:x?}");
    }

    /// The PortGID and the JoinState of each member.
    pub fn members(&mut self, mgid: u128) -> Vec<[u128; 2]> {
        let records = self.list("H0", table(MC_MEMBER).with(member::MGID, mgid).trusted());
        records.iter().map(|record| record.all([member::PORT_GID, member::JOIN_STATE])).collect()
    }

    /// Once the tables are written, a packet from `sender` to `mlid` reaches these and no others.
    #[track_caller]
    pub fn assert_reach(&mut self, sender: &str, mlid: u128, receivers: &[&str]) {
        self.settle();
        let mut expected: Vec<PortRef> = receivers.iter().map(|&name| self.at(name)).collect();
        expected.sort();
        let sender = self.at(sender);
        assert_eq!(self.fabric().multicast_reach(sender, Lid(mlid as u16)), Ok(expected));
    }
}
