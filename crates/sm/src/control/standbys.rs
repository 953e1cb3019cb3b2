//! The master's side of replication: the state that standbys may fetch, and how far each has fetched it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weft_election::Implementation;
use weft_fabric::PortKey;
use weft_mad::{AttributeId, Guid, Lid, Moment, SmState};

use super::{Control, Epoch, OtherSm};
use crate::Configuration;
use crate::replica::{Denial, IN_STEP, MasterState, Replica, ReplicaStatus};

/// How long after its term an SM still gives out its last state.
const FINAL_STATE_TIME: Duration = Duration::from_secs(1);
/// How long an exiting master waits for its standbys to fetch that state.
const EXIT_WAIT: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub(super) struct Standbys {
    state: Option<(Epoch, Arc<MasterState>)>,
    /// See [`Replica::is_settled`].
    is_settled: bool,
    last_in_term: Moment,
    /// For each standby, the time of the last state that it has acknowledged.
    synced: BTreeMap<Guid, Moment>,
    /// The state lacks the policy of the last reload.
    pub(super) awaits_policy: bool,
    /// The SM has had a standby since its term began, or since the operator last accepted its loss.
    had_standby: bool,
    /// When the SM began to exit, with the standbys that were in step then.
    exit: Option<(Moment, Vec<Guid>)>,
}

impl Standbys {
    /// Hosts change MFTs and alias GUIDs all the time, and a successor relies on neither.
    pub(super) fn note_set(&mut self, attribute: AttributeId) {
        self.is_settled &= matches!(attribute, AttributeId::MulticastForwardingTable | AttributeId::GuidInfo);
    }

    pub(super) fn has_state_of(&self, term: Option<Epoch>) -> bool {
        self.state.as_ref().is_some_and(|(epoch, _)| Some(*epoch) == term)
    }

    pub(super) fn status(&self, standby: Guid, now: Moment) -> Option<ReplicaStatus> {
        self.synced.get(&standby).map(|&synced| ReplicaStatus::new(now - synced, self.is_settled))
    }
}

impl OtherSm {
    fn is_fit(&self) -> bool {
        self.status.is_allowed && self.status.shares_key && self.status.is_responsive
    }
}

impl Control {
    /// The present state, for the SM that has this port GUID and sends from this LID.
    pub fn state_for(&self, standby: Guid, from: Lid, now: Moment) -> Result<Replica, Denial> {
        let Standbys { state, is_settled, last_in_term, .. } = &self.standbys;
        let is_offered = self.standbys.has_state_of(self.epoch())
            || self.epoch().is_none() && now - *last_in_term <= FINAL_STATE_TIME;
        let (_, state) = state.as_ref().filter(|_| is_offered).ok_or(Denial::NoState)?;
        let topology = &state.snapshot.topology;
        let is_eligible = self.sm_info_agent.other(standby).is_some_and(|other| {
            let port = PortKey { guid: other.port.node_guid, number: other.port.number }.find(topology);
            other.is_fit()
                && other.status.implementation == Some(Implementation::Weftsm)
                && port.and_then(|port| topology.port(port).info.lids()).is_some_and(|lids| lids.contains(from))
        });
        let is_final = self.election().state() != SmState::Master;
        let replica = Replica { state: state.clone(), as_of: now, is_settled: *is_settled, is_final };
        if is_eligible { Ok(replica) } else { Err(Denial::NotEligible) }
    }

    /// The configuration that this master runs with, which may have a former master's policy.
    pub fn configuration_in_force(&self) -> Option<Arc<Configuration>> {
        let (_, state) = self.standbys.state.as_ref().filter(|_| self.standbys.has_state_of(self.epoch()))?;
        Some(state.configuration.clone())
    }

    /// Notes that the standby has the state of the time `as_of`.
    pub fn note_standby_synced(&mut self, standby: Guid, as_of: Moment) {
        self.standbys.synced.insert(standby, as_of);
        self.standbys.had_standby |= self.epoch().is_some();
    }

