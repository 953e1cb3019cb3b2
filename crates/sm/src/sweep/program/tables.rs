//! Reads, writes and audits the blocks of any kind of table, and handles what nodes refuse.
//!
//! A block is unknown from a write that fails until it is read or written again, so a retry needs no list of its own.

use std::collections::{BTreeMap, BTreeSet};

use tracing::warn;
use weft_fabric::PortRef;
use weft_mad::{PortState, Status};

use crate::dispatch::Failure;
use crate::sweep::model::{BlockIndex, BlockRef, BlockState, SubnetModel, Table};
use crate::sweep::plan::PortTables;
use crate::sweep::smp_client::{SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Target, Task};

/// Equal tables share their memory after this many blocks, so that a large fabric never holds a copy for each port.
pub(super) const BLOCKS_PER_SEND: usize = 4096;
/// A batch of writes grows until it has this many nodes, to fill the window. One switch has thousands of SL2VL blocks.
const NODES_PER_SEND: usize = 32;

/// What became of the writes of one kind of table.
#[derive(Debug, Default)]
pub(super) struct Written {
    /// The ports with a block that is unknown now. Their failure has been recorded.
    pub failed: BTreeSet<PortRef>,
    /// The ports that had not refused this table before, and go on without it.
    pub refusals: BTreeMap<PortRef, Status>,
    /// The ports that had refused the table, and have now taken it.
    pub recovered: Vec<PortRef>,
}

/// Reads blocks into the model.
pub(crate) async fn read<T: Table>(
    io: &impl SweepIo,
    state: &mut SweepState,
    blocks: Vec<BlockRef>,
    mut on_failure: impl FnMut(&mut SweepState, PortRef, Failure),
) {
    // A node that does not answer for the table then costs one timeout, not one for each block.
    let (first, rest): (Vec<_>, Vec<_>) = blocks.into_iter().partition(|at| at.index == BlockIndex(0));
    for batch in first.chunks(BLOCKS_PER_SEND).chain(rest.chunks(BLOCKS_PER_SEND)) {
        io.send(state, spread(batch), get::<T>, |state, at, answer| match answer {
            Ok(block) => state.model.store_block(at, block),
            Err(failure) => on_failure(state, at.port, failure),
        })
        .await;
        share::<T>(state, batch);
    }
}

/// Like [`read`], for blocks that nothing depends on. It gives up early, and records no failure.
pub(crate) async fn try_read<T: Table>(io: &impl SweepIo, state: &mut SweepState, blocks: &[BlockRef]) {
    io.send_best_effort(state, blocks, get::<T>, |state, at, answer| {
        if let Ok(block) = answer {
            state.model.store_block(at, block);
        }
    })
    .await;
    share::<T>(state, blocks);
}

/// The usual `on_failure` of a read.
pub(crate) fn record_failure<T: Table>(state: &mut SweepState, port: PortRef, failure: Failure) {
    state.handle_smp_failure(Target::Node(port), T::ID, failure);
}

/// Writes those of `blocks` that are wrong or unknown. `may_refuse` says whether a port can be used without the table.
pub(super) async fn write<T: Table>(
    io: &impl SweepIo,
    state: &mut SweepState,
    mut blocks: Vec<BlockRef>,
    wanted: impl Fn(&SubnetModel, BlockRef) -> T,
    may_refuse: impl Fn(&SubnetModel, PortRef) -> bool,
) -> Written {
    blocks.retain(|&at| state.is_managed(at.port) && state.block_state(at, wanted(state, at)) != BlockState::Right);
    let is_retry =
        |at: &&BlockRef| state.has_refused(at.port, T::ID) && (!T::IS_RETRIED || state.held::<T>(**at).is_none());
    let mut retried = BTreeSet::from_iter(blocks.iter().filter(is_retry).map(|at| at.port));
    let mut written = Written::default();
    for batch in batches(&blocks) {
        let set = |state: &SweepState, at: BlockRef| SmpOp::set(at.port, T::modifier(state, at), wanted(state, at));
        io.send(state, spread(batch), set, |state, at, answer| {
            let block = wanted(state, at);
            let Err(failure) = answer else { return state.model.store_block(at, block) };
            retried.remove(&at.port);
            match failure {
                Failure::Refused(status) if may_refuse(state, at.port) => {
                    state.model.store_refused_block(at, block);
                    if T::IS_RETRIED {
                        state.work.recheck(T::ID, at, state.now);
                    }
                    let is_new = state.model.note_refusal::<T>(at.port);
                    written.refusals.extend(is_new.then_some((at.port, status)));
                }
                failure => {
                    state.model.forget_block::<T>(at);
                    let is_first = written.failed.insert(at.port);
                    if is_first {
                        record_failure::<T>(state, at.port, failure);
                    }
                }
            }
        })
        .await;
        share::<T>(state, batch);
        // A Set that was sent twice may arrive again after a newer one.
        if io.is_lossy() {
            for &at in batch.iter().filter(|at| !state.model.has_refused(at.port, T::ID)) {
                state.work.recheck(T::ID, at, state.now);
            }
        }
    }
    written.recovered.extend(retried.into_iter().filter(|&port| state.model.clear_refusal::<T>(port)));
    written
}

