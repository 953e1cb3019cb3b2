//! Reads the P_Key, SL-to-VL and VL arbitration tables that a host has asked the SA for.

use weft_mad::{Attribute, PKeyBlock, SlToVlTable, VlArbitrationBlock};
use weft_subnet::{BlockRequest, BlockResults};

use super::{Outcome, Run};
use crate::dispatch::Failure;
use crate::sweep::smp_client::{Effect, SmpOp, SweepIo};
use crate::sweep::state::SweepState;

impl<Io: SweepIo> Run<'_, Io> {
    /// Makes the reads for one SA query.
    pub(super) async fn read_tables_for_sa(&mut self) -> Outcome {
        let Run { io, state, .. } = self;
        let wanted = io.next_block_requests();
        if !wanted.is_empty() {
            let mut results = BlockResults::new();
            read::<PKeyBlock>(*io, state, &wanted, &mut results).await;
            read::<SlToVlTable>(*io, state, &wanted, &mut results).await;
            read::<VlArbitrationBlock>(*io, state, &wanted, &mut results).await;
            io.notify(Effect::DeliverBlocks(results));
        }
        Outcome::DONE
    }
}

async fn read<A: Attribute>(
    io: &impl SweepIo,
    state: &mut SweepState,
    wanted: &[BlockRequest],
    results: &mut BlockResults,
) {
    let of_kind = wanted.iter().filter(|reading| reading.attribute == A::ID);
    let reads: Vec<_> = of_kind.filter_map(|&reading| Some((state.find_port(reading.port_guid)?, reading))).collect();
    let op = |_: &SweepState, (port, reading): (_, BlockRequest)| SmpOp::<A>::get(port, reading.modifier);
    io.send_best_effort(state, &reads, op, |_, (_, reading), answer| match answer {
        Ok(table) => _ = results.insert(reading, Some(table.payload())),
        Err(Failure::Refused(_)) => _ = results.insert(reading, None),
        Err(_) => {}
    })
    .await;
}