    pub fn standbys_in_step(&self, now: Moment) -> Vec<Guid> {
        let in_step = self.standbys.synced.iter().filter(|&(_, &synced)| now - synced <= IN_STEP);
        in_step.map(|(&guid, _)| guid).collect()
    }

    /// Whether the standby has every change that the state had at `moment`.
    pub fn has_standby_synced(&self, standby: Guid, moment: Moment) -> bool {
        self.standbys.synced.get(&standby).is_some_and(|&synced| synced > moment)
    }

    /// Whether the state that standbys fetch has the policy of the last reload.
    pub fn has_shared_policy(&self) -> bool {
        !self.standbys.awaits_policy
    }

    /// Takes the state of this SM's last term, which another master's replaces. `None` if a standby has fetched it.
    pub fn take_unshared_state(&mut self) -> Option<Arc<MasterState>> {
        let Standbys { state, synced, last_in_term, .. } = &mut self.standbys;
        let is_shared = std::mem::take(synced).into_values().any(|synced| synced > *last_in_term);
        state.take().filter(|_| !is_shared).map(|(_, state)| state)
    }

    pub(crate) fn share_state(&mut self, epoch: Option<Epoch>, state: MasterState) {
        if !self.standbys.has_state_of(epoch) {
            self.standbys.synced.clear();
            self.standbys.is_settled = false;
        }
        self.standbys.state = epoch.map(|epoch| (epoch, Arc::new(state)));
    }

    /// Shares a new policy before it is written, so that a successor would finish writing it.
    pub(crate) fn share_policy(&mut self, configuration: &Arc<Configuration>) {
        let is_in_term = self.standbys.has_state_of(self.epoch());
        if let Some((_, state)) = self.standbys.state.as_mut().filter(|_| is_in_term) {
            Arc::make_mut(state).configuration = configuration.clone();
            self.standbys.is_settled = false;
        }
        self.standbys.awaits_policy &= self.triggers.reloaded.is_some();
    }

    /// The fabric is as the shared state says.
    pub(crate) fn note_settled(&mut self) {
        self.standbys.is_settled = true;
    }

    pub(super) fn note_exit(&mut self, now: Moment) {
        let awaited = if self.epoch().is_some() { self.standbys_in_step(now) } else { Vec::new() };
        self.standbys.exit.get_or_insert((now, awaited));
    }

    pub(super) fn is_final_state_awaited(&self) -> bool {
        self.standbys.exit.as_ref().zip(self.last_call).is_some_and(|((exit, awaited), now)| {
            now - *exit < EXIT_WAIT && awaited.iter().any(|&standby| !self.has_standby_synced(standby, *exit))
        })
    }

    /// Called after every event of the election.
    pub(super) fn note_role(&mut self, now: Moment) {
        if self.election().state() == SmState::Master {
            self.standbys.last_in_term = now;
        }
        self.standbys.had_standby =
            self.epoch().is_some() && (self.standbys.had_standby || self.has_peer_in(SmState::Standby));
    }

    pub(super) fn watch_standbys(&mut self) {
        self.standbys.synced.retain(|&guid, _| self.sm_info_agent.election().knows(guid));
    }

    /// Returns whether the last standby was lost.
    pub fn forget_standby(&mut self) -> bool {
        let was_lost = self.has_lost_last_standby();
        self.standbys.had_standby &= !was_lost;
        was_lost
    }

    pub(super) fn has_lost_last_standby(&self) -> bool {
        // A standby that has fetched its replica may have been discovering at our last poll.
        let has_successor = self.has_peer_in(SmState::Standby) || self.has_peer_in(SmState::Discovering);
        self.election().state() == SmState::Master && self.standbys.had_standby && !has_successor
    }

    fn has_peer_in(&self, state: SmState) -> bool {
        self.sm_info_agent.others().iter().any(|other| other.is_fit() && other.state == Some(state))
    }
}
