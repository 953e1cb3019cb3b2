//! Reads the tables that a host has asked the administrator for.

use weft_mad::{Attribute, PKeyBlock, SlToVlTable, VlArbitrationBlock};
use weft_subnet::{Administration, Reading, Readings};

use crate::Host;
use crate::dispatch::Failure;
use crate::sweep::model::Known;
use crate::sweep::smp_client::{Query, Wire};

/// Those of one query. They come last in a pass, so that no host's curiosity delays a route.
pub async fn take_readings(wire: &Wire<'_, impl Host>, known: &mut Known) {
    let administration = wire.host().administration();
    let wanted = administration.next_readings();
    if !wanted.is_empty() {
        let mut results = Readings::new();
        read::<PKeyBlock>(wire, known, &wanted, &mut results).await;
        read::<SlToVlTable>(wire, known, &wanted, &mut results).await;
        read::<VlArbitrationBlock>(wire, known, &wanted, &mut results).await;
        administration.deliver(results);
    }
}

async fn read<A: Attribute>(wire: &Wire<'_, impl Host>, known: &mut Known, wanted: &[Reading], results: &mut Readings) {
    let of_kind = wanted.iter().filter(|reading| reading.attribute == A::ID);
    let reads: Vec<_> = of_kind.filter_map(|&reading| Some((known.find_port(reading.port_guid)?, reading))).collect();
    let query = |_: &Known, (port, reading): (_, Reading)| Query::<A>::get(port, reading.modifier);
    wire.sample(known, &reads, query, |_, (_, reading), answer| match answer {
        Ok(table) => _ = results.insert(reading, Some(table.payload())),
        Err(Failure::Refused(_)) => _ = results.insert(reading, None),
        Err(_) => {}
    })
    .await;
}
