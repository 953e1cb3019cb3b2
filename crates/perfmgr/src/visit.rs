//! The questions to one agent, one at a time:
//!
//! ```text
//! ClassPortInfo, then for each port and attribute:  Read -> [Clear -> Reread]
//! ```
//!
//! Each round asks ClassPortInfo and follows a redirection afresh, so that nothing stale outlasts a reboot.

use std::collections::VecDeque;

use weft_config::Settings;
use weft_fabric::{PortKey, PortRef};
use weft_mad::pm::{Counter, CounterField, PmAttribute, PmCapabilities, PmClassPortInfo, PmMad};
use weft_mad::transport::Address;
use weft_mad::{Lid, Method, Moment, NodeDescription, PortNum, Status};
use weft_subnet::Snapshot;

use crate::tally::needs_clearing;
use crate::{Report, Trouble, reach};

/// How often in a row an agent may redirect, or say that it is busy.
const MOST_DETOURS: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    ClassPortInfo,
    Read(PmAttribute),
    Clear(PmAttribute),
    /// Linux's mlx5 driver answers a Get itself and leaves a Set to the firmware, so only Gets are compared.
    Reread(PmAttribute),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Ask,
    AskAfterPause,
    Leave,
}

#[derive(Debug)]
pub struct Visit {
    pub agent: PortKey,
    pub to: Address,
    pub began_at: Moment,
    /// The first that it has met.
    pub trouble: Option<Trouble>,
    lid: Lid,
    name: NodeDescription,
    info: PmClassPortInfo,
    /// The first is being read.
    ports: VecDeque<PortNum>,
    step: Step,
    to_clear: Vec<CounterField>,
    detours: u8,
}

impl Visit {
    /// `None` if the agent has no port that is worth reading.
    pub fn new(
        subnet: &Snapshot,
        at: PortRef,
        to: Address,
        report: &Report,
        settings: &Settings,
        now: Moment,
    ) -> Option<Self> {
        let (topology, node) = (&subnet.topology, subnet.topology.node(at.node));
        let agent = PortKey::of(topology, at);
        // A port that has had a link goes on counting its attempts to get one again.
        let is_in_use = |&number: &PortNum| {
            topology.port(at.node.port(number)).info.state().is_up()
                || report.ports.contains_key(&PortKey { number, ..agent })
        };
        let own = (!node.is_switch() || node.switch_info.enhanced_port0()).then_some(at.number);
        let external = node.external_ports().filter(|_| node.is_switch()).filter(is_in_use);
        let ports: VecDeque<PortNum> = own.into_iter().chain(external).collect();
        (!ports.is_empty()).then(|| Self {
            agent,
            to,
            began_at: now,
            trouble: None,
            lid: to.lid,
            name: node.name(),
            info: PmClassPortInfo::default(),
            ports,
            step: if settings.perfmgr_query_cpi { Step::ClassPortInfo } else { Step::Read(PmAttribute::PortCounters) },
            to_clear: Vec::new(),
            detours: 0,
        })
    }

    pub fn question(&self) -> PmMad {
        match self.step {
            Step::ClassPortInfo => PmMad::request(Method::Get, PmAttribute::ClassPortInfo),
            Step::Read(attribute) | Step::Reread(attribute) => {
                *PmMad::request(Method::Get, attribute).set_port_select(self.ports[0])
            }
            Step::Clear(attribute) => {
                let mut request = *PmMad::request(Method::Set, attribute).set_port_select(self.ports[0]);
                self.to_clear.iter().for_each(|&field| request.select(field));
                request
            }
        }
    }

    pub fn follow(&mut self, redirection: &PmClassPortInfo, subnet: &Snapshot, settings: &Settings) -> Next {
        self.detours += 1;
        let to = match reach::redirected(subnet, self.lid, redirection) {
            _ if !settings.perfmgr_redir => Err(Trouble::Redirects("perfmgr_redir is off")),
            _ if self.detours > MOST_DETOURS => Err(Trouble::Redirects("again and again")),
            to => to,
        };
        match to {
            Ok(to) => {
                self.to = to;
                Next::Ask
            }
            Err(trouble) => self.give_up(trouble),
        }
    }

