//! What the sweep does with a replica: it follows the master's policy and files, and starts a survey and a term from it.

mod state_files;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub(super) use state_files::StateFileMirror;
use tracing::info;
use weft_mad::{Guid, Moment, PortState};
use weft_subnet::{Predecessor, SaLink};

use super::context::Sweep;
use super::policy::former_master;
use super::smp_client::SmpOp;
use super::state::SweepState;
use crate::keys::shown_key;
use crate::replica::{GAP, MasterState, Replica};
use crate::sweep_triggers::ReadDepth;
use crate::{Configuration, Control, Runtime};

/// How long a takeover waits for the last state of a master that has handed over.
const FINAL_STATE_WAIT: Duration = Duration::from_millis(100);

/// The parts of a replica whose change makes a standby survey again: the policy, and which SMs there are.
pub(super) struct Surveyed(Arc<Configuration>, BTreeSet<Guid>);

impl Surveyed {
    fn of(state: &MasterState) -> Self {
        Self(state.configuration.clone(), state.snapshot.sm_infos.iter().map(|info| info.guid()).collect())
    }
}

impl PartialEq for Surveyed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) && self.1 == other.1
    }
}

/// What a term inherits from the replica.
#[derive(Default)]
pub(super) struct Inheritance {
    /// The former master's last state, for its drains and flap history. `None` unless the replica is current.
    pub former: Option<Arc<MasterState>>,
    /// The state that the model has started from, if its tables are trusted.
    pub trusted: Option<Arc<MasterState>>,
}

impl<H: Runtime> Sweep<'_, H> {
    /// Gives a standby's policy and state files what the replica has.
    pub(super) async fn follow_replica(&mut self, is_current: bool) -> Option<Arc<MasterState>> {
        let replica = self.client.runtime().control(|control, _| control.replica().map(|it| it.state.clone()));
        self.policy_tracker.note_replica(&self.client, replica.as_deref(), is_current);
        match &replica {
            Some(replica) => {
                self.client.follow_links(&replica.snapshot.topology);
                self.state_files.follow(&self.client, replica).await;
            }
            None => self.state_files = StateFileMirror::default(),
        }
        replica
    }

    /// Whether the standby's model lacks a change that it needs, and that the replica has.
    pub(super) fn is_model_behind_replica(&self) -> bool {
        self.settled_replica().is_some_and(|replica| self.surveyed != Some(Surveyed::of(&replica.state)))
    }

    /// The state for a survey that trusts the replica. `earlier` serves to read the SM's own port.
    pub(super) async fn state_from_replica(&mut self, earlier: &mut SweepState) -> Option<SweepState> {
        let runtime = self.client.runtime();
        let deadline = self.client.now() + FINAL_STATE_WAIT;
        while runtime.control(|control, now| control.awaits_final_state() && now < deadline) {
            self.next_triggers(Some(deadline)).await;
        }
        let replica = self.settled_replica()?.state;
        self.surveyed = Some(Surveyed::of(&replica));

        let own = earlier.cable_end(earlier.own_port());
        let own_node = earlier.topology().node(earlier.own_port().node).guid();
        let info = self.client.try_get(earlier, |state| SmpOp::get_port_info(state, state.own_port())).await?;
        let topology = &replica.snapshot.topology;
        let own_port = topology.end_ports_of(topology.find(own_node)?).find(|port| port.number == own.number)?;
        let known = topology.port(own_port);
        // Another master would have configured our port, and a port that has restarted has missed what happened.
        let is_as_known = (own.guid, info.lid(), info.master_sm_lid())
            == (known.guid, known.info.lid(), topology.port(replica.snapshot.sm_port).info.lid())
            && (info.state() == PortState::Active || earlier.is_switch(earlier.own_port()))
            && !replica.snapshot.unmanaged.contains(&own_port);
        let m_key = shown_key(&info).filter(|_| is_as_known)?;
        let scheme =
            Some(self.client.keyring().scheme_of(own.guid, m_key)).filter(|&it| self.client.keyring().may_send(it))?;

        let configuration = self.client.configuration.clone();
        let mut state = SweepState::of_replica(replica, (own_port, scheme), configuration, self.client.now())?;
        self.client.presume_m_keys(&state);
        for guid in runtime.control(|control, now| control.unknown_pollers(now)) {
            state.mark_stale(state.find_port(guid)?, ReadDepth::Ports);
        }
        Some(state)
    }

    /// Decides how much of the replica the term that is beginning trusts, and ends the stream.
    pub(super) async fn inherit_replica(&mut self, state: &mut SweepState) -> Inheritance {
        let runtime = self.client.runtime();
        let current = runtime.control(|control, now| control.current_replica(now).cloned());
        let current = current.filter(|replica| !is_superseded(replica, state, self.client.now()));
        let former = self.follow_replica(current.is_some()).await;
        runtime.control(|control, _| Control::drop_replica(control));
        self.state_files = StateFileMirror::default();

        let trusted = state.take_replica().filter(|_| current.as_ref().is_some_and(|replica| replica.is_settled));
        match (&trusted, &current) {
            (Some(_), _) => info!("Taking over from the replica, which is checked against the fabric afterwards"),
            (None, Some(_)) => info!("Keeping the former master's registry and policy, and reading the fabric afresh"),
            (None, None) if former.is_some() => info!("The replica may be out of date; reading the fabric afresh"),
            (None, None) => {}
        }
        if trusted.is_none() {
            state.distrust_replica();
            // Another master may have written since any table was read.
            state.model.forget_all_tables();
        }
        runtime.restore_registrations().await;
        let predecessor = match current {
            Some(_) => Predecessor::Replicated,
            None => former_master(state).map_or(Predecessor::Unknown, Predecessor::At),
        };
        runtime.sa_link().prepare_term(predecessor, self.client.now());
        Inheritance { former: current.map(|replica| replica.state), trusted }
    }

    fn settled_replica(&self) -> Option<Replica> {
        self.client.runtime().control(|control, now| control.current_replica(now).filter(|it| it.is_settled).cloned())
    }
}

/// Whether another of the replica's SMs has become master since. A master configures its own port first.
fn is_superseded(replica: &Replica, state: &SweepState, now: Moment) -> bool {
    // No term fits into so short a time. The port of a former master keeps its claim for as long as it refuses Sets.
    if now - replica.as_of <= GAP {
        return false;
    }
    let others = replica.state.snapshot.sm_infos.iter().map(|info| info.guid()).filter(|&it| it != replica.master());
    others.filter_map(|guid| state.find_port(guid)).any(|port| state.is_own_master(port))
}
