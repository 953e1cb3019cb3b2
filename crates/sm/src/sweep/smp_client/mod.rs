//! How the sweep's phases send SMPs: in batches that are built lazily, and that route around a broken path.

mod m_key;
mod operation;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use m_key::TriedKeys;
use operation::tries;
pub use operation::{Query, Target};
use slab::Slab;
use weft_election::{BEAT, Election, Event};
use weft_fabric::PortRef;
use weft_mad::{Attribute, AttributeId, Key, Moment, NodeInfo};
use weft_routing::Progress;
use weft_subnet::Cause;

use super::model::Known;
use crate::agenda::Agenda;
use crate::control::{Epoch, Phase};
use crate::dispatch::{Failure, Outcome, Request, Ticket, Tries};
use crate::keys::Keyring;
use crate::lids::LidCache;
use crate::{Configuration, Host};

/// The bound on the dispatcher's queue: this many requests are submitted and not yet collected.
const OPEN_TICKETS: usize = 2048;
/// A round ends early at either count, so that a dead node or path does not cost a timeout for every request. A request
/// that stays busy counts too.
const SILENCES_PER_ROUND: usize = 8;
const SILENCES_PER_NODE: usize = 2;
/// How often a request is sent in another round, if its node answered other requests or the fabric is losing some.
const EXTRA_ROUNDS: u8 = 3;

/// What became of the items of one round, by index, apart from those that were answered.
#[derive(Default)]
struct Round {
    /// Left empty if nothing is unanswered.
    answering: BTreeSet<Target>,
    /// Each with the M_Key that it carried.
    unanswered: Vec<(usize, Key)>,
    /// Those that are to go with another M_Key count too.
    unsent: Vec<usize>,
}

pub struct Wire<'h, H> {
    host: &'h H,
    /// The term that the sweep is working for.
    pub epoch: Option<Epoch>,
    pub configuration: Arc<Configuration>,
    reloads: u64,
    keyring: RefCell<Keyring>,
    key_change_ends: Cell<Moment>,
}

impl<'h, H: Host> Wire<'h, H> {
    pub async fn new(host: &'h H, configuration: Arc<Configuration>, former_m_keys: Vec<Key>) -> Self {
        let keyring = RefCell::new(Keyring::new(host.control(|control, _| control.sm_info().guid()), former_m_keys));
        let mut wire = Self {
            host,
            epoch: None,
            configuration: configuration.clone(),
            reloads: 0,
            keyring,
            key_change_ends: Cell::default(),
        };
        wire.reconfigure(configuration);
        wire.load_keys().await;
        wire
    }

