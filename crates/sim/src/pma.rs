//! Each node's performance management agent (PMA), which reads and clears the port counters.

use weft_fabric::PortRef;
use weft_mad::pm::{Counter, PM_CLASS_VERSION, PmAttribute, PmCapabilities, PmClassPortInfo, PmMad};
use weft_mad::{BASE_VERSION, Method, PortNum, QKey, Status};

use crate::faults::{Behaviour, PmaFault};
use crate::hardware::Hardware;
use crate::packet::Packet;

/// The PortSelect value that asks for the sum over a switch's ports.
const ALL_PORTS: PortNum = PortNum(0xff);
/// In the order in which a port stores its two sets of counters.
const ATTRIBUTES: [PmAttribute; 2] = [PmAttribute::PortCounters, PmAttribute::PortCountersExtended];

impl Hardware {
    /// The response of the PMA behind the end port `at`, if it responds.
    pub(crate) fn ask_pma(&mut self, at: PortRef, packet: &Packet) -> Option<PmMad> {
        let device = self.device(at.node);
        let request = PmMad(packet.mad);
        let config = device.pma_config;
        if device.behaviour == Behaviour::Silent || config.fault == Some(PmaFault::Silent) {
            return None;
        }
        let mut info = PmClassPortInfo::default();
        info.set_base_version(BASE_VERSION).set_class_version(PM_CLASS_VERSION);
        info.set_capabilities(config.capabilities).set_capabilities2(config.capabilities2);
        match (packet.headers.queue_pair_number, config.redirects_to) {
            (1, None) => {}
            (1, Some(own)) => {
                info.set_redirect_lid(self.info(at).lid()).set_redirect_queue_pair(own);
                info.set_redirect_pkey(packet.headers.pkey).set_redirect_q_key(QKey::GSI);
                info.set_redirect_service_level(packet.headers.service_level);
                return Some(*request.response(Status::REDIRECT).set_class_port_info(info));
            }
            (asked, own) if own == Some(asked) => {}
            _ => return None,
        }
        let header = request.header();
        let answer = match (header.method(), request.attribute()) {
            _ if header.class_version() != PM_CLASS_VERSION => Err(Status::BAD_VERSION),
            _ if config.fault == Some(PmaFault::Busy) => Err(Status::BUSY),
            (_, asked) if config.fault == Some(PmaFault::Refuses(asked)) => Err(Status::UNSUPPORTED_ATTRIBUTE),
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
        let Some(index) = index else { return Err(Status::UNSUPPORTED_ATTRIBUTE) };
        if fields.is_empty() {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let ports = self.selected_ports(at, request.port_select(), info).ok_or(Status::INVALID_FIELD)?;
        let fault = self.device(at.node).pma_config.fault;
        let clears = request.header().method() == Method::Set && fault != Some(PmaFault::KeepsCounts);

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
            response.set_counter(field, if fault == Some(PmaFault::Wraps) { sum } else { sum.min(field.maximum()) });
        }
        Ok(response)
    }

    /// An HCA port reports only its own counters, and a base port 0 has none.
    fn selected_ports(&self, at: PortRef, number: PortNum, info: &PmClassPortInfo) -> Option<Vec<PortRef>> {
        let is_all = number == ALL_PORTS && info.capabilities().contains(PmCapabilities::ALL_PORT_SELECT);
        let own =
            self.ports(at.node).filter(|&port| self.topology.end_port_of(port) == at && !self.is_base_port0(port));
        let selected: Vec<_> = own.filter(|port| is_all || port.number == number).collect();
        (!selected.is_empty()).then_some(selected)
    }
}
