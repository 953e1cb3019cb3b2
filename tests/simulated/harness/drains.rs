//! `weft drain` and `weft undrain`, given to the first SM.

use std::sync::{Arc, mpsc};

use weft_fabric::{PortKey, PortRef};
use weft_sm::Runtime;
use weft_sm::drains::{DrainAction, DrainRefusal, DrainRequest, DrainStage};
use weft_subnet::excluded::ExcludedLinks;

use super::{SECOND, World};

/// What [`World::request_drain`] gives in place of the hosts if a drain needs force.
pub(crate) const LOSES_PACKETS: &str = "loses packets";

impl World {
    /// Sends the first SM a drain or an undrain, and calls `watch` after every event until that ends. Port 0 stands for
    /// the whole switch.
    #[track_caller]
    pub(crate) fn request_drain(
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
                DrainStage::Refused(DrainRefusal::LosesPackets) => Some(Err(vec![LOSES_PACKETS.into()])),
                DrainStage::Refused(DrainRefusal::CutsOff(hosts)) => {
                    Some(Err(Vec::from_iter(hosts.iter().map(|host| host.name.to_string()))))
                }
                DrainStage::Refused(_) => Some(Err(Vec::new())),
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
    pub(crate) fn drain(&mut self, switch: &str, number: u8) -> Result<bool, Vec<String>> {
        self.request_drain(DrainAction::Drain, self.port(switch, number), false, |_| {})
    }

    #[track_caller]
    pub(crate) fn undrain(&mut self, switch: &str, number: u8) -> bool {
        self.request_drain(DrainAction::Undrain, self.port(switch, number), false, |_| {}).unwrap()
    }

    pub(crate) fn excluded_links(&self) -> Arc<ExcludedLinks> {
        self.sms[0].runtime.published.get().unwrap().excluded_links.clone()
    }
}
