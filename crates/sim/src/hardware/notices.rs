//! What a node tells its manager unasked.

use weft_fabric::{NodeId, PortRef};
use weft_mad::{CapabilityMask, LocalChanges, Notice, NoticeType, PortNum, Producer, TrapNumber};

use super::Hardware;
use crate::Behaviour;

impl Hardware {
    /// Only a switch notes that a link came or went.
    pub(super) fn report_link_change(&mut self, node: NodeId) {
        if self.topology.node(node).is_switch() {
            self.topology.node_mut(node).switch_info.set_port_state_change(true);
            self.report(node.port(PortNum::MANAGEMENT), NoticeType::Urgent, TrapNumber::LinkStateChange, |notice| {
                notice.set_switch_lid(notice.issuer_lid())
            });
        }
    }

    /// Without `changes`, it is the capability mask that changed.
    pub fn report_local_change(&mut self, end_port: PortRef, changes: LocalChanges) {
        let capabilities = self.info(end_port).capabilities();
        if capabilities.contains(CapabilityMask::CAPABILITY_MASK_NOTICE) {
            self.report(end_port, NoticeType::Informational, TrapNumber::LocalChange, |notice| {
                notice.set_port_lid(notice.issuer_lid()).set_capabilities(capabilities);
                notice.set_has_local_changes(!changes.is_empty()).set_local_changes(changes)
            });
        }
    }

    pub fn report_bad_m_key(&mut self, end_port: PortRef) {
        self.report(end_port, NoticeType::Security, TrapNumber::BadMKey, |notice| notice);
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
