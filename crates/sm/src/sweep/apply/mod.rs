//! Writes the difference between the fabric and the plan, one phase after another.
//!
//! A phase skips what has failed earlier in the pass, and leaves it in the lists of work for the next one.

mod activate;
mod address;
mod announce;
mod claim;
mod forward;
mod pkeys;
mod ports;
mod route;

use std::collections::BTreeMap;

use weft_mad::Guid;

use super::known::Known;
use super::wire::Wire;
use crate::lids::LidManager;
use crate::{Configuration, Host};
use announce::Roll;
use ports::Retraining;
use route::Router;

/// What a master has decided. It lasts as long as the term.
#[derive(Debug)]
pub struct Plan {
    lids: LidManager,
    router: Router,
    roll: Roll,
    /// The adapter ports whose links we have restarted for new parameters.
    retrained: BTreeMap<Guid, Retraining>,
}

impl Plan {
    pub fn new(lids: LidManager) -> Self {
        Self { lids, router: Router::default(), roll: Roll::default(), retrained: BTreeMap::new() }
    }

    pub fn announce(&mut self, host: &impl Host, known: &mut Known) {
        self.roll.announce(host, known);
    }
}

pub async fn apply(wire: &Wire<'_, impl Host>, known: &mut Known, plan: &mut Plan, configuration: &Configuration) {
    let settings = &configuration.settings;
    known.needs_writes = false;
    claim::claim_switches(wire, known).await;
    let limit = address::assign_lids(wire.host(), known, &mut plan.lids, settings);
    if known.is_isolated() {
        return;
    }
    pkeys::add_default_pkeys(wire, known).await;
    ports::configure_ports(wire, known, plan, settings).await;
    if known.give_up_cables() && known.is_isolated() {
        return;
    }
    forward::program_switches(wire, known, plan, configuration, limit).await;
    activate::activate_links(wire, known, plan, activate::Links::All).await;
    known.give_up_cables();
    known.needs_writes |= !known.is_settled();
}
