//! How messages name a port.

use std::fmt;

use serde::{Deserialize, Serialize};
use weft_mad::{Guid, NodeDescription, PortNum};

use super::{PortRef, Topology};

/// Prints as `"node7" port 1 (0x0002c90300001235)`. A managed switch is printed by its
/// [short name](NodeDescription::short_name), or in full with the alternate flag, `{:#}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortLabel {
    pub node_guid: Guid,
    name: NodeDescription,
    number: PortNum,
    /// `None` for an HCA port that was never reached.
    shown_guid: Option<Guid>,
}

impl Topology {
    /// An end port shows its port GUID, since that is what `partitions.conf` takes. A switch's external port has none,
    /// and shows the switch's node GUID.
    pub fn name(&self, port: PortRef) -> PortLabel {
        let node = self.node(port.node);
        let guid = if self.end_port_of(port) == port { self.port(port).guid } else { node.guid() };
        let shown_guid = (guid != Guid(0)).then_some(guid);
        PortLabel { node_guid: node.guid(), name: node.name(), number: port.number, shown_guid }
    }
}

impl fmt::Display for PortLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if f.alternate() { self.name } else { self.name.short_name() };
        write!(f, "\"{name}\" port {}", self.number)?;
        self.shown_guid.map_or(Ok(()), |guid| write!(f, " ({guid})"))
    }
}
