//! Everything that the write stages do to the world outside the model and the plan.
//!
//! The sweep's [`SmpClient`] does it for real. `weft plan` runs the same stages on an implementation that only records.

use std::sync::Arc;
use std::time::Duration;

use weft_mad::{Attribute, Guid, Key, Lid};
use weft_routing::Progress;
use weft_subnet::{BlockRequest, BlockResults, ChangeSerial, SaChanges, SaLink, Snapshot};

use super::{Job, SmpClient, SmpOp};
use crate::control::{OwnPort, Phase};
use crate::dispatch::Failure;
use crate::lids::LidChanges;
use crate::replica::{MasterState, SweepMemory};
use crate::sweep::state::SweepState;
use crate::{RerouteRefusal, RoutingVerdict, Runtime};

/// What a stage tells the rest of the SM.
pub(crate) enum Effect {
    BeginPhase(Phase),
    StoreLids(LidChanges),
    /// Stores the M_Key in force under our own port's GUID, even while that port still has the former key.
    StoreMKey(Guid, Key),
    SetOwnLid(Lid),
    SetOwnPort(OwnPort),
    NoteRouting(RoutingVerdict),
    NoteRerouteRefusal(RerouteRefusal),
    /// Gives the SA a new snapshot, and publishes the same one for the standbys and every other reader.
    Publish(Box<Snapshot>, SweepMemory),
    NoteMftsWritten(ChangeSerial),
    DeliverBlocks(BlockResults),
}

pub(crate) trait SweepIo {
    /// Sends one SMP for each item, and gives `on_reply` each outcome exactly once. An item that has no path fails with
    /// [`Failure::Withdrawn`].
    async fn send<I: Copy, A: Attribute>(
        &self,
        state: &mut SweepState,
        items: impl IntoIterator<Item = I>,
        op: impl Fn(&SweepState, I) -> SmpOp<A>,
        on_reply: impl FnMut(&mut SweepState, I, Result<A, Failure>),
    );

    /// Sends reads that nothing depends on. Gives up after the first few timeouts, and records no failure.
    async fn send_best_effort<I: Copy, A: Attribute>(
        &self,
        state: &mut SweepState,
        items: &[I],
        op: impl Fn(&SweepState, I) -> SmpOp<A>,
        on_reply: impl FnMut(&mut SweepState, I, Result<A, Failure>),
    );

    /// Like [`Self::send`], for requests that a healthy node never fails. A failure is recorded against the node.
    async fn send_required<I: Copy, A: Attribute>(
        &self,
        state: &mut SweepState,
        items: impl IntoIterator<Item = I>,
        op: impl Fn(&SweepState, I) -> SmpOp<A>,
        mut on_reply: impl FnMut(&mut SweepState, I, A),
    ) {
        self.send(state, items, &op, |state, item, answer| match answer {
            Ok(value) => on_reply(state, item, value),
            Err(failure) => state.handle_smp_failure(op(state, item).target, A::ID, failure),
        })
        .await;
    }

    /// Whether SMPs have lately been lost or delayed.
    fn is_lossy(&self) -> bool;

    /// Runs a computation that the sweep cannot go on without. The job must advance the [`Progress`] that it is given.
    async fn compute<T: Send + 'static>(&self, job: impl FnOnce(&Progress) -> T + Send + 'static) -> T;

    /// Starts a computation in the background, with a [`Progress`] of its own.
    fn start_job<T: Send + 'static>(&self, job: impl FnOnce(&Progress) -> T + Send + 'static) -> Job<T>;

    /// Returns the job's result, unless it is still running at this age.
    async fn await_job<T>(&self, job: &mut Job<T>, age: Duration) -> Option<T>;

    /// The highest MLID that a former master is known to have used.
    fn highest_former_mlid(&self) -> Option<Lid>;

    fn take_sa_changes(&self) -> SaChanges;

    fn next_block_requests(&self) -> Vec<BlockRequest>;

    fn notify(&self, effect: Effect);
}

impl<H: Runtime> SweepIo for SmpClient<'_, H> {
    async fn send<I: Copy, A: Attribute>(
        &self,
        state: &mut SweepState,
        items: impl IntoIterator<Item = I>,
        op: impl Fn(&SweepState, I) -> SmpOp<A>,
        on_reply: impl FnMut(&mut SweepState, I, Result<A, Failure>),
    ) {
        self.send_in_rounds(state, items, op, on_reply).await;
    }

    async fn send_best_effort<I: Copy, A: Attribute>(
        &self,
        state: &mut SweepState,
        items: &[I],
        op: impl Fn(&SweepState, I) -> SmpOp<A>,
        mut on_reply: impl FnMut(&mut SweepState, I, Result<A, Failure>),
    ) {
        let on_reply_at = |state: &mut SweepState, index: usize, answer| on_reply(state, items[index], answer);
        self.round(state, items.len(), None, |state, index| op(state, items[index]), on_reply_at).await;
    }

    fn is_lossy(&self) -> bool {
        self.runtime.control(|control, _| control.is_lossy())
    }

    async fn compute<T: Send + 'static>(&self, job: impl FnOnce(&Progress) -> T + Send + 'static) -> T {
        self.run_to_end(job).await
    }

    fn start_job<T: Send + 'static>(&self, job: impl FnOnce(&Progress) -> T + Send + 'static) -> Job<T> {
        self.start_in_background(job)
    }

    async fn await_job<T>(&self, job: &mut Job<T>, age: Duration) -> Option<T> {
        self.wait_for_job(job, age).await
    }

    fn highest_former_mlid(&self) -> Option<Lid> {
        self.runtime.sa_link().highest_former_mlid()
    }

    fn take_sa_changes(&self) -> SaChanges {
        self.runtime.sa_link().take_changes()
    }

    fn next_block_requests(&self) -> Vec<BlockRequest> {
        self.runtime.sa_link().next_block_requests()
    }

    fn notify(&self, effect: Effect) {
        let runtime = self.runtime;
        match effect {
            Effect::BeginPhase(phase) => self.begin_phase(phase),
            Effect::StoreLids(changes) => runtime.store_lids(changes),
            Effect::StoreMKey(port, key) => self.save_key_ahead(port, key),
            Effect::SetOwnLid(lid) => runtime.control(|control, _| control.set_own_lid(lid)),
            Effect::SetOwnPort(port) => runtime.control(|control, now| control.set_own_port(port, now)),
            Effect::NoteRouting(verdict) => runtime.control(|control, _| control.note_routing(verdict)),
            Effect::NoteRerouteRefusal(refusal) => runtime.control(|control, _| control.note_reroute_refusal(refusal)),
            Effect::Publish(mut snapshot, memory) => {
                snapshot.sm_infos = runtime.control(|control, _| {
                    control.note_topology(snapshot.topology.clone());
                    [control.sm_info()].into_iter().chain(control.peers()).collect()
                });
                let snapshot = Arc::<Snapshot>::from(snapshot);
                runtime.sa_link().update(snapshot.clone());
                runtime.published().set(Some(snapshot.clone()));
                let state = MasterState { snapshot, configuration: self.configuration.clone(), memory };
                runtime.control(|control, _| control.share_state(self.epoch, state));
            }
            Effect::NoteMftsWritten(serial) => runtime.sa_link().note_mfts_written(serial),
            Effect::DeliverBlocks(results) => runtime.sa_link().deliver_blocks(results),
        }
    }
}
