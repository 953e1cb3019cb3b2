//! Tells each command that has changed a tenant when the fabric has the change.

use std::collections::BTreeSet;

use weft_mad::Guid;

use super::plan::{Plan, ports_of_members};
use super::state::SweepState;
use crate::sweep_query::TenantWaiter;

#[derive(Debug, Default)]
pub(crate) struct TenantChanges {
    pub waiters: Vec<TenantWaiter>,
}

impl TenantChanges {
    /// Called after a pass that has written and published. Nothing waits for a port that no SMP reaches.
    pub(crate) fn conclude(&mut self, state: &SweepState, plan: &Plan) {
        // Whether a table is due that SMPs can write, or one that they cannot.
        let is_due = |members: &BTreeSet<Guid>, is_writable: bool| {
            ports_of_members(state, members).into_iter().any(|port| {
                let are_vports_writable = state.is_managed(port) && state.virtualizations.is_writable(port);
                plan.pkeys.is_due(port) && state.is_managed(port) == is_writable
                    || plan.pkeys.vport_tables.is_due(port) && are_vports_writable == is_writable
            })
        };
        for TenantWaiter { members, done } in self.waiters.extract_if(.., |waiter| !is_due(&waiter.members, true)) {
            done.0(members.into_iter().filter(|&guid| is_due(&[guid].into(), false)).collect());
        }
    }
}
