//! What has happened since the sweep last looked. Events merge, so a storm of them is one sweep.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_mad::Lid;

use crate::Configuration;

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

#[derive(Debug, Default)]
pub struct Agenda {
    /// The sources of traps. One entry for each LID at most.
    pub trapped: BTreeMap<Lid, Look>,
    pub local_port_changed: bool,
    pub reloaded: Option<Arc<Configuration>>,
}

impl Agenda {
    pub fn note_trap(&mut self, source: Lid, look: Look) {
        let noted = self.trapped.entry(source).or_insert(look);
        *noted = look.max(*noted);
    }

    pub fn is_empty(&self) -> bool {
        self.trapped.is_empty() && !self.local_port_changed && self.reloaded.is_none()
    }
}
