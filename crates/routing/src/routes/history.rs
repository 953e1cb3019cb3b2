//! What is remembered between routing runs.

use std::sync::Arc;

use weft_fabric::{Lfts, SwitchGraph};

use super::load_counts::LoadCounts;
use crate::change::Cached;
use crate::multicast::SpanningTree;
use crate::{Options, Rebalancing};

/// The fabric that a set of routes was computed for, and what the next run can reuse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoutingHistory {
    pub(crate) graph: Arc<SwitchGraph>,
    /// The number of host ports when the routes were last fresh, or compared with fresh ones.
    pub(crate) host_ports: u32,
    /// Present while ISLs are missing.
    pub(crate) pre_failure: Option<PreFailureRoutes>,
    pub(crate) counts: Cached<LoadCounts>,
    /// Set only by the shortest-path engines.
    pub(crate) path_rules: Cached<PathRules>,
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
    pub rebalancing: Rebalancing,
}

/// A switch's place in a total order. The lower number is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(pub u32);
