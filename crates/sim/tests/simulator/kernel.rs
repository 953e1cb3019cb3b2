//! TIDs, retries, timeouts and the send checks of the simulated kernel.

use weft_fabric::shapes;
use weft_mad::transport::{Address, Incoming, Outgoing, PortError, QueuePair};
use weft_mad::*;
use weft_sim::{Behaviour, Faults};

use crate::harness::*;

fn node_info(exits: &[u8]) -> Smp {
    get(exits, AttributeId::NodeInfo, 0)
}

#[test]
fn a_reply_has_the_rewritten_tid_and_the_return_path() {
    let mut harness = Harness::tree();
    let mut smp = node_info(&[1, 3, 2]);
    smp.edit_header(|header| _ = header.set_transaction(TransactionId(0xdead_beef_0000_0007)));
    let reply = harness.ask(&smp).unwrap();
    let header = reply.header();
    assert_eq!(header.transaction().sender_half(), 7);
    assert_ne!(header.transaction(), smp.header().transaction());
    assert_eq!((header.method(), header.returning(), header.hop_pointer()), (Method::GetResp, true, 0));
    assert_eq!(reply.return_path(), path(&[1, 1, 3]));
    let info: NodeInfo = reply.attribute();
    assert_eq!(
        (info.node_guid(), info.local_port()),
        (harness.sim.topology().node(harness.node("S1")).guid(), PortNum(3))
    );
}

#[test]
fn invalid_sends_are_refused_and_counted() {
    let mut harness = Harness::tree();
    let edited = |edit: fn(&mut MadHeader) -> &mut MadHeader| {
        let mut smp = node_info(&[1]);
        smp.edit_header(|header| _ = edit(header));
        request(&smp)
    };
    let sized = |length| Outgoing { mad: [&node_info(&[1]).0[..], &[0]].concat()[..length].to_vec(), ..edited(|h| h) };
    let cases = [
        (request(&node_info(&[2])), "leaves by port 2"),
        (edited(|header| header.set_hop_count(64)), "hop count"),
        (edited(|header| header.set_hop_pointer(1)), "hop pointer"),
        (edited(|header| header.set_class(ManagementClass::SubnetAdministration)), "no agent"),
        (sized(35), "35 bytes"),
        (sized(257), "257 bytes"),
    ];
    for (outgoing, cause) in &cases {
        assert!(matches!(harness.send(outgoing), Err(PortError::Refused(text)) if text.contains(cause)), "{cause}");
    }
    assert_eq!((harness.sim.counters().refused_sends, harness.sim.next_event_at()), (cases.len() as u64, None));
}

#[test]
fn a_tid_is_refused_while_it_is_in_flight() {
    let mut harness = Harness::tree();
    let outgoing = request(&node_info(&[1]));
    harness.send(&outgoing).unwrap();
    assert!(matches!(harness.send(&outgoing), Err(PortError::Refused(_))));
    assert_eq!(harness.wait(SHORT_WAIT).len(), 1);
    assert_eq!(harness.sim.next_event_at(), None);
    assert_eq!(harness.send(&outgoing), Ok(()));
}

#[test]
fn a_timeout_comes_after_every_retry_with_only_the_header() {
    let mut harness = Harness::tree();
    harness.sim.set_behaviour(harness.node("S0"), Behaviour::Silent);
    harness.send(&Outgoing { retries: 2, ..request(&node_info(&[1])) }).unwrap();
    assert_eq!(harness.wait(3 * TIMEOUT - SHORT_WAIT), []);
    let [Incoming::TimedOut { mad }] = &harness.wait(SHORT_WAIT)[..] else { panic!("no timeout") };
    assert_eq!((mad.len(), harness.sim.counters().gets), (HEADER_SIZE, 3));
    assert_eq!(MadHeader::decode(mad).unwrap().transaction().sender_half(), 1);
}

#[test]
fn replies_that_nobody_waits_for_are_dropped() {
    let mut harness = Harness::tree();
    harness.send(&Outgoing { timeout: Default::default(), ..request(&node_info(&[1])) }).unwrap();
    assert_eq!(harness.wait(10 * TIMEOUT), []);

    harness.sim.set_faults(Faults { delay: 1.0, max_delay: 1000 * TIMEOUT, ..Faults::default() });
    harness.send(&request(&node_info(&[1]))).unwrap();
    assert!(matches!(harness.wait(3000 * TIMEOUT)[..], [Incoming::TimedOut { .. }]));
    assert_eq!(harness.sim.counters().gets, 2);
}

