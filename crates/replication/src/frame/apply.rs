//! Applies a frame to a standby's copy. Every number in it is checked before it is used.

use std::sync::Arc;

use weft_config::tenants::MAX_MEMBERSHIPS;
use weft_fabric::{PortKey, PortRef, SwitchGraph, Topology};
use weft_mad::{BlockNum, Guid, Lid, LidRange, Moment, NodeType, PortNum, VPortIndex};
use weft_sa::RegistryChanges;
use weft_sm::Configuration;
use weft_sm::fabric_policy::Inherited;
use weft_sm::lids::LidChanges;
use weft_sm::replica::MasterState;

use super::entry::{Entry, NodeEntry, read_entries};
use super::summary::{LargeParts, Summary};
use crate::History;

/// Each node needs a LID.
const MAX_NODES: usize = Lid::MAX_UNICAST.0 as usize;
/// The entries of all LFTs together: 49,151 LIDs on more than 10,000 switches.
const MAX_LFT_ENTRIES: usize = 1 << 29;
/// More ports than the largest `guid2lid` that is read has room for.
const MAX_REMEMBERED_LIDS: usize = 1 << 22;

/// A standby's copy of the master's state.
pub struct StateCopy {
    pub state: Arc<MasterState>,
    pub history: History,
    /// The last frame had more than events and changes of the registry.
    pub has_new_subnet: bool,
    parts: LargeParts,
    summary: Summary,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("a frame is malformed")]
    Malformed,
    #[error("a frame exceeds a limit")]
    TooLarge,
    #[error("{0} in a frame does not fit the rest")]
    Inconsistent(&'static str),
    #[error("the policy in a frame is invalid: {0}")]
    Policy(String),
}

#[derive(Default)]
struct Draft {
    parts: LargeParts,
    summary: Option<Summary>,
    history: History,
    /// The links of the nodes in the frame. They are made once all nodes exist.
    links: Vec<(PortKey, Option<PortKey>)>,
    registry: RegistryChanges,
    has_new_subnet: bool,
}

/// Returns the copy after the frame, and the changes for the SA. `as_of` is our time of the frame's state.
pub fn apply(
    former: Option<StateCopy>,
    frame: &[u8],
    as_of: Moment,
) -> Result<(StateCopy, RegistryChanges), FrameError> {
    let mut draft = Draft::default();
    let former_state = former.map(|StateCopy { state, mut history, parts, summary, .. }| {
        history.events.clear();
        draft = Draft { parts, summary: Some(summary), history, ..Draft::default() };
        state
    });
    read_entries(frame, |entry| draft.take(entry, as_of))?;
    draft.connect()?;
    let Draft { parts, summary, history, registry, has_new_subnet, .. } = draft;
    let summary = summary.ok_or(FrameError::Inconsistent("the summary"))?;
    require(registry.is_whole || former_state.is_some(), "the registry")?;
    let state = match former_state {
        Some(state) if !has_new_subnet => state,
        _ => {
            let switches = parts.topology.switches().map(|(_, switch)| switch.guid());
            require(parts.lfts.blocks().next().is_some() && switches.eq(parts.lfts.guids().iter().copied()), "an LFT")?;
            Arc::new(summary.state(&parts).ok_or(FrameError::Inconsistent("a port"))?)
        }
    };
    Ok((StateCopy { state, history, has_new_subnet, parts, summary }, registry))
}

fn require(holds: bool, what: &'static str) -> Result<(), FrameError> {
    if holds { Ok(()) } else { Err(FrameError::Inconsistent(what)) }
}

fn within(count: usize, limit: usize) -> Result<(), FrameError> {
    if count <= limit { Ok(()) } else { Err(FrameError::TooLarge) }
}

