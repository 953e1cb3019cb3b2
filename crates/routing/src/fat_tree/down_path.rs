//! Gives each host LID a path down from the top tier, over the ISLs that have the fewest such paths so far.

use std::collections::BTreeMap;

use weft_fabric::{Lfts, SwitchGraph, SwitchId};
use weft_mad::PortNum;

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
fn first_on_each_tier(graph: &SwitchGraph, levels: &[u16]) -> Vec<Vec<SwitchId>> {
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

/// The uplinks from a LID's switch towards the top tier, whose other directions all routes to the LID come down.
///
/// A path ends early at a switch whose uplinks have their share of paths already. The routes to the LID then spread over
/// those uplinks, since one more whole path would double the load of one.
pub(super) type DownPath = Vec<Channel>;

/// Each switch's channels up, in an order that the pods of a regular tree agree on.
pub(super) struct Uplinks(Vec<Vec<Channel>>);

impl Uplinks {
    pub(super) fn new(graph: &SwitchGraph, channels: &Channels, levels: &[u16]) -> Self {
        let firsts = first_on_each_tier(graph, levels);
        let uplinks_of = |switch: SwitchId| {
            let is_up = |&channel: &Channel| levels[channels.to[channel].index()] < levels[switch.index()];
            let mut uplinks = Vec::from_iter(channels.leaving(switch).filter(is_up));
            // Take one link to each parent before a second link to any parent.
            let index_among_parallel = |up: Channel| up.index() - channels.first_parallel[up].index();
            uplinks.sort_by_key(|&up| (index_among_parallel(up), &firsts[channels.to[up].index()]));
            uplinks
        };
        Self(channels.switches().map(uplinks_of).collect())
    }

    #[inline]
    pub(super) fn of(&self, switch: SwitchId) -> &[Channel] {
        &self.0[switch.index()]
    }
}

/// A LID that needs a down path.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub switch: SwitchId,
    /// The LID's offset within its port. The LIDs of one port start their search at different uplinks.
    pub offset: usize,
    /// The path that the LID would get if every leaf port had a host.
    pub planned: Option<&'a [Channel]>,
}

/// Counts the down paths through each uplink and each switch.
pub(super) struct DownPaths<'a> {
    channels: &'a Channels,
    levels: &'a [u16],
    uplinks: &'a Uplinks,
    by_uplink: PerChannel<u64>,
    /// For each switch, the paths that start at it or reach it.
    reaching: Vec<u64>,
}

impl<'a> DownPaths<'a> {
    pub(super) fn new(channels: &'a Channels, levels: &'a [u16], uplinks: &'a Uplinks) -> Self {
        Self { channels, levels, uplinks, by_uplink: channels.each(0), reaching: vec![0; levels.len()] }
    }

