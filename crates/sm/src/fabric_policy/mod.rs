//! The policy in force on the fabric, and when an SM's own files replace it.
//!
//! A takeover changes which SM is master and nothing else. A master therefore starts from the policy that it finds. A
//! [`PolicyPart`] of its files replaces that policy only if the files set the part, and one of these holds:
//!
//! - The operator has reloaded this master.
//! - This SM was started while there was no other.
//! - This SM has loaded an edit of the part, and no master has changed the part on the fabric since.
//!
//! A weftsm master shares its partitions and QoS with its standbys. Any other master's policy is read from the fabric.
//!
//! Nothing here sends or stores anything: the sweep reads the fabric, and runs with [`FabricPolicy::configuration`].

mod differences;
pub mod edits;
mod part;
mod partitions;
mod replicated;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) use differences::log_changes;
pub use differences::{Difference, DifferenceOutcome};
use edits::{Edits, LoadedParts};
pub use part::PolicyPart;
pub(crate) use part::Value;
use partitions::FoundPartitions;
pub(crate) use partitions::FoundTable;
use replicated::Replicated;
use weft_config::{PartitionGroup, Policy};
use weft_fabric::PortKey;
use weft_mad::{Guid, Key, Lid};
use weft_subnet::{Digest, MasterGroups};

use crate::configuration::Configuration;
pub use crate::configuration::Inherited;
pub(crate) use crate::configuration::LinkLimits;
use crate::keys::{KeyScheme, Protection, SubnetProtection};

/// The limit of each map in [`Inherited`]: a full subnet, and as many absent ports.
const MAX_EXCEPTIONS: usize = 2 * Lid::MAX_UNICAST.0 as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Master,
    Standby,
}

#[derive(Clone, Debug)]
pub(crate) struct FabricPolicy {
    files: Arc<Configuration>,
    /// The digests of the files' partitions and of their QoS.
    file_digests: (Digest, Digest),
    replicated: Replicated,
    /// The files, with the parts in `replicated` in the place of their own. The fabric is compared with this.
    base: Arc<Configuration>,
    edits: Edits,
    /// The parts of the files that the operator has asked this master for, and that are not in force yet.
    requested: BTreeSet<PolicyPart>,
    /// The parts that are in force by request. Nothing that is found on the fabric later replaces them.
    applied: BTreeSet<PolicyPart>,
    /// The values as found, or as this master has set them. A fabric that is not running has none.
    values: BTreeMap<PolicyPart, Value>,
    /// Empty once the files' partitions are in force by request.
    partitions: FoundPartitions,
    /// The P_Key table of every running port has been read since the partitions were last edited.
    has_all_tables: bool,
    inherited: Inherited,
    /// Why the files' M_Key could not be stored on the disk.
    store_failure: Option<String>,
}

impl FabricPolicy {
    pub(crate) fn new(own_port: Guid, files: Arc<Configuration>, stored: &LoadedParts) -> Self {
        let mut policy = Self {
            files: files.clone(),
            file_digests: (Digest(0), Digest(0)),
            replicated: Replicated::default(),
            base: files.clone(),
            edits: Edits::new(own_port, stored),
            requested: BTreeSet::new(),
            applied: BTreeSet::new(),
            values: BTreeMap::new(),
            partitions: FoundPartitions::default(),
            has_all_tables: false,
            inherited: Inherited::default(),
            store_failure: None,
        };
        policy.load(files);
        policy
    }

    pub(crate) fn files(&self) -> &Arc<Configuration> {
        &self.files
    }

    pub(crate) fn load(&mut self, files: Arc<Configuration>) {
        for part in PolicyPart::ALL {
            let is_edited = self.edits.load(part, &files);
            if is_edited && part == PolicyPart::Partitions && !self.trusts_master() {
                self.has_all_tables = false;
            }
        }
        self.file_digests = (part::partitions_digest(&files), PolicyPart::Qos.digest(&files));
        self.requested.retain(|part| part.is_given(&files));
        self.files = files;
        self.rebase();
    }

    /// The entries to merge into `weftsm-policy`.
    pub(crate) fn take_unsaved(&mut self) -> LoadedParts {
        self.edits.take_unsaved()
    }

    pub(crate) fn former_m_keys(&self) -> Vec<Key> {
        self.edits.former_m_keys()
    }

    pub(crate) fn key_scheme(&self) -> KeyScheme {
        self.values.get(&PolicyPart::MKey).map_or(KeyScheme::NONE, |value| value.key_scheme())
    }

    fn set_value(&mut self, part: PolicyPart, value: Value) {
        let former = self.values.insert(part, value).map_or(KeyScheme::NONE, Value::key_scheme);
        // Any port may be sent a former key, so a secret must never become one.
        if let KeyScheme::Shared(key) = former
            && ![KeyScheme::NONE, value.key_scheme()].contains(&former)
        {
            self.edits.note_former_m_key(key);
        }
    }

