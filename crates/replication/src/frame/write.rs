//! Writes the frame that leads from one image to the next. Only the parts that the two do not share are looked at.

use std::collections::BTreeSet;
use std::sync::Arc;

use weft_config::SharedPolicy;
use weft_fabric::{Lfts, Node, SwitchGraph, Topology};
use weft_mad::Moment;
use weft_sa::RegistryChanges;
use weft_sm::replica::MasterState;

use super::Image;
use super::entry::{Entry, EntryWriter, NodeEntry};
use super::summary::Summary;
use crate::History;

/// Keeps an entry of records far below the limit for one entry.
const RECORDS_PER_ENTRY: usize = 4096;

/// `registry` has the changes between the images' cursors. Returns `None` if the images do not differ.
pub fn write(former: Option<&Image>, image: &Image, registry: RegistryChanges, now: Moment) -> Option<Vec<u8>> {
    let mut out = EntryWriter::default();
    if former.is_none_or(|former| !Arc::ptr_eq(&former.state, &image.state)) {
        write_state(&mut out, former.map(|former| &*former.state), &image.state, now);
    }
    write_history(&mut out, former.map_or(&History::default(), |former| &former.history), &image.history);
    if registry.is_whole {
        out.push(&Entry::NewRegistry);
    }
    for records in registry.records.chunks(RECORDS_PER_ENTRY) {
        out.push(&Entry::Records(records.to_vec()));
    }
    out.finish()
}

fn write_history(out: &mut EntryWriter, former: &History, history: &History) {
    let lost = former.lost.changes_to(&history.lost);
    if !lost.is_empty() {
        out.push(&Entry::LostCables(lost));
    }
    if !history.events.is_empty() {
        out.push(&Entry::Events(history.events.clone()));
    }
    if former.pending != history.pending {
        out.push(&Entry::PendingEvents(history.pending.clone()));
    }
}

fn write_state(out: &mut EntryWriter, former: Option<&MasterState>, state: &MasterState, now: Moment) {
    let MasterState { snapshot, configuration, memory } = state;
    let (topology, lfts) =
        former.map(|it| (it.snapshot.topology.clone(), it.snapshot.lfts.clone())).unwrap_or_default();
    write_nodes(out, &topology, &snapshot.topology);
    write_lfts(out, lfts, &snapshot.lfts, &snapshot.topology);
    if former.is_none_or(|former| former.snapshot.routes.path_sls != snapshot.routes.path_sls) {
        out.push(&Entry::PathSls(snapshot.routes.path_sls.clone()));
    }
    if former.is_none_or(|former| !Arc::ptr_eq(&former.configuration, configuration)) {
        let policy = SharedPolicy::new(&configuration.settings, &configuration.policy);
        out.push(&Entry::Policy(policy, configuration.inherited.partitions_digest));
    }
    let tenants = former.map(|former| former.snapshot.tenants.clone()).unwrap_or_default();
    if !Arc::ptr_eq(&tenants, &snapshot.tenants) {
        for record in snapshot.tenants.newer_than(&tenants) {
            out.push(&Entry::Tenant(record.clone()));
        }
    }
    let summary = Summary::of(state);
    if former.is_none_or(|former| Summary::of(former) != summary) {
        out.push(&Entry::Summary(Box::new(summary), now));
    }
    let lids = former.map(|former| former.memory.lids.clone()).unwrap_or_default();
    if !Arc::ptr_eq(&lids, &memory.lids) {
        let changes = lids.changes_to(&memory.lids).into_iter();
        out.push(&Entry::Lids(changes.map(|(guid, lids)| (guid, lids.map(|it| (it.base(), it.lmc())))).collect()));
    }
}

fn write_nodes(out: &mut EntryWriter, former: &Topology, topology: &Topology) {
    let guids_in = |id| [former, topology].into_iter().filter_map(move |it| it.get(id).map(Node::guid));
    let guids = BTreeSet::from_iter(topology.unshared_nodes(former).flat_map(guids_in));
    for &guid in guids.iter().filter(|&&guid| topology.find(guid).is_none()) {
        out.push(&Entry::RemovedNode(guid));
    }
    for guid in guids {
        let [old, new] = [former, topology].map(|it| it.find(guid).map(|id| NodeEntry::of(it, id)));
        if let Some(node) = new.filter(|new| Some(new) != old.as_ref()) {
            out.push(&Entry::Node(Box::new(node)));
        }
    }
}

fn write_lfts(out: &mut EntryWriter, mut former: Lfts, lfts: &Lfts, topology: &Topology) {
    if !former.has_switches_of(lfts) || former.top() != lfts.top() || former.blocks().next().is_none() {
        out.push(&Entry::LftTop(lfts.top()));
        former = former.reshaped(&SwitchGraph::new(topology), lfts.top());
    }
    for block in lfts.blocks() {
        let cells = Vec::from_iter(lfts.differences(&former, block).map(|it| (it, lfts.row(block)[it.index()])));
        if !cells.is_empty() {
            out.push(&Entry::LftCells(block.0, cells));
        }
    }
}
