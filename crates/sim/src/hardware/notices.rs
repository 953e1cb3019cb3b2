//! The notices that a node sends to the SM as traps.

use weft_fabric::{NodeId, PortRef};
use weft_mad::{CapabilityMask, LocalChanges, Notice, NoticeType, PortNum, Producer, TrapNumber};

use super::Hardware;
use crate::packet::{Headers, Packet};
use crate::{Behaviour, VPortRef};

/// The offsets in a Notice of the fields that only NVIDIA's traps have. Each has two bytes.
const VPORT_CHANGE_FLAGS: usize = 18;
const CHANGED_VPORT_INDEX: usize = 22;
const VIOLATED_VPORT_INDEX: usize = 60;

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

    /// Sets VPortStateChange, and raises trap 1146.
    pub(super) fn report_vport_state_change(&mut self, port: PortRef) {
        if let Some(table) = self.vport_table_mut(port) {
            table.has_state_change = true;
        }
        self.report(port, NoticeType::Urgent, TrapNumber::VPortStateChange, |notice| {
            notice.set_port_lid(notice.issuer_lid())
        });
    }

    pub(crate) fn report_vport_description(&mut self, at: VPortRef) {
        self.report(at.port, NoticeType::Informational, TrapNumber::VPortLocalChange, |notice| {
            put(notice, VPORT_CHANGE_FLAGS, LocalChanges::NODE_DESCRIPTION.bits());
            put(notice, CHANGED_VPORT_INDEX, at.index.0);
            notice.set_port_lid(notice.issuer_lid()).set_has_local_changes(true)
        });
    }

    pub(super) fn report_bad_p_key(&mut self, at: VPortRef, headers: &Headers) {
        let queue_pair = headers.queue_pair_number;
        let number = if at.is_physical() { TrapNumber::BadPKey } else { TrapNumber::VPortBadPKey };
        self.report(at.port, NoticeType::Security, number, |notice| {
            put(notice, VIOLATED_VPORT_INDEX, at.index.0);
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
        let node = &self.topology.node(end_port.node).info;
        let mut notice = Notice::default();
        notice.set_notice_type(notice_type).set_issuer_lid(info.lid());
        if matches!(number, TrapNumber::VPortLocalChange | TrapNumber::VPortStateChange | TrapNumber::VPortBadPKey) {
            // A vendor's notice has the vendor and device IDs in place of the producer and the trap number.
            notice.set_producer(Producer::from_code(node.vendor_id()));
            notice.set_trap_number(TrapNumber::from_code(node.device_id())).set_vendor_trap_number(number);
        } else {
            notice.set_producer(Producer::from_code(node.node_type().code().into()));
            notice.set_is_generic(true).set_trap_number(number);
        }
        self.notices.push((end_port, *add_details(&mut notice)));
    }
}

fn put(notice: &mut Notice, offset: usize, value: u16) {
    notice.0[offset..][..2].copy_from_slice(&value.to_be_bytes());
}
