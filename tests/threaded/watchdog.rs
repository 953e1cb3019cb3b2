//! When the daemon pings systemd's watchdog, and when it stops.

use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{self, Receiver};
use weft_daemon::Environment;
use weft_daemon::process::Notifier;

use crate::common::TIMEOUT;
use crate::daemon::TestDaemon;
use crate::fabric::ThreadedFabric;
use crate::hanging_transport::{HangPoint, HangingTransport};

const PING: &str = "WATCHDOG=1";

impl ThreadedFabric {
    /// Starts a daemon whose watchdog interval is zero, so that it pings at every turn of its main loop.
    fn start_supervised(&self, mut environment: Environment, flags: &[&str]) -> (TestDaemon, Receiver<String>) {
        let (sender, messages) = channel::unbounded();
        let deliver = move |message: &str| sender.send(message.to_owned()).map_err(std::io::Error::other);
        environment.notifier = Notifier::start(Some(Duration::ZERO), deliver).unwrap();
        (self.start_in(environment, flags).unwrap(), messages)
    }
}

/// Waits for a message that begins with each of `starts`, in order.
#[track_caller]
fn expect(messages: &Receiver<String>, starts: &[&str]) {
    let deadline = std::time::Instant::now() + TIMEOUT;
    for start in starts {
        while !messages.recv_deadline(deadline).expect(start).starts_with(start) {}
    }
}

#[test]
fn a_standby_is_ready_and_pings_go_on_while_its_port_is_away() {
    let fabric = ThreadedFabric::in_real_time();
    let _master = fabric.bring_up("H0", &["-p", "9"]);
    let sm_node = fabric.node("H5");
    let environment = Environment::temporary(Arc::new(fabric.live.transport(sm_node))).unwrap();
    let (_standby, messages) = fabric.start_supervised(environment, &[]);
    expect(&messages, &["READY=1", "STATUS=Standby with priority 0", PING]);
    fabric.with(|sim| sim.power_off(sm_node));
    expect(&messages, &["STATUS=Waiting for the port with GUID", PING, PING]);
    fabric.with(|sim| sim.power_on(sm_node));
    expect(&messages, &["STATUS=Standby", PING]);
}

/// Only systemd can notice that the main thread hangs, because the main thread is what ends a stalled process.
#[test]
fn pings_stop_while_the_main_thread_hangs_in_the_driver() {
    let fabric = ThreadedFabric::in_real_time();
    let (hang_sender, hangs) = channel::bounded(0);
    let transport = HangingTransport {
        inner: fabric.live.transport(fabric.node("H0")),
        hang_point: HangPoint::ListingPorts,
        hangs,
    };
    let environment = Environment::temporary(Arc::new(transport)).unwrap();
    let (daemon, messages) = fabric.start_supervised(environment, &["-s", "1", "-D", "7"]);
    expect(&messages, &[PING]);

    let (held, hang) = channel::bounded(0);
    hang_sender.send(hang).unwrap();
    let sweeps = daemon.log.count("SWEEP: timer");
    daemon.log.wait_for_line("SWEEP: timer", sweeps + 2);
    messages.try_iter().for_each(drop);
    daemon.log.wait_for_line("SWEEP: timer", sweeps + 3);
    assert!(messages.is_empty());
    drop(held);
    expect(&messages, &[PING]);
}
