//! The events that the SA reports, and which subscribers get each one.

use std::sync::Arc;

use weft_mad::sa::{InformInfo, McMemberRecord, ReportedNotice};
use weft_mad::{Gid, Key, Lid, Notice, NoticeType, PKey, Producer, TrapNumber};

use crate::subnet::{EndPort, Subnet};

#[derive(Debug)]
pub(crate) struct Event {
    pub report: ReportedNotice,
    /// The port or group that the event is about.
    subject: (Gid, Lid),
    /// The subject's P_Keys. A subscriber must be able to reach one of them.
    pkeys: Arc<[PKey]>,
}

impl Event {
    /// Traps 64 and 65.
    pub(crate) fn port(subnet: &Subnet, number: TrapNumber, port: EndPort) -> Self {
        Self::own(subnet, number, (subnet.gid(port.guid), port.lid()), subnet.pkeys(port).into())
    }

    /// Traps 66 and 67.
    pub(crate) fn group(subnet: &Subnet, number: TrapNumber, group: &McMemberRecord) -> Self {
        Self::own(subnet, number, (group.mgid(), group.mlid()), [group.pkey().as_full()].into())
    }

    /// Returns `None` for a trap from an unknown port, and for traps 64 to 67, which only the SM may raise.
    pub(crate) fn trap(subnet: &Subnet, mut notice: Notice) -> Option<Self> {
        // Hide the rejected M_Key, which is often the subnet's former or next one.
        if notice.is_generic() && notice.trap_number() == TrapNumber::BadMKey {
            notice.set_offending_m_key(Key::NONE);
        }
        let ours = TrapNumber::GidInService..=TrapNumber::GroupDeleted;
        if notice.is_generic() && ours.contains(&notice.trap_number()) {
            return None;
        }
        let issuer = subnet.by_lid(notice.issuer_lid())?;
        let gid = subnet.gid(issuer.guid);
        let report = *ReportedNotice::default().set_notice(notice).set_issuer_gid(gid);
        Some(Self { report, subject: (gid, issuer.lid()), pkeys: subnet.pkeys(issuer).into() })
    }

    fn own(subnet: &Subnet, number: TrapNumber, subject: (Gid, Lid), pkeys: Arc<[PKey]>) -> Self {
        let mut notice = Notice::default();
        let mut report = ReportedNotice::default();
        notice.set_is_generic(true).set_notice_type(NoticeType::SubnetManagement);
        notice.set_producer(Producer::ClassManager).set_trap_number(number).set_gid(subject.0);
        if let Some(sm_port) = subnet.sm_port() {
            notice.set_issuer_lid(sm_port.lid());
            report.set_issuer_gid(subnet.gid(sm_port.guid));
        }
        Self { report: *report.set_notice(notice), subject, pkeys }
    }

    pub(crate) fn is_wanted_by(&self, inform_info: &InformInfo) -> bool {
        let notice = self.report.notice();
        let is_named = |(gid, lid): (Gid, Lid)| match (inform_info.gid(), inform_info.first_lid()) {
            (Gid::ZERO, Lid::PERMISSIVE) => true,
            (Gid::ZERO, first) => (first..=inform_info.last_lid().max(first)).contains(&lid),
            (wanted, _) if gid.is_multicast() => wanted == gid,
            (wanted, _) => wanted.guid() == gid.guid(),
        };
        inform_info.is_generic() == notice.is_generic()
            && [InformInfo::ANY_TYPE, notice.notice_type().code().into()].contains(&inform_info.notice_type())
            && [InformInfo::ANY_TRAP, notice.trap_number()].contains(&inform_info.trap_number())
            && [InformInfo::ANY_PRODUCER, notice.producer()].contains(&inform_info.producer())
            && (is_named(self.subject) || is_named((self.report.issuer_gid(), notice.issuer_lid())))
    }

    pub(crate) fn is_visible_to(&self, subnet: &Subnet, subscriber: EndPort, is_trusted: bool) -> bool {
        let notice = self.report.notice();
        let is_own = self.subject.0 == subnet.gid(subscriber.guid);
        (is_trusted || !notice.is_key_violation())
            && (is_own || subnet.usable_pkeys(subscriber, &self.pkeys).next().is_some())
    }
}
