//! Looks at the whole fabric, writing nothing, until it is clear who should be master.

use std::time::Duration;

use tracing::{debug, info, warn};
use weft_mad::{Guid, NodeInfo, SmState};

use super::Sweep;
use super::known::Known;
use super::observe::{is_plausible, observe};
use super::peers::{self, Standing};
use super::wire::Backoff;
use crate::Host;

const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// OpenSM cannot answer while it routes, so a silent master gets the time that OpenSM's own standby gives it.
const SILENT_MASTER_PATIENCE: Duration = Duration::from_secs(40);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    LocalPortSilent,
    LocalPortDown,
    NeighborUnusable,
    LesserMaster(Guid),
    SilentMaster(Guid),
}

impl<H: Host> Sweep<'_, H> {
    /// Returns when there is a manager to follow, or nothing more to wait for.
    pub(super) async fn discover(&mut self) -> (Known, Standing) {
        loop {
            if let Some(mut known) = self.survey().await {
                let standing = peers::consult(&self.wire, &mut known).await;
                let hidden = peers::hidden_master(&known).filter(|_| matches!(standing, Standing::Lead));
                let standing = hidden.map_or(standing, Standing::Doubt);
                if !self.must_wait(&known, standing) {
                    // A master that we have waited for in vain is not waited for again before the first write.
                    self.obstacle.take_if(|_| !matches!(standing, Standing::Doubt(_)));
                    return (known, standing);
                }
            }
            self.pause(RETRY_INTERVAL).await;
        }
    }

    /// Everything that can be reached, or `None` while the local port leads nowhere.
    async fn survey(&mut self) -> Option<Known> {
        let Some(mut known) = self.wire.local_node().await.filter(is_local_node).and_then(Known::new) else {
            return self.wait_for_local_port(Obstacle::LocalPortSilent, None);
        };
        debug!("INITIATING HEAVY SWEEP: discovery");
        let mut backoff = Backoff::default();
        loop {
            known.begin_pass(self.wire.now());
            observe(&self.wire, &mut known).await;
            known.end_pass();
            if !known.is_readable(known.root) {
                return self.wait_for_local_port(Obstacle::LocalPortSilent, None);
            }
            if !known.root_link_is_up() {
                return self.wait_for_local_port(Obstacle::LocalPortDown, None);
            }
            if self.obstacle.take_if(|(obstacle, _)| *obstacle == Obstacle::LocalPortDown).is_some() {
                info!(target: "system", "SM port is up");
            }
            // A part that was missed could hold a master, unless it has failed often enough to be left out.
            if known.is_settled() || backoff.is_at_limit() {
                break;
            }
            self.pause(backoff.next_delay()).await;
        }
        if known.is_isolated() {
            return self.wait_for_local_port(Obstacle::NeighborUnusable, Some(&mut known));
        }
        self.keep_is_sm(&known);
        Some(known)
    }

    fn wait_for_local_port(&mut self, obstacle: Obstacle, known: Option<&mut Known>) -> Option<Known> {
        if self.meet(obstacle) {
            match (obstacle, known) {
                (_, Some(known)) => known.report_left_out(),
                (Obstacle::LocalPortDown, _) => warn!(target: "system", "SM port is down"),
                _ => warn!(target: "system", "The local port does not answer SMPs; waiting for it"),
            }
        }
        self.wire.enter(SmState::Discovering);
        None
    }

    fn must_wait(&mut self, known: &Known, standing: Standing) -> bool {
        match standing {
            Standing::Lead | Standing::Follow(_) => false,
            Standing::Outwait(peer) => {
                if self.meet(Obstacle::LesserMaster(peer.info.guid())) {
                    warn!("Writing nothing until a second master steps down: {}", peer.describe(known));
                }
                true
            }
            Standing::Doubt(port) => {
                let name = known.topology.name(port);
                if self.meet(Obstacle::SilentMaster(known.topology.node(port.node).guid())) {
                    let seconds = SILENT_MASTER_PATIENCE.as_secs();
                    warn!(
                        "A master seems to be at {name}, but does not answer SMInfo; writing nothing for up to {seconds} s"
                    );
                }
                self.obstacle.is_some_and(|(_, since)| self.wire.now() - since < SILENT_MASTER_PATIENCE)
            }
        }
    }

    /// Returns whether the obstacle is a new one.
    fn meet(&mut self, obstacle: Obstacle) -> bool {
        let is_new = self.obstacle.is_none_or(|(known, _)| known != obstacle);
        if is_new {
            self.obstacle = Some((obstacle, self.wire.now()));
        }
        is_new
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
