//! ISLs that are excluded from the routes: drained, or held down for flapping or link errors.

mod drains;
mod flapping;
mod link_errors;
mod rerouting;
pub(crate) mod switch_tables;

use weft_config::Settings;
use weft_fabric::Topology;

use crate::harness::ipoib::{IpoibHosts, ipv4_mgid};
use crate::harness::{AT_ONCE, SECOND, World};

/// An SM on H0, and hosts that have each joined the broadcast group and one of two others.
fn joined(topology: Topology, seed: u64, settings: Settings) -> (World, IpoibHosts) {
    let mut world = World::new(topology, seed);
    world.start("H0", settings);
    world.expect_up(SECOND, &[]);
    let mut hosts = IpoibHosts::everywhere(&world, |rank| vec![ipv4_mgid(rank % 2)]);
    hosts.run_for(&mut world, SECOND, AT_ONCE);
    world.log().clear();
    (world, hosts)
}

impl World {
    /// Whether any LFT or MFT entry at either end names the link at this port.
    pub(crate) fn routes_use_link(&self, switch: &str, number: u8) -> bool {
        let port = self.port(switch, number);
        switch_tables::is_in_tables(&self.fabric(), port)
    }

    /// Asserts that every host reaches every other, by unicast and in its multicast groups.
    #[track_caller]
    fn assert_all_reachable(&self, hosts: &IpoibHosts) {
        self.assert_up(&[]);
        hosts.assert_multicast_works(self);
    }
}
