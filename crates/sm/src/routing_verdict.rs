//! The outcome of a routing, in the log's words, for status and for `weft plan`.

use weft_routing::Engine;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RoutingVerdict {
    /// `None` if no engine can route the fabric.
    pub engine: Option<Engine>,
    pub reason: &'static str,
    /// Why each earlier engine was skipped.
    pub failures: Vec<String>,
    pub credit_loop: Option<String>,
    /// The engine's own remarks and warnings.
    pub remarks: Vec<String>,
}