/// [`write`] for a table that is planned port by port.
pub(super) async fn write_port_tables<T: Table>(
    io: &impl SweepIo,
    state: &mut SweepState,
    tables: &mut PortTables<T>,
    may_refuse: impl Fn(&SubnetModel, PortRef) -> bool,
) -> Written {
    let written = write(io, state, tables.diff(state), |_, at| tables.wanted(at), may_refuse).await;
    tables.take_done(state);
    written
}

/// Takes the former master's word that the running ports hold these tables. The audit checks that later.
pub(super) fn presume<T: Table>(state: &mut SweepState, tables: &mut PortTables<T>) {
    let mut blocks = tables.diff(state);
    blocks.retain(|at| state.info(at.port).state() == PortState::Active);
    for batch in blocks.chunk_by(|one, other| one.port == other.port) {
        for &at in batch {
            state.model.store_block(at, tables.wanted(at));
        }
        share::<T>(state, batch);
    }
}

/// Reads known blocks back. A table that differs becomes unknown, and is then repaired like any other. Returns whether
/// any differs.
pub(super) async fn audit<T: Table>(io: &impl SweepIo, state: &mut SweepState, mut blocks: Vec<BlockRef>) -> bool {
    blocks
        .retain(|&at| state.held::<T>(at).is_some() && !state.has_refused(at.port, T::ID) && state.is_managed(at.port));
    let mut unanswered = BTreeSet::from_iter(blocks.iter().copied());
    let mut differs = false;
    io.send_best_effort(state, &blocks, get::<T>, |state, at, answer| {
        unanswered.remove(&at);
        let Some((found, held)) = answer.ok().zip(state.held::<T>(at)) else { return };
        if !found.reads_as(held, state, at) {
            warn!("The {} of {} is not as we wrote it; repairing it", T::NAME, state.topology().name(at.port));
            state.model.forget_table::<T>(at.port);
            // Whatever has changed the table may have changed the port too.
            state.work[Task::ComparePortInfo].insert(at.port);
            differs = true;
        }
    })
    .await;
    if io.is_lossy() {
        for at in unanswered {
            state.work.recheck(T::ID, at, state.now);
        }
    }
    differs
}

fn get<T: Table>(state: &SweepState, at: BlockRef) -> SmpOp<T> {
    SmpOp::get(at.port, T::get_modifier(state, at))
}

fn batches(mut blocks: &[BlockRef]) -> impl Iterator<Item = &[BlockRef]> {
    std::iter::from_fn(move || {
        let of_nodes = blocks.chunk_by(|one, other| one.port.node == other.port.node).take(NODES_PER_SEND);
        let count = of_nodes.map(<[_]>::len).sum::<usize>().max(BLOCKS_PER_SEND).min(blocks.len());
        blocks.split_off(..count).filter(|batch| !batch.is_empty())
    })
}

/// Orders a batch so that neighboring SMPs go to different nodes, since a node takes only two at a time.
fn spread(batch: &[BlockRef]) -> Vec<BlockRef> {
    let mut blocks = batch.to_vec();
    blocks.sort_unstable_by_key(|at| (at.index, at.port.number, at.port.node));
    blocks
}

fn share<T: Table>(state: &mut SweepState, batch: &[BlockRef]) {
    let mut ports = Vec::from_iter(batch.iter().map(|at| at.port));
    ports.sort_unstable();
    ports.dedup();
    for port in ports {
        state.model.share_table::<T>(port);
    }
}
