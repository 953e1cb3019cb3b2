//! `weft job`: the part of the fabric that some hosts use among themselves.

use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::names::{NodeName, PortName};
use crate::protocol::Request;

#[derive(Serialize, Deserialize)]
pub struct JobRequest {
    pub hostlist: String,
}

#[derive(Serialize, Deserialize)]
pub struct JobReport {
    /// How many of the hosts the SM knows.
    pub host_count: usize,
    pub unknown_hosts: Vec<String>,
    pub rails: Vec<Rail>,
    pub stages: Vec<Stage>,
    /// The busiest of the ISL directions that several routes share.
    pub shared_links: Vec<SharedLink>,
    /// Without counters, `findings` cannot have errors or congestion.
    pub has_counters: bool,
    /// The worst first.
    pub findings: Vec<Finding>,
}

/// The ports that have the same name in their hosts.
#[derive(Serialize, Deserialize)]
pub struct Rail {
    pub name: String,
    pub port_count: usize,
    pub switches: Vec<NodeName>,
    /// The most common first.
    pub rates: Vec<String>,
    /// The hosts that have no link on this rail.
    pub lacking_hosts: Vec<String>,
}

/// The ISL directions from one tier to another. Outside a tree, all directions are one stage, without tiers.
#[derive(Serialize, Deserialize)]
pub struct Stage {
    pub from_tier: Option<u16>,
    pub to_tier: Option<u16>,
    pub used_links: usize,
    /// The directions in use, and the others at the same lower switches.
    pub usable_links: usize,
    pub most_routes: u64,
    /// What each usable direction would carry if the routes were spread evenly.
    pub mean_routes: f64,
}

#[derive(Serialize, Deserialize)]
pub struct SharedLink {
    pub from: PortName,
    pub to: PortName,
    pub rate: String,
    pub routes: u64,
}

impl Request for JobRequest {
    const COMMAND: &'static str = "job";
    type Answer = JobReport;

    fn changes_anything(&self) -> bool {
        false
    }
}
