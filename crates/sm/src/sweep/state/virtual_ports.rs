//! What the sweep knows of each HCA port's virtualization: whether it may be written to, and when to read it again.

use std::collections::BTreeMap;
use std::time::Duration;

use tracing::{error, info};
use weft_config::Virtualization;
use weft_fabric::PortRef;
use weft_mad::AttributeId;
use weft_mad::{Guid, Moment, NodeType, PortState, VPortIndex, VendorCapabilities};
use weft_subnet::VPortFault;

use super::{SweepState, Task};
use crate::sweep_triggers::ReadDepth;

/// A virtual port may change between two reads, so only a fault that is found this often in a row counts.
const TRIES: u32 = 3;
/// The pause after a failed reading doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// The sweep has waited for the timeout, and must be free for other work most of the time.
const PAUSE_AFTER_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone, Debug, Default)]
pub(crate) struct Virtualizations {
    pub ports: BTreeMap<PortRef, PortVirtualization>,
    /// The ports to read, and how thoroughly. Below [`ReadDepth::Full`], no known description or P_Key is read again.
    stale: BTreeMap<PortRef, ReadDepth>,
    /// A reading has found something that only a pass can write.
    pub needs_pass: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PortVirtualization {
    /// `None` until the HCA has given its vendor capabilities.
    pub is_supported: Option<bool>,
    /// The last reading has passed the read-only checks. Nothing is written otherwise.
    pub is_checked: bool,
    /// A write of a virtual port's P_Keys has left those of the physical port alone.
    pub has_checked_write: bool,
    /// The virtual ports that are up and that we do not use, each with its GUID.
    pub refused: BTreeMap<VPortIndex, Guid>,
    /// The highest index, if it is above [`VPortIndex::MAX`].
    pub excess_top: Option<VPortIndex>,
    failures: u32,
    /// The port is not read before this time, whatever traps it sends.
    pause_end: Moment,
    fault: Option<VPortFault>,
}

impl Virtualizations {
    pub(super) fn remove_port(&mut self, port: PortRef) {
        self.ports.remove(&port);
        self.stale.remove(&port);
    }

    pub(crate) fn of(&mut self, port: PortRef) -> &mut PortVirtualization {
        self.ports.entry(port).or_default()
    }

    pub(crate) fn is_writable(&self, port: PortRef) -> bool {
        self.ports.get(&port).is_some_and(|it| it.is_checked)
    }

    /// The ports whose virtual ports keep what they have, because their last reading or write has failed.
    pub(crate) fn unwritable(&self) -> impl Iterator<Item = PortRef> {
        self.ports.iter().filter(|(_, it)| it.failures > 0 && !it.is_checked).map(|(&port, _)| port)
    }

    /// A port that has failed is sent its SMPs apart from the others, so that its delays do not count against them.
    pub(crate) fn has_failed(&self, port: PortRef) -> bool {
        self.ports.get(&port).is_some_and(|it| it.failures > 0)
    }

    pub(crate) fn faults(&self) -> impl Iterator<Item = (PortRef, VPortFault)> {
        self.ports.iter().flat_map(|(&port, it)| {
            let refused = it.refused.iter().map(|(&index, &guid)| VPortFault::GuidInUse(index, guid));
            it.fault.into_iter().chain(it.excess_top.map(VPortFault::TooMany)).chain(refused).map(move |it| (port, it))
        })
    }
}

impl SweepState {
    /// Whether we manage the virtual ports that this port may have.
    ///
    /// With `virt_enabled 0`, those that are in use stay so: a takeover must not cut them off.
    pub(crate) fn may_have_vports(&self, port: PortRef) -> bool {
        let node = &self.topology().node(port.node).info;
        match self.virtualizations.ports.get(&port) {
            Some(known) if known.is_supported == Some(false) || known.fault == Some(VPortFault::SharedPKeyTable) => {
                false
            }
            _ if self.configuration.settings.virt_enabled == Virtualization::Ignored => !self.vports(port).is_empty(),
            _ => node.node_type() == NodeType::ChannelAdapter && VendorCapabilities::exists_on(node),
        }
    }

    pub(crate) fn mark_vports_stale(&mut self, port: PortRef, depth: ReadDepth) {
        if self.may_have_vports(port) && self.info(port).state() == PortState::Active {
            let noted = self.virtualizations.stale.entry(port).or_insert(depth);
            *noted = depth.max(*noted);
        }
    }

    /// Called when the state of a port has been stored.
    pub(super) fn follow_physical_state(&mut self, port: PortRef, before: PortState) {
        match (before, self.info(port).state()) {
            (PortState::Active, PortState::Active) => {}
            (PortState::Active, _) => self.virtualizations.remove_port(port),
            (_, PortState::Active) if self.may_have_vports(port) => {
                if before == PortState::NoChange {
                    self.model.note_unread_vports(port);
                }
                self.mark_vports_stale(port, ReadDepth::Full);
            }
            _ => {}
        }
    }

