//! Sends the sweep's SMPs, in batches that are built lazily and that route around a broken path.

mod far_ports;
mod io;
mod job;
mod m_key;
mod moved_cables;
mod operation;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use far_ports::ExpectedPorts;
pub(crate) use io::{Effect, SweepIo};
pub(crate) use job::Job;
use m_key::TriedKeys;
pub(crate) use operation::SmpOp;
use operation::tries;
use slab::Slab;
use weft_election::{Election, Event};
use weft_fabric::{PortRef, Topology};
use weft_mad::{Attribute, AttributeId, Key, Moment, NodeInfo};
use weft_subnet::FailureCause;

use super::state::{SweepState, Target};
use crate::control::{Epoch, Phase};
use crate::dispatch::{Failure, Outcome, Request, Ticket, Tries};
use crate::keys::{Hosts, Keyring};
use crate::lids::LidCache;
use crate::{Configuration, Runtime};

/// Bounds the dispatcher's queue: at most this many requests are submitted and not yet collected.
const OPEN_TICKETS: usize = 2048;
/// A round ends early after this many timeouts in all, or on one node, so that a dead node or path does not cost a
/// timeout for every request. A request that stays busy counts as a timeout.
const TIMEOUTS_PER_ROUND: usize = 8;
const TIMEOUTS_PER_NODE: usize = 2;
/// How many more rounds an unanswered request gets, if its node answered others or the fabric is losing SMPs.
const EXTRA_ROUNDS: u8 = 3;

/// The items of one round that got no answer, by index.
#[derive(Default)]
struct Round {
    /// The SMAs that answered any item. Left empty if nothing is unanswered.
    answering: BTreeSet<Target>,
    /// The items that timed out, each with the M_Key that it carried.
    unanswered: Vec<(usize, Key)>,
    /// The items that were not sent, or that must be sent again with another M_Key.
    unsent: Vec<usize>,
}

/// The sweep's access to the fabric, and to the runtime that carries its SMPs.
pub(crate) struct SmpClient<'h, H> {
    runtime: &'h H,
    /// The term that the sweep is working for.
    pub epoch: Option<Epoch>,
    pub configuration: Arc<Configuration>,
    keyring: RefCell<Keyring>,
    key_change_ends: Cell<Moment>,
    hosts: RefCell<Hosts>,
    /// Holds for the present batch of probes.
    expected_ports: RefCell<ExpectedPorts>,
    /// The replica's topology whose links the keyring has.
    followed: RefCell<Topology>,
    query_pause_ends: Cell<Moment>,
    next_isl_search: Cell<Moment>,
}

impl<'h, H: Runtime> SmpClient<'h, H> {
    pub(crate) async fn new(runtime: &'h H, configuration: Arc<Configuration>, former_m_keys: Vec<Key>) -> Self {
        let keyring = RefCell::new(Keyring::new(runtime.control(|control, _| control.sm_info().guid()), former_m_keys));
        let mut client = Self {
            runtime,
            epoch: None,
            configuration: configuration.clone(),
            keyring,
            key_change_ends: Cell::default(),
            hosts: RefCell::default(),
            expected_ports: RefCell::default(),
            followed: RefCell::default(),
            query_pause_ends: Cell::default(),
            next_isl_search: Cell::default(),
        };
        client.reconfigure(configuration);
        client.load_keys().await;
        client
    }

