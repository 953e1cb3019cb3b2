//! One reading of every agent, through a window of MADs. An agent has one MAD at a time, so a slow one holds one slot.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::{PortKey, PortRef};
use weft_mad::pm::PmMad;
use weft_mad::transport::{Incoming, Outgoing};
use weft_mad::{MadHeader, Method, Moment, NodeType, Status, TransactionId};
use weft_subnet::Snapshot;

use crate::visit::{Next, Visit};
use crate::{Report, Trouble, narration, reach};

/// The answers share the 512 receive buffers of QP1 with the SA's requests.
pub const LARGEST_WINDOW: usize = 64;
/// How far our deadline is behind the kernel's, which reports nothing when a send fails after it was accepted.
const DEADLINE_MARGIN: Duration = Duration::from_millis(50);
/// A round ends only with its last visit, so no agent may draw that out.
const LONGEST_VISIT: Duration = Duration::from_secs(60);
const BUSY_PAUSE: Duration = Duration::from_millis(20);

/// How many MADs may be on their way at once.
pub fn window(settings: &Settings) -> usize {
    LARGEST_WINDOW.min(settings.perfmgr_max_outstanding_queries as usize)
}

/// What outlasts a round.
pub struct Context {
    pub settings: Settings,
    /// As far as the round under way has come.
    pub report: Report,
    pub last_transaction: u32,
    pub outgoing: Vec<Outgoing>,
}

enum Awaited {
    Answer,
    EndOfPause,
}

pub struct Round {
    /// It is renewed as the round goes on, so that a LID which has passed to another port is not asked.
    pub subnet: Snapshot,
    pub began_at: Moment,
    unvisited: VecDeque<PortKey>,
    /// By the half of the transaction ID that the kernel leaves alone.
    visits: BTreeMap<u32, (Visit, Awaited, Moment)>,
}

impl Round {
    pub fn new(subnet: Snapshot, Context { settings, report, .. }: &Context, now: Moment) -> Self {
        let topology = &subnet.topology;
        let is_wanted = |port: &PortRef| {
            !settings.perfmgr_ignore_cas || topology.node(port.node).info.node_type() != NodeType::ChannelAdapter
        };
        let mut agents: Vec<_> = topology.end_ports().filter(is_wanted).map(|it| PortKey::of(topology, it)).collect();
        agents.sort_by_key(|&agent| was_silent(report, agent));
        Self { subnet, began_at: now, unvisited: agents.into(), visits: BTreeMap::new() }
    }

    pub fn is_over(&self) -> bool {
        self.unvisited.is_empty() && self.visits.is_empty()
    }

    pub fn outstanding(&self) -> usize {
        self.visits.len()
    }

    pub fn next_deadline(&self) -> Option<Moment> {
        self.visits.values().map(|&(_, _, deadline)| deadline).min()
    }

    /// Acts on the deadlines that have passed.
    pub fn expire(&mut self, context: &mut Context, now: Moment) {
        let overdue: Vec<_> = self.visits.extract_if(.., |_, (_, _, deadline)| *deadline <= now).collect();
        for (_, (mut visit, awaited, _)) in overdue {
            let next = match awaited {
                Awaited::Answer => visit.give_up(Trouble::Silent),
                Awaited::EndOfPause => Next::Ask,
            };
            self.proceed(visit, next, context, now);
        }
    }

    pub fn fill_window(&mut self, context: &mut Context, now: Moment) {
        while self.visits.len() < window(&context.settings)
            && let Some(agent) = self.unvisited.pop_front()
        {
            self.begin_visit(agent, context, now);
        }
    }

