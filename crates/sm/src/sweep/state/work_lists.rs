//! What the sweep still has to do, port by port.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::time::Duration;

use weft_fabric::PortRef;
use weft_mad::{AttributeId, Moment};

use crate::sweep::model::{BlockIndex, BlockRef};
use crate::sweep_triggers::ReadDepth;

/// An SMP that was delayed has arrived by this time, and a fault that made a node refuse may have ended.
const FIRST_RECHECK: Duration = Duration::from_secs(1);
const LONGEST_RECHECK: Duration = Duration::from_secs(300);

/// Work that is not a table. What a table needs follows from the model and the plan, and is in no list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// Probe the far end of this egress port with NodeInfo.
    Probe,
    /// The end port was discovered, and is not read completely yet. Nothing is planned for it.
    FinishReading,
    /// The end port may have an SM whose state we do not know.
    PollSm,
    /// The switch may still belong to another master, and so must not be written to.
    Claim,
    /// The end port may hold the policy of another master.
    CheckPolicy,
    /// Compare the PortInfo with the wanted one. Other ports are not compared again, because not every node reads
    /// back what it was given.
    ComparePortInfo,
    /// The same for a switch's SwitchInfo.
    CompareSwitchInfo,
    /// Send the end port ClientReregister.
    Reregister,
    /// The same for all of the port's virtual ports.
    ReregisterVPorts,
    /// The port's virtual ports have changed, so its P_Keys and those of its switch port are planned again.
    PlanVPorts,
    /// Compare the LIDs and states of the port's virtual ports with the wanted ones.
    CompareVPorts,
    /// The operator wants this disabled port enabled.
    Enable,
    /// The port has sent too many traps about its link.
    Disable,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct WorkLists {
    /// End ports to read again, and how thoroughly.
    pub stale: BTreeMap<PortRef, ReadDepth>,
    /// The known blocks that the audit is still to read back.
    pub audit: BTreeSet<(AttributeId, BlockRef)>,
    rechecks: BTreeMap<(PortRef, AttributeId), Recheck>,
    by_task: [BTreeSet<PortRef>; Task::Disable as usize + 1],
}

/// A table to come back to soon: it was refused, or was written while SMPs were being lost or delayed.
#[derive(Clone, Copy, Debug)]
struct Recheck {
    /// `None` once the recheck is under way. The entry stays for its wait, which the next refusal doubles.
    due: Option<Moment>,
    wait: Duration,
    first: BlockIndex,
    last: BlockIndex,
}

impl Index<Task> for WorkLists {
    type Output = BTreeSet<PortRef>;

    fn index(&self, task: Task) -> &Self::Output {
        &self.by_task[task as usize]
    }
}

impl IndexMut<Task> for WorkLists {
    fn index_mut(&mut self, task: Task) -> &mut Self::Output {
        &mut self.by_task[task as usize]
    }
}

impl WorkLists {
    pub(crate) fn take(&mut self, task: Task) -> BTreeSet<PortRef> {
        std::mem::take(&mut self[task])
    }

    /// Schedules a recheck of the block. The wait doubles for as long as the table stays refused.
    pub(crate) fn recheck(&mut self, attribute: AttributeId, at: BlockRef, now: Moment) {
        let fresh = Recheck { due: None, wait: Duration::ZERO, first: at.index, last: at.index };
        let recheck = self.rechecks.entry((at.port, attribute)).or_insert(fresh);
        if recheck.due.is_none() {
            recheck.wait = (2 * recheck.wait).clamp(FIRST_RECHECK, LONGEST_RECHECK);
        }
        recheck.due = Some(now + recheck.wait);
        recheck.first = recheck.first.min(at.index);
        recheck.last = recheck.last.max(at.index);
    }

    /// Whether a block is still to be read back for the first time since it was queued.
    pub(super) fn has_audit(&self) -> bool {
        let is_first = |recheck: &Recheck| recheck.due.is_some() && recheck.wait == FIRST_RECHECK;
        !self.audit.is_empty() || self.rechecks.values().any(is_first)
    }

    pub(crate) fn next_recheck(&self) -> Option<Moment> {
        self.rechecks.values().filter_map(|recheck| recheck.due).min()
    }

    /// Moves the due blocks to the audit, and returns the due tables that are still refused.
    pub(crate) fn take_rechecks(
        &mut self,
        now: Moment,
        is_refused: impl Fn(PortRef, AttributeId) -> bool,
    ) -> Vec<(PortRef, AttributeId)> {
        let mut refused = Vec::new();
        self.rechecks.retain(|&(port, attribute), recheck| {
            let is_due = recheck.due.take_if(|due| *due <= now).is_some();
            let is_refused = is_refused(port, attribute);
            if is_due && is_refused {
                refused.push((port, attribute));
            } else if is_due {
                let indexes = (recheck.first.0..=recheck.last.0).map(BlockIndex);
                self.audit.extend(indexes.map(|index| (attribute, BlockRef { index, port })));
            }
            recheck.due.is_some() || is_refused
        });
        refused
    }

    /// Removes a port that has gone from every list. The audit skips such a port, since no block of it is known.
    pub(super) fn remove_port(&mut self, port: PortRef) {
        self.stale.remove(&port);
        for ports in &mut self.by_task {
            ports.remove(&port);
        }
    }

    pub(super) fn ports(&self) -> impl Iterator<Item = PortRef> {
        self.stale.keys().chain(self.by_task.iter().flatten()).copied()
    }
}