    /// The former master has checked the ports whose virtual ports it used.
    pub(super) fn trust_replicated_vports(&mut self) {
        for port in self.end_ports().into_iter().filter(|&port| !self.model.vports(port).is_empty()) {
            let known = self.virtualizations.of(port);
            (known.is_supported, known.is_checked) = (Some(true), true);
        }
    }

    /// When the next port is to be read.
    pub(crate) fn next_vport_reading(&self) -> Option<Moment> {
        self.readable_vports().map(|(_, due)| due).min()
    }

    fn readable_vports(&self) -> impl Iterator<Item = (PortRef, Moment)> {
        let Virtualizations { ports, stale, .. } = &self.virtualizations;
        let readable = stale.keys().filter(|&&port| self.is_readable(port));
        readable.map(|port| (*port, ports.get(port).map_or(Moment::START, |known| known.pause_end)))
    }

    /// Takes up to `count` ports that are due. Those that have failed come last, and alone.
    pub(crate) fn take_stale_vports(&mut self, count: usize) -> BTreeMap<PortRef, ReadDepth> {
        // A GUID that has become free goes to a port that was refused it.
        let refusing = self.virtualizations.ports.iter().filter(|(_, it)| it.failures == 0);
        let is_freed = |known: &PortVirtualization| known.refused.values().any(|&guid| !self.is_guid_taken(guid));
        for port in Vec::from_iter(refusing.filter(|(_, known)| is_freed(known)).map(|(&port, _)| port)) {
            self.mark_vports_stale(port, ReadDepth::Ports);
        }
        let due = self.readable_vports().filter(|&(_, due)| due <= self.now).map(|(port, _)| port);
        let (failed, mut ports): (Vec<_>, Vec<_>) = due.partition(|&port| self.virtualizations.has_failed(port));
        ports.truncate(count);
        ports.extend(failed.first().filter(|_| ports.is_empty()));
        ports.into_iter().filter_map(|port| self.virtualizations.stale.remove_entry(&port)).collect()
    }

    /// Has the next pass give the port's virtual ports what they need.
    pub(crate) fn note_changed_vports(&mut self, port: PortRef) {
        self.work[Task::PlanVPorts].insert(port);
        self.work[Task::CompareVPorts].insert(port);
        self.virtualizations.needs_pass = true;
    }

    /// Called once a port's virtual ports are as they should be.
    pub(crate) fn note_vports_working(&mut self, port: PortRef) {
        let known = self.virtualizations.of(port);
        known.failures = 0;
        if known.fault.take().is_some() {
            info!("The virtual ports of {} work again", self.topology().name(port));
        }
    }

    pub(crate) fn note_vport_timeout(&mut self, port: PortRef, attribute: AttributeId) {
        self.note_vport_fault(port, VPortFault::Unanswered(attribute), &[]);
        let known = self.virtualizations.of(port);
        known.pause_end = known.pause_end.max(self.now + PAUSE_AFTER_TIMEOUT);
    }

    /// Stops the writes to the port's virtual ports, until it has been read again. `answer` is the attribute that
    /// shows the fault, for the log.
    pub(crate) fn note_vport_fault(&mut self, port: PortRef, fault: VPortFault, answer: &[u8]) {
        let name = self.topology().name(port);
        let known = self.virtualizations.of(port);
        known.is_checked = false;
        known.pause_end = self.now + FIRST_PAUSE.saturating_mul(1 << known.failures.min(16)).min(LONGEST_PAUSE);
        known.failures = known.failures.saturating_add(1);
        let counts = known.failures >= TRIES || fault == VPortFault::SharedPKeyTable;
        if counts
            && known
                .fault
                .replace(fault)
                .is_none_or(|former| former.is_misunderstanding() != fault.is_misunderstanding())
        {
            let bytes = String::from_iter(answer.iter().map(|byte| format!("{byte:02x}")));
            let evidence = if answer.is_empty() { String::new() } else { format!(". Its answer was {bytes}") };
            error!(code = "8120", "At {name}, {fault}{evidence}");
        }
        // An earlier trap must not lead to another write after a fault that is final.
        self.virtualizations.stale.remove(&port);
        self.mark_vports_stale(port, ReadDepth::Full);
        // Virtual ports whose SMA only fails to answer keep their routes and P_Keys, as a silent node does.
        let drops = fault.is_misunderstanding() && !self.vports(port).is_empty();
        if counts && (drops || self.has_unread_vports(port)) {
            self.model.store_vports(port, Vec::new());
            self.model.note_vports_read(port);
            self.note_changed_vports(port);
        }
    }
}