    /// What fits no question is dropped, and the question's deadline then ends the visit.
    pub fn receive(&mut self, incoming: &Incoming, context: &mut Context, now: Moment) -> Option<()> {
        let (Incoming::Mad { mad, .. } | Incoming::TimedOut { mad }) = incoming;
        let header = MadHeader::decode(mad).ok()?;
        let id = header.transaction().sender_half();
        let (visit, Awaited::Answer, _) = self.visits.get_mut(&id)? else { return None };
        let next = match incoming {
            Incoming::TimedOut { .. } => visit.give_up(Trouble::Silent),
            Incoming::Mad { from, .. } if from.lid != visit.to.lid || header.method() != Method::GetResp => {
                return None;
            }
            Incoming::Mad { .. } if header.status().0 & Status::REDIRECT.0 != 0 => {
                visit.follow(&PmMad::decode(mad)?.class_port_info(), &self.subnet, &context.settings)
            }
            Incoming::Mad { .. } => {
                let answer = PmMad::decode(mad).filter(|it| it.attribute() == visit.question().attribute())?;
                visit.take_answer(&answer, &mut context.report, now)
            }
        };
        let (visit, ..) = self.visits.remove(&id)?;
        self.proceed(visit, next, context, now);
        Some(())
    }

    fn begin_visit(&mut self, agent: PortKey, context: &mut Context, now: Moment) {
        let Some(port) = self.listening(agent) else { return };
        match reach::address(&self.subnet, port) {
            Ok(to) => {
                let Some(visit) = Visit::new(&self.subnet, port, to, &context.report, &context.settings, now) else {
                    return;
                };
                // One that was silent gets a single try, until it answers.
                let retries = if was_silent(&context.report, agent) { 0 } else { context.settings.transaction_retries };
                self.ask(visit, retries, context, now);
            }
            Err(trouble) => self.conclude(agent, Some(trouble), &mut context.report),
        }
    }

    fn proceed(&mut self, visit: Visit, next: Next, context: &mut Context, now: Moment) {
        match next {
            Next::Ask | Next::AskAfterPause if now - visit.began_at > LONGEST_VISIT => {
                self.conclude(visit.agent, Some(Trouble::Slow), &mut context.report);
            }
            Next::Ask => self.ask(visit, context.settings.transaction_retries, context, now),
            Next::AskAfterPause => {
                _ = self.visits.insert(context.new_id(), (visit, Awaited::EndOfPause, now + BUSY_PAUSE))
            }
            Next::Leave => self.conclude(visit.agent, visit.trouble, &mut context.report),
        }
    }

    /// The kernel does the retries, under one ID, so that a slow answer to the first try still counts.
    fn ask(&mut self, visit: Visit, retries: u8, context: &mut Context, now: Moment) {
        let (id, timeout) = (context.new_id(), context.settings.transaction_timeout);
        let mad = visit.question().set_transaction(TransactionId(id.into())).0.to_vec();
        context.outgoing.push(Outgoing { to: visit.to, mad, timeout, retries });
        let deadline = now + timeout.saturating_mul(u32::from(retries) + 1) + DEADLINE_MARGIN;
        self.visits.insert(id, (visit, Awaited::Answer, deadline));
    }

    fn conclude(&self, agent: PortKey, trouble: Option<Trouble>, report: &mut Report) {
        // The sweep has already told of a port that went away during its visit.
        let Some(port) = self.listening(agent) else { return };
        let before = match trouble {
            Some(trouble) => report.troubles.insert(agent, trouble),
            None => report.troubles.remove(&agent),
        };
        if before != trouble {
            narration::tell_of_agent(&self.subnet.topology, port, trouble);
        }
    }

    fn listening(&self, agent: PortKey) -> Option<PortRef> {
        agent.find(&self.subnet.topology).filter(|&port| reach::is_listening(&self.subnet, port))
    }
}

impl Context {
    fn new_id(&mut self) -> u32 {
        self.last_transaction = self.last_transaction.wrapping_add(1);
        self.last_transaction
    }
}

fn was_silent(report: &Report, agent: PortKey) -> bool {
    report.troubles.get(&agent) == Some(&Trouble::Silent)
}
