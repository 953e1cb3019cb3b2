//! Routes the LIDs of virtual ports. In every switch, such a LID has the egress port of its physical port's base LID.
//!
//! The engines never see these LIDs. A copy of a route adds no channel dependency, so it needs no verifying either.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weft_fabric::{Endpoint, Lfts};
use weft_mad::{BlockNum, Lid, PortNum};
use weft_routing::Destination;

use super::wanted_lfts::{column, entries_in_force};
use crate::sweep::change_tracking::EndpointCache;
use crate::sweep::model::SubnetModel;
use crate::sweep::plan::lids::LidPlan;

#[derive(Clone, Debug, Default)]
pub(super) struct VirtualLids {
    present: EndpointCache<(Lid, Lid)>,
    /// Each virtual LID, with the LID whose routes it has.
    sources: BTreeMap<Lid, Lid>,
    /// The LIDs of virtual ports that have gone. They keep their routes, so that a return costs no LFT write.
    absent: BTreeSet<Lid>,
    destinations: Arc<Vec<Destination>>,
    /// The LIDs whose routes may not have been written yet.
    unwritten: BTreeSet<Lid>,
    /// The last tables that [`Self::add_to`] was given, and its result.
    last: Option<(Lfts, Lfts)>,
    /// The blocks in which `sources` has changed since then.
    changed_blocks: BTreeSet<BlockNum>,
}

impl VirtualLids {
    pub(super) fn update(&mut self, model: &SubnetModel, lids: &LidPlan, destinations: &Arc<Vec<Destination>>) {
        let changes = self.present.refresh(model.topology(), (), |endpoint: Endpoint<'_>| {
            let own = endpoint.vport.and_then(|_| lids.of(endpoint.guid))?;
            Some((own.base(), lids.of_port(model, endpoint.port)?.base()))
        });
        self.absent.extend(changes.old.iter().map(|&(lid, _)| lid));
        for (lid, source) in changes.new {
            self.absent.remove(&lid);
            if self.sources.insert(lid, source) != Some(source) {
                self.unwritten.insert(lid);
                self.changed_blocks.insert(BlockNum::of(lid));
            }
        }
        let has_other_destinations = !Arc::ptr_eq(&self.destinations, destinations);
        if has_other_destinations || self.top() > lids.limit() {
            self.destinations = destinations.clone();
            let is_given_up = |&lid: &Lid| lid > lids.limit() || find(destinations, lid).is_some();
            for lid in self.absent.extract_if(.., is_given_up) {
                self.sources.remove(&lid);
                self.unwritten.remove(&lid);
                self.changed_blocks.insert(BlockNum::of(lid));
            }
        }
    }

    pub(super) fn top(&self) -> Lid {
        self.sources.last_key_value().map_or(Lid::default(), |(&lid, _)| lid)
    }

    /// Gives each virtual LID its routes. Rows that need no change are shared with the last result.
    pub(super) fn add_to(&mut self, tables: Lfts) -> Lfts {
        if self.sources.is_empty() {
            return tables;
        }
        let last = self.last.take().filter(|(given, _)| given.has_switches_of(&tables));
        let is_changed = |block: BlockNum| {
            last.as_ref().is_none_or(|(given, _)| {
                block > BlockNum::of(given.top()) || tables.differences(given, block).next().is_some()
            })
        };
        let changed_rows = Vec::from_iter(tables.blocks().map(is_changed));
        let mut result = tables.clone();
        let entries = Vec::from_iter(self.sources.range(..=tables.top()).map(|(&lid, &source)| (lid, source)));
        for entries in entries.chunk_by(|one, other| BlockNum::of(one.0) == BlockNum::of(other.0)) {
            let block = BlockNum::of(entries[0].0);
            let is_in_changed_row = |lid: Lid| changed_rows.get(BlockNum::of(lid).index()) != Some(&false);
            let is_as_before = !self.changed_blocks.contains(&block)
                && !entries.iter().any(|&(lid, source)| is_in_changed_row(lid) || is_in_changed_row(source));
            match &last {
                Some((_, former)) if is_as_before => result.copy_row(former, block),
                _ => {
                    for &(lid, source) in entries.iter().filter(|&&(_, source)| source <= tables.top()) {
                        result.set_column(lid, &column(&tables, source));
                    }
                }
            }
        }
        self.changed_blocks.clear();
        self.last = Some((tables, result.clone()));
        result
    }

    /// Leaves the LIDs that unread virtual ports may have as the switches route them.
    pub(super) fn keep_unread(&self, model: &SubnetModel, tables: &mut Lfts) {
        let top = model.top_of_unread_vports().min(tables.top());
        let in_force = LazyCell::new(|| entries_in_force(model));
        let is_unknown = |lid: &Lid| !self.sources.contains_key(lid) && find(&self.destinations, *lid).is_none();
        for lid in (1..=top.0).map(Lid).filter(is_unknown) {
            tables.set_column(lid, &column(&in_force, lid));
        }
    }

    /// The tables as the engines know them.
    pub(super) fn removed_from(&self, mut tables: Lfts) -> Lfts {
        let no_routes = vec![PortNum::NONE; tables.guids().len()];
        for (&lid, _) in self.sources.range(..=tables.top()) {
            tables.set_column(lid, &no_routes);
        }
        tables
    }

    /// Copies from `wanted` what cannot wait: the routes of new LIDs, and the last hop of all others.
    pub(super) fn copy_urgent(&self, wanted: &Lfts, tables: &mut Lfts) {
        for (&lid, &source) in self.sources.range(..=wanted.top()) {
            if self.unwritten.contains(&lid) {
                tables.set_column(lid, &column(wanted, lid));
            } else if let Some(&Destination { switch, .. }) = find(&self.destinations, source) {
                tables.set_port(switch, lid, wanted.port(switch, lid));
            }
        }
    }

    pub(super) fn note_written(&mut self) {
        self.unwritten.clear();
    }
}

fn find(destinations: &[Destination], lid: Lid) -> Option<&Destination> {
    destinations.get(destinations.partition_point(|it| it.lids.last() < lid)).filter(|it| it.lids.contains(lid))
}
