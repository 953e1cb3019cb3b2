//! Gives each host a path down from the top tier, over the trunks that have served the fewest so far.

use weft_fabric::{ForwardingTables, SwitchGraph, SwitchId};

use crate::channels::{Channel, Channels, PerChannel};
use crate::search::tasks::Task;

/// For each switch: the first switch above it on each tier but the top, from the top down, and then itself.
///
/// Sorting by these puts the leaves of each pod together, whatever their GUIDs.
pub fn first_ancestors(graph: &SwitchGraph, levels: &[u16]) -> Vec<Vec<SwitchId>> {
    let mut ancestors = first_on_each_tier(graph, levels);
    ancestors.iter_mut().filter(|tiers| tiers.len() > 1).for_each(|tiers| _ = tiers.remove(0));
    ancestors
}

/// No tree has more tiers. A longer list would only cost memory.
const MOST_TIERS: usize = 8;

/// For each switch: the first switch above it on each tier, from the top down, and then itself.
pub fn first_on_each_tier(graph: &SwitchGraph, levels: &[u16]) -> Vec<Vec<SwitchId>> {
    let mut top_down = Vec::from_iter(graph.switches());
    top_down.sort_by_key(|switch| levels[switch.index()]);
    let mut firsts: Vec<Vec<SwitchId>> = vec![Vec::new(); levels.len()];
    for switch in top_down {
        let mut own: Vec<SwitchId> = Vec::new();
        for parent in graph.trunks(switch).iter().filter(|trunk| levels[trunk.to.index()] < levels[switch.index()]) {
            for (tier, &first) in firsts[parent.to.index()].iter().enumerate().take(MOST_TIERS) {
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

/// Enough that the few whose routes have had to go another way are outvoted.
const WITNESSES: usize = 16;

pub struct Descents<'a> {
    channels: &'a Channels,
    uplinks: Vec<Vec<Channel>>,
    by_uplink: PerChannel<u64>,
    by_switch: Vec<u64>,
    /// Leaves from all over the tree, whose routes show which path a LID has.
    witnesses: Vec<SwitchId>,
}

impl<'a> Descents<'a> {
    pub fn new(graph: &SwitchGraph, channels: &'a Channels, levels: &[u16]) -> Self {
        let firsts = first_on_each_tier(graph, levels);
        let uplinks_of = |switch: SwitchId| {
            let is_up = |&channel: &Channel| levels[channels.to[channel].index()] < levels[switch.index()];
            let mut uplinks = Vec::from_iter(channels.leaving(switch).filter(is_up));
            // One cable to each parent, before a second to any.
            let place_in_bundle = |up: Channel| up.index() - channels.bundle[up].index();
            uplinks.sort_by_key(|&up| (place_in_bundle(up), &firsts[channels.to[up].index()]));
            uplinks
        };
        let uplinks = channels.switches().map(uplinks_of).collect();
        let bottom = levels.iter().max();
        let leaves = Vec::from_iter(channels.switches().filter(|it| levels.get(it.index()) == bottom));
        let witnesses = leaves.iter().copied().step_by(leaves.len().div_ceil(WITNESSES).max(1)).collect();
        Self { channels, uplinks, by_uplink: channels.each(0), by_switch: vec![0; levels.len()], witnesses }
    }

    /// Counts the path that most of the witnesses take to a routed LID.
    pub fn note(&mut self, tables: &ForwardingTables, task: &Task) {
        let (channels, mut at) = (self.channels, task.destination.switch);
        let crossed = self.witnesses.iter().flat_map(|&witness| channels.walk(tables, witness, task.lid));
        let mut reversed = Vec::from_iter(crossed.map(|channel| channels.reverse[channel]));
        reversed.sort_unstable();
        let runs = Vec::from_iter(reversed.chunk_by(Channel::eq).map(|run| (run.len(), run[0])));
        while let Some(&(_, up)) = runs.iter().filter(|(_, up)| self.uplinks[at.index()].contains(up)).max() {
            at = self.count(up);
        }
    }

    /// A switch's channels up, in an order that the pods of a regular tree agree on.
    pub fn uplinks(&self, switch: SwitchId) -> &[Channel] {
        &self.uplinks[switch.index()]
    }

    /// Whether each switch has given all its uplinks the same number of paths.
    pub fn are_equal(&self) -> bool {
        self.uplinks.iter().all(|uplinks| uplinks.iter().all(|&up| self.by_uplink[up] == self.by_uplink[uplinks[0]]))
    }

    /// Whether no switch has had to give one uplink more paths than another, unless it had some to spare.
    pub fn are_even(&self) -> bool {
        self.uplinks.iter().all(|uplinks| {
            let counts = uplinks.iter().map(|&up| self.by_uplink[up]);
            counts.clone().max() <= counts.min().max(Some(1))
        })
    }

    /// Returns the switch above.
    fn count(&mut self, up: Channel) -> SwitchId {
        let above = self.channels.to[up];
        self.by_uplink[up] += 1;
        self.by_switch[above.index()] += 1;
        above
    }

    /// The channels of the path, which lead down. The LIDs of one port start their search at different uplinks.
    pub fn next(&mut self, task: &Task) -> Vec<Channel> {
        let (channels, mut at, mut path) = (self.channels, task.destination.switch, Vec::new());
        while let uplinks @ [_, ..] = &self.uplinks[at.index()][..] {
            let in_turn = uplinks.iter().cycle().skip(task.offset() % uplinks.len()).take(uplinks.len());
            let burden = |&&up: &&Channel| {
                ((self.by_uplink[up] + 1) * u64::from(channels.slowness[up]), self.by_switch[channels.to[up].index()])
            };
            let up = *in_turn.min_by_key(burden).expect("there is an uplink");
            at = self.count(up);
            path.push(channels.reverse[up]);
        }
        path
    }
}
