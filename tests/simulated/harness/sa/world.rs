//! A [`World`] whose hosts send requests to the SA on H0.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::{PortRef, Topology, shapes};
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::{Lid, PKey, Payload, PortInfo, Smp, Status};
use weft_sim::Descriptor;
use weft_sm::Configuration;

use super::layout::*;
use super::messages::{Record, Reply, Request, get_table};
use crate::harness::{AT_ONCE, SECOND, World};

/// Names a port. A string names an end port: `"H3"`, `"S1"`, or `"D/2"` for the second port of an HCA.
pub(crate) trait PortName: Copy {
    fn find(self, world: &World) -> PortRef;
}

impl PortName for PortRef {
    fn find(self, _: &World) -> PortRef {
        self
    }
}

impl PortName for &str {
    fn find(self, world: &World) -> PortRef {
        let (name, number) = self.split_once('/').unwrap_or((self, "1"));
        let port = world.port(name, number.parse().unwrap());
        world.fabric().topology().end_port_of(port)
    }
}

/// An SA client. Each has its own descriptor, and so its own TIDs.
#[derive(Clone, Copy)]
pub(crate) struct Client {
    pub descriptor: Descriptor,
    pub to: Address,
    pub timeout: Duration,
    pub retries: u8,
}

pub(crate) struct SaWorld {
    world: World,
    /// The partitions.conf rules for the keys that [`Self::give_pkeys`] has put on ports.
    partition_rules: RefCell<String>,
}

impl Deref for SaWorld {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for SaWorld {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl SaWorld {
    pub(crate) fn without_sm(topology: Topology) -> Self {
        Self { world: World::new(topology, 1), partition_rules: RefCell::default() }
    }

    /// Brings the subnet up with an SM on H0, and clears the log.
    #[track_caller]
    pub(crate) fn brought_up(mut self, settings: Settings) -> Self {
        let rules = self.partition_rules.take();
        let configuration = if rules.is_empty() {
            Configuration { settings, ..Configuration::default() }
        } else {
            self.partitioned(settings, &format!("Default=0x7fff, ipoib : ALL=full;\n{rules}"))
        };
        self.bring_up_within(10 * SECOND, configuration);
        self.log().clear();
        self
    }

    pub(crate) fn running_on(topology: Topology) -> Self {
        Self::without_sm(topology).brought_up(Settings::default())
    }

    /// Brings up the fabric of [`World::small`].
    pub(crate) fn running_with(settings: Settings) -> Self {
        Self::without_sm(shapes::fat_tree2(8)).brought_up(settings)
    }

    pub(crate) fn running() -> Self {
        Self::running_with(Settings::default())
    }

    /// Gives the sweep time to apply what the last request or event has changed.
    pub(crate) fn settle(&mut self) {
        self.run_for(AT_ONCE);
    }

    pub(crate) fn end_port(&self, port_name: impl PortName) -> PortRef {
        port_name.find(self)
    }

    pub(crate) fn port_info_at(&self, port_name: impl PortName) -> PortInfo {
        let port = self.end_port(port_name);
        self.fabric().topology().port(port).info
    }

    pub(crate) fn lid(&self, port_name: impl PortName) -> u128 {
        self.port_info_at(port_name).lid().0.into()
    }

    pub(crate) fn guid(&self, port_name: impl PortName) -> u128 {
        let port = self.end_port(port_name);
        self.fabric().topology().port(port).guid.0.into()
    }

    pub(crate) fn gid(&self, port_name: impl PortName) -> u128 {
        u128::from(self.port_info_at(port_name).subnet_prefix().0) << 64 | self.guid(port_name)
    }

    pub(crate) fn end_ports(&self) -> Vec<PortRef> {
        self.fabric().topology().end_ports().collect()
    }

    /// Writes `keys` to the port's P_Key table, and adds the partition rules that make the SM keep them.
    pub(crate) fn give_pkeys(&self, port_name: impl PortName, keys: &[u16]) {
        let port = self.end_port(port_name);
        self.fabric().set_pkeys(port, &Vec::from_iter(keys.iter().copied().map(PKey)));
        let guid = self.fabric().topology().port(port).guid;
        let mut rules = self.partition_rules.borrow_mut();
        for key in keys {
            let partition = key & 0x7fff;
            let membership = if key >> 15 == 1 { "full" } else { "limited" };
            rules.push_str(&format!("p{partition}={partition} : {guid}={membership};\n"));
        }
    }

    pub(crate) fn client(&self, port_name: impl PortName) -> Client {
        let port = self.end_port(port_name);
        let lid = self.port_info_at(port_name).master_sm_lid();
        let descriptor = self.fabric().open_client(port, QueuePair::Gsi).unwrap();
        let to = Address { lid, queue_pair_number: 1, ..Address::default() };
        Client { descriptor, to, timeout: 2 * SECOND, retries: 0 }
    }

    pub(crate) fn send(
        &self,
        Client { descriptor, to, timeout, retries }: Client,
        request: &Request,
        transaction: u32,
    ) {
        self.fabric().send(descriptor, &Outgoing { to, mad: request.bytes(transaction), timeout, retries }).unwrap();
    }

