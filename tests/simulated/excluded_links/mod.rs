//! ISLs that are excluded from the routes: drained, or held down for flapping or link errors.

mod drains;
mod flapping;
mod link_errors;
mod rerouting;
pub(crate) mod switch_tables;

use std::sync::{Arc, mpsc};

use weft_config::Settings;
use weft_fabric::{PortKey, PortRef, Topology};
use weft_sm::Runtime;
use weft_sm::drains::{DrainAction, DrainRefusal, DrainRequest, DrainStage};
use weft_subnet::excluded::ExcludedLinks;

use crate::harness::ipoib::{IpoibHosts, ipv4_mgid};
use crate::harness::{AT_ONCE, SECOND, World};

/// What [`World::request_drain`] gives in place of the hosts if a drain needs force.
const LOSES_PACKETS: &str = "loses packets";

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
    /// Sends the first SM a drain or an undrain, and calls `watch` after every event until that ends. Port 0 stands for
    /// the whole switch.
    #[track_caller]
    fn request_drain(
        &mut self,
        action: DrainAction,
        port: PortRef,
        is_forced: bool,
        mut watch: impl FnMut(&Self),
    ) -> Result<bool, Vec<String>> {
        let port = PortKey::of(self.fabric().topology(), port);
        let (sender, stages) = mpsc::channel();
        let order = DrainRequest { action, port, is_forced, report: Arc::new(move |stage| sender.send(stage).is_ok()) };
        self.sms[0].runtime.control(|control, now| control.request_drain(order, now));
        let mut outcome = None;
        self.run_until(60 * SECOND, |world| {
            watch(world);
            outcome = stages.try_iter().find_map(|stage| match stage {
                DrainStage::Done { has_changed } => Some(Ok(has_changed)),
                DrainStage::Refused(DrainRefusal::Absent | DrainRefusal::Unroutable) => Some(Err(Vec::new())),
                DrainStage::Refused(DrainRefusal::LosesPackets) => Some(Err(vec![LOSES_PACKETS.into()])),
                DrainStage::Refused(DrainRefusal::CutsOff(hosts)) => {
                    Some(Err(Vec::from_iter(hosts.iter().map(|host| host.name.to_string()))))
                }
                DrainStage::Routing | DrainStage::Writing { .. } => None,
            });
            outcome.is_some()
        });
        let outcome = outcome.unwrap_or_else(|| panic!("the drain does not end: {:#?}", self.log().lines()));
        outcome.map_err(|mut hosts| {
            hosts.sort();
            hosts
        })
    }

    /// Returns whether the drain changed anything, or else the hosts that it would cut off.
    #[track_caller]
    fn drain(&mut self, switch: &str, number: u8) -> Result<bool, Vec<String>> {
        self.request_drain(DrainAction::Drain, self.port(switch, number), false, |_| {})
    }

    #[track_caller]
    fn undrain(&mut self, switch: &str, number: u8) -> bool {
        self.request_drain(DrainAction::Undrain, self.port(switch, number), false, |_| {}).unwrap()
    }

    fn excluded_links(&self) -> Arc<ExcludedLinks> {
        self.sms[0].runtime.published.get().unwrap().excluded_links.clone()
    }

    /// Whether any LFT or MFT entry at either end names the link at this port.
    fn routes_use_link(&self, switch: &str, number: u8) -> bool {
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
