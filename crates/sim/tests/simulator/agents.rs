//! The registration of MAD agents, and which agent receives which MAD.

use weft_fabric::shapes;
use weft_mad::transport::{Incoming, Outgoing, QueuePair};
use weft_mad::*;
use weft_sim::{AgentId, KernelError, Registration, Rmpp, Simulator, UmadRecord};

use crate::harness::*;
use crate::sa::*;

fn class(code: u8) -> Registration {
    Registration { class: ManagementClass::from_code(code), rmpp: Rmpp::Off, ..SA_CLIENT }
}

fn is_invalid<T>(outcome: Result<T, KernelError>, cause: &str) -> bool {
    matches!(outcome, Err(KernelError::Invalid(text)) if text.contains(cause))
}

#[test]
fn registrations_are_checked() {
    let Harness { mut sim, own, .. } = Harness::tree();
    let descriptor = sim.open_device(own).unwrap();
    let directed = Registration { queue_pair: QueuePair::Smi, class_version: 1, ..class(0x81) };
    for (registration, cause) in [
        (Registration { class_version: 0x83, ..SA_CLIENT }, "class version"),
        (class(0x50), "reserved"),
        (class(0x30), "needs an OUI"),
        (Registration { rmpp: Rmpp::Kernel, ..directed }, "no RMPP"),
        (Registration { rmpp: Rmpp::User, ..class(0) }, "needs a class"),
        (Registration { queue_pair: QueuePair::Smi, ..SA_CLIENT }, "QP0"),
        (class(0x01), "QP1"),
        (Registration { methods: 1 << 5, ..directed }, "same requests"),
    ] {
        assert!(is_invalid(sim.register(descriptor, registration), cause), "{cause}");
    }
    assert!(sim.register(descriptor, Registration { methods: 1 << 5, class_version: 2, ..directed }).is_ok());
    sim.edit_port(own, |info| _ = info.set_capabilities(CapabilityMask::SM_DISABLED));
    assert_eq!(sim.register(descriptor, directed), Err(KernelError::NoQueuePair));
}

#[test]
fn an_agent_gets_the_lowest_of_32_ids() {
    let Harness { mut sim, own, .. } = Harness::tree();
    let descriptor = sim.open_device(own).unwrap();
    for id in 0..32 {
        assert_eq!(sim.register(descriptor, SA_CLIENT), Ok(AgentId(id)));
    }
    assert_eq!(sim.register(descriptor, SA_CLIENT), Err(KernelError::TooManyAgents));
    sim.unregister(descriptor, AgentId(7)).unwrap();
    assert!(is_invalid(sim.unregister(descriptor, AgentId(7)), "no agent 7"));
    assert!(is_invalid(sim.write(descriptor, AgentId(7), &query(gsi(Lid(1)), Method::Get, 1)), "no agent 7"));
    assert_eq!(sim.register(descriptor, SA_CLIENT), Ok(AgentId(7)));
}

#[test]
fn agents_of_one_descriptor_have_their_own_transactions() {
    let Sa { mut harness, server, client, address } = Sa::new(Rmpp::Kernel);
    let [send_only, leaving] = [0, 3].map(|code| harness.sim.register(client, class(code)).unwrap());
    for agent in [AgentId(0), send_only, leaving] {
        harness.sim.write(client, agent, &query(address, Method::Get, 1)).unwrap();
    }
    harness.sim.unregister(client, leaving).unwrap();
    for request in &harness.collect(server, SHORT_WAIT)[1..] {
        let (from, mad) = only_mad(vec![request.clone()]);
        harness.sim.send(server, &answer(from, &mad)).unwrap();
    }
    harness.wait(2 * TIMEOUT);
    let records: Vec<UmadRecord> = std::iter::from_fn(|| harness.sim.read(client).unwrap()).collect();
    let summary =
        records.iter().map(|record| (record.agent, record.to, matches!(record.incoming, Incoming::Mad { .. })));
    assert_eq!(Vec::from_iter(summary), [(send_only, None, true), (AgentId(0), Some(address), false)]);
}

#[test]
fn an_agent_sends_only_what_its_queue_pair_and_its_rmpp_allow() {
    let mut sa = Sa::new(Rmpp::Kernel);
    let smp = request(&get(&[1], AttributeId::NodeInfo, 0));
    assert!(is_invalid(sa.harness.sim.write(sa.client, AgentId(0), &smp), "agent with RMPP"));
    let without_rmpp = sa.harness.sim.register(sa.client, class(3)).unwrap();
    sa.harness.sim.write(sa.client, without_rmpp, &smp).unwrap();
    assert!(matches!(sa.harness.collect(sa.client, TIMEOUT)[..], [Incoming::TimedOut { .. }]));
}

#[test]
fn vendors_share_a_class_by_oui() {
    let Sa { mut harness, server, client, address } = Sa::new(Rmpp::Off);
    let vendor = |oui| Registration { oui, methods: 1 << 1, ..class(0x32) };
    let agents = [0x1405, 0x02c9].map(|oui| harness.sim.register(server, vendor(oui)).unwrap());
    assert!(is_invalid(harness.sim.register(server, vendor(0x1405)), "same requests"));
    for (transaction, oui) in [(1, [0, 2, 0xc9]), (2, [0, 0, 1])] {
        let mut ping = query(address, Method::Get, transaction);
        ping.mad[1] = 0x32;
        ping.mad[37..40].copy_from_slice(&oui);
        harness.sim.write(client, AgentId(0), &ping).unwrap();
    }
    let refusal = MadHeader::decode(&only_mad(harness.collect(client, SHORT_WAIT)).1).unwrap();
    assert_eq!((refusal.transaction().sender_half(), refusal.status()), (2, Status::UNSUPPORTED_ATTRIBUTE));
    assert_eq!(harness.sim.read(server).unwrap().map(|record| record.agent), Some(agents[1]));
    assert_eq!(harness.sim.read(server), Ok(None));
}

#[test]
fn a_descriptor_is_named_once_for_its_records_or_its_lost_device() {
    let Sa { mut harness, server, client, address } = Sa::new(Rmpp::Kernel);
    harness.sim.take_readable();
    for transaction in 1..=3 {
        harness.sim.send(client, &query(address, Method::Get, transaction)).unwrap();
    }
    harness.wait(SHORT_WAIT);
    assert_eq!([harness.sim.take_readable(), harness.sim.take_readable()], [vec![server], vec![]]);
    let closed = harness.sim.open_device(harness.port("H7", 1)).unwrap();
    harness.sim.power_off(harness.node("H7"));
    harness.sim.close(closed);
    assert_eq!(harness.sim.take_readable(), [client]);
    assert_eq!(harness.sim.register(client, SA_CLIENT), Err(KernelError::DeviceGone));
}

#[test]
fn thousands_of_hosts_each_resend_and_time_out() {
    let mut sim = Simulator::new(shapes::fat_tree3(26), 1);
    let hosts = Vec::from_iter(sim.topology().end_ports().filter(|port| port.number != PortNum::MANAGEMENT));
    assert!(hosts.len() > 4000);
    let clients = Vec::from_iter(hosts.iter().map(|&port| sim.open_client(port, QueuePair::Gsi).unwrap()));
    for &client in &clients {
        sim.send(client, &Outgoing { retries: 9, ..query(gsi(Lid(1)), Method::Get, 1) }).unwrap();
    }
    let mut readable = Vec::new();
    while let Some(due) = sim.next_event_at() {
        sim.advance_to(due);
        readable.extend(sim.take_readable());
    }
    assert_eq!((readable, sim.now() - Moment::default()), (clients, 10 * TIMEOUT));
}
