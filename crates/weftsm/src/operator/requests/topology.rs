//! `topology`: the subnet in `ibnetdiscover`'s format.

use serde::{Deserialize, Serialize};
use weft_fabric::ibnetdiscover;

use crate::operator::socket::{Caller, Refusal, Request};

#[derive(Serialize, Deserialize)]
pub struct Topology {}

#[derive(Serialize, Deserialize)]
pub struct TopologyFile {
    pub text: String,
}

impl Request for Topology {
    const COMMAND: &'static str = "topology";
    type Answer = TopologyFile;

    fn changes_anything(&self) -> bool {
        false
    }

    fn answer(self, caller: &Caller<'_>) -> Result<TopologyFile, Refusal> {
        let subnet = caller.subnet()?;
        let (node, port) = (subnet.topology.node(subnet.manager.node), subnet.topology.port(subnet.manager));
        let origin = format!("# Initiated from node {:016x} port {:016x}", node.guid().0, port.guid.0);
        Ok(TopologyFile { text: format!("#\n{origin}\n\n{}", ibnetdiscover::write(&subnet.topology)) })
    }
}
