//! The simulator on the real clock, with several threads.

use std::thread;
use std::time::Duration;

use weft_fabric::{NodeId, shapes};
use weft_mad::transport::{Incoming, MadQueue, Outgoing, PortError, QueuePair, Transport};
use weft_mad::*;
use weft_sim::{LiveFabric, Simulator};

use crate::harness::*;

/// No test waits this long unless a wake-up is missed.
const LONG_TIMEOUT: Duration = Duration::from_secs(60);

fn start(speed: u32) -> (LiveFabric, [NodeId; 2]) {
    let simulator = Simulator::new(shapes::fat_tree2(4), 1);
    let hosts = ["H0", "H1"].map(|name| simulator.find(name).unwrap());
    (LiveFabric::start(simulator, speed), hosts)
}

fn open(fabric: &LiveFabric, node: NodeId) -> Box<dyn MadQueue> {
    let transport = fabric.transport(node);
    transport.open(&transport.ports().unwrap()[0], QueuePair::Smi).unwrap()
}

#[test]
fn a_reply_needs_no_waiting_and_a_timeout_follows_the_fast_clock() {
    let (fabric, [host, _]) = start(100_000);
    let queue = open(&fabric, host);
    queue.send(&request(&get(&[1], AttributeId::NodeInfo, 0))).unwrap();
    assert!(matches!(queue.receive(Duration::ZERO), Ok(Some(Incoming::Mad { .. }))));
    assert_eq!(queue.receive(Duration::ZERO), Ok(None));
    queue.send(&Outgoing { timeout: 10 * LONG_TIMEOUT, ..request(&get(&[1, 9], AttributeId::NodeInfo, 0)) }).unwrap();
    assert!(matches!(queue.receive(LONG_TIMEOUT), Ok(Some(Incoming::TimedOut { .. }))));
}

#[test]
fn a_waiting_receiver_wakes_for_requests_and_for_the_loss_of_its_device() {
    let (fabric, [host, peer]) = start(1);
    let queue = open(&fabric, host);
    let peer_queue = open(&fabric, peer);
    let responder = thread::spawn(move || {
        loop {
            match peer_queue.receive(LONG_TIMEOUT) {
                Ok(incoming) => {
                    let (from, asked) = received(&incoming.unwrap());
                    peer_queue.send(&response(from, &asked.response(Status::OK, &[7; PAYLOAD_SIZE]))).unwrap();
                }
                Err(error) => return error,
            }
        }
    });
    for _ in 0..200 {
        queue.send(&Outgoing { timeout: LONG_TIMEOUT, ..request(&get(&[1, 2], AttributeId::SmInfo, 0)) }).unwrap();
        assert_eq!(received(&queue.receive(LONG_TIMEOUT).unwrap().unwrap()).1.payload(), [7; PAYLOAD_SIZE]);
    }
    fabric.with(|simulator| simulator.power_off(peer));
    assert_eq!(responder.join().unwrap(), PortError::DeviceGone);
}

#[test]
fn dropping_releases_a_queue_and_a_claim_but_not_their_successors() {
    let (fabric, [host, _]) = start(1);
    let transport = fabric.transport(host);
    let port = transport.ports().unwrap().remove(0);
    let take = || (transport.open(&port, QueuePair::Smi), transport.claim_is_sm(&port));

    let before_reboot = take();
    fabric.with(|simulator| simulator.reboot(host));
    let after_reboot = take();
    assert!(matches!((&before_reboot, &after_reboot), ((Ok(_), Ok(_)), (Ok(_), Ok(_)))));
    drop(before_reboot);
    assert!(matches!(take(), (Err(_), Err(_))));
    drop(after_reboot);
    assert!(matches!(take(), (Ok(_), Ok(_))));
}