impl Draft {
    fn take(&mut self, entry: Entry, as_of: Moment) -> Result<(), FrameError> {
        self.has_new_subnet |=
            !matches!(entry, Entry::Events(_) | Entry::PendingEvents(_) | Entry::NewRegistry | Entry::Records(_));
        let LargeParts { topology, lfts, path_sls, configuration, tenants, lids } = &mut self.parts;
        match entry {
            Entry::RemovedNode(guid) => {
                topology.remove_node(topology.find(guid).ok_or(FrameError::Inconsistent("a node"))?)
            }
            Entry::Node(node) => store_node(topology, *node, &mut self.links)?,
            Entry::LftTop(top) => {
                within(top.index(), Lid::MAX_UNICAST.index())?;
                within(topology.switches().count() * top.index(), MAX_LFT_ENTRIES)?;
                *lfts = lfts.reshaped(&SwitchGraph::new(topology), top);
            }
            Entry::LftCells(block, cells) => {
                require(lfts.blocks().nth(block.into()).is_some(), "an LFT")?;
                for (switch, cell) in cells {
                    require(switch.index() < lfts.guids().len(), "an LFT")?;
                    lfts.set_cell(BlockNum(block), switch, cell);
                }
            }
            Entry::PathSls(sls) => {
                require(sls.is_well_formed(), "an SL")?;
                *path_sls = sls;
            }
            Entry::Policy(shared, digest) => {
                let (settings, policy) = shared.unpack().map_err(FrameError::Policy)?;
                let mut inherited = Inherited::default();
                inherited.partitions_digest = digest;
                let (policy, inherited) = (policy.into(), inherited.into());
                *configuration = Arc::new(Configuration { settings, policy, inherited, ..Configuration::default() });
            }
            Entry::Tenant(record) => {
                Arc::make_mut(tenants).extend([record]);
                // Merging what two SMs had may exceed the limit for orders.
                within(tenants.membership_count(), 4 * MAX_MEMBERSHIPS)?;
            }
            Entry::Summary(summary, theirs) => self.summary.insert(*summary).convert_times(theirs, as_of),
            Entry::Lids(changes) => {
                let range = |(base, lmc)| LidRange::new(base, lmc).ok_or(FrameError::Inconsistent("a LID"));
                let change = |(guid, lids): (Guid, Option<_>)| Ok((guid, lids.map(range).transpose()?));
                let changes = changes.into_iter().map(change).collect::<Result<LidChanges, FrameError>>()?;
                Arc::make_mut(lids).apply(&changes);
                within(lids.0.len(), MAX_REMEMBERED_LIDS)?;
            }
            Entry::LostCables(changes) => self.history.lost.apply(changes),
            Entry::Events(events) => self.history.events = events,
            Entry::PendingEvents(events) => self.history.pending = events,
            Entry::NewRegistry => self.registry = RegistryChanges { is_whole: true, records: Vec::new() },
            Entry::Records(records) => self.registry.records.extend(records),
        }
        Ok(())
    }

    fn connect(&mut self) -> Result<(), FrameError> {
        let topology = &mut self.parts.topology;
        let find = |topology: &Topology, key: PortKey| {
            key.find(topology)
                .filter(|port| port.number != PortNum::MANAGEMENT)
                .ok_or(FrameError::Inconsistent("a link"))
        };
        let resolve = |&(near, far): &(PortKey, Option<PortKey>)| {
            Ok((find(topology, near)?, far.map(|far| find(topology, far)).transpose()?))
        };
        let links = self.links.iter().map(resolve).collect::<Result<Vec<(PortRef, _)>, FrameError>>()?;
        for &(near, far) in &links {
            match far {
                _ if topology.peer(near) == far => {}
                Some(far) => topology.connect(near, far),
                None => _ = topology.disconnect(near),
            }
        }
        require(links.iter().all(|&(near, far)| topology.peer(near) == far), "a link")
    }
}

fn store_node(
    topology: &mut Topology,
    NodeEntry { info, description, mapped_name, switch_info, ports }: NodeEntry,
    links: &mut Vec<(PortKey, Option<PortKey>)>,
) -> Result<(), FrameError> {
    let has_ports = info.port_count() < PortNum::NONE.0 && ports.len() == usize::from(info.port_count()) + 1;
    require(has_ports && !matches!(info.node_type(), NodeType::Other(_)), "a node")?;
    let guid = info.node_guid();
    // Another kind of node has come with the same GUID.
    if let Some(id) = topology.find(guid) {
        let former = topology.node(id).info;
        if (former.node_type(), former.port_count()) != (info.node_type(), info.port_count()) {
            topology.remove_node(id);
        }
    }
    let id = topology.find(guid).or_else(|| topology.add_node(info)).ok_or(FrameError::Inconsistent("a node"))?;
    within(topology.node_count(), MAX_NODES)?;
    let node = topology.node_mut(id);
    (node.info, node.description, node.mapped_name, node.switch_info) = (info, description, mapped_name, switch_info);
    for (entry, number) in ports.into_iter().zip((0..=u8::MAX).map(PortNum)) {
        let indexes = [VPortIndex::PHYSICAL].into_iter().chain(entry.vports.iter().map(|vport| vport.index));
        let is_in_range = entry.vports.last().is_none_or(|last| last.index <= VPortIndex::MAX);
        require(is_in_range && indexes.is_sorted_by(|one, other| one < other), "a virtual port")?;
        let port = topology.port_mut(id.port(number));
        (port.guid, port.info, port.pkeys, port.vports) = (entry.guid, entry.info, entry.pkeys, entry.vports);
        if number != PortNum::MANAGEMENT {
            links.push((PortKey { guid, number }, entry.peer));
        }
    }
    Ok(())
}
