//! When the service manager's watchdog is pinged.

use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{self, Receiver};
use weftsm::Site;
use weftsm::process::Notifier;

use crate::snare::{Place, Snared};
use crate::{Bench, PATIENCE, Running};

const PING: &str = "WATCHDOG=1";

impl Bench {
    /// With a ping at every turn.
    fn start_supervised(&self, mut site: Site, flags: &[&str]) -> (Running, Receiver<String>) {
        let (sender, messages) = channel::unbounded();
        let deliver = move |message: &str| sender.send(message.to_owned()).map_err(std::io::Error::other);
        site.notifier = Notifier::start(Some(Duration::ZERO), deliver).unwrap();
        (self.start_at(site, flags).unwrap(), messages)
    }
}

#[track_caller]
fn expect(messages: &Receiver<String>, start: &str) {
    let deadline = std::time::Instant::now() + PATIENCE;
    while !messages.recv_deadline(deadline).expect(start).starts_with(start) {}
}

#[test]
fn a_standby_is_ready_and_pings_go_on_while_its_port_is_away() {
    let bench = Bench::in_real_time();
    let master = bench.start("H0", &["-p", "9"]).unwrap();
    master.wait_for_line("SUBNET UP", 1);
    let server = bench.node("H5");
    let site = Site::temporary(Arc::new(bench.fabric.transport(server))).unwrap();
    let (_standby, messages) = bench.start_supervised(site, &[]);
    ["READY=1", "STATUS=Standby with priority 0", PING].iter().for_each(|start| expect(&messages, start));
    bench.fabric.with(|fabric| fabric.power_off(server));
    ["STATUS=Waiting for the port with GUID", PING, PING].iter().for_each(|start| expect(&messages, start));
    bench.fabric.with(|fabric| fabric.power_on(server));
    ["STATUS=Standby", PING].iter().for_each(|start| expect(&messages, start));
}

/// Nothing in the process watches that thread, and without it no stall would end the process.
#[test]
fn pings_stop_while_the_main_thread_hangs_in_the_driver() {
    let (bench, (setter, snares)) = (Bench::in_real_time(), channel::bounded(0));
    let transport = Snared { inner: bench.fabric.transport(bench.node("H0")), place: Place::Listing, snares };
    let site = Site::temporary(Arc::new(transport)).unwrap();
    let (daemon, messages) = bench.start_supervised(site, &["-s", "1", "-D", "7"]);
    expect(&messages, PING);

    let (held, snare) = channel::bounded(0);
    setter.send(snare).unwrap();
    let sweeps = daemon.log().matches("SWEEP: timer").count();
    daemon.wait_for_line("SWEEP: timer", sweeps + 2);
    messages.try_iter().for_each(drop);
    daemon.wait_for_line("SWEEP: timer", sweeps + 3);
    assert!(messages.is_empty());
    drop(held);
    expect(&messages, PING);
}
