//! `weft topology`: the subnet in `ibnetdiscover`'s format or in Slurm's.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct TopologyRequest {
    #[serde(default)]
    pub format: TopologyFormat,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum TopologyFormat {
    /// Every node and cable
    #[default]
    Ibnetdiscover,
    /// Slurm's topology.conf
    Slurm,
    /// Slurm's topology.yaml, from release 25.05 on
    SlurmYaml,
}

#[derive(Serialize, Deserialize)]
pub struct TopologyFile {
    pub text: String,
}

impl Request for TopologyRequest {
    const COMMAND: &'static str = "topology";
    type Answer = TopologyFile;

    fn changes_anything(&self) -> bool {
        false
    }
}
