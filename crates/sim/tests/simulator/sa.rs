//! A fabric that is up, with an SA's descriptor on H0 and a client's on H7.

use std::time::Duration;

use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::*;
use weft_sim::{Descriptor, Registration, Rmpp};

use crate::harness::*;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const SA_HEADERS: usize = 56;
pub(crate) const RMPP_FLAGS: usize = 26;
pub(crate) const SA_CLIENT: Registration = Registration {
    queue_pair: QueuePair::Gsi,
    class: ManagementClass::SubnetAdministration,
    class_version: 2,
    methods: 0,
    oui: 0,
    rmpp: Rmpp::Kernel,
};

pub(crate) fn gsi(lid: Lid) -> Address {
    Address { lid, queue_pair_number: 1, ..Address::default() }
}

pub(crate) fn with_header(mad: &[u8], edit: impl FnOnce(&mut MadHeader) -> &mut MadHeader) -> Vec<u8> {
    [&edit(&mut MadHeader::decode(mad).unwrap()).0, &mad[HEADER_SIZE..]].concat()
}

pub(crate) fn query(to: Address, method: Method, transaction: u64) -> Outgoing {
    let smp = Smp::lid_routed(method, AttributeId::Other(0x35), 0, TransactionId(transaction));
    let mad = with_header(&smp.0, |header| header.set_class(SA_CLIENT.class).set_class_version(2));
    Outgoing { to, mad, timeout: TIMEOUT, retries: 0 }
}

pub(crate) fn answer(to: Address, request: &[u8]) -> Outgoing {
    let mad = with_header(request, |header| header.set_method(Method::from_code(header.method().code() | 0x80)));
    Outgoing { to, mad, timeout: Duration::ZERO, retries: 0 }
}

/// Sets the Active flag, and puts `length` bytes behind the headers.
pub(crate) fn with_data(mut outgoing: Outgoing, length: usize) -> Outgoing {
    outgoing.mad.truncate(SA_HEADERS);
    outgoing.mad[RMPP_FLAGS] = 1;
    outgoing.mad.extend((0..length).map(|index| (index % 251) as u8));
    outgoing
}

#[track_caller]
pub(crate) fn only_mad(records: Vec<Incoming>) -> (Address, Vec<u8>) {
    match <[Incoming; 1]>::try_from(records) {
        Ok([Incoming::Mad { from, mad }]) => (from, mad),
        other => panic!("not one MAD: {other:?}"),
    }
}

pub(crate) struct Sa {
    pub harness: Harness,
    pub server: Descriptor,
    pub client: Descriptor,
    pub address: Address,
}

impl Sa {
    pub(crate) fn new(client_rmpp: Rmpp) -> Self {
        let mut harness = Harness::tree_up();
        let server = harness.sim.open(harness.own, QueuePair::Gsi).unwrap();
        let client = harness.sim.open_device(harness.port("H7", 1)).unwrap();
        harness.sim.register(client, Registration { rmpp: client_rmpp, ..SA_CLIENT }).unwrap();
        Self { address: gsi(harness.info("H0", 1).lid()), harness, server, client }
    }

    /// Sends from the client, and returns what the SA receives.
    pub(crate) fn ask(&mut self, outgoing: &Outgoing) -> Vec<Incoming> {
        self.harness.sim.send(self.client, outgoing).unwrap();
        self.harness.collect(self.server, SHORT_WAIT)
    }

    /// Sends from the SA, and returns what the client receives.
    pub(crate) fn reply(&mut self, outgoing: &Outgoing) -> Vec<Incoming> {
        self.harness.sim.send(self.server, outgoing).unwrap();
        self.harness.collect(self.client, SHORT_WAIT)
    }

    /// Sends a GetTable with a long timeout, and builds the response without sending it.
    pub(crate) fn table(&mut self, transaction: u64, length: usize) -> Outgoing {
        let request = Outgoing { timeout: 1000 * SECOND, ..query(self.address, Method::GetTable, transaction) };
        let (from, mad) = only_mad(self.ask(&request));
        Outgoing { retries: 3, ..with_data(answer(from, &mad), length) }
    }
}

#[test]
fn an_sa_agent_has_16_requests_in_flight_and_the_rest_wait_in_order() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let address = sa.address;
    let request = |transaction| query(address, Method::Get, transaction);
    for transaction in 0..19 {
        sa.harness.sim.send(sa.client, &request(transaction)).unwrap();
    }
    let first = sa.harness.collect(sa.server, SHORT_WAIT);
    assert_eq!(first.len(), 16);
    assert!(sa.harness.sim.send(sa.client, &request(18)).is_err(), "its TID is in use");
    assert_eq!(sa.ask(&Outgoing { timeout: Duration::ZERO, ..request(19) }).len(), 1, "it expects no response");

    let (from, mad) = only_mad(first[..1].to_vec());
    sa.reply(&answer(from, &mad));
    let (_, next) = only_mad(sa.harness.collect(sa.server, SHORT_WAIT));
    assert_eq!(MadHeader::decode(&next).unwrap().transaction().sender_half(), 16);
    assert_eq!(sa.harness.collect(sa.server, TIMEOUT).len(), 2);
}
