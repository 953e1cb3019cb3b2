//! The outcome of a routing, in the log's words, for status and for `weft plan`.

use std::fmt;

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
    /// The risk of the change to these routes.
    pub risk: Risk,
}

/// What can happen to traffic while the switches change to other routes. The least harm comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// The change goes in steps that form no loop and no hole.
    None,
    /// The change has no steps, so old and new routes may form a credit loop. That holds for a repair, for routes that
    /// have a credit loop or several VLs, and while a switch is unmanaged.
    #[default]
    CreditLoop,
    /// Some steps remove routes, or no steps are found although both sets of routes are sound.
    PacketLoss,
}

/// Why a reroute has left the routes as they were.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RerouteRefusal {
    LosesPackets,
    Unroutable,
}

impl fmt::Display for RerouteRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LosesPackets => {
                "packets would be lost on the way to fresh routes; `weft sweep reroute --force` accepts that"
            }
            Self::Unroutable => "no engine that is configured can compute fresh routes",
        })
    }
}