    pub fn host(&self) -> &'h H {
        self.host
    }

    /// Changes with the configuration.
    pub fn reloads(&self) -> u64 {
        self.reloads
    }

    pub fn now(&self) -> Moment {
        self.host.control(|_, now| now)
    }

    pub fn election<R>(&self, ask: impl FnOnce(&Election) -> R) -> R {
        self.host.control(|control, _| ask(control.election()))
    }

    pub fn report(&self, event: Event) {
        self.host.control(|control, now| control.report(event, now));
    }

    /// Tells the watchdog what to blame if the sweep stalls, and the journal what to time.
    pub fn begin(&self, phase: Phase) {
        self.host.control(|control, now| control.begin_phase(phase, now));
    }

    pub async fn stored_lids(&self) -> LidCache {
        self.begin(Phase::ReadingLids);
        self.host.stored_lids().await
    }

    /// The job must advance the progress that it is given.
    pub async fn compute<T: Send + 'static>(&self, job: impl FnOnce(&Progress) -> T + Send + 'static) -> T {
        self.compute_during(job, async {}).await.0
    }

    /// Starts the job, and does `work` meanwhile.
    pub async fn compute_during<T: Send + 'static, R>(
        &self,
        job: impl FnOnce(&Progress) -> T + Send + 'static,
        work: impl Future<Output = R>,
    ) -> (T, R) {
        let progress = self.host.control(|control, _| control.progress());
        let mut computation = pin!(self.host.compute(move || job(&progress)));
        // The host starts it at the first poll.
        let early = poll_fn(|context| Poll::Ready(computation.as_mut().poll(context))).await;
        let (done, start) = (work.await, self.now());
        let result = match early {
            Poll::Ready(result) => result,
            Poll::Pending => computation.await,
        };
        if self.now() - start >= BEAT {
            self.report(Event::Returned);
            self.answers().await;
        }
        (result, done)
    }

    pub async fn agenda(&self, until: Option<Moment>) -> Agenda {
        self.begin(Phase::Waiting);
        poll_fn(|context| self.host.control(|control, now| control.poll_agenda(until, context, now))).await
    }

    /// Waits until the election has asked the managers that are in doubt.
    pub async fn answers(&self) {
        poll_fn(|context| self.host.control(|control, now| control.poll_answers(context, now))).await;
    }

    /// Like [`Self::exchange`], for requests that a sound node never fails. One that does is blamed and looked at again.
    pub async fn demand<I: Copy, A: Attribute>(
        &self,
        known: &mut Known,
        items: impl IntoIterator<Item = I>,
        query: impl Fn(&Known, I) -> Query<A>,
        mut absorb: impl FnMut(&mut Known, I, A),
    ) {
        self.exchange(known, items, &query, |known, item, answer| match answer {
            Ok(value) => absorb(known, item, value),
            Err(failure) => known.failed(query(known, item).target, A::ID, failure),
        })
        .await;
    }

    /// Sends one query for each item, and gives `absorb` each outcome exactly once. An item that has no path is
    /// [`Failure::Withdrawn`].
    pub async fn exchange<I: Copy, A: Attribute>(
        &self,
        known: &mut Known,
        items: impl IntoIterator<Item = I>,
        query: impl Fn(&Known, I) -> Query<A>,
        mut absorb: impl FnMut(&mut Known, I, Result<A, Failure>),
    ) {
        let mut pending: Vec<(I, u8)> = items.into_iter().map(|item| (item, EXTRA_ROUNDS)).collect();
        let mut tried = TriedKeys::default();
        while !pending.is_empty() {
            let query_at = |known: &Known, index: usize| query(known, pending[index].0);
            let absorb_at = |known: &mut Known, index: usize, answer| absorb(known, pending[index].0, answer);
            let round = self.round(known, pending.len(), Some(&mut tried), query_at, absorb_at).await;

            // Other keys come first, since a check of the path would meet the same silence.
            let (mut again, mut unanswered, mut targets) = (Vec::new(), Vec::new(), Vec::new());
            for (index, key) in round.unanswered {
                let agent = query_at(known, index).agent(known);
                if !round.answering.contains(&agent) && self.has_other_key(known, agent, key, &mut tried) {
                    again.push(pending[index]);
                } else {
                    unanswered.push(index);
                    targets.push(agent);
                }
            }
            let old_paths: Vec<_> = targets.iter().map(|&target| known.path(target)).collect();
            self.check_paths(known, &targets).await;
            let rerouted: Vec<_> =
                targets.iter().zip(old_paths).map(|(&target, old)| known.path(target) != old).collect();

            let is_lossy = self.host.control(|control, _| control.is_lossy()) || self.is_key_changing();
            for ((index, target), rerouted) in unanswered.into_iter().zip(targets).zip(rerouted) {
                let may_be_loss =
                    round.answering.contains(&target) || is_lossy && tries(known, target) == Tries::Configured;
                match pending[index] {
                    item if rerouted => {
                        tried.forget(target);
                        again.push(item);
                    }
                    (item, rounds @ 1..) if may_be_loss => again.push((item, rounds - 1)),
                    (item, _) => absorb(known, item, Err(Failure::NoAnswer)),
                }
            }
            again.extend(round.unsent.into_iter().map(|index| pending[index]));
            pending = again;
        }
    }

    /// For reads that nothing depends on: it gives up at the first few silences, and blames nobody.
    pub async fn sample<I: Copy, A: Attribute>(
        &self,
        known: &mut Known,
        items: &[I],
        query: impl Fn(&Known, I) -> Query<A>,
        mut absorb: impl FnMut(&mut Known, I, Result<A, Failure>),
    ) {
        let absorb_at = |known: &mut Known, index: usize, answer| absorb(known, items[index], answer);
        self.round(known, items.len(), None, |known, index| query(known, items[index]), absorb_at).await;
    }

    /// One [`Self::sample`].
    pub async fn read<A: Attribute>(&self, known: &mut Known, query: impl Fn(&Known) -> Query<A>) -> Option<A> {
        let mut value = None;
        self.sample(known, &[()], |known, ()| query(known), |_, (), answer| value = answer.ok()).await;
        value
    }

    /// Finds the switches at which the paths to `targets` break, so that new paths avoid them.
    async fn check_paths(&self, known: &mut Known, targets: &[Target]) {
        let suspicious = targets.iter().filter(|&&target| tries(known, target) == Tries::Configured);
        let upstream = suspicious.flat_map(|&target| known.switches_before(target));
        let nearest_first: BTreeSet<_> = upstream.map(|switch| (known.distance(switch), switch)).collect();
        let asked: Vec<PortRef> =
            nearest_first.into_iter().flat_map(|(_, switch)| [switch; SILENCES_PER_NODE]).collect();
        let query = |_: &Known, index: usize| Query::<NodeInfo>::get(asked[index], 0);
        let round = self.round(known, asked.len(), None, query, |_, _, _| {}).await;
        let mut silent: BTreeSet<PortRef> = round.unanswered.iter().map(|&(index, _)| asked[index]).collect();
        silent.retain(|&switch| !round.answering.contains(&Target::Node(switch)));
        let is_first =
            |&&switch: &&PortRef| !known.switches_before(Target::Node(switch)).iter().any(|it| silent.contains(it));
        for switch in silent.iter().filter(is_first).copied().collect::<Vec<_>>() {
            known.blame_node(switch, Cause::Silent(AttributeId::NodeInfo));
        }
        known.refresh_paths();
    }

    /// Without `tried`, each port gets the first choice of M_Key, and no other.
    async fn round<A: Attribute>(
        &self,
        known: &mut Known,
        count: usize,
        mut tried: Option<&mut TriedKeys>,
        query: impl Fn(&Known, usize) -> Query<A>,
        mut absorb: impl FnMut(&mut Known, usize, Result<A, Failure>),
    ) -> Round {
        known.refresh_paths();
        let (mut round, mut silences) = (Round::default(), BTreeMap::<Target, usize>::new());
        let (mut unsubmitted, mut stopped) = (0..count, false);
        let (mut open, mut answered, none_tried) = (Slab::new(), vec![false; count], TriedKeys::default());
        loop {
            let is_key_changing = self.is_key_changing();
            let mut requests = Vec::new();
            while !stopped
                && open.len() < if is_key_changing { 1 } else { OPEN_TICKETS }
                && let Some(index) = unsubmitted.next()
            {
                let query = query(known, index);
                let agent = query.agent(known);
                let m_key = self.key_for(known, agent, tried.as_deref().unwrap_or(&none_tried));
                let tries = if is_key_changing { Tries::One } else { tries(known, query.target) };
                match query.request(known, m_key, tries) {
                    Some(request) => requests.push((Ticket(open.insert((index, query, agent, m_key))), request)),
                    None => absorb(known, index, Err(Failure::Withdrawn)),
                }
            }
            if open.is_empty() {
                if !round.unanswered.is_empty() {
                    let answered = (0..count).filter(|&index| answered[index]);
                    round.answering.extend(answered.map(|index| query(known, index).agent(known)));
                }
                round.unsent.extend(unsubmitted);
                return round;
            }
            self.submit(requests);
            let was_stopped = stopped;
            let completions = self.completions().await;
            known.now = self.now();
            for (Ticket(place), outcome) in completions {
                let Some((index, query, agent, m_key)) = open.try_remove(place) else { continue };
                if matches!(outcome, Err(Failure::NoAnswer | Failure::Busy)) {
                    let of_node = silences.entry(agent).or_default();
                    *of_node += 1;
                    stopped |= is_key_changing
                        || *of_node >= SILENCES_PER_NODE
                        || silences.values().sum::<usize>() >= SILENCES_PER_ROUND;
                }
                let hides_key = outcome.is_ok_and(|reply| self.learn_key(known, &query, m_key, reply));
                match outcome {
                    _ if hides_key && tried.as_mut().is_some_and(|it| self.has_other_key(known, agent, m_key, it)) => {
                        round.unsent.push(index);
                    }
                    Err(Failure::Withdrawn) if was_stopped => round.unsent.push(index),
                    Err(Failure::NoAnswer) => round.unanswered.push((index, m_key)),
                    outcome => {
                        answered[index] = true;
                        absorb(known, index, outcome.map(A::from_payload));
                    }
                }
            }
            if stopped && !was_stopped {
                self.host.control(|control, _| control.withdraw());
            }
        }
    }

    fn submit(&self, requests: Vec<(Ticket, Request)>) {
        self.host.control(|control, now| {
            requests.into_iter().for_each(|(ticket, request)| control.submit(self.epoch, ticket, request, now));
        });
    }

    async fn completions(&self) -> Vec<(Ticket, Outcome)> {
        poll_fn(|context| self.host.control(|control, now| control.poll_completions(context, now))).await
    }
}

/// Runs `work` until it ends, or drops it where it stands when the term does.
pub async fn until_deposed<T>(host: &impl Host, epoch: Epoch, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    let outcome = poll_fn(|context| match host.control(|control, _| control.poll_end_of_term(epoch, context)) {
        Poll::Ready(()) => Poll::Ready(None),
        Poll::Pending => work.as_mut().poll(context).map(Some),
    })
    .await;
    host.control(|control, _| control.abandon());
    outcome
}
