//! The sweep's work for the subnet administrator: multicast trees, alias GUIDs, and tables that are read on request.

mod inherited_trees;
mod write_mfts;
mod read_mfts;
mod mft_top;
mod readings;
mod spanning_tree;
mod trees;

use std::collections::BTreeMap;

pub use readings::take_readings;
use tracing::warn;
use trees::Trees;
use weft_config::Settings;
use weft_mad::{Attribute, Guid, GuidBlock, Lid, Moment, PortNum};
use weft_routing::multicast::SpanningTree;
use weft_subnet::{Administration, Demands};

use super::model::Known;
use super::change_tracking::Bookmark;
use super::smp_client::{Query, Target, Wire};
use crate::Host;
use crate::dispatch::Failure;

/// The demands that stand. They last as long as the term.
#[derive(Debug, Default)]
pub struct Errands {
    trees: Trees,
    has_surveyed: bool,
    /// Their multicast tables have been checked, for this many blocks in use and for `use_mfttop`.
    switches: Bookmark<(u16, bool)>,
    unwritten_guids: BTreeMap<(Guid, u8), GuidBlock>,
}

impl Errands {
    /// Links have come or gone, or changed their state.
    pub fn doubt_trees(&mut self) {
        self.trees.doubt();
    }

    pub fn follow_routes(&mut self, tree: SpanningTree) {
        self.trees.routed = tree;
    }

    /// Whether the switches hold the trees as last planned.
    pub fn are_trees_written(&self, known: &Known) -> bool {
        self.trees.unadopted.is_empty() && known.unsettled_switches().is_empty()
    }

    /// When [`Self::run`] has work that no event will bring about.
    pub fn next_due(&self) -> Option<Moment> {
        self.trees.next_due()
    }

    /// Comes at the end of a pass.
    pub async fn run(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known, settings: &Settings) {
        self.trees.keep_time(wire.now());
        self.meet_demands(wire, known, settings).await;
    }

    /// Finds the trees that routing starts from, and writes nothing.
    pub async fn prepare(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known, settings: &Settings) {
        self.survey(wire, known, settings).await;
        self.trees.doubt();
        self.trees.plan(known, BTreeMap::new());
    }

    pub async fn meet_demands(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known, settings: &Settings) {
        self.survey(wire, known, settings).await;
        let Demands { members, guid_blocks } = wire.host().administration().take_demands();
        self.trees.plan(known, members);
        self.doubt_changed_switches(known, settings);
        write_mfts::program(wire, known, &mut self.trees.unadopted).await;
        mft_top::raise(wire, known, settings).await;
        settle_switches(known, settings);

        self.unwritten_guids.extend(guid_blocks);
        self.write_guids(wire, known).await;
    }

    fn doubt_changed_switches(&mut self, known: &mut Known, settings: &Settings) {
        let (topology, multicast) = (&known.topology, &mut known.tables.multicast);
        let changed = self.switches.advance(topology, (multicast.blocks_in_use(), settings.use_mfttop));
        let switches = changed.into_iter().filter_map(|id| topology.get(id)).filter(|node| node.is_switch());
        multicast.unsettled.extend(switches.map(|switch| switch.guid()));
    }

    async fn survey(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known, settings: &Settings) {
        if settings.disable_multicast {
            return;
        }
        known.tables.multicast.use_mlid(Lid::MIN_MULTICAST);
        // At the start of a term, and when the fabric has been discovered afresh.
        if !std::mem::replace(&mut self.has_surveyed, true) || known.tables.multicast.spanning_tree.is_none() {
            let unread = read_mfts::read_tables(wire, known).await;
            self.trees.inherit(known, &unread);
        }
    }

    async fn write_guids(&mut self, wire: &Wire<'_, impl Host>, known: &mut Known) {
        let blocks = std::mem::take(&mut self.unwritten_guids).into_iter();
        let writes: Vec<_> =
            blocks.filter_map(|(key @ (guid, _), contents)| Some((known.find_port(guid)?, key, contents))).collect();
        wire.exchange(
            known,
            writes,
            |_, (port, (_, block), contents)| Query::set(port, block.into(), contents),
            |known, (port, key, contents), answer| match answer {
                Ok(_) => {}
                // The port's own address still works.
                Err(Failure::Refused(status)) => {
                    warn!("{} refuses its alias GUIDs: {}", known.topology.name(port), status.meaning());
                }
                Err(failure) => {
                    self.unwritten_guids.insert(key, contents);
                    known.failed(Target::Node(port), GuidBlock::ID, failure);
                }
            },
        )
        .await;
    }
}

/// Leaves only those unsettled whose writes have failed.
fn settle_switches(known: &mut Known, settings: &Settings) {
    let switches = known.unsettled_switches();
    known.tables.multicast.unsettled.clear();
    for id in switches {
        let has_due_top = mft_top::due_top(known, id.port(PortNum::MANAGEMENT), settings).is_some();
        let (switch, multicast) = (known.topology.node(id), &mut known.tables.multicast);
        if has_due_top || multicast.due_cells(switch).next().is_some() {
            multicast.unsettled.insert(switch.guid());
        }
    }
}
