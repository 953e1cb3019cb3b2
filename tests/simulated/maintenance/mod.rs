//! Trunks that are kept out of the routes: drained, or held down for flapping.

mod drains;
mod flapping;
mod moves;
mod traffic;

use std::sync::{Arc, mpsc};

use weft_config::Settings;
use weft_fabric::{PortKey, PortRef, Topology};
use weft_sm::Host;
use weft_sm::kept_out::{Action, DrainOrder, Refusal, Stage};
use weft_subnet::kept_out::KeptOut;

use crate::ipoib::{Hosts, ipv4_mgid};
use crate::world::{AT_ONCE, SECOND, World};

/// A manager on H0, and hosts that are all in the broadcast group and, by turns, in one of two others.
fn busy(topology: Topology, seed: u64, settings: Settings) -> (World, Hosts) {
    let mut world = World::new(topology, seed);
    world.start("H0", settings);
    world.expect_up(SECOND, &[]);
    let mut hosts = Hosts::everywhere(&world, |rank| vec![ipv4_mgid(rank % 2)]);
    hosts.run_for(&mut world, SECOND, AT_ONCE);
    world.log().clear();
    (world, hosts)
}

impl World {
    /// Gives the first manager the order, and has `watch` look at every moment until it is done. Port 0 is the switch.
    #[track_caller]
    fn order(&mut self, action: Action, port: PortRef, mut watch: impl FnMut(&Self)) -> Result<bool, Vec<String>> {
        let (port, (sender, stages)) = (PortKey::of(self.fabric().topology(), port), mpsc::channel());
        let order = DrainOrder { action, port, tell: Arc::new(move |stage| sender.send(stage).is_ok()) };
        self.managers[0].host.control(|control, now| control.order_drain(order, now));
        let mut outcome = None;
        self.run_until(60 * SECOND, |world| {
            watch(world);
            outcome = stages.try_iter().find_map(|stage| match stage {
                Stage::Done { has_changed } => Some(Ok(has_changed)),
                Stage::Refused(Refusal::Absent | Refusal::Unroutable) => Some(Err(Vec::new())),
                Stage::Refused(Refusal::CutsOff(hosts)) => {
                    Some(Err(Vec::from_iter(hosts.iter().map(|host| host.name.to_string()))))
                }
                Stage::Routing | Stage::Writing { .. } => None,
            });
            outcome.is_some()
        });
        let outcome = outcome.unwrap_or_else(|| panic!("the order does not end: {:#?}", self.log().lines()));
        outcome.map_err(|mut hosts| {
            hosts.sort();
            hosts
        })
    }

    /// Returns whether that changed anything, or the hosts that it would cut off.
    #[track_caller]
    fn drain(&mut self, switch: &str, number: u8) -> Result<bool, Vec<String>> {
        self.order(Action::Drain, self.port(switch, number), |_| {})
    }

    #[track_caller]
    fn undrain(&mut self, switch: &str, number: u8) -> bool {
        self.order(Action::Undrain, self.port(switch, number), |_| {}).unwrap()
    }

    fn kept_out(&self) -> Arc<KeptOut> {
        self.managers[0].host.administrator.snapshot().unwrap().kept_out
    }

    /// Whether any entry of either switch, unicast or multicast, names the cable at this port.
    fn uses(&self, switch: &str, number: u8) -> bool {
        let port = self.port(switch, number);
        traffic::is_named(&self.fabric(), port)
    }

    /// Every host reaches every other, by unicast and in its groups.
    #[track_caller]
    fn assert_whole(&self, hosts: &Hosts) {
        self.assert_up(&[]);
        assert_eq!(hosts.verdict(self, self.managers[0].host.port), Ok(()), "{:#?}", self.log().lines());
    }
}
