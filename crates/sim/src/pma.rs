//! Each node's performance management agent (PMA), and the counters of its ports.

use weft_fabric::PortRef;
use weft_mad::pm::{
    Counter, PM_CLASS_VERSION, PerCounter, PmAttribute, PmCapabilities, PmCapabilities2, PmClassPortInfo, PmMad,
};
use weft_mad::{BASE_VERSION, Method, PortNum, QKey, Status};

use crate::Behaviour;
use crate::hardware::Hardware;
use crate::packet::Packet;

/// In PortSelect: the sum of a switch's ports.
const ALL_PORTS: PortNum = PortNum(0xff);
const ATTRIBUTES: [PmAttribute; 2] = [PmAttribute::PortCounters, PmAttribute::PortCountersExtended];

/// It survives a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerformanceAgent {
    pub capabilities: PmCapabilities,
    pub capabilities2: PmCapabilities2,
    /// It listens on this queue pair, and QP1 only redirects there.
    pub redirects_to: Option<u32>,
    pub fault: Option<AgentFault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentFault {
    Silent,
    Busy,
    Refuses(PmAttribute),
    /// Answers a Set with success, and clears nothing.
    KeepsCounts,
    /// Against the standard, a full counter goes on from zero.
    Wraps,
}

impl Default for PerformanceAgent {
    fn default() -> Self {
        Self {
            capabilities: PmCapabilities::EXTENDED_WIDTH | PmCapabilities::XMIT_WAIT,
            capabilities2: PmCapabilities2::empty(),
            redirects_to: None,
            fault: None,
        }
    }
}

/// What a port has counted since each was cleared, in the order of [`ATTRIBUTES`].
#[derive(Clone, Default)]
pub struct Counts([PerCounter<u64>; 2]);

impl Hardware {
    pub fn count(&mut self, port: PortRef, counter: Counter, events: u64) {
        for counts in &mut self.memory_mut(port).counts.get_or_insert_default().0 {
            counts[counter] = counts[counter].saturating_add(events);
        }
    }

    pub fn clear_count(&mut self, port: PortRef, counter: Counter) {
        self.memory_mut(port).counts.iter_mut().flat_map(|it| &mut it.0).for_each(|counts| counts[counter] = 0);
    }

    /// The answer of the agent behind the end port `at`, if it gives one.
    pub fn ask_pma(&mut self, at: PortRef, packet: &Packet) -> Option<PmMad> {
        let (device, request) = (self.device(at.node), PmMad(packet.mad));
        let agent = device.performance_agent;
        if device.behaviour == Behaviour::Silent || agent.fault == Some(AgentFault::Silent) {
            return None;
        }
        let mut info = PmClassPortInfo::default();
        info.set_base_version(BASE_VERSION).set_class_version(PM_CLASS_VERSION);
        info.set_capabilities(agent.capabilities).set_capabilities2(agent.capabilities2);
        match (packet.queue_pair_number, agent.redirects_to) {
            (1, None) => {}
            (1, Some(own)) => {
                info.set_redirect_lid(self.info(at).lid()).set_redirect_queue_pair(own);
                info.set_redirect_pkey(packet.pkey).set_redirect_q_key(QKey::GSI);
                info.set_redirect_service_level(packet.service_level);
                return Some(*request.response(Status::REDIRECT).set_class_port_info(info));
            }
            (asked, own) if own == Some(asked) => {}
            _ => return None,
        }
        let header = request.header();
        let answer = match (header.method(), request.attribute()) {
            _ if header.class_version() != PM_CLASS_VERSION => Err(Status::BAD_VERSION),
            _ if agent.fault == Some(AgentFault::Busy) => Err(Status::BUSY),
            (_, asked) if agent.fault == Some(AgentFault::Refuses(asked)) => Err(Status::UNSUPPORTED_ATTRIBUTE),
            (Method::Get, PmAttribute::ClassPortInfo) => Ok(*request.response(Status::OK).set_class_port_info(info)),
            (Method::Get | Method::Set, _) => self.answer_counters(at, &request, &info),
            _ => Err(Status::UNSUPPORTED_METHOD),
        };
        Some(answer.unwrap_or_else(|status| request.response(status)))
    }

    fn answer_counters(&mut self, at: PortRef, request: &PmMad, info: &PmClassPortInfo) -> Result<PmMad, Status> {
        let field = |counter| Some((counter, request.attribute().field(counter, info)?));
        let fields: Vec<_> = Counter::ALL.into_iter().filter_map(field).collect();
        let index = ATTRIBUTES.iter().position(|&it| it == request.attribute());
        let index = index.filter(|_| !fields.is_empty()).ok_or(Status::UNSUPPORTED_ATTRIBUTE)?;
        let ports = self.selected_ports(at, request.port_select(), info).ok_or(Status::INVALID_FIELD)?;
        let fault = self.device(at.node).performance_agent.fault;
        let clears = request.header().method() == Method::Set && fault != Some(AgentFault::KeepsCounts);

        let mut response = *request.response(Status::OK).set_port_select(request.port_select());
        for (counter, field) in fields {
            let mut sum = 0u64;
            for &port in &ports {
                let Some(counts) = &mut self.memory_mut(port).counts else { continue };
                if clears && request.selects(field) {
                    counts.0[index][counter] = 0;
                }
                sum = sum.saturating_add(counts.0[index][counter]);
            }
            // A value that is too wide is cut to its field.
            response.set_counter(field, if fault == Some(AgentFault::Wraps) { sum } else { sum.min(field.maximum()) });
        }
        Ok(response)
    }

    /// An adapter's port speaks only for itself, and a base port 0 has no counters.
    fn selected_ports(&self, at: PortRef, number: PortNum, info: &PmClassPortInfo) -> Option<Vec<PortRef>> {
        let is_all = number == ALL_PORTS && info.capabilities().contains(PmCapabilities::ALL_PORT_SELECT);
        let own =
            self.ports(at.node).filter(|&port| self.topology.end_port_of(port) == at && !self.is_base_port0(port));
        Some(own.filter(|port| is_all || port.number == number).collect()).filter(|ports: &Vec<_>| !ports.is_empty())
    }
}