    pub fn give_up(&mut self, trouble: Trouble) -> Next {
        self.trouble = Some(trouble);
        Next::Leave
    }

    pub fn take_answer(&mut self, answer: &PmMad, report: &mut Report, now: Moment) -> Next {
        let status = answer.header().status();
        let refusal = Trouble::Refuses { attribute: answer.attribute(), status };
        if status == Status::BUSY {
            self.detours += 1;
            return if self.detours > MOST_DETOURS { self.give_up(refusal) } else { Next::AskAfterPause };
        }
        self.detours = 0;
        let is_unsupported = matches!(status, Status::UNSUPPORTED_ATTRIBUTE | Status::UNSUPPORTED_METHOD);
        match (self.step, status) {
            (Step::ClassPortInfo, Status::OK) => {
                self.info = answer.class_port_info();
                self.begin_port()
            }
            (Step::ClassPortInfo, _) if is_unsupported => self.begin_port(),
            (Step::ClassPortInfo, _) => self.give_up(refusal),
            (Step::Read(attribute) | Step::Reread(attribute), Status::OK) => self.read(attribute, answer, report, now),
            (Step::Read(PmAttribute::PortCountersExtended), _) if is_unsupported => {
                self.info.set_capabilities(self.info.capabilities() & PmCapabilities::XMIT_WAIT);
                self.begin_port()
            }
            (Step::Clear(attribute), Status::OK) => self.go_to(Step::Reread(attribute)),
            (Step::Read(attribute) | Step::Clear(attribute) | Step::Reread(attribute), _) => {
                self.trouble.get_or_insert(refusal);
                self.go_past(attribute)
            }
        }
    }

    fn read(&mut self, attribute: PmAttribute, answer: &PmMad, report: &mut Report, now: Moment) -> Next {
        let record = report.record_for_reading(PortKey { number: self.ports[0], ..self.agent }, self.name, now);
        self.fields(attribute).for_each(|(counter, field)| record.tallies[counter].read(field, answer.counter(field)));
        let is_full = |&field: &CounterField| needs_clearing(field, answer.counter(field));
        if self.step == Step::Read(attribute) {
            self.to_clear = self.fields(attribute).map(|(_, field)| field).filter(is_full).collect();
            if !self.to_clear.is_empty() {
                return self.go_to(Step::Clear(attribute));
            }
        } else if self.to_clear.iter().any(is_full) {
            self.trouble.get_or_insert(Trouble::KeepsCounts);
        }
        self.go_past(attribute)
    }

    /// Each counter comes from the widest attribute that has it. Its narrow twin is never cleared, since some devices
    /// keep one register for both.
    fn fields(&self, attribute: PmAttribute) -> impl Iterator<Item = (Counter, CounterField)> {
        let widest = |counter| {
            let field = |attribute: PmAttribute| attribute.field(counter, &self.info);
            Some((counter, field(PmAttribute::PortCountersExtended).or_else(|| field(PmAttribute::PortCounters))?))
        };
        Counter::ALL.into_iter().filter_map(widest).filter(move |(_, field)| field.attribute == attribute)
    }

    fn uses(&self, attribute: PmAttribute) -> bool {
        self.fields(attribute).next().is_some()
    }

    fn begin_port(&mut self) -> Next {
        let is_narrow = self.uses(PmAttribute::PortCounters);
        self.go_to(Step::Read(if is_narrow { PmAttribute::PortCounters } else { PmAttribute::PortCountersExtended }))
    }

    fn go_past(&mut self, attribute: PmAttribute) -> Next {
        if attribute == PmAttribute::PortCounters && self.uses(PmAttribute::PortCountersExtended) {
            return self.go_to(Step::Read(PmAttribute::PortCountersExtended));
        }
        self.ports.pop_front();
        if self.ports.is_empty() { Next::Leave } else { self.begin_port() }
    }

    fn go_to(&mut self, step: Step) -> Next {
        self.step = step;
        Next::Ask
    }
}
