//! stateright explores the election of three managers, with a bounded number of faults at any points.
//!
//! Every order of events with every pair of faults is too much. So one search tries every order without faults, and
//! another keeps a fixed order, from which each departure is one of its faults. `WEFTSM_FAULTS=N` allows it more.

mod subnet;

use std::collections::BTreeSet;

use stateright::{Checker, Model, Property};
use subnet::{Id, MANAGERS, Message, Order, Subnet};
use weft_election::{Election, Event, Poll, Reply};
use weft_mad::SmState;

/// The beats after the last fault or repair by which the election must have ended.
const RECOVERY: u8 = 6;
/// More orders than this between two beats would be managers passing the subnet round without end.
const ORDERS_PER_BEAT: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Lane {
    Sweep(Id),
    /// What the first asks of the second, and the answers.
    Exchange(Id, Id),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct State {
    subnet: Subnet,
    /// A second copy of an order. It may arrive at any time, or never.
    echo: Option<Order>,
    /// Until the next beat, what happens in these may come before or after anything else.
    unordered: BTreeSet<Lane>,
    faults_left: u8,
    calm_beats: u8,
    orders: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// Time passes only when all that can happen has, unless by [`Fault::Delay`].
    Beat,
    Sweep(Id),
    /// By its place in the list.
    Deliver(usize),
    /// The peer is asked only now, and its answer comes at once.
    DeliverLate(usize),
    Fault(Fault),
    Repair(Repair),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Lose(usize),
    Repeat(usize),
    /// The sender of an order gives up, but the order is still on its way.
    Strand(usize),
    Reorder(Lane),
    Delay,
    Kill(Id),
    Stop(Id),
    Pause(Id),
    CutOff(Id),
    Promote(Id),
    /// By the operator's order, from the first to the second.
    HandOver(Id, Id),
}

/// None of them need ever happen. In the fixed order, only the echo can come while other things are under way.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Repair {
    Start(Id),
    Resume(Id),
    Rejoin,
    DeliverEcho,
}

impl State {
    fn deliver(&mut self, message: Message) {
        match message {
            Message::Poll { from, to, early } => self.subnet.handle(from, Event::Polled(to.guid(), early)),
            Message::Reply { from, to, reply } => self.subnet.handle(to, Event::Replied(from.guid(), reply)),
            Message::Order(order) => {
                self.orders += 1;
                let reply = self.subnet.give_order(order);
                self.subnet.reply_to(order, reply);
            }
        }
    }

    fn beat(&mut self) {
        Id::all().for_each(|id| self.subnet.handle(id, Event::Beat));
        self.unordered.clear();
        (self.calm_beats, self.orders) = (RECOVERY.min(self.calm_beats + 1), 0);
    }

    fn suffer(&mut self, fault: Fault) -> Option<()> {
        match fault {
            Fault::Lose(index) => match self.subnet.messages.remove(index) {
                Message::Poll { from, to, .. } => self.deliver(Message::Poll { from, to, early: Poll::Unanswered }),
                Message::Reply { from, to, .. } => self.deliver(Message::Reply { from, to, reply: Reply::Unanswered }),
                Message::Order(order) => self.subnet.reply_to(order, Reply::Unanswered),
            },
            Fault::Repeat(index) | Fault::Strand(index) => {
                let Message::Order(order) = self.subnet.messages[index] else { return None };
                self.echo.replace(order).is_none().then_some(())?;
                if fault == Fault::Strand(index) {
                    self.suffer(Fault::Lose(index))?;
                }
            }
            Fault::Reorder(lane) => self.unordered.insert(lane).then_some(())?,
            Fault::Delay => self.beat(),
            Fault::Kill(id) => self.subnet.kill(id),
            Fault::Stop(id) => self.subnet.handle(id, Event::Resigned),
            Fault::Pause(id) => self.subnet.set_paused(id, true),
            Fault::CutOff(id) => self.subnet.cut_off.replace(id).is_none().then_some(())?,
            Fault::Promote(id) => self.subnet.promote(id),
            Fault::HandOver(id, heir) => self.subnet.hand_over(id, heir)?,
        }
        Some(())
    }

    fn repair(&mut self, repair: Repair) {
        match repair {
            Repair::Start(id) => self.subnet.start(id),
            Repair::Resume(id) => self.subnet.set_paused(id, false),
            Repair::Rejoin => self.subnet.cut_off = None,
            Repair::DeliverEcho => self.echo.take().into_iter().for_each(|order| _ = self.subnet.give_order(order)),
        }
    }

    /// In each part of the fabric, the best manager that runs is master and writes, and the others stand by for it.
    fn is_settled(&self) -> bool {
        let awake = Id::all().filter_map(|id| Some((id, self.subnet.awake(id)?)));
        awake.clone().all(|(id, election)| {
            let part = awake.clone().filter(|&(other, _)| self.subnet.are_joined(id, other));
            match part.max_by_key(|(_, other)| other.rank()).map(|(best, _)| best).filter(|&best| best != id) {
                None => election.state() == SmState::Master && election.may_write(),
                Some(best) => election.master() == Some(best.guid()) && !election.is_in_office(),
            }
        })
    }