#[test]
fn a_directed_route_passes_only_switches_and_links_that_are_up() {
    let mut harness = Harness::on(shapes::fat_tree2(4), "S0", 0);
    assert_eq!(harness.read::<NodeInfo>(&[], 0).local_port(), PortNum::MANAGEMENT);
    assert_eq!(harness.read::<NodeDescription>(&[3, 2], 0).to_string(), "S1");
    harness.sim.unplug(harness.port("S4", 2));
    for exits in [&[3, 2][..], &[1, 1], &[5], &[0]] {
        assert!(harness.ask(&node_info(exits)).is_none(), "{exits:?}");
    }
}

#[test]
fn sm_info_reaches_the_registered_agent_or_is_answered_by_the_kernel() {
    let mut harness = Harness::tree();
    let query = get(&[1, 2], AttributeId::SmInfo, 0);
    assert_eq!(harness.status(&query), Status::UNSUPPORTED_ATTRIBUTE);

    let peer = harness.sim.open(harness.port("H1", 1), QueuePair::Smi).unwrap();
    harness.send(&request(&query)).unwrap();
    let (from, asked) = received(&harness.collect(peer, SHORT_WAIT)[0]);
    assert_eq!((from, asked.header().hop_pointer()), (Address::directed(), 3));
    let mut answer = asked.response(Status::OK, &SmInfo::default().set_priority(Priority(9)).0);
    harness.sim.send(peer, &response(from, &answer)).unwrap();
    assert_eq!(received(&harness.wait(SHORT_WAIT)[0]).1.attribute::<SmInfo>().priority(), Priority(9));

    // A response with a timeout waits for an answer that never comes.
    harness.sim.send(peer, &request(&answer)).unwrap();
    assert!(matches!(harness.collect(peer, TIMEOUT)[..], [Incoming::TimedOut { .. }]));
    assert!(harness.sim.send(peer, &response(from, answer.set_return_path(&path(&[1, 2])))).is_err());
}

#[test]
fn a_port_has_one_sm_and_any_number_of_clients() {
    let mut harness = Harness::tree();
    let own = harness.own;
    assert!(matches!(harness.sim.open(own, QueuePair::Smi), Err(PortError::Refused(_))));
    let client = harness.sim.open_client(own, QueuePair::Smi).unwrap();
    harness.sim.send(client, &request(&node_info(&[1]))).unwrap();
    assert_eq!((harness.wait(SHORT_WAIT).len(), harness.collect(client, SHORT_WAIT).len()), (0, 1));

    harness.sim.set_is_sm(own, true).unwrap();
    assert!(harness.sim.set_is_sm(own, true).is_err());
    assert!(harness.read::<PortInfo>(&[], 0).capabilities().contains(CapabilityMask::IS_SM));
    harness.sim.close(harness.descriptor);
    assert!(harness.sim.open(own, QueuePair::Smi).is_ok());
    assert!(harness.sim.open(harness.port("S0", 1), QueuePair::Smi).is_err());
}

#[test]
fn descriptors_do_not_survive_their_device() {
    let mut harness = Harness::tree();
    let own = harness.own;
    let outgoing = request(&node_info(&[1]));
    harness.sim.set_is_sm(own, true).unwrap();
    harness.sim.power_off(own.node);
    assert_eq!(harness.sim.local_ports(own.node), []);
    assert_eq!(harness.sim.open(own, QueuePair::Smi), Err(PortError::DeviceGone));
    harness.sim.power_on(own.node);
    assert_eq!(harness.send(&outgoing), Err(PortError::DeviceGone));
    assert_eq!(harness.sim.receive(harness.descriptor), Err(PortError::DeviceGone));
    assert_eq!(harness.sim.local_ports(own.node)[0].state, PortState::Init);
    assert_eq!(harness.sim.set_is_sm(own, true), Ok(()));
}

#[test]
fn only_smps_pass_links_that_are_not_active() {
    let mut harness = Harness::tree_up();
    let client_port = harness.port("H7", 1);
    let sm_lid = harness.info("H0", 1).lid();
    let server = harness.sim.open(harness.own, QueuePair::Gsi).unwrap();
    let client = harness.sim.open_client(client_port, QueuePair::Gsi).unwrap();
    let mut mad = Smp::lid_routed(Method::Get, AttributeId::Other(0x35), 0, TransactionId(1));
    mad.edit_header(|header| _ = header.set_class(ManagementClass::SubnetAdministration).set_class_version(2));
    let query = response(Address { queue_pair_number: 1, ..Address::smi(sm_lid) }, &mad);
    let client_lid = harness.info("H7", 1).lid();

    harness.sim.send(client, &query).unwrap();
    assert!(matches!(harness.collect(server, SHORT_WAIT)[..], [Incoming::Mad { from, .. }] if from.lid == client_lid));
    harness.sim.unplug(client_port);
    harness.sim.plug(client_port);
    harness.sim.send(client, &query).unwrap();
    assert_eq!(harness.collect(server, SHORT_WAIT), []);
    assert!(harness.ask_lid(client_lid, AttributeId::NodeInfo).is_some());
}
