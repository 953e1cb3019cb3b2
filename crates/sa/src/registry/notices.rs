//! The events that subscribers can be told of, and who is told.

use std::sync::Arc;

use weft_mad::sa::{InformInfo, McMemberRecord, ReportedNotice};
use weft_mad::{Gid, Key, Lid, Notice, NoticeType, PKey, Producer, TrapNumber};

use crate::subnet::{EndPort, Subnet};

#[derive(Debug)]
pub struct Event {
    pub report: ReportedNotice,
    /// The port or group that it is about.
    subject: (Gid, Lid),
    /// The subject's keys. A subscriber must be able to reach one of them.
    pkeys: Arc<[PKey]>,
}

impl Event {
    /// Traps 64 and 65.
    pub fn port(subnet: &Subnet, number: TrapNumber, port: EndPort) -> Self {
        Self::own(subnet, number, (subnet.gid(port.guid), port.lid()), subnet.pkeys(port).into())
    }

    /// Traps 66 and 67.
    pub fn group(subnet: &Subnet, number: TrapNumber, group: &McMemberRecord) -> Self {
        Self::own(subnet, number, (group.mgid(), group.mlid()), [group.pkey().as_full()].into())
    }

    /// `None` from an unknown port, and for a trap that poses as one of ours.
    pub fn trap(subnet: &Subnet, mut notice: Notice) -> Option<Self> {
        // The key that a port rejects is often the subnet's former or next one.
        if notice.is_generic() && notice.trap_number() == TrapNumber::BadMKey {
            notice.set_offending_m_key(Key::NONE);
        }
        let ours = TrapNumber::GidInService..=TrapNumber::GroupDeleted;
        let issuer = subnet
            .by_lid(notice.issuer_lid())
            .filter(|_| !(notice.is_generic() && ours.contains(&notice.trap_number())))?;
        let gid = subnet.gid(issuer.guid);
        let report = *ReportedNotice::default().set_notice(notice).set_issuer_gid(gid);
        Some(Self { report, subject: (gid, issuer.lid()), pkeys: subnet.pkeys(issuer).into() })
    }

    fn own(subnet: &Subnet, number: TrapNumber, subject: (Gid, Lid), pkeys: Arc<[PKey]>) -> Self {
        let (mut notice, mut report) = (Notice::default(), ReportedNotice::default());
        notice.set_is_generic(true).set_notice_type(NoticeType::SubnetManagement);
        notice.set_producer(Producer::ClassManager).set_trap_number(number).set_gid(subject.0);
        if let Some(manager) = subnet.manager() {
            notice.set_issuer_lid(manager.lid());
            report.set_issuer_gid(subnet.gid(manager.guid));
        }
        Self { report: *report.set_notice(notice), subject, pkeys }
    }

    pub fn is_wanted_by(&self, wish: &InformInfo) -> bool {
        let notice = self.report.notice();
        let is_named = |(gid, lid): (Gid, Lid)| match (wish.gid(), wish.first_lid()) {
            (Gid::ZERO, Lid::PERMISSIVE) => true,
            (Gid::ZERO, first) => (first..=wish.last_lid().max(first)).contains(&lid),
            (wanted, _) if gid.is_multicast() => wanted == gid,
            (wanted, _) => wanted.guid() == gid.guid(),
        };
        wish.is_generic() == notice.is_generic()
            && [InformInfo::ANY_TYPE, notice.notice_type().code().into()].contains(&wish.notice_type())
            && [InformInfo::ANY_TRAP, notice.trap_number()].contains(&wish.trap_number())
            && [InformInfo::ANY_PRODUCER, notice.producer()].contains(&wish.producer())
            && (is_named(self.subject) || is_named((self.report.issuer_gid(), notice.issuer_lid())))
    }

    pub fn is_visible_to(&self, subnet: &Subnet, subscriber: EndPort, is_trusted: bool) -> bool {
        let notice = self.report.notice();
        let is_own = self.subject.0 == subnet.gid(subscriber.guid);
        (is_trusted || !(notice.is_generic() && notice.trap_number().is_key_violation()))
            && (is_own || subnet.usable_pkeys(subscriber, &self.pkeys).next().is_some())
    }
}
