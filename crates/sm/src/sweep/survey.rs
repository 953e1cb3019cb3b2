//! The survey: a read-only discovery of the whole fabric, from which the election decides who is master.

use std::sync::Arc;
use std::time::Duration;

use tracing::{info, warn};
use weft_election::Event;
use weft_fabric::{PortKey, PortRef};
use weft_mad::{NodeInfo, PortInfo, PortState};
use weft_subnet::{MasterGroups, SaLink};

use super::backoff::Backoff;
use super::context::Sweep;
use super::discover::discover;
use super::model::SubnetModel;
use super::model::is_plausible;
use super::policy::read_own_pkeys;
use super::remote_sms::{self, SmCheckScope};
use super::smp_client::{SmpOp, SweepIo};
use super::state::SweepState;
use crate::Runtime;
use crate::control::{PortFault, SweepDepth};
use crate::keys::OwnProtection;

/// How long an SM whose own port hides its M_Key waits before it looks for the master.
const HIDDEN_KEY_DELAY: Duration = Duration::from_secs(10);
/// How long an SM that has just started waits for the master's multicast groups, before it can be handed the subnet.
const GROUPS_TIMEOUT: Duration = Duration::from_millis(600);
const TIMEOUT_PER_GROUP: Duration = Duration::from_millis(10);
const MAX_GROUPS_TIMEOUT: Duration = Duration::from_secs(5);
const GROUPS_POLL_INTERVAL: Duration = Duration::from_millis(2);