    /// Counts the down paths of LIDs that are already routed: those that most of a sample of leaves take.
    pub(super) fn count_existing<'t>(&mut self, tables: &Lfts, tasks: impl Iterator<Item = &'t Task>) {
        let channels = self.channels;
        let bottom = self.levels.iter().max();
        let leaves = Vec::from_iter(channels.switches().filter(|it| self.levels.get(it.index()) == bottom));
        let sample = leaves.iter().step_by(leaves.len().div_ceil(SAMPLE_LEAVES).max(1));
        let mut crossed = Vec::new();
        for task in tasks {
            crossed.clear();
            crossed.extend(sample.clone().flat_map(|&leaf| channels.walk(tables, leaf, task.lid)));
            let mut at = task.destination.switch;
            self.reaching[at.index()] += 1;
            loop {
                let entering = crossed.iter().filter(|&&down| channels.to[down] == at).map(|&it| channels.reverse[it]);
                let ups = Vec::from_iter(entering.filter(|up| self.levels[channels.to[*up].index()] < self.level(at)));
                let has_majority = |up: &&Channel| 2 * ups.iter().filter(|&it| it == *up).count() > ups.len();
                let Some(&up) = ups.iter().find(has_majority) else { break };
                at = self.count(up);
            }
        }
    }

    /// Chooses and counts a path for each request, tier by tier from the bottom up.
    ///
    /// With `plan`, more hosts are expected, so a request follows its planned path wherever the plan has room. Without
    /// it, the planned path only decides ties.
    pub(super) fn choose(&mut self, requests: &[Request], plan: Option<&DownPaths>) -> Vec<DownPath> {
        let mut paths = vec![DownPath::new(); requests.len()];
        let mut ends = Vec::from_iter(requests.iter().map(|request| request.switch));
        for end in &ends {
            self.reaching[end.index()] += 1;
        }
        for level in (1..=ends.iter().map(|&end| self.level(end)).max().unwrap_or(0)).rev() {
            for ((request, path), end) in requests.iter().zip(&mut paths).zip(&mut ends) {
                if self.level(*end) == level
                    && let Some(up) = self.next_uplink(*end, request, path, plan)
                {
                    *end = self.count(up);
                    path.push(up);
                }
            }
        }
        paths
    }

    fn next_uplink(&self, at: SwitchId, request: &Request, path: &[Channel], plan: Option<&Self>) -> Option<Channel> {
        let channels = self.channels;
        let uplinks = self.uplinks.of(at);
        let rest = request.planned.and_then(|planned| planned.strip_prefix(path));
        if let Some((plan, rest)) = plan.zip(rest) {
            let &up = rest.first()?;
            if self.by_uplink[up] < plan.by_uplink[up] {
                return Some(up);
            }
        }
        let reaching = self.reaching[at.index()];
        // The hosts of a full leaf take its uplinks in order, which keeps shifts free of contention.
        let planned = rest.and_then(<[_]>::first).filter(|_| reaching < uplinks.len() as u64);
        let in_turn = uplinks.iter().cycle().skip(request.offset % uplinks.len().max(1)).take(uplinks.len());
        let load_with_one_more = |up: Channel| (self.by_uplink[up] + 1) * u64::from(channels.inverse_rate[up]);
        let &up = in_turn.min_by_key(|&up| {
            (load_with_one_more(*up), self.reaching[channels.to[*up].index()], Some(up) != planned)
        })?;
        let capacity: f64 = uplinks.iter().map(|&it| f64::from(channels.inverse_rate[it]).recip()).sum();
        let is_within_share = load_with_one_more(up) as f64 * capacity <= reaching as f64 * RATE_ROUNDING;
        (is_within_share || self.by_uplink[up] == 0).then_some(up)
    }

    /// Counts a path through `up`, and returns the switch above.
    fn count(&mut self, up: Channel) -> SwitchId {
        let above = self.channels.to[up];
        self.by_uplink[up] += 1;
        self.reaching[above.index()] += 1;
        above
    }

    fn level(&self, switch: SwitchId) -> u16 {
        self.levels[switch.index()]
    }
}

/// Allows for the rounding of [`Channels::inverse_rate`].
const RATE_ROUNDING: f64 = 1.005;

/// The down paths of a tree that has a host on every leaf port without an ISL. Hosts that boot one by one follow this
/// plan, and so end on the routes of a cold start.
pub(super) struct FullTreePlan<'a> {
    pub counts: DownPaths<'a>,
    paths: BTreeMap<(SwitchId, PortNum), DownPath>,
}

impl<'a> FullTreePlan<'a> {
    /// `leaves` are in the order in which their hosts are routed.
    pub(super) fn new(graph: &SwitchGraph, mut counts: DownPaths<'a>, leaves: &[SwitchId], offset: usize) -> Self {
        let channels = counts.channels;
        let ports = leaves.iter().flat_map(|&leaf| (1..=graph.port_count(leaf)).map(move |port| (leaf, PortNum(port))));
        let ports = Vec::from_iter(ports.filter(|&(leaf, port)| channels.at_port(leaf, port).is_none()));
        let requests = Vec::from_iter(ports.iter().map(|&(switch, _)| Request { switch, offset, planned: None }));
        let paths = ports.into_iter().zip(counts.choose(&requests, None)).collect();
        Self { counts, paths }
    }

    pub(super) fn request(&self, task: &Task) -> Request<'_> {
        let switch = task.destination.switch;
        let planned = self.paths.get(&(switch, task.destination.egress)).map(Vec::as_slice);
        Request { switch, offset: task.offset(), planned }
    }
}
