//! What a set of tables adds up to: the traffic on each channel, and the turns that are made.
//!
//! Mending starts from these sums. After a change, only the routes that it touches are counted again.

mod strands;
mod traffic;
mod turns;

use std::ops::{AddAssign, SubAssign};

use weft_fabric::{ForwardingTables, SwitchId};
use weft_mad::Lid;

use crate::Problem;
use crate::change::Columns;
use crate::channels::{Channel, Channels, PerChannel, PerTurn};
use crate::search::column::{self, Column};
use crate::search::tasks::{self, Class, Sent};

/// What is counted.
#[derive(Clone)]
struct Subject {
    channels: Channels,
    tables: ForwardingTables,
    /// By switch.
    senders: Vec<Sent>,
    /// By LID: its last switch.
    targets: Vec<Option<(SwitchId, Class)>>,
}

impl Subject {
    fn new(problem: &Problem, channels: &Channels, tables: &ForwardingTables) -> Self {
        let mut targets = vec![None; problem.top.index() + 1];
        for destination in problem.destinations {
            let target = Some((destination.switch, tasks::class_of(problem, destination)));
            destination.lids.lids().for_each(|lid| targets[lid.index()] = target);
        }
        Self { channels: channels.clone(), tables: tables.clone(), senders: tasks::senders(problem), targets }
    }

    #[inline]
    fn target(&self, lid: Lid) -> Option<(SwitchId, Class)> {
        *self.targets.get(lid.index())?
    }

    fn lids(&self) -> impl Iterator<Item = Lid> {
        (0..self.targets.len() as u16).map(Lid).filter(|&lid| self.target(lid).is_some())
    }

    /// Those of `lids` that have a port.
    fn among(&self, lids: &Columns) -> Columns {
        lids.iter().filter(|&lid| self.target(lid).is_some()).collect()
    }

    fn column(&self, lid: Lid) -> Option<Column> {
        Some(Column::read(&self.tables, &self.channels, self.target(lid)?.0, lid, |_| true))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Plus,
    Minus,
}

impl Sign {
    #[inline]
    fn apply<T: AddAssign + SubAssign>(self, sum: &mut T, amount: T) {
        match self {
            Self::Plus => *sum += amount,
            Self::Minus => *sum -= amount,
        }
    }
}

#[derive(Clone)]
pub struct Census {
    subject: Subject,
    /// By [`crate::search::Traffic`].
    pub loads: PerChannel<[u64; 3]>,
    /// The LIDs whose entries make each turn, whether or not they arrive.
    turns: PerTurn<u16>,
    /// By LID: the switches that do not reach it, and its last switch if that sends it on.
    astray: Vec<u16>,
    /// The LIDs whose routes may not be those of the earlier census, or were broken in it.
    pub counted: Columns,
}

impl Census {
    /// The sums do not depend on `earlier`, which may be of any tables and fabric.
    pub fn take(problem: &Problem, channels: &Channels, tables: &ForwardingTables, earlier: Option<Self>) -> Self {
        let subject = Subject::new(problem, channels, tables);
        earlier.and_then(|earlier| earlier.carry_over(problem, &subject)).unwrap_or_else(|| {
            let (loads, turns, astray) = (channels.each([0; 3]), channels.each_turn(0), vec![0; subject.targets.len()]);
            let mut census = Self { counted: subject.lids().collect(), subject, loads, turns, astray };
            census.count(problem, &census.counted.clone(), Sign::Plus);
            census
        })
    }

    pub fn is_broken(&self, lid: Lid) -> bool {
        self.astray.get(lid.index()).is_some_and(|&switches| switches > 0)
    }

    fn broken(&self) -> impl Iterator<Item = Lid> {
        self.subject.lids().filter(|&lid| self.is_broken(lid))
    }

    pub fn tables(&self) -> &ForwardingTables {
        &self.subject.tables
    }

    /// The turns of the routes that arrive.
    pub fn used_turns(&self, problem: &Problem) -> PerTurn<bool> {
        let (channels, mut lost) = (&self.subject.channels, self.subject.channels.each_turn(0_u16));
        for (lid, column) in self.broken().filter_map(|lid| Some((lid, self.subject.column(lid)?))) {
            problem.progress.advance();
            let (exits, arrives) = (column::exits(&self.subject.tables, channels, lid), column.arrivals());
            for (at, from) in channels.switches().filter_map(|at| Some((at, exits[at.index()]?))) {
                let next = channels.to[from];
                let is_lost = !arrives[at.index()] || at == column.target || next == column.target;
                exits[next.index()].filter(|_| is_lost).inspect(|&to| lost[channels.turn(from, to)] += 1);
            }
        }
        self.turns.values().zip(lost.values()).map(|(made, lost)| made > lost).collect()
    }

    /// `None` if counting all afresh is less work.
    fn carry_over(mut self, problem: &Problem, subject: &Subject) -> Option<Self> {
        let earlier = &self.subject;
        let all = earlier.lids().chain(subject.lids());
        let retargeted = Columns::from_iter(all.filter(|&lid| earlier.target(lid) != subject.target(lid)));
        if 2 * retargeted.iter().count() > subject.lids().count() {
            return None;
        }
        let strands = strands::differing(problem, earlier, subject, &retargeted)?;
        let mut counted = Columns::touched((&earlier.channels, &earlier.tables), (&subject.channels, &subject.tables))?;
        counted.extend(retargeted.iter().chain(self.broken()));

        self.count(problem, &self.subject.among(&retargeted), Sign::Minus);
        self.count_strands(problem, &strands, Sign::Minus);
        self.move_to(subject);
        self.count_strands(problem, &strands, Sign::Plus);
        self.count(problem, &subject.among(&retargeted), Sign::Plus);
        Some(Self { counted: subject.among(&counted), ..self })
    }

    /// Keeps the sums of the channels and LIDs that `subject` has too.
    fn move_to(&mut self, subject: &Subject) {
        let (old, new) = (&self.subject.channels, &subject.channels);
        if old != new {
            let former = new.counterparts(old);
            let made = |from: Channel, to: Channel| Some(self.turns[old.turn(former[from]?, former[to]?)]);
            let mut turns = new.each_turn(0);
            new.turns().for_each(|(from, to)| turns[new.turn(from, to)] = made(from, to).unwrap_or(0));
            self.turns = turns;
            self.loads = former.values().map(|former| former.map_or([0; 3], |it| self.loads[it])).collect();
        }
        self.astray.resize(subject.targets.len(), 0);
        self.subject = subject.clone();
    }

    fn count(&mut self, problem: &Problem, lids: &Columns, sign: Sign) {
        turns::count(problem, &self.subject, lids, sign, &mut self.turns);
        for (lid, switches) in traffic::count(problem, &self.subject, lids, sign, &mut self.loads) {
            sign.apply(&mut self.astray[lid.index()], switches);
        }
    }
}

#[cfg(test)]
mod tests;
