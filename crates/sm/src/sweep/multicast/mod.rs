//! Builds the multicast trees from the SA's group members, and writes them to the multicast forwarding tables (MFTs).

mod inherited_trees;
mod mft_top;
mod read_mfts;
mod spanning_tree;
mod trees;
mod write_mfts;

use std::collections::BTreeMap;

use trees::TreePlanner;
use weft_config::Settings;
use weft_mad::{Lid, Moment, PortNum};
use weft_routing::multicast::SpanningTree;
use weft_subnet::GroupMember;

use super::change_tracking::ChangeCursor;
use super::model::SubnetModel;
use super::smp_client::SmpClient;
use crate::Runtime;

/// The multicast state of one term as master.
#[derive(Debug, Default)]
pub(crate) struct MulticastManager {
    trees: TreePlanner,
    has_read_mfts: bool,
    /// The switches whose MFTs have been checked. The key is the number of blocks in use, and `use_mfttop`.
    switches: ChangeCursor<(u16, bool)>,
}

impl MulticastManager {
    /// Notes that links have come, gone or changed their state.
    pub(crate) fn mark_trees_stale(&mut self) {
        self.trees.mark_stale();
    }

    pub(crate) fn follow_routes(&mut self, tree: SpanningTree) {
        self.trees.routed = tree;
    }

    /// Whether the switches hold the trees as last planned.
    pub(crate) fn are_trees_written(&self, model: &SubnetModel) -> bool {
        self.trees.unwritten.is_empty() && model.dirty_mft_switches().is_empty()
    }

    /// When a pass must run even without an event, to replace the inherited trees.
    pub(crate) fn next_due(&self) -> Option<Moment> {
        self.trees.next_due()
    }

    /// Starts or ends the grace period of the inherited trees. Called at the end of a pass.
    pub(crate) fn expire_inherited_trees(&mut self, now: Moment) {
        self.trees.expire_inherited(now);
    }

    /// Finds the trees that routing starts from, and writes nothing.
    pub(crate) async fn prepare_for_routing(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
        settings: &Settings,
    ) {
        self.read_existing_trees(client, model, settings).await;
        self.trees.mark_stale();
        self.trees.plan(model, BTreeMap::new());
    }

    /// Plans the trees, with new `members` for some groups, and writes the MFT blocks and MulticastFDBTops that differ.
    pub(crate) async fn program_mfts(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
        settings: &Settings,
        members: BTreeMap<Lid, Vec<GroupMember>>,
    ) {
        self.trees.plan(model, members);
        self.mark_changed_switches(model, settings);
        write_mfts::write_trees(client, model, &mut self.trees.unwritten).await;
        mft_top::write_tops(client, model, settings).await;
        clear_written_switches(model, settings);
    }

    fn mark_changed_switches(&mut self, model: &mut SubnetModel, settings: &Settings) {
        let topology = &model.topology;
        let mfts = &mut model.tables.mfts;
        let changed = self.switches.advance(topology, (mfts.blocks_in_use(), settings.use_mfttop));
        let switches = changed.into_iter().filter_map(|id| topology.get(id)).filter(|node| node.is_switch());
        mfts.dirty.extend(switches.map(|switch| switch.guid()));
    }

    /// Reads the MFTs at the start of a term, and whenever the fabric has been discovered afresh.
    pub(crate) async fn read_existing_trees(
        &mut self,
        client: &SmpClient<'_, impl Runtime>,
        model: &mut SubnetModel,
        settings: &Settings,
    ) {
        if settings.disable_multicast {
            return;
        }
        model.tables.mfts.use_mlid(Lid::MIN_MULTICAST);
        if !self.has_read_mfts || model.tables.mfts.spanning_tree.is_none() {
            self.has_read_mfts = true;
            let unread = read_mfts::read_mfts(client, model).await;
            self.trees.inherit(model, &unread);
        }
    }
}

/// Clears the dirty mark of each switch whose MFT is fully written. A switch whose writes failed stays dirty.
fn clear_written_switches(model: &mut SubnetModel, settings: &Settings) {
    let switches = model.dirty_mft_switches();
    model.tables.mfts.dirty.clear();
    for id in switches {
        let has_due_top = mft_top::due_top(model, id.port(PortNum::MANAGEMENT), settings).is_some();
        let switch = model.topology.node(id);
        let mfts = &mut model.tables.mfts;
        if has_due_top || mfts.due_cells(switch).next().is_some() {
            mfts.dirty.insert(switch.guid());
        }
    }
}
