//! A fault that `weft check` reports.

use std::cmp::Reverse;
use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::names::PortName;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub kind: FindingKind,
    /// A sentence that names the ports.
    pub message: String,
    pub ports: Vec<PortName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The fabric works, but not as it should.
    Warning,
    /// Something is cut off, or the fabric may lock up.
    Critical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum FindingKind {
    NarrowLink,
    SlowLink,
    LinkErrors,
    Discards,
    Congestion,
    FlappingLink,
    DrainedInUse,
    PortNotActive,
    DisabledPort,
    SilentNode,
    DuplicateGuid,
    LeftOut,
    CreditLoop,
    UnbalancedRoutes,
    OtherSubnet,
    Partition,
    UnenforcedPort,
    TableFault,
    VirtualPort,
    SaRefusal,
    CountersUnread,
    MissingNode,
    MissingCable,
    UnexpectedNode,
    UnexpectedCable,
    WrongCable,
    PublicMKey,
    HostAsSm,
    PublicSaKey,
    PublicSmKey,
    OpenDefaultPartition,
    AbsentMember,
    OpenSa,
    OpenAliases,
    UncheckedGids,
    OpenMetrics,
}

impl Finding {
    /// A sort key that puts the most severe finding first.
    pub fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.severity), self.kind)
    }
}

impl FindingKind {
    /// The kinds of a plain check. Those of `--expect` and of `--security` come after them.
    pub fn of_daemon() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied().take_while(|&kind| kind != Self::UnexpectedNode)
    }

    pub fn warning(self, message: String, ports: impl IntoIterator<Item = PortName>) -> Finding {
        Finding { severity: Severity::Warning, kind: self, message, ports: ports.into_iter().collect() }
    }

    pub fn critical(self, message: String, ports: impl IntoIterator<Item = PortName>) -> Finding {
        Finding { severity: Severity::Critical, ..self.warning(message, ports) }
    }
}

/// Prints the JSON value.
impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}