impl<H: Runtime> Sweep<'_, H> {
    /// Discovers everything that can be reached. Returns `None` while the SM's own port leads nowhere.
    ///
    /// With a replica, only what has changed since is read. Otherwise everything in `earlier` is read again: that model
    /// only saves a full round of timeouts on its failed links.
    pub(super) async fn survey(&mut self, earlier: Option<SweepState>) -> Option<SweepState> {
        if earlier.as_ref().is_some_and(|state| self.should_wait_for_other_sm(state)) {
            self.pause(HIDDEN_KEY_DELAY).await;
        }
        self.client.report(Event::DiscoveryBegun);
        if self.port_fault == Some(PortFault::NotResponding) {
            // The M_Key that the port wants may have been copied to this machine since the last try.
            self.client.load_keys().await;
        }
        let state = match earlier {
            Some(state) => Some(state),
            None => self.local_node_alone().await,
        };
        let Some(mut state) = state else { return self.note_port_fault(PortFault::NotResponding, None) };
        self.begin_pass(SweepDepth::Heavy, "discovery");
        if let Some(replicated) = self.state_from_replica(&mut state).await {
            state = replicated;
        } else {
            state.distrust_replica();
            state.mark_all_stale();
            state.health.failures.retry_all();
        }
        let mut backoff = Backoff::default();
        loop {
            state.begin_pass(self.client.now());
            discover(&self.client, &mut state).await;
            state.end_pass();
            if !state.is_readable(state.own_port()) {
                return self.note_port_fault(PortFault::NotResponding, None);
            }
            if !state.own_link_is_up() {
                return self.note_port_fault(PortFault::Down, None);
            }
            if self.port_fault == Some(PortFault::Down) {
                self.port_fault = None;
                info!(target: "system", "SM port is up");
            }
            // A part that was missed could hold a master, so retry until its links count as failed.
            if state.is_settled() || backoff.is_at_limit() {
                break;
            }
            self.pause(backoff.next_delay()).await;
        }
        if state.is_isolated() {
            return self.note_port_fault(PortFault::NeighborUnusable, Some(&mut state));
        }
        self.port_fault = None;
        self.ensure_is_sm(&state);
        self.await_groups(&mut state).await;
        remote_sms::check_sms(&self.client, &mut state, SmCheckScope::Survey).await;
        Some(state)
    }

    /// Whether our port hides its M_Key and another SM exists. We only delay, because only a failed Set proves a
    /// lockout.
    fn should_wait_for_other_sm(&self, state: &SweepState) -> bool {
        let own = state.own_port();
        OwnProtection::of(state.info(own), state.cable_end(own).guid, &self.client.configuration.settings).is_hidden()
            && state.sm_ports().len() > 1
    }

    /// Reads only the SM's own port. An inactive SM makes no survey, but must still enforce that port's M_Key.
    pub(super) async fn read_own_port(&self) {
        let Some(mut state) = self.local_node_alone().await else { return };
        let ports = [state.own_port()];
        let on_reply = |state: &mut SweepState, _, answer: Result<PortInfo, _>| {
            if let Ok(own) = answer.map(|info| remote_sms::own_port_status(state, &info)) {
                self.client.runtime().control(|control, now| control.set_own_port(own, now));
            }
        };
        self.client.send(&mut state, ports, SmpOp::get_port_info, on_reply).await;
    }

    /// Fetches the master's multicast groups before the first survey ends. A master hands over as soon as a better SM
    /// stands by, and then no longer answers for its groups.
    async fn await_groups(&mut self, state: &mut SweepState) {
        let is_master = |&port: &PortRef| {
            port != state.own_port() && state.info(port).lid() == state.info(state.own_port()).master_sm_lid()
        };
        let master = state.sm_ports().iter().copied().find(is_master).filter(|&port| state.is_own_master(port));
        let is_first = !self.has_asked_for_groups;
        self.has_asked_for_groups = true;
        if !is_first || master.is_none() || state.info(state.own_port()).state() != PortState::Active {
            return;
        }
        read_own_pkeys(&self.client, state).await;
        // OpenSM has to be asked for each group by MGID, and only the ports' P_Keys show which groups there may be.
        let groups = self.query_groups(state, master).await;
        if groups.is_some_and(|groups| !groups.is_complete) {
            self.policy_tracker.follow_policy(&self.client, state, &[]).await;
            self.query_groups(state, master).await;
        }
    }

    /// Returns `None` if the master does not answer in time.
    async fn query_groups(&mut self, state: &SweepState, master: Option<PortRef>) -> Option<Arc<MasterGroups>> {
        self.policy_tracker.address_master(&self.client, Some(state), master);
        let timeout = GROUPS_TIMEOUT + TIMEOUT_PER_GROUP * self.policy_tracker.group_count() as u32;
        let deadline = self.client.now() + timeout.min(MAX_GROUPS_TIMEOUT);
        while self.client.now() < deadline {
            self.pause(GROUPS_POLL_INTERVAL).await;
            let groups = self.client.runtime().sa_link().master_groups();
            if groups.is_answered {
                return Some(groups);
            }
        }
        None
    }

    async fn local_node_alone(&self) -> Option<SweepState> {
        let model = self.client.local_node().await.filter(is_local_node).and_then(SubnetModel::new)?;
        let own_port = PortKey::of(model.topology(), model.own_port());
        self.client.runtime().control(|control, _| control.own_port_key = Some(own_port));
        Some(SweepState::new(model, self.client.configuration.clone()))
    }

    fn note_port_fault(&mut self, fault: PortFault, state: Option<&mut SweepState>) -> Option<SweepState> {
        if self.port_fault != Some(fault) {
            self.port_fault = Some(fault);
            match (fault, state) {
                (_, Some(state)) => state.report_failed_links(),
                (PortFault::Down, _) => warn!(target: "system", "SM port is down"),
                _ if !self.client.keyring().has_keys() => {
                    warn!(target: "system", "The local port does not answer SMPs; waiting for it");
                }
                _ => {
                    warn!(target: "system", "The local port does not answer SMPs, with any M_Key that we hold; waiting for it")
                }
            }
        }
        self.client.report(Event::LinkLost);
        None
    }

    /// Sets IsSM again if our port has lost it in a reset. Other SMs find us by that bit.
    pub(super) fn ensure_is_sm(&self, state: &SweepState) {
        if !state.has_sm(state.own_port()) {
            self.client.runtime().restore_is_sm();
        }
    }
}

fn is_local_node(info: &NodeInfo) -> bool {
    // A local switch answers through port 0, which would be invalid for a node behind a link.
    let mut as_if_cabled = *info;
    as_if_cabled.set_local_port(info.local_port().max(weft_mad::PortNum(1)));
    is_plausible(&as_if_cabled)
}
