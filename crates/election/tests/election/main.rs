//! Model-checks the election of three SMs with stateright, with a bounded number of faults at any points.
//!
//! Every order of events with every pair of faults is too many states. One search therefore tries every order without
//! faults. Another keeps a fixed order, and counts each departure from it as a fault. `WEFTSM_FAULTS=N` allows N.

mod subnet;

use std::collections::BTreeSet;

use stateright::{Checker, Model, Property};
use subnet::{Id, Message, SM_COUNT, SmInfoSet, Subnet};
use weft_election::{Election, Event, HandoverReply, PollOutcome};
use weft_mad::SmState;

/// The election must have settled this many ticks after the last fault or repair.
const RECOVERY: u8 = 6;
/// More SMInfo Sets than this between two ticks mean that the SMs pass the subnet round without end.
const SETS_PER_TICK: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Channel {
    Sweep(Id),
    /// The requests of the first SM to the second, and their responses.
    Exchange(Id, Id),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct State {
    subnet: Subnet,
    /// A second copy of an SMInfo Set. The copy may arrive at any time, or never.
    duplicate: Option<SmInfoSet>,
    /// Until the next tick, the steps of these channels may come before or after any other step.
    unordered: BTreeSet<Channel>,
    faults_left: u8,
    calm_ticks: u8,
    sets: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// Time passes only when no other step is possible, except by [`Fault::Delay`].
    Tick,
    Sweep(Id),
    /// Delivers the message with this index.
    Deliver(usize),
    /// The poll reaches the peer only now, and the response comes at once.
    DeliverLate(usize),
    Fault(Fault),
    Repair(Repair),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Lose(usize),
    Repeat(usize),
    /// The sender of a Set times out, but the Set is still in flight.
    TimeOut(usize),
    Reorder(Channel),
    Delay,
    Kill(Id),
    Stop(Id),
    Pause(Id),
    CutOff(Id),
    Promote(Id),
    /// The operator asks the first SM to hand over to the second.
    HandOver(Id, Id),
}

/// No repair has to happen. In the fixed order, only the duplicate Set can arrive while other steps are pending.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Repair {
    Start(Id),
    Resume(Id),
    Rejoin,
    DeliverDuplicate,
}

impl State {
    fn deliver(&mut self, message: Message) {
        match message {
            Message::Poll { from, to, early } => self.subnet.handle(from, Event::Polled(to.guid(), early)),
            Message::Reply { from, to, reply } => self.subnet.handle(to, Event::Replied(from.guid(), reply)),
            Message::SmInfoSet(set) => {
                self.sets += 1;
                let reply = self.subnet.deliver_set(set);
                self.subnet.reply_to(set, reply);
            }
        }
    }

    fn tick(&mut self) {
        for id in Id::all() {
            self.subnet.handle(id, Event::Tick);
        }
        self.unordered.clear();
        self.calm_ticks = RECOVERY.min(self.calm_ticks + 1);
        self.sets = 0;
    }

    /// Returns `None` if the fault is not possible in this state.
    fn inject(&mut self, fault: Fault) -> Option<()> {
        match fault {
            Fault::Lose(index) => match self.subnet.messages.remove(index) {
                Message::Poll { from, to, .. } => {
                    self.deliver(Message::Poll { from, to, early: PollOutcome::Unanswered })
                }
                Message::Reply { from, to, .. } => {
                    self.deliver(Message::Reply { from, to, reply: HandoverReply::Unanswered })
                }
                Message::SmInfoSet(set) => self.subnet.reply_to(set, HandoverReply::Unanswered),
            },
            Fault::Repeat(index) | Fault::TimeOut(index) => {
                let Message::SmInfoSet(set) = self.subnet.messages[index] else { return None };
                self.duplicate.replace(set).is_none().then_some(())?;
                if fault == Fault::TimeOut(index) {
                    self.inject(Fault::Lose(index))?;
                }
            }
            Fault::Reorder(channel) => self.unordered.insert(channel).then_some(())?,
            Fault::Delay => self.tick(),
            Fault::Kill(id) => self.subnet.kill(id),
            Fault::Stop(id) => self.subnet.handle(id, Event::Resigned),
            Fault::Pause(id) => self.subnet.set_paused(id, true),
            Fault::CutOff(id) => self.subnet.cut_off.replace(id).is_none().then_some(())?,
            Fault::Promote(id) => self.subnet.promote(id),
            Fault::HandOver(id, successor) => self.subnet.hand_over(id, successor)?,
        }
        Some(())
    }

    fn repair(&mut self, repair: Repair) {
        match repair {
            Repair::Start(id) => self.subnet.start(id),
            Repair::Resume(id) => self.subnet.set_paused(id, false),
            Repair::Rejoin => self.subnet.cut_off = None,
            Repair::DeliverDuplicate => {
                if let Some(set) = self.duplicate.take() {
                    self.subnet.deliver_set(set);
                }
            }
        }
    }

    /// Whether, in each part of the fabric, the best running SM is master and writes, and the others are its standbys.
    fn is_settled(&self) -> bool {
        let running = Id::all().filter_map(|id| Some((id, self.subnet.running(id)?)));
        running.clone().all(|(id, election)| {
            let part = running.clone().filter(|&(other, _)| self.subnet.are_joined(id, other));
            match part.max_by_key(|(_, other)| other.rank()).map(|(best, _)| best).filter(|&best| best != id) {
                None => election.state() == SmState::Master && election.may_write(),
                Some(best) => election.master() == Some(best.guid()) && !election.is_in_term(),
            }
        })
    }

    fn masters(&self) -> usize {
        Id::all()
            .filter_map(|id| self.subnet.running(id))
            .filter(|election| election.state() == SmState::Master)
            .count()
    }
}

