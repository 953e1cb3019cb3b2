//! What has happened since the sweep last looked. Events merge, so a storm of them is one sweep.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_mad::{Guid, Lid, Notice, PortNum};

use crate::Configuration;
use crate::kept_out::DrainOrder;

/// More traps than this during one pass are acted on, but reach no subscriber.
const MAX_NOTICES: usize = 4096;
/// Whatever put a further manager in doubt will do so again.
const MAX_MANAGERS: usize = 64;
/// A further one goes on babbling, and so is noted again.
const MAX_BABBLERS: usize = 64;
/// A further one is dropped, which its sender sees.
const MAX_DRAIN_ORDERS: usize = 64;

/// How closely the sweep examines an end port. Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    /// One read, which shows whether anything changed: a switch's PortStateChange bit, or an adapter's PortInfo.
    Glance,
    /// Its identity and every port, and what is behind each port that is not known to have stayed Active.
    Ports,
    /// Its description and P_Keys too, and what is behind every port.
    Full,
}

/// What an operator can ask of the sweep. Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    LightSweep,
    HeavySweep,
    /// Route all destinations afresh, without regard to the routes in use.
    Reroute,
}

#[derive(Debug, Default)]
pub struct Agenda {
    pub order: Option<Order>,
    pub drain_orders: Vec<DrainOrder>,
    /// The sources of traps. One entry for each LID at most.
    pub trapped: BTreeMap<Lid, Look>,
    /// Ports that are to be disabled, by the LID of their node.
    pub babblers: BTreeSet<(Lid, PortNum)>,
    pub local_port_changed: bool,
    pub reloaded: Option<Arc<Configuration>>,
    /// The operator had the files read while this SM was master, which asks for their policy.
    pub is_reload_on_master: bool,
    /// The port GUIDs of managers that the election wants looked at.
    pub managers: BTreeSet<Guid>,
    /// A master that has polled us, and that the sweep has not found.
    pub rival: Option<Guid>,
    /// The role, or a peer, has changed.
    pub has_election_news: bool,
    /// The subnet administrator has work for the sweep.
    pub has_demands: bool,
    /// They are forwarded after the pass that they start, so that a subscriber who then asks sees the change.
    pub notices: Vec<Notice>,
}

impl Agenda {
    pub fn note_trap(&mut self, source: Lid, look: Look) {
        let noted = self.trapped.entry(source).or_insert(look);
        *noted = look.max(*noted);
    }

    pub fn note_notice(&mut self, notice: Notice) {
        if self.notices.len() < MAX_NOTICES {
            self.notices.push(notice);
        }
    }

    pub fn note_babbler(&mut self, source: Lid, number: PortNum) {
        if self.babblers.len() < MAX_BABBLERS {
            self.babblers.insert((source, number));
            self.note_trap(source, Look::Glance);
        }
    }

    pub fn note_drain_order(&mut self, order: DrainOrder) {
        if self.drain_orders.len() < MAX_DRAIN_ORDERS {
            self.drain_orders.push(order);
        }
    }

    pub fn note_manager(&mut self, port_guid: Guid) {
        if self.managers.len() < MAX_MANAGERS {
            self.managers.insert(port_guid);
        }
    }

    /// Moves over what the election has noted in `findings`.
    pub fn take_findings(&mut self, findings: &mut Self) {
        std::mem::take(&mut findings.managers).into_iter().for_each(|guid| self.note_manager(guid));
        self.rival = findings.rival.take().or(self.rival);
        self.has_election_news |= std::mem::take(&mut findings.has_election_news);
    }

    /// Whether anything puts the fabric in doubt.
    pub fn has_events(&self) -> bool {
        let of_election = !self.managers.is_empty() || self.rival.is_some() || self.has_election_news;
        of_election
            || self.order.is_some()
            || !self.drain_orders.is_empty()
            || !self.trapped.is_empty()
            || self.local_port_changed
            || self.reloaded.is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_events() && !self.has_demands && self.notices.is_empty()
    }
}
