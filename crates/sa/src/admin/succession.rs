//! How the registry passes from one master to the next, and from the disk to a master that has restarted.

use std::sync::Arc;
use std::time::Duration;

use weft_config::Settings;
use weft_mad::{Lid, Moment};
use weft_subnet::{Predecessor, Snapshot};

use super::SubnetAdmin;
use crate::dump::{Dump, LoadedDump};
use crate::registry::{Dropped, InvalidRecord, RegistryChanges, RegistryCursor};
use crate::subnet::{EndPort, Subnet};

/// A copy of another master's registry is not used or passed on once it is older than this.
const LONGEST_AGE: Duration = Duration::from_secs(600);

#[derive(Debug, Default)]
pub(super) struct Succession {
    /// The LID of the master whose registry this is. `None` if there is no registry.
    master: Option<Lid>,
    /// That master's last subnet, unless this SM is serving, or has the registry from the disk.
    subnet: Option<Arc<Subnet>>,
    /// The registry is from this SM's own term, and this SM has followed no master since.
    is_own: bool,
    /// When the registry was last known to be its master's.
    confirmed: Moment,
    /// Set from the start of a term to its end. No other master's records are taken meanwhile.
    term: Option<(Predecessor, Moment)>,
}

impl Succession {
    pub(super) fn prepare(&mut self, predecessor: Predecessor, now: Moment) {
        self.term = Some((predecessor, now));
    }

    /// The LID of the registry's master, unless the registry is an outdated copy.
    fn usable_master(&self, now: Moment) -> Option<Lid> {
        self.master.filter(|_| self.is_own || now - self.confirmed <= LONGEST_AGE)
    }

    pub(super) fn end_term(&mut self, subnet: Option<Arc<Subnet>>) {
        self.term = None;
        self.subnet = subnet.or(self.subnet.take());
    }

    pub(super) fn note_other_master(&mut self) {
        self.is_own = false;
    }

    /// The last subnet of a term that has just ended.
    pub(super) fn own_subnet(&self) -> Option<Arc<Subnet>> {
        self.subnet.clone().filter(|_| self.is_own)
    }

    pub(super) fn subnet(&self) -> Option<Arc<Subnet>> {
        self.subnet.clone()
    }
}

/// The registry's changes for one reader.
#[derive(Clone, Debug)]
pub struct RegistryUpdate {
    /// The LID of the master whose registry this is.
    pub master: Lid,
    pub changes: RegistryChanges,
    /// Where the reader is once it has the changes.
    pub cursor: RegistryCursor,
}

impl SubnetAdmin {
    /// What has changed since `cursor`, or else the whole registry. `None` while there is no registry.
    pub fn registry_since(&self, cursor: Option<RegistryCursor>, now: Moment) -> Option<RegistryUpdate> {
        let registry = self.registry.read();
        let master = self.succession.lock().usable_master(now)?;
        Some(RegistryUpdate { master, changes: registry.changes_since(cursor, now), cursor: registry.cursor() })
    }

    pub fn has_registry(&self) -> bool {
        self.succession.lock().master.is_some()
    }

    /// Takes the changes of the master with this LID, and its subnet if that is known. Does nothing during a term.
    /// After an error there is no registry.
    pub fn copy_registry(
        &self,
        master: Lid,
        changes: &RegistryChanges,
        snapshot: Option<Arc<Snapshot>>,
        now: Moment,
    ) -> Result<Dropped, InvalidRecord> {
        let previous = self.succession.lock().subnet().filter(|_| !changes.is_whole);
        let subnet = snapshot.map(|snapshot| match previous {
            Some(previous) if Arc::ptr_eq(&previous.snapshot, &snapshot) => previous,
            previous => Arc::new(Subnet::new(snapshot, previous.as_deref())),
        });
        let mut registry = self.registry.write();
        let mut succession = self.succession.lock();
        if succession.term.is_some() {
            return Ok(Dropped::default());
        }
        let former = changes.is_whole.then(|| registry.take());
        *succession = Succession { master: Some(master), subnet, confirmed: now, ..Succession::default() };
        if let Err(cause) = registry.apply(&changes.records, now) {
            registry.take();
            *succession = Succession::default();
            return Err(cause);
        }
        Ok(former.map(|former| former.missing_from(&registry, now)).unwrap_or_default())
    }

    /// The master has had no changes for the copy, up to this moment.
    pub fn confirm_registry(&self, as_of: Moment) {
        self.succession.lock().confirmed = as_of;
    }

    /// Starts a term with its first snapshot.
    pub(super) fn begin_term(&self, snapshot: Arc<Snapshot>, settings: &Settings) {
        let mut registry = self.registry.write();
        let succession = std::mem::take(&mut *self.succession.lock());
        let (predecessor, now) = succession.term.unwrap_or((Predecessor::Unknown, Moment::START));
        let is_current = succession.usable_master(now).is_some_and(|master| match predecessor {
            Predecessor::Unknown => succession.is_own,
            Predecessor::At(lid) => lid == master,
            Predecessor::Replicated => succession.subnet.is_some(),
        });
        let previous = succession.subnet.filter(|_| predecessor == Predecessor::Replicated);
        let subnet = Arc::new(Subnet::new(snapshot, previous.as_deref()));
        let loaded_dump = self.loaded_dump.lock().take();
        match previous {
            Some(previous) if !registry.has_outdated_groups(&subnet, settings) => {
                registry.resume(&previous, &subnet, settings);
            }
            _ if is_current => {
                let former = registry.take();
                let must_match_mfts = predecessor != Predecessor::Replicated;
                let dump = LoadedDump { dump: Dump::of(&former, &subnet, now), loaded: now, must_match_mfts };
                self.begin_afresh(&mut registry, &subnet, settings, Some(&dump));
                registry.succeed(former, &subnet);
            }
            _ => {
                registry.take();
                self.begin_afresh(&mut registry, &subnet, settings, loaded_dump.as_ref());
            }
        }
        self.succession.lock().prepare(predecessor, now);
        self.note_served(subnet);
    }

    /// Answers from this subnet. The registry's lock must be held.
    pub(super) fn note_served(&self, subnet: Arc<Subnet>) {
        let mut succession = self.succession.lock();
        // The SM's own port may not show its LID yet.
        succession.master = Some(subnet.sm_port().map_or(Lid::UNASSIGNED, EndPort::lid));
        succession.is_own = true;
        drop(succession);
        self.view.write().subnet = Some(subnet);
    }
}
