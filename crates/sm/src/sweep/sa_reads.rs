//! Reads the P_Key, SL-to-VL and VL arbitration tables that a host has asked the SA for.

use weft_mad::{Attribute, PKeyBlock, SlToVlTable, VlArbitrationBlock};
use weft_subnet::{BlockRequest, BlockResults, SaLink};

use super::model::SubnetModel;
use super::smp_client::{SmpClient, SmpOp};
use crate::Runtime;
use crate::dispatch::Failure;

/// Makes the reads for one SA query. They come last in a pass, so that no query delays a route.
pub(crate) async fn read_tables_for_sa(client: &SmpClient<'_, impl Runtime>, model: &mut SubnetModel) {
    let administration = client.runtime().sa_link();
    let wanted = administration.next_block_requests();
    if !wanted.is_empty() {
        let mut results = BlockResults::new();
        read::<PKeyBlock>(client, model, &wanted, &mut results).await;
        read::<SlToVlTable>(client, model, &wanted, &mut results).await;
        read::<VlArbitrationBlock>(client, model, &wanted, &mut results).await;
        administration.deliver_blocks(results);
    }
}

async fn read<A: Attribute>(
    client: &SmpClient<'_, impl Runtime>,
    model: &mut SubnetModel,
    wanted: &[BlockRequest],
    results: &mut BlockResults,
) {
    let of_kind = wanted.iter().filter(|reading| reading.attribute == A::ID);
    let reads: Vec<_> = of_kind.filter_map(|&reading| Some((model.find_port(reading.port_guid)?, reading))).collect();
    let op = |_: &SubnetModel, (port, reading): (_, BlockRequest)| SmpOp::<A>::get(port, reading.modifier);
    client
        .send_best_effort(model, &reads, op, |_, (_, reading), answer| match answer {
            Ok(table) => _ = results.insert(reading, Some(table.payload())),
            Err(Failure::Refused(_)) => _ = results.insert(reading, None),
            Err(_) => {}
        })
        .await;
}
