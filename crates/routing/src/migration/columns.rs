//! Reads the held and the planned routes to each LID, without the entries that deliver no packet.

use weft_fabric::{Lfts, SwitchId};
use weft_mad::Lid;

use super::Migration;
use crate::change::LidSet;
use crate::channels::Channels;
use crate::search::column::Column;
use crate::{Destination, Progress};

pub(super) struct Columns<'a> {
    pub channels: &'a Channels,
    pub held_tables: &'a Lfts,
    pub planned_tables: &'a Lfts,
    pub changed: LidSet,
    pub progress: &'a Progress,
    /// Indexed by LID, up to the top of the tables.
    owners: Vec<Option<&'a Destination>>,
}

impl<'a> Columns<'a> {
    pub(super) fn new(migration: &Migration<'a>, channels: &'a Channels) -> Self {
        let &Migration { destinations, held, planned, progress, .. } = migration;
        let mut owners = vec![None; held.top().index() + 1];
        for destination in destinations.iter().filter(|it| it.switch.index() < channels.switch_count()) {
            for lid in destination.lids.lids().filter(|&lid| lid <= held.top()) {
                owners[lid.index()] = Some(destination);
            }
        }
        let changed = LidSet::differing(held, &planned.tables);
        Self { channels, held_tables: held, planned_tables: &planned.tables, changed, progress, owners }
    }

    /// The LIDs that have an owner or that change, in rising order.
    pub(super) fn lids(&self) -> Vec<Lid> {
        let in_force = (0..=self.held_tables.top().0).map(Lid).filter(|lid| lid.is_unicast());
        in_force.filter(|&lid| self.owner(lid).is_some() || self.changed.contains(lid)).collect()
    }

    pub(super) fn owner(&self, lid: Lid) -> Option<&'a Destination> {
        self.owners[lid.index()]
    }

    pub(super) fn held(&self, lid: Lid) -> Column {
        self.delivering(self.held_tables, lid)
    }

    pub(super) fn planned(&self, lid: Lid) -> Column {
        self.delivering(self.planned_tables, lid)
    }

    fn delivering(&self, tables: &Lfts, lid: Lid) -> Column {
        let channels = self.channels;
        let Some(&Destination { switch: target, .. }) = self.owner(lid) else {
            return Column::empty(channels, SwitchId(0));
        };
        if channels.at_port(target, tables.port(target, lid)).is_some() {
            return Column::empty(channels, target);
        }
        let mut column = Column::read(tables, channels, target, lid);
        if !column.is_complete() {
            let arrivals = column.arrivals();
            for (egress, arrives) in column.egresses.iter_mut().zip(arrivals) {
                *egress = egress.filter(|_| arrives);
            }
        }
        column
    }
}
