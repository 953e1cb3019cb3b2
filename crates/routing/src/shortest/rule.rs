//! Which of the shortest paths an engine allows.

use weft_fabric::{PortSet, SwitchId};

use crate::channels::{Channel, Channels};
use crate::multicast::{Detours, SpanningTree};
use crate::routes::history::{PathRules, Rank};
use crate::{Problem, Rebalancing};

pub(crate) enum TurnRule<'a> {
    Any,
    /// No move up after a move down. Every switch but one must have a neighbour above it.
    UpThenDown(&'a [Rank]),
    /// Only towards the neighbour behind the first channel that is on a shortest path.
    FirstDimension,
    /// For a switch and a target, the ports that count as being on a shortest path.
    Listed(&'a (dyn Fn(SwitchId, SwitchId) -> PortSet + Sync)),
}

impl TurnRule<'_> {
    #[inline]
    pub(crate) fn descends(&self, from: SwitchId, to: SwitchId) -> bool {
        matches!(self, Self::UpThenDown(ranks) if ranks[from.index()] < ranks[to.index()])
    }

    pub(crate) fn may_turn(&self, channels: &Channels, from: Channel, to: Channel) -> bool {
        let at = channels.to[from];
        !self.descends(channels.from(from), at) || self.descends(at, channels.to[to])
    }

    /// A tree for multicast. Under Up/Down its packets too climb and then descend, since each parent is above its
    /// child.
    pub(crate) fn spanning_tree(
        &self,
        problem: &Problem,
        channels: &Channels,
        previous: &SpanningTree,
    ) -> SpanningTree {
        let Self::UpThenDown(ranks) = self else { return problem.central_tree(previous) };
        let apex = channels.switches().min_by_key(|switch| ranks[switch.index()]).expect("there is a switch");
        let climbs = |uplink, _: &_| self.descends(channels.to[uplink], channels.from(uplink));
        let tree = SpanningTree::grow_constrained(problem.graph, channels, apex, previous, Detours::Shorten, climbs);
        tree.expect("every switch but the apex has a neighbour above it")
    }
}

impl PathRules {
    /// `None` for [`TurnRule::Listed`], which depends on LIDs that may change.
    pub(crate) fn of(problem: &Problem, rule: &TurnRule) -> Option<Self> {
        let ranks = match rule {
            TurnRule::Any | TurnRule::FirstDimension => Vec::new(),
            TurnRule::UpThenDown(ranks) => ranks.to_vec(),
            TurnRule::Listed(_) => return None,
        };
        Some(Self {
            ranks,
            options: problem.options.clone(),
            allows_detours: problem.rebalancing == Rebalancing::Deferred,
        })
    }

    /// Whether the previous routes are still allowed wherever they still arrive. Losing an ISL makes no path shorter.
    pub(crate) fn still_holds(problem: &Problem, rule: &TurnRule) -> bool {
        problem.previous.history.as_ref().is_some_and(|history| {
            history.path_rules.get().is_some_and(|path_rules| Some(path_rules) == Self::of(problem, rule).as_ref())
                && history.has_all_isls_of(problem.graph)
        })
    }
}