    /// Takes a value that most ports have. A master that shares its policy has said which enforcement it wants.
    pub(crate) fn note_value(&mut self, part: PolicyPart, value: Value) {
        if part != PolicyPart::Enforcement || !self.trusts_master() {
            self.note_value_in_force(part, value);
        }
    }

    fn note_value_in_force(&mut self, part: PolicyPart, value: Value) {
        if self.applied.contains(&part) {
            return;
        }
        self.set_value(part, value);
        self.edits.compare_with_fabric(part, Some(value.digest()), None);
        if value.is_set_by(part, &self.files.settings) {
            self.edits.end(part);
        }
    }

    /// `end` holds a port GUID, not a node GUID.
    pub(crate) fn note_link(&mut self, end: PortKey, mut limits: LinkLimits) {
        if self.applied.contains(&PolicyPart::Vls) {
            limits.vls = None;
        }
        let links = &mut self.inherited.links;
        if limits == LinkLimits::default() {
            links.remove(&end);
        } else if links.len() < MAX_EXCEPTIONS || links.contains_key(&end) {
            links.insert(end, limits);
        }
    }

    /// Whether a port keeps the M_Key protection that it was `found` with, which differs from the subnet's.
    pub(crate) fn keeps_protection(&self, port: Guid, found: Protection) -> bool {
        let in_force = self.values.get(&PolicyPart::MKey).copied();
        let is_from_files =
            PolicyPart::MKey.is_given(&self.files) && in_force == Value::of(PolicyPart::MKey, &self.files.settings);
        !is_from_files
            && ![Key::NONE, self.key_scheme().key_of(port)].contains(&found.key)
            && self.inherited.protections.get(&port) != Some(&found)
    }

    pub(crate) fn note_protection(&mut self, port: Guid, found: Protection) {
        if self.inherited.protections.len() < MAX_EXCEPTIONS {
            self.inherited.protections.insert(port, found);
        }
    }

    /// Whether these P_Keys differ from the port's last known ones or, for a new port, from the files.
    pub(crate) fn is_unexpected_table(&self, port: Guid, table: &FoundTable) -> bool {
        self.partitions.table(port).map_or_else(|| !table.matches(port, &self.base), |old| old.keys != table.keys)
    }

    pub(crate) fn knows_table(&self, port: Guid) -> bool {
        self.partitions.table(port).is_some()
    }

    pub(crate) fn has_partition_file(&self) -> bool {
        PolicyPart::Partitions.is_given(&self.base)
    }

    /// Whether the partitions in force are those of the files.
    pub(crate) fn follows_files(&self) -> bool {
        self.partitions.match_files(&self.base)
    }

    pub(crate) fn wants_all_tables(&self) -> bool {
        !self.has_all_tables
    }

    /// If [`Self::wants_all_tables`], `tables` must cover every running port.
    pub(crate) fn note_tables(&mut self, tables: Vec<(Guid, FoundTable)>) {
        if !self.has_all_tables {
            self.partitions.expire();
        }
        for (port, table) in tables {
            let was_changed_by_master = self.partitions.note_table(port, table, &self.base);
            if was_changed_by_master {
                self.edits.end(PolicyPart::Partitions);
            }
        }
        let is_first_reading = !self.has_all_tables;
        self.has_all_tables = true;
        if self.edits.is_pending(PolicyPart::Partitions) {
            let fabric = is_first_reading.then(|| self.partitions.digest());
            self.edits.compare_with_fabric(PolicyPart::Partitions, fabric, self.partitions.master_digest());
            if self.partitions.knows_groups() && self.follows_files() {
                self.edits.end(PolicyPart::Partitions);
            }
        }
    }

    pub(crate) fn note_groups(&mut self, groups: Arc<MasterGroups>) {
        let was_changed_by_master = self.partitions.note_groups(groups, &self.base);
        if was_changed_by_master && self.has_all_tables {
            self.edits.end(PolicyPart::Partitions);
        }
    }

    pub(crate) fn groups_to_ask_for(&self) -> Vec<PartitionGroup> {
        self.partitions.groups_to_ask_for(&self.base)
    }

    /// Requests every part that the files set. Called at a reload on the master, and at a start with no other SM.
    pub(crate) fn request_files(&mut self) {
        let given =
            PolicyPart::ALL.into_iter().filter(|part| part.is_given(&self.files) && !part.awaits_restart(&self.files));
        self.requested.extend(given);
        // No setting names the MTU, so only this restores the largest one. It takes effect when a link next trains.
        for limits in self.inherited.links.values_mut() {
            limits.mtu = None;
        }
    }

    /// Requests the edited parts, and the parts that the fabric does not have yet. Called at a takeover.
    pub(crate) fn request_edits(&mut self) {
        let is_unset = |part| Value::of(part, &self.files.settings).is_some() && !self.values.contains_key(&part);
        self.requested
            .extend(PolicyPart::ALL.into_iter().filter(|&part| self.edits.is_pending(part) || is_unset(part)));
    }

