//! Receives the SA's Reports as a subscriber does.

use std::time::Duration;

use weft_mad::ManagementClass;
use weft_mad::transport::{Incoming, Outgoing, QueuePair};
use weft_sim::{Descriptor, Registration, Rmpp, VPortRef};

use super::SaWorld;
use super::layout::notice;
use super::messages::{Record, Reply};
use crate::harness::{AT_ONCE, World};

pub(crate) const REPORT: u8 = 6;

pub(crate) fn open_listener(world: &World, port: impl Into<VPortRef>) -> Descriptor {
    let class = ManagementClass::SubnetAdministration;
    let descriptor = world.fabric().open_device(port).unwrap();
    let methods = 1 << REPORT;
    let registration =
        Registration { queue_pair: QueuePair::Gsi, class, class_version: 2, methods, oui: 0, rmpp: Rmpp::Off };
    world.fabric().register(descriptor, registration).unwrap();
    descriptor
}

pub(crate) fn receive(world: &World, listener: Descriptor) -> Option<Reply> {
    let Incoming::Mad { from, mad } = world.fabric().receive(listener).unwrap()? else { panic!("a timeout") };
    let report = Reply { peer: from, mad };
    assert_eq!((report.method(), report.attribute()), (REPORT, 0x02));
    Some(report)
}

pub(crate) fn acknowledge(world: &World, listener: Descriptor, report: &Reply) {
    let mut mad = report.mad.clone();
    mad[3] = 0x86;
    world.fabric().send(listener, &Outgoing { to: report.peer, mad, timeout: Duration::ZERO, retries: 0 }).unwrap();
}

/// Acknowledges each Report that comes within `time`, and returns the notices without repeats.
pub(crate) fn notices(world: &mut SaWorld, listener: Descriptor, time: Duration) -> Vec<Record> {
    let mut reports: Vec<Reply> = Vec::new();
    world.run_until(time, |world| {
        while let Some(report) = receive(world, listener) {
            acknowledge(world, listener, &report);
            reports.push(report);
        }
        false
    });
    reports.dedup_by_key(|report| report.transaction());
    reports.iter().map(Reply::record).collect()
}

/// The trap number and the GID of each notice that comes at once.
pub(crate) fn prompt_notices(world: &mut SaWorld, listener: Descriptor) -> Vec<[u128; 2]> {
    notices(world, listener, AT_ONCE).iter().map(|it| it.get_all([notice::TRAP, notice::GID])).collect()
}
