//! What an engine returns, and what the next run reuses.
//!
//! These types hold data. The code that computes it is in `layering`, `history`, `load_counts` and `verify`.

pub(crate) mod drift;
pub(crate) mod history;
pub(crate) mod load_counts;
pub(crate) mod path_sls;
pub(crate) mod verified;

use weft_fabric::Lfts;
use weft_mad::Lid;

use self::history::RoutingHistory;
use self::path_sls::PathSls;
use self::verified::VerifiedState;
use crate::Engine;
use crate::change::Cached;
use crate::multicast::SpanningTree;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Routes {
    /// Shares its unchanged parts with the previous tables.
    pub tables: Lfts,
    /// The tree that multicast should take, to form no credit loop with the tables.
    pub tree: SpanningTree,
    pub path_sls: PathSls,
    /// If the fabric was routed as a fat tree: the compute nodes, in the order whose shifts are free of contention.
    pub shift_order: Vec<Lid>,
    /// `engine` and `history` are `None` for routes that were found on the fabric.
    pub engine: Option<Engine>,
    pub history: Option<RoutingHistory>,
    /// Set by [`crate::plan`] if the routes passed verification.
    pub verified: Cached<VerifiedState>,
    /// Lines for the log.
    pub remarks: Vec<String>,
    pub warnings: Vec<String>,
}
