//! Reads and clears the counters of one PMA, with one request at a time:
//!
//! ```text
//! ClassPortInfo, then for each port and attribute:  Read -> [Clear -> Reread]
//! ```
//!
//! Each round gets ClassPortInfo and follows a redirection again, so that nothing stale survives a reboot.

use std::collections::VecDeque;

use weft_config::Settings;
use weft_fabric::{PortKey, PortRef};
use weft_mad::pm::{Counter, CounterField, PmAttribute, PmCapabilities, PmClassPortInfo, PmMad};
use weft_mad::transport::Address;
use weft_mad::{Lid, Method, Moment, NodeDescription, PortNum, Status};
use weft_subnet::Snapshot;

use crate::counter_total::needs_clearing;
use crate::{CounterReport, PmaFault, pma_address};

/// How many times in a row a PMA may redirect, or respond that it is busy.
const MAX_RETRIES: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    ClassPortInfo,
    Read(PmAttribute),
    Clear(PmAttribute),
    /// Linux's mlx5 driver answers a Get itself and leaves a Set to the firmware, so only Gets are compared.
    Reread(PmAttribute),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Send,
    SendAfterPause,
    Done,
}

#[derive(Debug)]
pub(crate) struct PmaReader {
    pub pma: PortKey,
    pub to: Address,
    pub began_at: Moment,
    /// The first fault that the PMA has shown in this round.
    pub fault: Option<PmaFault>,
    lid: Lid,
    name: NodeDescription,
    info: PmClassPortInfo,
    /// The ports that remain to be read. The first is being read now.
    ports: VecDeque<PortNum>,
    step: Step,
    to_clear: Vec<CounterField>,
    retries: u8,
}

impl PmaReader {
    /// `None` if the PMA has no port that is worth reading.
    pub(crate) fn new(
        subnet: &Snapshot,
        at: PortRef,
        to: Address,
        report: &CounterReport,
        settings: &Settings,
        now: Moment,
    ) -> Option<Self> {
        let topology = &subnet.topology;
        let node = topology.node(at.node);
        let pma = PortKey::of(topology, at);
        // Keep reading a port that once had a link: it goes on counting its attempts to train.
        let is_in_use = |&number: &PortNum| {
            topology.port(at.node.port(number)).info.state().is_up()
                || report.ports.contains_key(&PortKey { number, ..pma })
        };
        let own = (!node.is_switch() || node.switch_info.enhanced_port0()).then_some(at.number);
        let external = node.external_ports().filter(|_| node.is_switch()).filter(is_in_use);
        let ports: VecDeque<PortNum> = own.into_iter().chain(external).collect();
        (!ports.is_empty()).then(|| Self {
            pma,
            to,
            began_at: now,
            fault: None,
            lid: to.lid,
            name: node.name(),
            info: PmClassPortInfo::default(),
            ports,
            step: if settings.perfmgr_query_cpi { Step::ClassPortInfo } else { Step::Read(PmAttribute::PortCounters) },
            to_clear: Vec::new(),
            retries: 0,
        })
    }

    pub(crate) fn request(&self) -> PmMad {
        match self.step {
            Step::ClassPortInfo => PmMad::request(Method::Get, PmAttribute::ClassPortInfo),
            Step::Read(attribute) | Step::Reread(attribute) => {
                *PmMad::request(Method::Get, attribute).set_port_select(self.ports[0])
            }
            Step::Clear(attribute) => {
                let mut request = *PmMad::request(Method::Set, attribute).set_port_select(self.ports[0]);
                for &field in &self.to_clear {
                    request.select(field);
                }
                request
            }
        }
    }

    pub(crate) fn follow_redirect(
        &mut self,
        redirection: &PmClassPortInfo,
        subnet: &Snapshot,
        settings: &Settings,
    ) -> Next {
        self.retries += 1;
        let to = match pma_address::redirected(subnet, self.lid, redirection) {
            _ if !settings.perfmgr_redir => Err(PmaFault::BadRedirect("perfmgr_redir is off")),
            _ if self.retries > MAX_RETRIES => Err(PmaFault::BadRedirect("again and again")),
            to => to,
        };
        match to {
            Ok(to) => {
                self.to = to;
                Next::Send
            }
            Err(fault) => self.give_up(fault),
        }
    }

    pub(crate) fn give_up(&mut self, fault: PmaFault) -> Next {
        self.fault = Some(fault);
        Next::Done
    }

    pub(crate) fn handle_response(&mut self, response: &PmMad, report: &mut CounterReport, now: Moment) -> Next {
        let status = response.header().status();
        let refusal = PmaFault::Refuses { attribute: response.attribute(), status };
        if status == Status::BUSY {
            self.retries += 1;
            return if self.retries > MAX_RETRIES { self.give_up(refusal) } else { Next::SendAfterPause };
        }
        self.retries = 0;
        let is_unsupported = matches!(status, Status::UNSUPPORTED_ATTRIBUTE | Status::UNSUPPORTED_METHOD);
        match (self.step, status) {
            (Step::ClassPortInfo, Status::OK) => {
                self.info = response.class_port_info();
                self.begin_port()
            }
            (Step::ClassPortInfo, _) if is_unsupported => self.begin_port(),
            (Step::ClassPortInfo, _) => self.give_up(refusal),
            (Step::Read(attribute) | Step::Reread(attribute), Status::OK) => {
                self.read(attribute, response, report, now)
            }
            (Step::Read(PmAttribute::PortCountersExtended), _) if is_unsupported => {
                self.info.set_capabilities(self.info.capabilities() & PmCapabilities::XMIT_WAIT);
                self.begin_port()
            }
            (Step::Clear(attribute), Status::OK) => self.go_to(Step::Reread(attribute)),
            (Step::Read(attribute) | Step::Clear(attribute) | Step::Reread(attribute), _) => {
                self.fault.get_or_insert(refusal);
                self.skip_past(attribute)
            }
        }
    }

    fn read(&mut self, attribute: PmAttribute, response: &PmMad, report: &mut CounterReport, now: Moment) -> Next {
        let record = report.record_for_reading(PortKey { number: self.ports[0], ..self.pma }, self.name, now);
        for (counter, field) in self.fields(attribute) {
            record.counters[counter].read(field, response.counter(field));
        }
        let is_full = |&field: &CounterField| needs_clearing(field, response.counter(field));
        if self.step == Step::Read(attribute) {
            self.to_clear = self.fields(attribute).map(|(_, field)| field).filter(is_full).collect();
            if !self.to_clear.is_empty() {
                return self.go_to(Step::Clear(attribute));
            }
        } else if self.to_clear.iter().any(is_full) {
            self.fault.get_or_insert(PmaFault::DoesNotClear);
        }
        self.skip_past(attribute)
    }

    /// The counters to take from `attribute`. Each counter comes from the widest attribute that has it. The narrow copy
    /// is never cleared, because some devices keep one register for both.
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

    fn skip_past(&mut self, attribute: PmAttribute) -> Next {
        if attribute == PmAttribute::PortCounters && self.uses(PmAttribute::PortCountersExtended) {
            return self.go_to(Step::Read(PmAttribute::PortCountersExtended));
        }
        self.ports.pop_front();
        if self.ports.is_empty() { Next::Done } else { self.begin_port() }
    }

    fn go_to(&mut self, step: Step) -> Next {
        self.step = step;
        Next::Send
    }
}
