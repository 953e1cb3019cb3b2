//! The sweep: observe the fabric, work out the state that it should have, and write the difference.
//!
//! A cold start, a pulled cable and a reload all take this one path. They differ only in how much of [`Known`] is in
//! doubt when it starts.

mod apply;
mod discovery;
mod errands;
mod known;
mod light;
mod master;
mod observe;
mod peers;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use tracing::info;
use weft_mad::{Moment, SmState};

use crate::agenda::Agenda;
use crate::lids::{LidManager, Precedence};
use crate::{Administration, Configuration, Host};
use apply::Plan;
use discovery::Obstacle;
use known::Known;
use master::Interruption;
use peers::{Peer, Standing};
use wire::Wire;

const STANDBY_POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    Forever,
    /// `-o`: until the subnet is up, or is found to have another master.
    Once,
}

/// Manages the subnet behind the host's port.
pub async fn manage(host: &impl Host, configuration: Arc<Configuration>, duty: Duty) {
    let reassigns_lids = configuration.settings.reassign_lids;
    let mut sweep = Sweep { wire: Wire::new(host), configuration, duty, obstacle: None, reassigns_lids };
    let mut plan = None;
    loop {
        let (mut known, standing) = sweep.discover().await;
        if sweep.wire.own_sm_info().state() != SmState::Master {
            plan = None;
        }
        if let Standing::Follow(peer) = standing {
            info!("Standing by for {}", peer.describe(&known));
            sweep.wire.enter(SmState::Standby);
            if duty == Duty::Once {
                return;
            }
            sweep.wire.host().administration().stand_by(Some(known.info(peer.port).lid()));
            sweep.stand_by(&mut known, &peer).await;
            sweep.wire.host().administration().stand_by(None);
            continue;
        }
        let plan = match &mut plan {
            Some(plan) => plan,
            None => plan.insert(sweep.take_office().await),
        };
        match sweep.lead(&mut known, plan).await {
            Interruption::Done => return,
            Interruption::OwnLinkLost => sweep.wire.enter(SmState::Discovering),
            Interruption::Rival => {}
        }
    }
}

struct Sweep<'h, H> {
    wire: Wire<'h, H>,
    configuration: Arc<Configuration>,
    duty: Duty,
    /// What we are waiting out, and since when. It is logged when it changes.
    obstacle: Option<(Obstacle, Moment)>,
    /// `-r` holds for the first term only: a later one would cut running connections.
    reassigns_lids: bool,
}

impl<H: Host> Sweep<'_, H> {
    /// Waits for something to happen, or for `until`.
    async fn next_agenda(&mut self, until: Option<Moment>) -> Agenda {
        let agenda = self.wire.agenda(until).await;
        if let Some(configuration) = &agenda.reloaded {
            self.configuration = configuration.clone();
        }
        agenda
    }

    /// Traps do not cut the pause short. Whoever pauses looks at the whole fabric before it next writes.
    async fn pause(&mut self, duration: Duration) {
        let until = self.wire.now() + duration;
        while !self.next_agenda(Some(until)).await.local_port_changed && self.wire.now() < until {}
    }

    async fn take_office(&mut self) -> Plan {
        let own = self.wire.own_sm_info();
        info!(
            "This manager (GUID {}, priority {}) becomes master: the subnet has no master and no better manager",
            own.guid(),
            own.priority()
        );
        let precedence =
            match (std::mem::take(&mut self.reassigns_lids), self.configuration.settings.honor_guid2lid_file) {
                (true, _) => Precedence::Neither,
                (false, true) => Precedence::File,
                (false, false) => Precedence::Fabric,
            };
        let plan = Plan::new(LidManager::new(self.wire.host().stored_lids().await, precedence));
        self.wire.enter(SmState::Master);
        plan
    }

    /// Returns, as a discovering manager, when `leader` no longer is one to follow.
    async fn stand_by(&mut self, known: &mut Known, leader: &Peer) {
        loop {
            self.pause(STANDBY_POLL_INTERVAL).await;
            known.begin_pass(self.wire.now());
            known.unasked.insert(leader.port);
            if !matches!(peers::consult(&self.wire, known).await, Standing::Follow(_)) {
                info!("Looking at the subnet again: no longer led by {}", leader.describe(known));
                return self.wire.enter(SmState::Discovering);
            }
        }
    }
}
