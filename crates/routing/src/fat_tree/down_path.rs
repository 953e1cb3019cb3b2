//! Gives each host LID a path down from the top tier, over the ISLs that have the fewest such paths so far.

use weft_fabric::{Lfts, SwitchGraph, SwitchId};

use crate::channels::{Channel, Channels, PerChannel};
use crate::search::tasks::Task;

/// For each switch: the first switch above it on each tier but the top, from the top down, and then itself.
///
/// Sorting by these puts the leaves of each pod together, whatever their GUIDs.
pub(super) fn first_ancestors(graph: &SwitchGraph, levels: &[u16]) -> Vec<Vec<SwitchId>> {
    let mut ancestors = first_on_each_tier(graph, levels);
    for tiers in ancestors.iter_mut().filter(|tiers| tiers.len() > 1) {
        tiers.remove(0);
    }
    ancestors
}

/// No real tree has more tiers. A longer list would only cost memory.
const MAX_TIERS: usize = 8;

/// For each switch: the first switch above it on each tier, from the top down, and then itself.
pub(super) fn first_on_each_tier(graph: &SwitchGraph, levels: &[u16]) -> Vec<Vec<SwitchId>> {
    let mut top_down = Vec::from_iter(graph.switches());
    top_down.sort_by_key(|switch| levels[switch.index()]);
    let mut firsts: Vec<Vec<SwitchId>> = vec![Vec::new(); levels.len()];
    for switch in top_down {
        let mut own: Vec<SwitchId> = Vec::new();
        for parent in graph.isls(switch).iter().filter(|isl| levels[isl.to.index()] < levels[switch.index()]) {
            for (tier, &first) in firsts[parent.to.index()].iter().enumerate().take(MAX_TIERS) {
                match own.get_mut(tier) {
                    Some(least) => *least = first.min(*least),
                    None => own.push(first),
                }
            }
        }
        own.push(switch);
        firsts[switch.index()] = own;
    }
    firsts
}

/// How many leaves are sampled: enough to outvote the few whose routes had to take another path.
const SAMPLE_LEAVES: usize = 16;

/// Counts the down paths through each uplink and each switch.
pub(super) struct DownPaths<'a> {
    channels: &'a Channels,
    uplinks: Vec<Vec<Channel>>,
    by_uplink: PerChannel<u64>,
    by_switch: Vec<u64>,
    /// Leaves from all over the tree, whose routes show which down path a LID has.
    sample_leaves: Vec<SwitchId>,
}

impl<'a> DownPaths<'a> {
    pub(super) fn new(graph: &SwitchGraph, channels: &'a Channels, levels: &[u16]) -> Self {
        let firsts = first_on_each_tier(graph, levels);
        let uplinks_of = |switch: SwitchId| {
            let is_up = |&channel: &Channel| levels[channels.to[channel].index()] < levels[switch.index()];
            let mut uplinks = Vec::from_iter(channels.leaving(switch).filter(is_up));
            // Take one link to each parent before a second link to any parent.
            let index_among_parallel = |up: Channel| up.index() - channels.first_parallel[up].index();
            uplinks.sort_by_key(|&up| (index_among_parallel(up), &firsts[channels.to[up].index()]));
            uplinks
        };
        let uplinks = channels.switches().map(uplinks_of).collect();
        let bottom = levels.iter().max();
        let leaves = Vec::from_iter(channels.switches().filter(|it| levels.get(it.index()) == bottom));
        let sample_leaves = leaves.iter().copied().step_by(leaves.len().div_ceil(SAMPLE_LEAVES).max(1)).collect();
        Self { channels, uplinks, by_uplink: channels.each(0), by_switch: vec![0; levels.len()], sample_leaves }
    }

    /// Counts the down path of a LID that is already routed: the one that most of the sample leaves take.
    pub(super) fn count_existing(&mut self, tables: &Lfts, task: &Task) {
        let channels = self.channels;
        let mut at = task.destination.switch;
        let crossed = self.sample_leaves.iter().flat_map(|&leaf| channels.walk(tables, leaf, task.lid));
        let mut reversed = Vec::from_iter(crossed.map(|channel| channels.reverse[channel]));
        reversed.sort_unstable();
        let runs = Vec::from_iter(reversed.chunk_by(Channel::eq).map(|run| (run.len(), run[0])));
        while let Some(&(_, up)) = runs.iter().filter(|(_, up)| self.uplinks[at.index()].contains(up)).max() {
            at = self.count(up);
        }
    }

    /// A switch's channels up, in an order that the pods of a regular tree agree on.
    pub(super) fn uplinks(&self, switch: SwitchId) -> &[Channel] {
        &self.uplinks[switch.index()]
    }

    /// Whether each switch has given all its uplinks the same number of paths.
    pub(super) fn are_equal(&self) -> bool {
        self.uplinks.iter().all(|uplinks| uplinks.iter().all(|&up| self.by_uplink[up] == self.by_uplink[uplinks[0]]))
    }

    /// Whether each switch has given all its uplinks the same number of paths, or at most one each.
    pub(super) fn are_even(&self) -> bool {
        self.uplinks.iter().all(|uplinks| {
            let counts = uplinks.iter().map(|&up| self.by_uplink[up]);
            counts.clone().max() <= counts.min().max(Some(1))
        })
    }

    /// Counts a path through `up`, and returns the switch above.
    fn count(&mut self, up: Channel) -> SwitchId {
        let above = self.channels.to[up];
        self.by_uplink[up] += 1;
        self.by_switch[above.index()] += 1;
        above
    }

    /// Chooses and counts the task's down path. The LIDs of one port start their search at different uplinks.
    pub(super) fn next(&mut self, task: &Task) -> Vec<Channel> {
        let channels = self.channels;
        let mut at = task.destination.switch;
        let mut path = Vec::new();
        while let uplinks @ [_, ..] = &self.uplinks[at.index()][..] {
            let in_turn = uplinks.iter().cycle().skip(task.offset() % uplinks.len()).take(uplinks.len());
            let weighted_count = |&&up: &&Channel| {
                (
                    (self.by_uplink[up] + 1) * u64::from(channels.inverse_rate[up]),
                    self.by_switch[channels.to[up].index()],
                )
            };
            let up = *in_turn.min_by_key(weighted_count).expect("there is an uplink");
            at = self.count(up);
            path.push(channels.reverse[up]);
        }
        path
    }
}