    fn masters(&self) -> usize {
        Id::all().filter_map(|id| self.subnet.awake(id)).filter(|election| election.state() == SmState::Master).count()
    }
}

struct Elections {
    tries_every_order: bool,
    foreigner: Option<Id>,
    faults: u8,
}

impl Model for Elections {
    type State = State;
    type Action = Step;

    /// One starts with the others, or at any later time, or never.
    fn init_states(&self) -> Vec<State> {
        let without = |latecomer: usize| {
            let mut subnet = Subnet::new(self.foreigner);
            Id::all().filter(|id| id.0 != latecomer).for_each(|id| subnet.start(id));
            State { subnet, echo: None, unordered: BTreeSet::new(), faults_left: self.faults, calm_beats: 0, orders: 0 }
        };
        (0..MANAGERS).map(without).collect()
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        let subnet = &state.subnet;
        let arriving = (0..subnet.messages.len()).filter(|&index| subnet.can_arrive(&subnet.messages[index]));
        let deliveries = arriving.map(|index| {
            let (asker, asked) = subnet.messages[index].parties();
            (Lane::Exchange(asker, asked), Step::Deliver(index))
        });
        let sweeps = Id::all().filter(|&id| subnet.has_sweep_work(id)).map(|id| (Lane::Sweep(id), Step::Sweep(id)));
        let (free, ordered): (Vec<_>, Vec<_>) =
            deliveries.chain(sweeps).partition(|(lane, _)| self.tries_every_order || state.unordered.contains(lane));
        for &(_, step) in free.iter().chain(ordered.first()) {
            steps.push(step);
            if let Step::Deliver(index) = step {
                steps.push(Step::DeliverLate(index));
            }
        }
        let is_idle = steps.is_empty();
        steps.extend(is_idle.then_some(Step::Beat));

        let repairs = Id::all().filter_map(|id| match &subnet.processes[id.0] {
            None => Some(Repair::Start(id)),
            Some(process) => process.is_paused.then_some(Repair::Resume(id)),
        });
        let repairs =
            repairs.chain(subnet.cut_off.map(|_| Repair::Rejoin)).filter(|_| is_idle || self.tries_every_order);
        steps.extend(repairs.chain(state.echo.map(|_| Repair::DeliverEcho)).map(Step::Repair));

        if state.faults_left > 0 {
            // A fault of a message or a lane makes no difference before its turn.
            let of_turn = free.iter().chain(ordered.first()).flat_map(|&(lane, step)| {
                let of_message = if let Step::Deliver(index) = step {
                    Some([Fault::Lose, Fault::Repeat, Fault::Strand].map(|it| it(index)))
                } else {
                    None
                };
                of_message.into_iter().flatten().chain([Fault::Reorder(lane)])
            });
            let of_managers = Id::all().filter(|&id| subnet.awake(id).is_some()).flat_map(|id| {
                let heirs = Id::all().filter(move |_| subnet.awake(id).is_some_and(Election::is_in_office));
                let faults = [Fault::Kill, Fault::Stop, Fault::Pause, Fault::CutOff, Fault::Promote].map(|it| it(id));
                faults.into_iter().chain(heirs.map(move |heir| Fault::HandOver(id, heir)))
            });
            steps.extend(of_turn.chain(of_managers).chain((!is_idle).then_some(Fault::Delay)).map(Step::Fault));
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
            Step::Beat => next.beat(),
            Step::Sweep(id) => next.subnet.sweep(id),
            Step::Deliver(index) | Step::DeliverLate(index) => {
                next.subnet.messages.remove(index);
                next.deliver(delivery?);
            }
            Step::Fault(fault) => {
                next.suffer(fault)?;
                (next.faults_left, next.calm_beats) = (state.faults_left - 1, 0);
            }
            Step::Repair(repair) => {
                next.repair(repair);
                next.calm_beats = 0;
            }
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("once faults end, the best is the one master", |_, state: &State| {
                state.calm_beats < RECOVERY || state.is_settled()
            }),
            Property::always("orders come to an end", |_, state: &State| state.orders < ORDERS_PER_BEAT),
            Property::sometimes("faults end", |_, state: &State| {
                state.faults_left == 0 && state.calm_beats == RECOVERY
            }),
            Property::sometimes("an heir keeps the subnet", |elections: &Self, state: &State| {
                let is_aside = |id| state.subnet.awake(id).is_some_and(Election::is_aside);
                elections.faults == 0 || state.calm_beats == RECOVERY && Id::all().any(is_aside)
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
    check(Elections { tries_every_order: true, foreigner: None, faults: 0 });
}

#[test]
fn once_faults_end_the_best_is_the_one_master() {
    let faults = std::env::var("WEFTSM_FAULTS").map_or(2, |faults| faults.parse().unwrap());
    check(Elections { tries_every_order: false, foreigner: None, faults });
    for foreigner in Id::all().map(Some) {
        check(Elections { tries_every_order: false, foreigner, faults: faults - 1 });
    }
}
