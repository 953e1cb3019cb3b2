//! One round over all PMAs, with a window of outstanding MADs. Each PMA gets one MAD at a time, so a slow PMA holds
//! only one slot of the window.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use weft_config::Settings;
use weft_fabric::{PortKey, PortRef};
use weft_mad::pm::PmMad;
use weft_mad::transport::{Incoming, Outgoing};
use weft_mad::{MadHeader, Method, Moment, NodeType, Status, TransactionId};
use weft_subnet::Snapshot;

use crate::pma_reader::{Next, PmaReader};
use crate::{CounterReport, PmaFault, log, pma_address};

/// The window is capped because the responses share QP1's 512 receive buffers with the SA's requests.
pub const LARGEST_WINDOW: usize = 64;
/// Our deadline is this much later than the kernel's. We need our own, because the kernel reports nothing if a send
/// fails after it was accepted.
const DEADLINE_MARGIN: Duration = Duration::from_millis(50);
/// The time limit for one PMA, because a round does not end until its last PMA is done.
const PMA_TIME_LIMIT: Duration = Duration::from_secs(60);
const BUSY_PAUSE: Duration = Duration::from_millis(20);

/// How many MADs may be outstanding at once.
pub fn window(settings: &Settings) -> usize {
    LARGEST_WINDOW.min(settings.perfmgr_max_outstanding_queries as usize)
}

/// The state that is kept from one round to the next.
pub(crate) struct Context {
    pub settings: Settings,
    /// The report that the current round is filling in.
    pub report: CounterReport,
    pub last_transaction: u32,
    pub outgoing: Vec<Outgoing>,
}

enum Awaited {
    Response,
    EndOfPause,
}

pub(crate) struct Round {
    /// Refreshed during the round, so that no request goes to a LID that has passed to another port.
    pub subnet: Arc<Snapshot>,
    pub began_at: Moment,
    unread: VecDeque<PortKey>,
    /// Keyed by the half of the TID that the kernel leaves alone.
    readers: BTreeMap<u32, (PmaReader, Awaited, Moment)>,
}

impl Round {
    pub(crate) fn new(subnet: Arc<Snapshot>, Context { settings, report, .. }: &Context, now: Moment) -> Self {
        let topology = &subnet.topology;
        let is_wanted = |port: &PortRef| {
            !settings.perfmgr_ignore_cas || topology.node(port.node).info.node_type() != NodeType::ChannelAdapter
        };
        let mut pmas: Vec<_> = topology.end_ports().filter(is_wanted).map(|it| PortKey::of(topology, it)).collect();
        pmas.sort_by_key(|&pma| was_not_responding(report, pma));
        Self { subnet, began_at: now, unread: pmas.into(), readers: BTreeMap::new() }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.unread.is_empty() && self.readers.is_empty()
    }

    pub(crate) fn outstanding(&self) -> usize {
        self.readers.len()
    }

    pub(crate) fn next_deadline(&self) -> Option<Moment> {
        self.readers.values().map(|&(_, _, deadline)| deadline).min()
    }

    /// Acts on the deadlines that have passed.
    pub(crate) fn expire(&mut self, context: &mut Context, now: Moment) {
        let overdue: Vec<_> = self.readers.extract_if(.., |_, (_, _, deadline)| *deadline <= now).collect();
        for (_, (mut reader, awaited, _)) in overdue {
            let next = match awaited {
                Awaited::Response => reader.give_up(PmaFault::NotResponding),
                Awaited::EndOfPause => Next::Send,
            };
            self.proceed(reader, next, context, now);
        }
    }

    pub(crate) fn fill_window(&mut self, context: &mut Context, now: Moment) {
        while self.readers.len() < window(&context.settings)
            && let Some(pma) = self.unread.pop_front()
        {
            self.start_reader(pma, context, now);
        }
    }

