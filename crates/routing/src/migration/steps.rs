//! The steps of a migration, stored as differences so that only one set of tables exists at a time.

use std::collections::VecDeque;

use weft_fabric::{Lfts, SwitchId};
use weft_mad::{BlockNum, Lid, PortNum};

use crate::change::ones;
use crate::multicast::SpanningTree;

const WORD_BITS: usize = u64::BITS as usize;

/// The writes of a step may take effect in any order, but all before those of the next step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MigrationStep {
    Tables(Lfts),
    /// Old branches must be removed before new ones are added.
    Tree(SpanningTree),
}

/// The steps that are left, in their order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MigrationSteps {
    /// The tables that the next differences apply to.
    tables: Lfts,
    left: VecDeque<StoredStep>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum StoredStep {
    Differences(Vec<ColumnWrites>),
    /// No differences may follow whole tables.
    Whole(MigrationStep),
}

/// New entries of some switches for one LID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ColumnWrites {
    lid: Lid,
    /// One bit for each switch.
    switches: Box<[u64]>,
    /// One port for each bit that is set.
    ports: Box<[PortNum]>,
}

impl ColumnWrites {
    /// `writes` must be sorted by switch. `None` if there are none.
    pub(super) fn of(
        lid: Lid,
        switch_count: usize,
        writes: impl IntoIterator<Item = (SwitchId, PortNum)>,
    ) -> Option<Self> {
        let mut switches = vec![0; switch_count.div_ceil(WORD_BITS)];
        let mut ports = Vec::new();
        for (switch, port) in writes {
            switches[switch.index() / WORD_BITS] |= 1 << (switch.index() % WORD_BITS);
            ports.push(port);
        }
        (!ports.is_empty()).then(|| Self { lid, switches: switches.into(), ports: ports[..].into() })
    }

    fn apply(&self, tables: &mut Lfts) {
        let row = tables.row_mut(BlockNum::of(self.lid));
        let words = self.switches.iter().enumerate();
        let switches = words.flat_map(|(at, &word)| ones(word).map(move |bit| at * WORD_BITS + bit));
        for (switch, &port) in switches.zip(&self.ports) {
            row[switch].set_port(self.lid, port);
        }
    }
}

impl MigrationSteps {
    pub(super) fn new(held: &Lfts, steps: Vec<StoredStep>) -> Self {
        Self { tables: held.clone(), left: steps.into() }
    }

    pub fn is_empty(&self) -> bool {
        self.left.is_empty()
    }
}

impl Iterator for MigrationSteps {
    type Item = MigrationStep;

    fn next(&mut self) -> Option<MigrationStep> {
        Some(match self.left.pop_front()? {
            StoredStep::Whole(step) => step,
            StoredStep::Differences(columns) => {
                for column in columns {
                    column.apply(&mut self.tables);
                }
                MigrationStep::Tables(self.tables.clone())
            }
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left.len(), Some(self.left.len()))
    }
}

impl ExactSizeIterator for MigrationSteps {}
