//! The administrator's threads under a flood.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use weft_fabric::{PortRef, shapes};
use weft_mad::sa::{ComponentMask, JoinState, McMemberRecord, PathRecord, Record, SaHeader};
use weft_mad::transport::{Address, Incoming, Outgoing, QueuePair};
use weft_mad::*;
use weft_sim::{Descriptor, Simulator};

use crate::{Bench, Running};

fn to_manager(fabric: &Simulator, port: PortRef, queue_pair_number: u32, mad: Vec<u8>) -> Outgoing {
    let to =
        Address { lid: fabric.topology().port(port).info.master_sm_lid(), queue_pair_number, ..Address::default() };
    Outgoing { to, mad, timeout: Duration::from_secs(2), retries: u8::MAX }
}

/// Sends one request, which the kernel repeats until it is answered.
pub fn ask(bench: &Bench, daemon: &Running, port: PortRef, queue_pair: QueuePair, mad: Vec<u8>) -> MadHeader {
    let descriptor = bench.fabric.with(|fabric| fabric.open_client(port, queue_pair)).unwrap();
    let number = u32::from(queue_pair == QueuePair::Gsi);
    bench.fabric.with(|fabric| fabric.send(descriptor, &to_manager(fabric, port, number, mad))).unwrap();
    let answer = std::cell::OnceCell::new();
    daemon.wait_for("an answer", || match bench.fabric.with(|fabric| fabric.receive(descriptor)).unwrap() {
        Some(Incoming::Mad { mad, .. }) => answer.set(MadHeader::decode(&mad).unwrap()).is_ok(),
        _ => false,
    });
    answer.into_inner().unwrap()
}

/// Keeps 300 queries for all of a port's paths under way, which is more than its lane holds.
pub fn flood(bench: &Bench, port: PortRef, answered: &AtomicUsize, is_over: &AtomicBool) {
    // A recent kernel would send only 16 of them at once.
    bench.fabric.with(Simulator::lift_sa_request_limit);
    let descriptor: Descriptor = bench.fabric.with(|fabric| fabric.open_client(port, QueuePair::Gsi)).unwrap();
    let (mut transactions, mut open) = ((1..).map(TransactionId), 0);
    while !is_over.load(Ordering::Relaxed) {
        bench.fabric.with(|fabric| {
            while let Some(incoming) = fabric.receive(descriptor).unwrap() {
                answered.fetch_add(matches!(incoming, Incoming::Mad { .. }).into(), Ordering::Relaxed);
                open -= 1;
            }
            let query = *PathRecord::default().set_slid(fabric.topology().port(port).info.lid());
            for transaction in transactions.by_ref().take(300 - std::mem::replace(&mut open, 300)) {
                let header = SaHeader::request::<PathRecord>(Method::GetTable, transaction, ComponentMask(0x20));
                fabric.send(descriptor, &to_manager(fabric, port, 1, header.single_mad(query.bytes()))).unwrap();
            }
        });
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn joins_and_routes_go_on_under_a_flood(flags: &[&str]) {
    let bench = Bench::with_speed(shapes::fat_tree2(8), 10);
    let port = |name| bench.node(name).port(PortNum(1));
    let daemon = bench.start("H0", flags).unwrap();
    daemon.wait_for_line("SUBNET UP", 1);
    let (answered, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let _ends_the_flood = SetOnDrop(&is_over);
        scope.spawn(|| flood(&bench, port("H1"), &answered, &is_over));
        daemon.wait_for("answers to the flood", || answered.load(Ordering::Relaxed) > 0);

        let members = ["H5", "H20", "H31"].map(port);
        for member in members {
            let gid =
                Gid::new(SubnetPrefix::LINK_LOCAL, bench.fabric.with(|fabric| fabric.topology().port(member).guid));
            let mut join = *McMemberRecord::default().set_port_gid(gid).set_join_state(JoinState::FULL_MEMBER);
            join.set_mgid(Gid::ipoib_broadcast(Scope::LINK_LOCAL, PKey::DEFAULT_FULL));
            let header = SaHeader::request::<McMemberRecord>(Method::Set, TransactionId(1), ComponentMask(0x10003));
            assert_eq!(
                ask(&bench, &daemon, member, QueuePair::Gsi, header.single_mad(join.bytes())).status(),
                Status::OK
            );
        }
        let reach = || bench.fabric.with(|fabric| fabric.multicast_reach(members[0], Lid::MIN_MULTICAST));
        daemon.wait_for("the tree", || reach() == Ok(members[1..].to_vec()));

        for spine in ["S8", "S9", "S10"].map(|name| bench.node(name)) {
            bench.fabric.with(|fabric| fabric.power_off(spine));
            bench.wait_until_up(port("H0"), &daemon);
            daemon.wait_for("the mended tree", || reach() == Ok(members[1..].to_vec()));
        }
        let poll = Smp::lid_routed(Method::Get, AttributeId::SmInfo, 0, TransactionId(1));
        assert_eq!(ask(&bench, &daemon, members[0], QueuePair::Smi, poll.0.to_vec()).status(), Status::OK);
        let before = answered.load(Ordering::Relaxed);
        daemon.wait_for("more answers to the flood", || answered.load(Ordering::Relaxed) > before);
    });
}

#[test]
fn one_hosts_flood_holds_up_neither_joins_nor_routes_nor_sm_info() {
    joins_and_routes_go_on_under_a_flood(&[]);
}

#[test]
fn nor_does_it_without_workers() {
    joins_and_routes_go_on_under_a_flood(&["-d1"]);
}