struct Elections {
    tries_every_order: bool,
    other_implementation: Option<Id>,
    faults: u8,
}

impl Model for Elections {
    type State = State;
    type Action = Step;

    /// Two SMs start together. The third starts with them, at any later time, or never.
    fn init_states(&self) -> Vec<State> {
        let without = |latecomer: usize| {
            let mut subnet = Subnet::new(self.other_implementation);
            for id in Id::all().filter(|id| id.0 != latecomer) {
                subnet.start(id);
            }
            State {
                subnet,
                duplicate: None,
                unordered: BTreeSet::new(),
                faults_left: self.faults,
                calm_ticks: 0,
                sets: 0,
            }
        };
        (0..SM_COUNT).map(without).collect()
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        let subnet = &state.subnet;
        let arriving = (0..subnet.messages.len()).filter(|&index| subnet.can_arrive(&subnet.messages[index]));
        let deliveries = arriving.map(|index| {
            let (asker, asked) = subnet.messages[index].parties();
            (Channel::Exchange(asker, asked), Step::Deliver(index))
        });
        let sweeps = Id::all().filter(|&id| subnet.has_sweep_work(id)).map(|id| (Channel::Sweep(id), Step::Sweep(id)));
        let (free, ordered): (Vec<_>, Vec<_>) = deliveries
            .chain(sweeps)
            .partition(|(channel, _)| self.tries_every_order || state.unordered.contains(channel));
        for &(_, step) in free.iter().chain(ordered.first()) {
            steps.push(step);
            if let Step::Deliver(index) = step {
                steps.push(Step::DeliverLate(index));
            }
        }
        let is_idle = steps.is_empty();
        steps.extend(is_idle.then_some(Step::Tick));

        let repairs = Id::all().filter_map(|id| match &subnet.processes[id.0] {
            None => Some(Repair::Start(id)),
            Some(process) => process.is_paused.then_some(Repair::Resume(id)),
        });
        let repairs =
            repairs.chain(subnet.cut_off.map(|_| Repair::Rejoin)).filter(|_| is_idle || self.tries_every_order);
        steps.extend(repairs.chain(state.duplicate.map(|_| Repair::DeliverDuplicate)).map(Step::Repair));

        if state.faults_left > 0 {
            // A fault of a message or a channel makes no difference before its turn.
            let of_turn = free.iter().chain(ordered.first()).flat_map(|&(channel, step)| {
                let of_message = if let Step::Deliver(index) = step {
                    Some([Fault::Lose, Fault::Repeat, Fault::TimeOut].map(|it| it(index)))
                } else {
                    None
                };
                of_message.into_iter().flatten().chain([Fault::Reorder(channel)])
            });
            let sm_faults = Id::all().filter(|&id| subnet.running(id).is_some()).flat_map(|id| {
                let successors = Id::all().filter(move |_| subnet.running(id).is_some_and(Election::is_in_term));
                let faults = [Fault::Kill, Fault::Stop, Fault::Pause, Fault::CutOff, Fault::Promote].map(|it| it(id));
                faults.into_iter().chain(successors.map(move |successor| Fault::HandOver(id, successor)))
            });
            steps.extend(of_turn.chain(sm_faults).chain((!is_idle).then_some(Fault::Delay)).map(Step::Fault));
        }
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        let late = |index: usize| match state.subnet.messages[index] {
            Message::Poll { from, to, early } => Some(state.subnet.poll(from, to))
                .filter(|&late| late != early)
                .map(|early| Message::Poll { from, to, early }),
            _ => None,
        };
        let delivery = match step {
            Step::Deliver(index) => Some(state.subnet.messages[index]),
            Step::DeliverLate(index) => Some(late(index)?),
            _ => None,
        };
        let mut next = state.clone();
        match step {
            Step::Tick => next.tick(),
            Step::Sweep(id) => next.subnet.sweep(id),
            Step::Deliver(index) | Step::DeliverLate(index) => {
                next.subnet.messages.remove(index);
                next.deliver(delivery?);
            }
            Step::Fault(fault) => {
                next.inject(fault)?;
                next.faults_left = state.faults_left - 1;
                next.calm_ticks = 0;
            }
            Step::Repair(repair) => {
                next.repair(repair);
                next.calm_ticks = 0;
            }
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("once faults end, the best is the one master", |_, state: &State| {
                state.calm_ticks < RECOVERY || state.is_settled()
            }),
            Property::always("SMInfo Sets come to an end", |_, state: &State| state.sets < SETS_PER_TICK),
            Property::sometimes("faults end", |_, state: &State| {
                state.faults_left == 0 && state.calm_ticks == RECOVERY
            }),
            Property::sometimes("a successor keeps the subnet", |elections: &Self, state: &State| {
                let is_aside = |id| state.subnet.running(id).is_some_and(Election::is_aside);
                elections.faults == 0 || state.calm_ticks == RECOVERY && Id::all().any(is_aside)
            }),
            Property::sometimes("two masters meet", |_, state: &State| {
                state.subnet.cut_off.is_none() && state.masters() > 1
            }),
        ]
    }
}

fn check(elections: Elections) {
    let checker = elections.checker().spawn_dfs().join();
    println!("{} states", checker.unique_state_count());
    checker.assert_properties();
}

#[test]
fn in_any_order_of_events_the_best_becomes_the_one_master() {
    check(Elections { tries_every_order: true, other_implementation: None, faults: 0 });
}

#[test]
fn once_faults_end_the_best_is_the_one_master() {
    let faults = std::env::var("WEFTSM_FAULTS").map_or(2, |faults| faults.parse().unwrap());
    check(Elections { tries_every_order: false, other_implementation: None, faults });
    for other_implementation in Id::all().map(Some) {
        check(Elections { tries_every_order: false, other_implementation, faults: faults - 1 });
    }
}