    /// Whether the files' part is in force by request, or is about to be.
    pub(crate) fn is_requested(&self, part: PolicyPart) -> bool {
        self.requested.contains(&part) || self.applied.contains(&part)
    }

    /// The M_Keys that have to be stored before the requested parts are applied.
    pub(crate) fn new_key_scheme(&self) -> Option<KeyScheme> {
        let scheme = KeyScheme::new(&self.files.settings);
        let is_new = ![KeyScheme::NONE, self.key_scheme()].contains(&scheme);
        (self.requested.contains(&PolicyPart::MKey) && is_new).then_some(scheme)
    }

    /// Puts the requested parts in force, and returns whether there were any.
    ///
    /// After a `store_failure` of [`Self::new_key_scheme`], the request for the M_Key keeps waiting. `in_force` is what this
    /// SM has run with, if it was the last master.
    pub(crate) fn apply_requested(&mut self, store_failure: Option<String>, in_force: Option<&Configuration>) -> bool {
        self.store_failure = store_failure;
        if self.store_failure.is_some() {
            let kept = self.values.entry(PolicyPart::MKey).or_insert(Value::MKey(SubnetProtection::default()));
            self.edits.begin_writing(PolicyPart::MKey, Some(kept.digest()));
        }
        let waits = |part: &PolicyPart| *part == PolicyPart::MKey && self.store_failure.is_some();
        let parts: Vec<PolicyPart> = self.requested.extract_if(.., |part| !waits(part)).collect();
        for &part in &parts {
            let before = self.digest_before(part, in_force);
            if let Some(value) = Value::of(part, &self.files.settings) {
                self.set_value(part, value);
            }
            if part.is_given(&self.files) {
                self.edits.begin_writing(part, before);
                self.drop_exceptions(part);
                self.applied.insert(part);
            }
        }
        !parts.is_empty()
    }

    fn digest_before(&self, part: PolicyPart, in_force: Option<&Configuration>) -> Option<Digest> {
        match (part, in_force) {
            (PolicyPart::Partitions | PolicyPart::Qos, Some(in_force)) => Some(part.shared_digest(in_force)),
            (PolicyPart::Partitions, None) => self.shared_digest(part).or(self.partitions.master_digest()),
            (PolicyPart::Qos, None) => self.shared_digest(part),
            _ => self.values.get(&part).map(|value| value.digest()),
        }
    }

    fn drop_exceptions(&mut self, part: PolicyPart) {
        match part {
            PolicyPart::Partitions => {
                self.partitions.forget();
                self.replicated.partitions = None;
                self.rebase();
            }
            PolicyPart::Qos => {
                self.replicated.qos = None;
                self.rebase();
            }
            PolicyPart::MKey => self.inherited.protections.clear(),
            PolicyPart::Vls => {
                for limits in self.inherited.links.values_mut() {
                    limits.vls = None;
                }
                self.inherited.may_change_vls = true;
            }
            PolicyPart::Enforcement | PolicyPart::SubnetPrefix | PolicyPart::Lmc => {}
        }
    }

    /// Notes that the policy that this master has put in force has all been written to the fabric.
    pub(crate) fn note_written(&mut self) {
        for part in PolicyPart::ALL.into_iter().filter(|part| !self.requested.contains(part)) {
            self.edits.end(part);
        }
    }

    /// Notes that another master has configured the fabric. This SM drops its requests, and must read the policy again.
    pub(crate) fn note_other_master(&mut self) {
        self.requested.clear();
        self.applied.clear();
        self.store_failure = None;
        self.has_all_tables = false;
        self.inherited.may_change_vls = false;
        self.inherited.protections.clear();
    }

    /// The configuration that a master runs with: its files, with their policy replaced by the one in force.
    pub(crate) fn configuration(&self) -> Arc<Configuration> {
        let mut configuration = Configuration::clone(&self.base);
        for (&part, value) in &self.values {
            if !value.is_set_by(part, &self.files.settings) {
                value.apply_to(&mut configuration.settings);
            }
        }
        if !self.follows_files() {
            let partitions = self.partitions.inherit(&self.base);
            configuration.policy = Arc::new(Policy { partitions, ..Policy::clone(&self.base.policy) });
            configuration.settings.keep_pkey_indexes = true;
        }
        let may_change_vls = self.inherited.may_change_vls && PolicyPart::Vls.is_given(&self.files);
        let partitions_digest = self.partitions.digest_in_force(&self.base);
        configuration.inherited = Arc::new(Inherited { may_change_vls, partitions_digest, ..self.inherited.clone() });
        Arc::new(configuration)
    }

    /// [`Self::configuration`] as it would be after a reload on the master.
    pub(crate) fn after_reload(&self, files: Arc<Configuration>) -> Arc<Configuration> {
        let mut next = self.clone();
        next.load(files);
        next.request_files();
        next.apply_requested(None, None);
        next.configuration()
    }
}
