//! A [`SweepIo`] that sends nothing. It records each Set, and answers as a healthy node would.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use weft_mad::PKeyBlock;
use weft_mad::{Attribute, AttributeId, Lid, Payload, PhysicalState, PortInfo, PortState};
use weft_routing::Progress;
use weft_subnet::{BlockRequest, SaChanges, Snapshot};

use crate::RoutingVerdict;
use crate::dispatch::Failure;
use crate::forecast::PlannedSet;
use crate::sweep::smp_client::{Effect, Job, SmpOp, SweepIo};
use crate::sweep::state::{SweepState, Target};

pub(super) struct DryRun<'a> {
    /// Each Set with its payload.
    pub sets: RefCell<Vec<(PlannedSet, Payload)>>,
    pub verdict: Cell<Option<RoutingVerdict>>,
    /// The latest snapshot, until the SA has been asked what it would make of it.
    snapshot: Cell<Option<Arc<Snapshot>>>,
    sa_changes: &'a dyn Fn(Arc<Snapshot>) -> SaChanges,
}

impl<'a> DryRun<'a> {
    pub(super) fn new(sa_changes: &'a dyn Fn(Arc<Snapshot>) -> SaChanges) -> Self {
        Self { sets: RefCell::default(), verdict: Cell::default(), snapshot: Cell::default(), sa_changes }
    }

    fn answer<A: Attribute>(&self, state: &SweepState, op: SmpOp<A>) -> Result<Payload, Failure> {
        let (Target::Node(port), Some(_)) = (op.target, state.path(op.target)) else { return Err(Failure::Withdrawn) };
        let written = op.payload.as_ref().map(A::payload);
        let set = PlannedSet { port, attribute: A::ID, modifier: op.modifier };
        self.sets.borrow_mut().extend(written.map(|payload| (set, payload)));
        match (A::ID, written) {
            (AttributeId::PortInfo, Some(written)) => {
                Ok(applied(state.info(port), PortInfo::from_payload(written)).payload())
            }
            (_, Some(written)) => Ok(written),
            (AttributeId::PortInfo, None) => Ok(state.info(port).payload()),
            (AttributeId::SwitchInfo, None) => Ok(state.topology().node(port.node).switch_info.payload()),
            // Only a block that the model lacks is read. A P_Key table that was never needed counts as empty.
            (AttributeId::PKeyTable, None) => {
                Ok(PKeyBlock::of_table(&state.topology().port(port).pkeys, (op.modifier as u16).into()).payload())
            }
            (_, None) => Err(Failure::Withdrawn),
        }
    }
}

/// The PortInfo that a port has after a Set of `info`. A field that says "no change" keeps its value.
fn applied(before: &PortInfo, mut info: PortInfo) -> PortInfo {
    let or_before = |value: u8, before: u8| if value == 0 { before } else { value };
    let written = info;
    info.set_physical_state(before.physical_state())
        .set_widths_enabled(or_before(written.widths_enabled(), before.widths_enabled()))
        .set_speeds_enabled(or_before(written.speeds_enabled(), before.speeds_enabled()))
        .set_extended_speeds_enabled(or_before(written.extended_speeds_enabled(), before.extended_speeds_enabled()))
        .set_extended_speeds2_enabled(before.extended_speeds2_enabled());
    if written.state() == PortState::NoChange {
        info.set_state(before.state());
    }
    if written.link_down_default_state() == PhysicalState::NoChange {
        info.set_link_down_default_state(before.link_down_default_state());
    }
    info
}

impl SweepIo for DryRun<'_> {
    async fn send<I: Copy, A: Attribute>(
        &self,
        state: &mut SweepState,
        items: impl IntoIterator<Item = I>,
        op: impl Fn(&SweepState, I) -> SmpOp<A>,
        mut on_reply: impl FnMut(&mut SweepState, I, Result<A, Failure>),
    ) {
        state.refresh_paths();
        for item in items {
            let answer = self.answer(state, op(state, item));
            on_reply(state, item, answer.map(A::from_payload));
        }
    }

    async fn send_best_effort<I: Copy, A: Attribute>(
        &self,
        state: &mut SweepState,
        items: &[I],
        op: impl Fn(&SweepState, I) -> SmpOp<A>,
        on_reply: impl FnMut(&mut SweepState, I, Result<A, Failure>),
    ) {
        self.send(state, items.iter().copied(), op, on_reply).await;
    }

    fn is_lossy(&self) -> bool {
        false
    }

    async fn compute<T: Send + 'static>(&self, job: impl FnOnce(&Progress) -> T + Send + 'static) -> T {
        job(&Progress::default())
    }

    fn start_job<T: Send + 'static>(&self, job: impl FnOnce(&Progress) -> T + Send + 'static) -> Job<T> {
        Job::ended(job(&Progress::default()))
    }

    async fn await_job<T>(&self, job: &mut Job<T>, _: Duration) -> Option<T> {
        job.take_result()
    }

    fn highest_former_mlid(&self) -> Option<Lid> {
        None
    }

    fn take_sa_changes(&self) -> SaChanges {
        self.snapshot.take().map(self.sa_changes).unwrap_or_default()
    }

    fn next_block_requests(&self) -> Vec<BlockRequest> {
        Vec::new()
    }

    fn notify(&self, effect: Effect) {
        match effect {
            Effect::Publish(snapshot, _) => self.snapshot.set(Some(snapshot.into())),
            Effect::NoteRouting(verdict) => self.verdict.set(Some(verdict)),
            _ => {}
        }
    }
}