    pub(crate) fn runtime(&self) -> &'h H {
        self.runtime
    }

    pub(crate) fn now(&self) -> Moment {
        self.runtime.control(|_, now| now)
    }

    pub(crate) fn election<R>(&self, ask: impl FnOnce(&Election) -> R) -> R {
        self.runtime.control(|control, _| ask(control.election()))
    }

    pub(crate) fn has_seen_other_master(&self) -> bool {
        self.runtime.control(|control, _| control.has_seen_other_master())
    }

    pub(crate) fn report(&self, event: Event) {
        self.runtime.control(|control, now| control.report_event(event, now));
    }

    /// Names the current phase, for the watchdog's report of a stall and for the sweep's timings.
    pub(crate) fn begin_phase(&self, phase: Phase) {
        self.runtime.control(|control, now| control.begin_phase(phase, now));
    }

    pub(crate) async fn stored_lids(&self) -> LidCache {
        self.begin_phase(Phase::ReadingLids);
        self.runtime.stored_lids().await
    }

    /// Waits until the election has polled the stale SMs.
    pub(crate) async fn wait_for_sm_polls(&self) {
        poll_fn(|context| self.runtime.control(|control, now| control.poll_peer_responses(context, now))).await;
    }

    /// See [`SweepIo::send`].
    async fn send_in_rounds<I: Copy, A: Attribute>(
        &self,
        state: &mut SweepState,
        items: impl IntoIterator<Item = I>,
        op: impl Fn(&SweepState, I) -> SmpOp<A>,
        mut on_reply: impl FnMut(&mut SweepState, I, Result<A, Failure>),
    ) {
        let mut pending: Vec<(I, u8)> = items.into_iter().map(|item| (item, EXTRA_ROUNDS)).collect();
        let mut tried = TriedKeys::default();
        while !pending.is_empty() {
            let op_at = |state: &SweepState, index: usize| op(state, pending[index].0);
            let on_reply_at = |state: &mut SweepState, index: usize, answer| on_reply(state, pending[index].0, answer);
            let round = self.round(state, pending.len(), Some(&mut tried), op_at, on_reply_at).await;

            // Try other M_Keys first, since a check of the path with the wrong key would time out too.
            let mut again = Vec::new();
            let mut unanswered = Vec::new();
            let mut targets = Vec::new();
            for (index, key) in round.unanswered {
                let sma = op_at(state, index).sma(state);
                if !round.answering.contains(&sma) && self.has_other_key(state, sma, key, &mut tried) {
                    again.push(pending[index]);
                } else {
                    unanswered.push(index);
                    targets.push(sma);
                }
            }
            let old_paths: Vec<_> = targets.iter().map(|&target| state.path(target)).collect();
            self.check_paths(state, &targets).await;
            let rerouted: Vec<_> =
                targets.iter().zip(old_paths).map(|(&target, old)| state.path(target) != old).collect();

            let is_lossy = self.is_lossy() || self.is_key_changing();
            for ((index, target), rerouted) in unanswered.into_iter().zip(targets).zip(rerouted) {
                let may_be_loss =
                    round.answering.contains(&target) || is_lossy && tries(state, target) == Tries::LoadedConfiguration;
                match pending[index] {
                    item if rerouted => {
                        tried.forget(target);
                        again.push(item);
                    }
                    (item, rounds @ 1..) if may_be_loss => again.push((item, rounds - 1)),
                    (item, _) => on_reply(state, item, Err(Failure::NoAnswer)),
                }
            }
            again.extend(round.unsent.into_iter().map(|index| pending[index]));
            pending = again;
        }
    }

    /// [`Self::send_best_effort`] for a single Get.
    pub(crate) async fn try_get<A: Attribute>(
        &self,
        state: &mut SweepState,
        op: impl Fn(&SweepState) -> SmpOp<A>,
    ) -> Option<A> {
        let mut value = None;
        self.send_best_effort(state, &[()], |state, ()| op(state), |_, (), answer| value = answer.ok()).await;
        value
    }

    /// Finds the switches at which the paths to `targets` break, so that new paths avoid them.
    async fn check_paths(&self, state: &mut SweepState, targets: &[Target]) {
        let suspicious = targets.iter().filter(|&&target| tries(state, target) == Tries::LoadedConfiguration);
        let upstream = suspicious.flat_map(|&target| state.switches_before(target));
        let nearest_first: BTreeSet<_> = upstream.map(|switch| (state.distance(switch), switch)).collect();
        let asked: Vec<PortRef> =
            nearest_first.into_iter().flat_map(|(_, switch)| [switch; TIMEOUTS_PER_NODE]).collect();
        let op = |_: &SweepState, index: usize| SmpOp::<NodeInfo>::get(asked[index], 0);
        let round = self.round(state, asked.len(), None, op, |_, _, _| {}).await;
        let mut silent: BTreeSet<PortRef> = round.unanswered.iter().map(|&(index, _)| asked[index]).collect();
        silent.retain(|&switch| !round.answering.contains(&Target::Node(switch)));
        let is_first =
            |&&switch: &&PortRef| !state.switches_before(Target::Node(switch)).iter().any(|it| silent.contains(it));
        for switch in silent.iter().filter(is_first).copied().collect::<Vec<_>>() {
            state.record_node_failure(switch, FailureCause::NotResponding(AttributeId::NodeInfo));
        }
        state.refresh_paths();
    }

    /// Sends each item at most once. Without `tried`, each port gets only the first choice of M_Key.
    async fn round<A: Attribute>(
        &self,
        state: &mut SweepState,
        count: usize,
        mut tried: Option<&mut TriedKeys>,
        op: impl Fn(&SweepState, usize) -> SmpOp<A>,
        mut on_reply: impl FnMut(&mut SweepState, usize, Result<A, Failure>),
    ) -> Round {
        state.refresh_paths();
        let mut round = Round::default();
        let mut timeouts = BTreeMap::<Target, usize>::new();
        let mut unsubmitted = 0..count;
        let mut stopped = false;
        let mut open = Slab::new();
        let mut answered = vec![false; count];
        let none_tried = TriedKeys::default();
        loop {
            let is_key_changing = self.is_key_changing();
            let max_open = if is_key_changing { 1 } else { OPEN_TICKETS };
            let mut requests = Vec::new();
            while !stopped
                && open.len() < max_open
                && let Some(index) = unsubmitted.next()
            {
                let op = op(state, index);
                let sma = op.sma(state);
                let m_key = self.key_for(state, sma, tried.as_deref().unwrap_or(&none_tried));
                let tries = if is_key_changing { Tries::One } else { tries(state, op.target) };
                match op.request(state, m_key, tries) {
                    Some(request) => requests.push((Ticket(open.insert((index, op, sma, m_key))), request)),
                    None => on_reply(state, index, Err(Failure::Withdrawn)),
                }
            }
            if open.is_empty() {
                if !round.unanswered.is_empty() {
                    let answered = (0..count).filter(|&index| answered[index]);
                    round.answering.extend(answered.map(|index| op(state, index).sma(state)));
                }
                round.unsent.extend(unsubmitted);
                return round;
            }
            self.submit(requests);
            let was_stopped = stopped;
            let completions = self.completions().await;
            state.now = self.now();
            for (Ticket(slot), outcome) in completions {
                let Some((index, op, sma, m_key)) = open.try_remove(slot) else { continue };
                if matches!(outcome, Err(Failure::NoAnswer | Failure::Busy)) {
                    let of_node = timeouts.entry(sma).or_default();
                    *of_node += 1;
                    stopped |= is_key_changing
                        || *of_node >= TIMEOUTS_PER_NODE
                        || timeouts.values().sum::<usize>() >= TIMEOUTS_PER_ROUND;
                }
                let hides_key = outcome.is_ok_and(|reply| self.learn_key(state, &op, m_key, reply));
                let retries_with_other_key =
                    hides_key && tried.as_mut().is_some_and(|tried| self.has_other_key(state, sma, m_key, tried));
                match outcome {
                    _ if retries_with_other_key => round.unsent.push(index),
                    Err(Failure::Withdrawn) if was_stopped => round.unsent.push(index),
                    Err(Failure::NoAnswer) => round.unanswered.push((index, m_key)),
                    outcome => {
                        answered[index] = true;
                        on_reply(state, index, outcome.map(A::from_payload));
                    }
                }
            }
            if stopped && !was_stopped {
                self.runtime.control(|control, _| control.withdraw());
            }
        }
    }

    /// Sends a few requests as they are, and returns their outcomes in the same order.
    async fn send_once(&self, requests: Vec<Request>) -> Vec<Outcome> {
        let count = requests.len();
        self.submit((0..).map(Ticket).zip(requests).collect());
        let mut outcomes = BTreeMap::new();
        while outcomes.len() < count {
            outcomes.extend(self.completions().await);
        }
        outcomes.into_values().collect()
    }

    fn submit(&self, requests: Vec<(Ticket, Request)>) {
        self.runtime.control(|control, now| {
            for (ticket, request) in requests {
                control.submit(self.epoch, ticket, request, now);
            }
        });
    }

    async fn completions(&self) -> Vec<(Ticket, Outcome)> {
        poll_fn(|context| self.runtime.control(|control, now| control.poll_completions(context, now))).await
    }
}

/// Runs `work` to its end. If the term ends first, drops `work` wherever it is and returns `None`.
pub(crate) async fn until_term_ends<T>(
    runtime: &impl Runtime,
    epoch: Epoch,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    let outcome = poll_fn(|context| match runtime.control(|control, _| control.poll_end_of_term(epoch, context)) {
        Poll::Ready(()) => Poll::Ready(None),
        Poll::Pending => work.as_mut().poll(context).map(Some),
    })
    .await;
    runtime.control(|control, _| control.abandon());
    outcome
}