    /// Drops a MAD that matches no outstanding request. The request's deadline then ends the reading of its PMA.
    pub(crate) fn receive(&mut self, incoming: &Incoming, context: &mut Context, now: Moment) -> Option<()> {
        let (Incoming::Mad { mad, .. } | Incoming::TimedOut { mad }) = incoming;
        let header = MadHeader::decode(mad).ok()?;
        let id = header.transaction().sender_half();
        let (reader, Awaited::Response, _) = self.readers.get_mut(&id)? else { return None };
        let next = match incoming {
            Incoming::TimedOut { .. } => reader.give_up(PmaFault::NotResponding),
            Incoming::Mad { from, .. } if from.lid != reader.to.lid || header.method() != Method::GetResp => {
                return None;
            }
            Incoming::Mad { .. } if header.status().0 & Status::REDIRECT.0 != 0 => {
                reader.follow_redirect(&PmMad::decode(mad)?.class_port_info(), &self.subnet, &context.settings)
            }
            Incoming::Mad { .. } => {
                let response = PmMad::decode(mad).filter(|it| it.attribute() == reader.request().attribute())?;
                reader.handle_response(&response, &mut context.report, now)
            }
        };
        let (reader, ..) = self.readers.remove(&id)?;
        self.proceed(reader, next, context, now);
        Some(())
    }

    fn start_reader(&mut self, pma: PortKey, context: &mut Context, now: Moment) {
        let Some(port) = self.listening(pma) else { return };
        match pma_address::address(&self.subnet, port) {
            Ok(to) => {
                let Some(reader) = PmaReader::new(&self.subnet, port, to, &context.report, &context.settings, now)
                else {
                    return;
                };
                // A PMA that did not respond last time gets a single try, until it responds again.
                let retries =
                    if was_not_responding(&context.report, pma) { 0 } else { context.settings.transaction_retries };
                self.send(reader, retries, context, now);
            }
            Err(fault) => self.record_fault(pma, Some(fault), &mut context.report),
        }
    }

    fn proceed(&mut self, reader: PmaReader, next: Next, context: &mut Context, now: Moment) {
        match next {
            Next::Send | Next::SendAfterPause if now - reader.began_at > PMA_TIME_LIMIT => {
                self.record_fault(reader.pma, Some(PmaFault::TooSlow), &mut context.report);
            }
            Next::Send => self.send(reader, context.settings.transaction_retries, context, now),
            Next::SendAfterPause => {
                self.readers.insert(context.new_id(), (reader, Awaited::EndOfPause, now + BUSY_PAUSE));
            }
            Next::Done => self.record_fault(reader.pma, reader.fault, &mut context.report),
        }
    }

    /// The kernel retries with the same TID, so that a slow response to the first try still counts.
    fn send(&mut self, reader: PmaReader, retries: u8, context: &mut Context, now: Moment) {
        let id = context.new_id();
        let timeout = context.settings.transaction_timeout;
        let mad = reader.request().set_transaction(TransactionId(id.into())).0.to_vec();
        context.outgoing.push(Outgoing { to: reader.to, mad, timeout, retries });
        let deadline = now + timeout.saturating_mul(u32::from(retries) + 1) + DEADLINE_MARGIN;
        self.readers.insert(id, (reader, Awaited::Response, deadline));
    }

    fn record_fault(&self, pma: PortKey, fault: Option<PmaFault>, report: &mut CounterReport) {
        // If the port went away while it was being read, the sweep has already logged that.
        let Some(port) = self.listening(pma) else { return };
        let before = match fault {
            Some(fault) => report.pma_faults.insert(pma, fault),
            None => report.pma_faults.remove(&pma),
        };
        if before != fault {
            log::pma_fault_changed(&self.subnet.topology, port, fault);
        }
    }

    fn listening(&self, pma: PortKey) -> Option<PortRef> {
        pma.find(&self.subnet.topology).filter(|&port| pma_address::is_listening(&self.subnet, port))
    }
}

impl Context {
    fn new_id(&mut self) -> u32 {
        self.last_transaction = self.last_transaction.wrapping_add(1);
        self.last_transaction
    }
}

fn was_not_responding(report: &CounterReport, pma: PortKey) -> bool {
    report.pma_faults.get(&pma) == Some(&PmaFault::NotResponding)
}
