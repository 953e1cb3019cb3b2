//! The survey: a look at the whole fabric, writing nothing, on which the election can decide who is master.

use std::time::Duration;

use tracing::{info, warn};
use weft_election::Event;
use weft_mad::{Key, NodeInfo, PortInfo};

use super::Sweep;
use super::backoff::Backoff;
use super::model::Known;
use super::discover::{is_plausible, observe};
use super::remote_sms::{self, Scope};
use crate::Host;
use crate::control::{Depth, PortFault};
use crate::keys::Lock;

/// How long a manager whose port hides its M_Key waits before it looks for the master.
const HEAD_START: Duration = Duration::from_secs(10);

impl<H: Host> Sweep<'_, H> {
    /// Everything that can be reached, or `None` while the local port leads nowhere.
    ///
    /// Nothing of `earlier` is believed. It only spares the nodes that were left out a full round of timeouts.
    pub(super) async fn survey(&mut self, earlier: Option<Known>) -> Option<Known> {
        if earlier.as_ref().is_some_and(|known| self.should_let_others_lead(known)) {
            self.pause(HEAD_START).await;
        }
        self.wire.report(Event::SurveyBegun);
        if self.port_fault == Some(PortFault::Silent) {
            // The key that the port wants may have been copied here since.
            self.wire.load_keys().await;
        }
        let known = match earlier {
            Some(known) => Some(known),
            None => self.local_node_alone().await,
        };
        let Some(mut known) = known else { return self.note_port_fault(PortFault::Silent, None) };
        self.begin_pass(Depth::Heavy, "discovery");
        known.doubt_everything();
        known.troubles.retry_all();
        let mut backoff = Backoff::default();
        loop {
            known.begin_pass(self.wire.now());
            observe(&self.wire, &mut known).await;
            known.end_pass();
            if !known.is_readable(known.root) {
                return self.note_port_fault(PortFault::Silent, None);
            }
            if !known.root_link_is_up() {
                return self.note_port_fault(PortFault::Down, None);
            }
            if self.port_fault.take_if(|fault| *fault == PortFault::Down).is_some() {
                info!(target: "system", "SM port is up");
            }
            // A part that was missed could hold a master, unless it has failed often enough to be left out.
            if known.is_settled() || backoff.is_at_limit() {
                break;
            }
            self.pause(backoff.next_delay()).await;
        }
        if known.is_isolated() {
            return self.note_port_fault(PortFault::NeighborUnusable, Some(&mut known));
        }
        self.port_fault = None;
        self.keep_is_sm(&known);
        self.await_groups(&mut known).await;
        remote_sms::consult(&self.wire, &mut known, Scope::Survey).await;
        Some(known)
    }

    /// It cannot be sure that it is locked out until it has tried to write, and so it does try in the end.
    fn should_let_others_lead(&self, known: &Known) -> bool {
        Lock::of(known.info(known.root), &self.wire.configuration.settings).is_hidden() && known.managers.len() > 1
    }

    /// A manager that is not active surveys nothing, but must still demand its port's M_Key.
    pub(super) async fn read_own_port(&self) {
        let Some(mut known) = self.local_node_alone().await else { return };
        let root = [known.root];
        let absorb = |known: &mut Known, _, answer: Result<PortInfo, _>| {
            if let Ok(own) = answer.map(|info| remote_sms::own_port(&self.wire, known, &info)) {
                self.wire.host().control(|control, now| control.set_own_port(own, now));
            }
        };
        self.wire.exchange(&mut known, root, Known::get_port_info, absorb).await;
    }

    async fn local_node_alone(&self) -> Option<Known> {
        self.wire.local_node().await.filter(is_local_node).and_then(Known::new)
    }

    fn note_port_fault(&mut self, fault: PortFault, known: Option<&mut Known>) -> Option<Known> {
        if self.port_fault.replace(fault) != Some(fault) {
            match (fault, known) {
                (_, Some(known)) => known.report_left_out(),
                (PortFault::Down, _) => warn!(target: "system", "SM port is down"),
                _ if self.wire.keyring().first_choice(None) == Key::NONE => {
                    warn!(target: "system", "The local port does not answer SMPs; waiting for it");
                }
                _ => {
                    warn!(target: "system", "The local port does not answer SMPs, with any M_Key that we hold; waiting for it")
                }
            }
        }
        self.wire.report(Event::LinkLost);
        None
    }

    /// Other managers find us by IsSM, and a port that was reset may have lost it.
    pub(super) fn keep_is_sm(&self, known: &Known) {
        if !known.has_manager(known.root) {
            self.wire.host().restore_is_sm();
        }
    }
}

fn is_local_node(info: &NodeInfo) -> bool {
    // A switch is asked through port 0, which no cable can lead to.
    let mut as_if_cabled = *info;
    as_if_cabled.set_local_port(info.local_port().max(weft_mad::PortNum(1)));
    is_plausible(&as_if_cabled)
}