    /// Waits for the client's next reply. Returns `None` on a timeout.
    pub(crate) fn wait(&mut self, client: Client) -> Option<Reply> {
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

    /// Sends one request, waits for the reply, and closes the client.
    pub(crate) fn exchange(&mut self, client: Client, request: &Request) -> Option<Reply> {
        self.send(client, request, 7);
        let reply = self.wait(client);
        self.fabric().close(client.descriptor);
        reply
    }

    /// Sends a request from this port, and returns the reply whatever its status.
    #[track_caller]
    pub(crate) fn query(&mut self, port_name: impl PortName, request: Request) -> Reply {
        let reply = self.exchange(self.client(port_name), &request).expect("no reply");
        assert_eq!(reply.method(), if request.method == SET { 0x81 } else { request.method | 0x80 });
        assert_eq!(reply.mad[36..44], [0; 8], "a reply has no SA_Key");
        reply
    }

    /// Sends a request that must succeed, and returns the one record of the reply.
    #[track_caller]
    pub(crate) fn query_record(&mut self, port_name: impl PortName, request: Request) -> Record {
        self.query(port_name, request).record()
    }

    /// Sends the request as a GetTable that must succeed, and returns the records.
    #[track_caller]
    pub(crate) fn query_table(&mut self, port_name: impl PortName, request: Request) -> Vec<Record> {
        self.query(port_name, request.method(GET_TABLE)).records()
    }

    /// Sends an SMP from a tool on H1, and returns the payload of the response.
    #[track_caller]
    pub(crate) fn tool_smp(&mut self, node: &str, request: &Smp) -> Payload {
        let (port, to) = (self.end_port("H1"), Address::smi(self.port_info_at(node).lid()));
        let tool = self.fabric().open_client(port, QueuePair::Smi).unwrap();
        self.fabric().send(tool, &Outgoing { to, mad: request.0.to_vec(), timeout: AT_ONCE, retries: 0 }).unwrap();
        self.run_for(AT_ONCE / 10);
        let Some(Incoming::Mad { mad, .. }) = self.fabric().receive(tool).unwrap() else { panic!("no response") };
        self.fabric().close(tool);
        let response = Smp::decode(&mad).unwrap();
        assert_eq!(response.header().status(), Status::OK);
        response.payload()
    }

    /// Hands a MAD straight to the SA. The simulated kernel has only QP1, and drops what the SM has not registered for.
    pub(crate) fn inject(&self, from: Address, mad: Vec<u8>) -> Option<Reply> {
        let sa = &self.sms[0].runtime.sa;
        sa.receive(&Incoming::Mad { from, mad }, self.now());
        let Outgoing { to, mad, .. } = sa.serve(self.now())?.reply?;
        Some(Reply { peer: to, mad })
    }

    pub(crate) fn address_of(&self, port_name: impl PortName) -> Address {
        Address { lid: self.port_info_at(port_name).lid(), queue_pair_number: 1, ..Address::default() }
    }

    /// Has the SA answer with no time passing, and without waking the sweep.
    #[track_caller]
    pub(crate) fn query_instantly(&self, port_name: impl PortName, request: Request) -> Reply {
        self.inject(self.address_of(port_name), request.bytes(7)).expect("no reply")
    }

    /// All the records that hosts have registered, as H0 sees them with the SA_Key.
    pub(crate) fn registrations(&mut self) -> [Vec<Record>; 4] {
        [MC_MEMBER, SERVICE, GUID_INFO, INFORM_INFO_RECORD]
            .map(|attribute| self.query_table("H0", get_table(attribute).trusted()))
    }

    /// Asserts that the request gets `status`, and changes neither the registrations nor the fabric.
    #[track_caller]
    pub(crate) fn assert_refused(&mut self, port_name: impl PortName, request: Request, status: u16) {
        self.settle();
        let before =
            (self.registrations(), self.query_table("H0", get_table(MC_MEMBER)), self.fabric().counters().sets);
        let reply = self.query(port_name, request.clone());
        assert_eq!((reply.status(), reply.is_rmpp()), (status, false), "{request:x?}");
        self.settle();
        let after = (self.registrations(), self.query_table("H0", get_table(MC_MEMBER)), self.fabric().counters().sets);
        assert_eq!(after, before, "{request:x?}");
    }

    /// The PortGID and the JoinState of each member.
    pub(crate) fn members(&mut self, mgid: u128) -> Vec<[u128; 2]> {
        let records = self.query_table("H0", get_table(MC_MEMBER).with(member::MGID, mgid).trusted());
        records.iter().map(|record| record.get_all([member::PORT_GID, member::JOIN_STATE])).collect()
    }

    /// Lets the MFTs be written, and asserts that a packet from `sender` to `mlid` reaches exactly `receivers`.
    #[track_caller]
    pub(crate) fn assert_multicast_reach(&mut self, sender: &str, mlid: u128, receivers: &[&str]) {
        self.settle();
        let mut expected: Vec<PortRef> = receivers.iter().map(|&name| self.end_port(name)).collect();
        expected.sort();
        let sender = self.end_port(sender);
        assert_eq!(self.fabric().multicast_reach(sender, Lid(mlid as u16)), Ok(expected));
    }
}
