//! A master with registrations, whose valid output the targets damage, and a successor that serves from the result.

#[path = "../sa_requests/fabric.rs"]
#[allow(dead_code, reason = "no request is built here")]
mod fabric;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fabric::Fabric;
pub use fabric::Presence;
use weft_config::Settings;
use weft_mad::sa::{ComponentMask, GuidInfoRecord, McMemberRecord, PathRecord, Record, SaHeader, ServiceRecord};
use weft_mad::transport::{Address, Incoming};
use weft_mad::{Method, Moment, TransactionId};
use weft_sa::{Dump, SubnetAdmin};
use weft_subnet::{Predecessor, SaLink, Snapshot};

static FABRIC: LazyLock<Fabric> = LazyLock::new(Fabric::new);

/// The subnet, with the last host as given.
pub fn snapshot(last_host: Presence) -> Arc<Snapshot> {
    let mut hosts = [Presence::Active; Fabric::HOSTS];
    hosts[Fabric::HOSTS - 1] = last_host;
    FABRIC.snapshot(&hosts).into()
}

pub fn with_registrations() -> SubnetAdmin {
    let sa = SubnetAdmin::new(&Settings::default());
    let text = [&include_bytes!("../../seeds/sa_dump/groups")[..], include_bytes!("../../seeds/sa_dump/services")];
    sa.restore(Dump::parse(&text.concat(), 0x6000_0000).0, Moment::START);
    sa.update(snapshot(Presence::Active));
    sa
}

/// Each three bytes of `edits` are an offset and the byte to put there.
pub fn damaged(valid: &[u8], edits: &[u8]) -> Vec<u8> {
    let mut bytes = valid.to_vec();
    for &[high, low, value] in edits.as_chunks().0 {
        bytes[usize::from(u16::from_be_bytes([high, low])) % valid.len()] = value;
    }
    bytes
}

/// Begins a term, answers tables, and lets time pass and a host go.
pub fn serve(sa: &SubnetAdmin, predecessor: Predecessor, first: Arc<Snapshot>) {
    sa.prepare_term(predecessor, Moment::START);
    for (subnet, seconds) in [(first, 0), (snapshot(Presence::Absent), 4000)] {
        let now = Moment::START + Duration::from_secs(seconds);
        sa.update(subnet);
        _ = (sa.take_changes(), sa.tick(now));
        for mad in [table::<McMemberRecord>, table::<ServiceRecord>, table::<GuidInfoRecord>, table::<PathRecord>] {
            let from = Address { lid: FABRIC.ports[0].lid, queue_pair_number: 1, ..Address::default() };
            sa.receive(&Incoming::Mad { from, mad: mad() }, now);
            _ = sa.serve(now);
        }
        // What this SM passes on in turn must be valid.
        let update = sa.registry_since(None, now).unwrap();
        SubnetAdmin::new(&Settings::default()).copy_registry(update.master, &update.changes, None, now).unwrap();
    }
}

fn table<R: Record>() -> Vec<u8> {
    let mut header = SaHeader::request::<R>(Method::GetTable, TransactionId(1), ComponentMask(0));
    header.set_sa_key(Settings::default().sa_key).single_mad(&[])
}
