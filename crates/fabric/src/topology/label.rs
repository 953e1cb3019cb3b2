//! How messages name a port.

use std::fmt;

use weft_mad::{Guid, NodeDescription, PortNum};

use super::{PortRef, Topology};

/// It prints as `"node7" port 1 (0x0002c90300001235)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        write!(f, "\"{}\" port {}", self.name, self.number)?;
        self.shown_guid.map_or(Ok(()), |guid| write!(f, " ({guid})"))
    }
}
