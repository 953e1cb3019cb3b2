//! What the files beside opensm.conf say.

use crate::{NodeNames, Partitions, PrefixRoutes, QosPolicy};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub partitions: Partitions,
    pub qos: QosPolicy,
    pub prefix_routes: PrefixRoutes,
    pub node_names: NodeNames,
}
