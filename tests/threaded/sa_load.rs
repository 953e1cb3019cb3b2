//! The SA's threads under a flood of queries.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use weft_fabric::{PortRef, shapes};
use weft_mad::sa::{ComponentMask, JoinState, McMemberRecord, PathRecord, Record, SaHeader};
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::*;
use weft_sa::limits::LONGEST_HOLD;
use weft_sim::{Descriptor, Simulator};

use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;

fn to_sm(sim: &Simulator, port: PortRef, queue_pair_number: u32, mad: Vec<u8>) -> Outgoing {
    let to = Address { lid: sim.topology().port(port).info.master_sm_lid(), queue_pair_number, ..Address::default() };
    Outgoing { to, mad, timeout: Duration::from_secs(2), retries: u8::MAX }
}

/// Sends one request to the SM's port, and waits for the reply. The kernel retries the request until it is answered.
pub(crate) fn send_request(
    fabric: &ThreadedFabric,
    daemon: &TestDaemon,
    port: PortRef,
    queue_pair: QueuePair,
    mad: Vec<u8>,
) -> MadHeader {
    let descriptor = fabric.with(|sim| sim.open_client(port, queue_pair)).unwrap();
    let number = u32::from(queue_pair == QueuePair::Gsi);
    fabric.with(|sim| sim.send(descriptor, &to_sm(sim, port, number, mad))).unwrap();
    let answer = std::cell::OnceCell::new();
    daemon.wait_until("an answer", || match fabric.with(|sim| sim.receive(descriptor)).unwrap() {
        Some(Incoming::Mad { mad, .. }) => answer.set(MadHeader::decode(&mad).unwrap()).is_ok(),
        _ => false,
    });
    answer.into_inner().unwrap()
}

/// Keeps 300 queries for all of a port's paths outstanding, which is more than the SA queues for one node.
pub(crate) fn flood(fabric: &ThreadedFabric, port: PortRef, answered: &AtomicUsize, stop_flag: &AtomicBool) {
    // A recent kernel would send only 16 SA requests at once.
    fabric.with(Simulator::lift_sa_request_limit);
    let descriptor: Descriptor = fabric.with(|sim| sim.open_client(port, QueuePair::Gsi)).unwrap();
    let mut transactions = (1..).map(TransactionId);
    let mut outstanding = 0;
    while !stop_flag.load(Ordering::Relaxed) {
        fabric.with(|sim| {
            while let Some(incoming) = sim.receive(descriptor).unwrap() {
                answered.fetch_add(matches!(incoming, Incoming::Mad { .. }).into(), Ordering::Relaxed);
                outstanding -= 1;
            }
            let query = *PathRecord::default().set_slid(sim.topology().port(port).info.lid());
            for transaction in transactions.by_ref().take(300 - outstanding) {
                let header = SaHeader::request::<PathRecord>(Method::GetTable, transaction, ComponentMask(0x20));
                sim.send(descriptor, &to_sm(sim, port, 1, header.single_mad(query.bytes()))).unwrap();
            }
            outstanding = 300;
        });
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub(crate) struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn joins_and_routes_go_on_under_a_flood(flags: &[&str]) {
    let fabric = ThreadedFabric::with_speed(shapes::fat_tree2(8), 10);
    let port = |name| fabric.node(name).port(PortNum(1));
    let daemon = fabric.bring_up("H0", flags);
    let answered = AtomicUsize::new(0);
    let stop_flag = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop_on_drop = SetOnDrop(&stop_flag);
        scope.spawn(|| flood(&fabric, port("H1"), &answered, &stop_flag));
        daemon.wait_until("answers to the flood", || answered.load(Ordering::Relaxed) > 0);

        let members = ["H5", "H20", "H31"].map(port);
        for member in members {
            let gid = Gid::new(SubnetPrefix::LINK_LOCAL, fabric.with(|sim| sim.topology().port(member).guid));
            let mut join = *McMemberRecord::default().set_port_gid(gid).set_join_state(JoinState::FULL_MEMBER);
            join.set_mgid(Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL));
            let header = SaHeader::request::<McMemberRecord>(Method::Set, TransactionId(1), ComponentMask(0x10003));
            assert_eq!(
                send_request(&fabric, &daemon, member, QueuePair::Gsi, header.single_mad(join.bytes())).status(),
                Status::OK
            );
        }
        let reach = || fabric.with(|sim| sim.multicast_reach(members[0], Lid::MIN_MULTICAST));
        daemon.wait_until("the tree", || reach() == Ok(members[1..].to_vec()));

        for spine in ["S8", "S9", "S10"].map(|name| fabric.node(name)) {
            fabric.with(|sim| sim.power_off(spine));
            fabric.wait_until_up(port("H0"), &daemon);
            daemon.wait_until("the repaired tree", || reach() == Ok(members[1..].to_vec()));
        }
        let poll = Smp::lid_routed(Method::Get, AttributeId::SmInfo, 0, TransactionId(1));
        assert_eq!(send_request(&fabric, &daemon, members[0], QueuePair::Smi, poll.0.to_vec()).status(), Status::OK);
        let before = answered.load(Ordering::Relaxed);
        daemon.wait_until("more answers to the flood", || answered.load(Ordering::Relaxed) > before);
    });
}

#[test]
fn one_hosts_flood_holds_up_neither_joins_nor_routes_nor_sm_info() {
    joins_and_routes_go_on_under_a_flood(&[]);
}

#[test]
fn one_hosts_flood_holds_up_nothing_on_one_thread_either() {
    joins_and_routes_go_on_under_a_flood(&["-d1"]);
}

/// No other request arrives, so the receiving thread alone would send the reply only after [`LONGEST_HOLD`].
#[test]
fn a_send_only_join_is_answered_as_soon_as_its_tree_is_written() {
    for flags in [&[][..], &["-d1"]] {
        let fabric = ThreadedFabric::with_speed(shapes::fat_tree2(8), 1);
        let daemon = fabric.bring_up("H0", flags);
        let join = |host: u32, state| {
            let port = fabric.node(&format!("H{host}")).port(PortNum(1));
            let gid = Gid::new(SubnetPrefix::LINK_LOCAL, fabric.with(|sim| sim.topology().port(port).guid));
            let mut join = *McMemberRecord::default().set_port_gid(gid).set_join_state(state);
            join.set_mgid(Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL));
            let header = SaHeader::request::<McMemberRecord>(Method::Set, TransactionId(1), ComponentMask(0x10003));
            let start = Instant::now();
            let reply = send_request(&fabric, &daemon, port, QueuePair::Gsi, header.single_mad(join.bytes()));
            assert_eq!(reply.status(), Status::OK);
            start.elapsed()
        };
        join(1, JoinState::FULL_MEMBER);
        // Only one join has to be quick, so that a busy machine does not fail the test.
        assert!((2..32).any(|host| join(host, JoinState::SEND_ONLY_FULL_MEMBER) < LONGEST_HOLD / 2), "{flags:?}");
    }
}
