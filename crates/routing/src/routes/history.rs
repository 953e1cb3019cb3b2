//! What is remembered between routing runs.

use std::sync::Arc;

use weft_fabric::{Lfts, SwitchGraph};

use super::drift::Drift;
use super::load_counts::LoadCounts;
use crate::change::Cached;
use crate::multicast::SpanningTree;
use crate::{Options, Routes};

/// The fabric that a set of routes was computed for, and what the next run can reuse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoutingHistory {
    pub(crate) graph: Arc<SwitchGraph>,
    /// `graph` without the ISLs that have yet to get their share of the routes. `None` if there are none.
    pub(crate) balanced: Option<Arc<SwitchGraph>>,
    /// The number of switches times the number of LIDs in use.
    pub(crate) entry_count: usize,
    pub(crate) origin: Origin,
    pub(crate) drift: Drift,
    /// Present while ISLs are missing, or are back and still idle.
    pub(crate) pre_failure: Option<PreFailureRoutes>,
    pub(crate) counts: Cached<LoadCounts>,
    /// Set only by the shortest-path engines.
    pub(crate) path_rules: Cached<PathRules>,
}

/// Where the routes came from, before all repairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Fresh,
    Found,
    /// Found on the fabric, and kept although the engine's rule forbids some of them.
    FoundAgainstRule,
}

impl Routes {
    /// Whether a run with [`crate::Rebalancing::Allowed`] would move routes onto new or returned ISLs.
    pub fn has_idle_isls(&self) -> bool {
        self.history.as_ref().is_some_and(|history| history.balanced.is_some())
    }

    /// Whether these routes were found on the fabric, and are kept although their engine would not allow them.
    pub fn break_engine_rule(&self) -> bool {
        self.history.as_ref().is_some_and(|history| history.origin == Origin::FoundAgainstRule)
    }
}

/// The routes from before ISLs failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PreFailureRoutes {
    /// The fabric before the first ISL failed.
    pub graph: Arc<SwitchGraph>,
    pub tree: SpanningTree,
    /// LFTs for `graph`, with only the entries that have changed since. Empty blocks take no memory.
    pub entries: Lfts,
}

/// Everything apart from the ISLs that decides which shortest paths are allowed.
#[derive(PartialEq)]
pub(crate) struct PathRules {
    pub ranks: Vec<Rank>,
    pub options: Options,
    pub allows_detours: bool,
}

/// A switch's place in a total order. The lower number is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(pub u32);
