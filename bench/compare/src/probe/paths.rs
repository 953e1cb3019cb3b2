//! PathRecord queries to the master's SA.

use std::time::{Duration, Instant};

use weft_fabric::Topology;
use weft_mad::sa::{ComponentMask, PathComponent, PathRecord, Record, SaHeader};
use weft_mad::transport::{Address, Incoming, Outgoing};
use weft_mad::{DirectedPath, Gid, Guid, MadHeader, Method, PKey, PortInfo, Status, TransactionId};

use super::window::{exchange, request};
use super::{Outcome, Port};

/// Printed once the probe has started its work.
pub(crate) const READY: &str = "ready";
const PAUSE: Duration = Duration::from_millis(1);
/// How long an answer is awaited before the next query goes out.
const RESEND: Duration = Duration::from_millis(100);

pub(crate) fn ask_all(port: &Port, map: &Topology, window: usize, count: usize) -> Outcome {
    let hosts = map.end_ports().filter(|host| !map.node(host.node).is_switch());
    let hosts = Vec::from_iter(hosts.map(|host| map.port(host).guid));
    let query = queries(port)?;
    let requests = hosts.iter().cycle().take(count).zip(1..).map(|(&host, id)| query(host, TransactionId(id)));
    exchange(&*port.gsi, window, requests, |_| Ok(()))
}

/// The longest wait for a PathRecord. The probe stops only after a response, so the last wait counts in full.
pub(crate) fn longest_silence(port: &Port) -> Outcome<Duration> {
    let query = queries(port)?;
    let mut ids = (1..).map(TransactionId);
    let mut wait_for_path = || -> Outcome<Duration> {
        let start = Instant::now();
        for id in ids.by_ref() {
            port.gsi.send(&query(port.local.guid, id))?;
            match port.gsi.receive(RESEND)? {
                Some(Incoming::Mad { mad, .. }) if MadHeader::decode(&mad)?.status() == Status::OK => break,
                _ => std::thread::sleep(PAUSE),
            }
        }
        // Drain the responses to queries that were resent.
        let waited = start.elapsed();
        while waited >= RESEND && port.gsi.receive(10 * PAUSE)?.is_some() {}
        Ok(waited)
    };
    wait_for_path()?;
    println!("{READY}");
    let stop = std::thread::spawn(|| std::io::stdin().lines().next());
    let mut longest = Duration::ZERO;
    while !stop.is_finished() {
        longest = longest.max(wait_for_path()?);
        std::thread::sleep(PAUSE);
    }
    Ok(longest)
}

/// Takes the SA's place, and sends each request back as its response. No SA can cost less than this.
pub(crate) fn echo(port: &Port) -> Outcome {
    println!("{READY}");
    loop {
        if let Some(Incoming::Mad { from, mad }) = port.gsi.receive(RESEND)? {
            let (header, data) = SaHeader::decode(&mad)?;
            let mad = header.response(Status::OK).single_mad(data);
            port.gsi.send(&Outgoing { to: from, mad, timeout: Duration::ZERO, retries: 0 })?;
        }
    }
}

/// Makes queries from this port to another, with the components that Linux's RDMA CM gives.
fn queries(port: &Port) -> Outcome<impl Fn(Guid, TransactionId) -> Outgoing> {
    use PathComponent as Component;
    let own: PortInfo = port.get(1, [(DirectedPath::LOCAL, 0)].into_iter())?[0];
    let to = Address { lid: own.master_sm_lid(), queue_pair_number: 1, ..Address::default() };
    let ends = [Component::Sgid, Component::Dgid];
    let mask =
        ComponentMask::of(ends.into_iter().chain([Component::PKey, Component::PathCount, Component::Reversible]));
    let mut template = PathRecord::default();
    template.set_sgid(Gid::new(own.subnet_prefix(), port.local.guid));
    template.set_pkey(PKey::DEFAULT_FULL).set_path_count(1).set_reversible(true);
    Ok(move |destination, id| {
        let record = *{ template }.set_dgid(Gid::new(own.subnet_prefix(), destination));
        request(to, SaHeader::request::<PathRecord>(Method::Get, id, mask).single_mad(record.bytes()))
    })
}
