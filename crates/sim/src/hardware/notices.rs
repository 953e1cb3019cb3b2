//! The notices that a node sends to the SM as traps.

use weft_fabric::{NodeId, PortRef};
use weft_mad::{CapabilityMask, LocalChanges, Notice, NoticeType, PortNum, Producer, TrapNumber};

use super::Hardware;
use crate::Behaviour;
use crate::packet::{Headers, Packet};

impl Hardware {
    /// Only a switch sets PortStateChange and raises trap 128.
    pub(super) fn report_link_change(&mut self, node: NodeId) {
        if self.topology.node(node).is_switch() {
            self.topology.node_mut(node).switch_info.set_port_state_change(true);
            self.report(node.port(PortNum::MANAGEMENT), NoticeType::Urgent, TrapNumber::LinkStateChange, |notice| {
                notice.set_switch_lid(notice.issuer_lid())
            });
        }
    }

    pub(crate) fn report_link_errors(&mut self, port: PortRef) {
        self.report(self.topology.end_port_of(port), NoticeType::Urgent, TrapNumber::LinkIntegrity, |notice| {
            notice.set_port_lid(notice.issuer_lid()).set_port_number(port.number)
        });
    }

    /// Raises trap 144. Empty `changes` mean that the CapabilityMask changed.
    pub(crate) fn report_local_change(&mut self, end_port: PortRef, changes: LocalChanges) {
        let capabilities = self.info(end_port).capabilities();
        if capabilities.contains(CapabilityMask::CAPABILITY_MASK_NOTICE) {
            self.report(end_port, NoticeType::Informational, TrapNumber::LocalChange, |notice| {
                notice.set_port_lid(notice.issuer_lid()).set_capabilities(capabilities);
                notice.set_has_local_changes(!changes.is_empty()).set_local_changes(changes)
            });
        }
    }

    pub(crate) fn report_bad_m_key(&mut self, end_port: PortRef, request: &Packet) {
        let smp = request.smp();
        let header = request.header();
        self.report(end_port, NoticeType::Security, TrapNumber::BadMKey, |notice| {
            notice.set_offender_lid(request.headers.source).set_offending_m_key(smp.m_key());
            notice.set_offending_method(header.method()).set_offending_attribute(header.attribute());
            if smp.is_directed() {
                let mut kept = [0; 30];
                let path = smp.return_path();
                // As in an SMP, the first hop is in the second byte.
                for (slot, port) in kept[1..].iter_mut().zip(path.egress_ports()) {
                    *slot = port.0;
                }
                let hops = path.hop_count().min(kept.len() as u8 - 1);
                notice.set_is_directed(true).set_dr_slid(smp.dr_slid()).set_return_path(kept);
                notice.set_hop_count(hops).set_is_path_truncated(hops < path.hop_count());
            }
            notice.set_offending_modifier(header.modifier())
        });
    }

    pub(super) fn report_bad_p_key(&mut self, end_port: PortRef, headers: &Headers) {
        let queue_pair = headers.queue_pair_number;
        self.report(end_port, NoticeType::Security, TrapNumber::BadPKey, |notice| {
            if let Some(header) = headers.global {
                notice.set_offender_gid(header.source).set_target_gid(header.destination);
            }
            notice.set_offender_lid(headers.source).set_offender_queue_pair(queue_pair);
            notice.set_target_lid(headers.destination).set_target_queue_pair(queue_pair);
            notice.set_offending_key(headers.pkey.0.into()).set_service_level(headers.service_level)
        });
    }

    fn report(
        &mut self,
        end_port: PortRef,
        notice_type: NoticeType,
        number: TrapNumber,
        add_details: impl FnOnce(&mut Notice) -> &mut Notice,
    ) {
        let info = self.info(end_port);
        let able = info.capabilities().contains(CapabilityMask::TRAP)
            && self.device(end_port.node).behaviour != Behaviour::Silent;
        if !able || !info.state().is_up() || !info.lid().is_unicast() || !info.master_sm_lid().is_unicast() {
            return;
        }
        let producer = Producer::from_code(self.topology.node(end_port.node).info.node_type().code().into());
        let mut notice = Notice::default();
        notice.set_is_generic(true).set_notice_type(notice_type).set_producer(producer);
        notice.set_trap_number(number).set_issuer_lid(info.lid());
        self.notices.push((end_port, *add_details(&mut notice)));
    }
}
