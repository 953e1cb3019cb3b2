//! The standby's side of replication: where its replica comes from, and how far that can be trusted.

use std::time::Duration;

use tracing::info;
use weft_election::Event;
use weft_mad::transport::Address;
use weft_mad::{Guid, Key, Moment, SmState};

use super::Control;
use super::sm_info_agent::Flags;
use crate::replica::{GAP, Replica, ReplicaFault, ReplicaSource, ReplicaStatus};

/// An older replica is never current, since an SM that we do not know may have been master meanwhile.
const LONGEST_USE: Duration = Duration::from_secs(60);
/// A stream has failed if it brings nothing for this long, while its master answers polls.
const STREAM_TIMEOUT: Duration = Duration::from_secs(2);
/// The longest that a standby puts off a handover to fetch its first replica.
const LONGEST_SYNC: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub(super) struct ReplicaState {
    replica: Option<Replica>,
    /// Stays when the master is lost, so that its last state can still be fetched.
    source: Option<ReplicaSource>,
    /// The last master that this SM has followed, and since when.
    followed: Option<(Guid, Moment)>,
    last_progress: Moment,
    /// When this SM last could not have seen a master: its process did not run, or its link was down.
    pub(super) last_absence: Moment,
    fault: Option<ReplicaFault>,
    /// Whether the log last said that this SM is in step. `None` if it has said nothing about this master.
    logged: Option<bool>,
}

impl Control {
    /// The SM_Key and the SA_Key, which authenticate the stream.
    pub fn stream_keys(&self) -> [Key; 2] {
        self.stream_keys
    }

    pub fn replica_source(&self) -> Option<ReplicaSource> {
        self.replica.source
    }

    /// Whether a takeover waits for the last state of the former master.
    pub fn awaits_final_state(&self) -> bool {
        let ReplicaState { replica, source, fault, .. } = &self.replica;
        source.is_some()
            && self.election().master().is_none()
            && fault.is_none()
            && replica.as_ref().is_some_and(|replica| !replica.is_final)
    }

    /// The replica, if it has all that the last master is known to have done.
    pub fn current_replica(&self, now: Moment) -> Option<&Replica> {
        let (master, answered) = self.sm_info_agent.last_master?;
        self.replica.replica.as_ref().filter(|replica| {
            replica.master() == master
                && answered.max(self.replica.last_absence) - replica.as_of <= GAP
                && now - replica.as_of <= LONGEST_USE
        })
    }

    pub fn note_replica(&mut self, replica: Replica, now: Moment) {
        if self.replica.source.is_none_or(|source| source.master != replica.master()) {
            return;
        }
        let summary = |it: &Replica| (std::sync::Arc::as_ptr(&it.state), it.is_settled, it.is_final);
        self.triggers.has_new_replica |= self.replica.replica.as_ref().map(summary) != Some(summary(&replica));
        self.replica.replica = Some(replica);
        self.note_replica_progress(now);
        if self.replica.logged != Some(true) && self.current_replica(now).is_some() {
            self.replica.logged = Some(true);
            info!("In step with the master: this SM holds a replica of its state");
        }
        self.wake_sweep(now);
    }

    pub fn note_replica_progress(&mut self, now: Moment) {
        self.replica.last_progress = now;
        self.replica.fault = None;
    }

    pub fn note_replica_fault(&mut self, fault: ReplicaFault, now: Moment) {
        let has_exited = fault == ReplicaFault::NoSm && self.replica.fault.is_none();
        self.triggers.has_new_replica |= self.awaits_final_state();
        if let Some(replica) = self.replica.replica.as_mut().filter(|_| matches!(fault, ReplicaFault::Invalid(_))) {
            replica.is_settled = false;
        }
        self.replica.fault = Some(fault);
        // The stream is polled more often than SMInfo. Only SMInfo decides, since anyone can send this status.
        if has_exited {
            self.handle_election_event(Event::Resumed, now);
        }
        self.wake_sweep(now);
    }

    /// The last replica, however old.
    pub(crate) fn replica(&self) -> Option<&Replica> {
        self.replica.replica.as_ref()
    }

    /// Gives the address of the master that this SM follows. The replica is dropped if that master sends none.
    pub(crate) fn set_master_address(&mut self, address: Address) {
        let Some(master) = self.election().master() else { return };
        let flags = self.sm_info_agent.flags_of(master);
        self.replica.source = flags.contains(Flags::HAS_STATE).then_some(ReplicaSource { master, address });
        if !flags.contains(Flags::REPLICATES) {
            self.replica.replica = None;
        }
    }

    /// Ends the stream, at the start of a term.
    pub(crate) fn drop_replica(&mut self) {
        self.replica = ReplicaState::default();
    }

    /// Whether the stream works or is about to, so that the standby need not read the fabric itself.
    pub(crate) fn is_stream_alive(&self) -> bool {
        let ReplicaState { followed, last_progress, fault, .. } = &self.replica;
        followed.zip(self.sm_info_agent.last_master).is_some_and(|((master, since), (_, answered))| {
            (self.election().master().is_none() || self.sm_info_agent.flags_of(master).contains(Flags::REPLICATES))
                && !fault.as_ref().is_some_and(ReplicaFault::is_lasting)
                && answered - since.max(*last_progress) < STREAM_TIMEOUT
        })
    }

    /// What this SM says of its replication in a response to another weftsm's poll.
    pub(super) fn replication_flags(&self, now: Moment) -> Flags {
        let is_syncing = self.replica.followed.is_some_and(|(master, since)| {
            self.election().master() == Some(master)
                && self.sm_info_agent.flags_of(master).contains(Flags::HAS_STATE)
                && now - since < LONGEST_SYNC
                && self.is_stream_alive()
                && self.current_replica(now).is_none()
        });
        let mut flags = Flags::REPLICATES;
        flags.set(Flags::HAS_STATE, self.standbys.has_state_of(self.epoch()));
        flags.set(Flags::SYNCING, is_syncing);
        flags
    }

    /// Called after every event of the election.
    pub(super) fn note_master(&mut self, now: Moment) {
        let Some(master) = self.election().master() else { return };
        if self.replica.followed.is_none_or(|(followed, _)| followed != master) {
            let ReplicaState { replica, last_absence, .. } = std::mem::take(&mut self.replica);
            self.replica = ReplicaState { replica, last_absence, followed: Some((master, now)), ..Default::default() };
        }
    }

    pub(super) fn watch_stream(&mut self) {
        if let Some(cause) = self.why_no_replica()
            && self.replica.logged != Some(false)
            && self.replica.fault.is_some()
            && !self.is_stream_alive()
        {
            self.replica.logged = Some(false);
            info!("A takeover would have to read the whole fabric: {cause}");
        }
    }

    /// `None` unless this SM is a standby with a replica of its master's state.
    pub(super) fn replica_status(&self, now: Moment) -> Option<ReplicaStatus> {
        let replica = self.replica().filter(|replica| self.election().master() == Some(replica.master()))?;
        Some(ReplicaStatus::new(now - replica.as_of, replica.is_settled))
    }

    /// What keeps a standby from getting its master's state, if anything does.
    pub(super) fn why_no_replica(&self) -> Option<String> {
        let master = self.election().master().filter(|_| self.election().state() == SmState::Standby)?;
        match self.sm_info_agent.flags_of(master) {
            flags if flags.contains(Flags::HAS_STATE) => self.replica.fault.as_ref().map(ReplicaFault::to_string),
            flags if flags.contains(Flags::REPLICATES) => Some(ReplicaFault::NoState.to_string()),
            _ => Some("the master is another SM or an earlier release, and shares no state".to_owned()),
        }
    }
}
