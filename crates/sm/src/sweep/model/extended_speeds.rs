//! Whether an adapter has extended speeds shows only in the PortInfo that must be asked for accordingly. A guess from
//! others of its model spares nearly every adapter a second read.

use std::collections::BTreeSet;

use weft_fabric::PortRef;
use weft_mad::PortInfoModifier;

use super::Known;

const MAX_MODELS: usize = 64;

/// The vendor and device IDs of the adapters whose latest new ports all had extended speeds.
#[derive(Debug, Default)]
pub struct Models(BTreeSet<(u32, u16)>);

impl Known {
    /// It differs from [`Self::port_info_modifier`] only for a port that has not been read.
    pub fn likely_modifier(&self, end_port: PortRef) -> PortInfoModifier {
        let mut modifier = self.port_info_modifier(end_port);
        modifier.extended_speeds |= self.model(end_port).is_some_and(|model| self.models.0.contains(&model));
        modifier
    }

    /// Follows an attempt to read these ports. One that failed ends the guessing, in case that was the cause.
    pub fn note_models(&mut self, end_ports: impl Iterator<Item = PortRef>) {
        let mut plain = BTreeSet::new();
        for port in end_ports {
            let Some(model) = self.model(port) else { continue };
            if !self.port_info_modifier(port).extended_speeds {
                plain.insert(model);
            } else if self.models.0.len() < MAX_MODELS {
                self.models.0.insert(model);
            }
        }
        self.models.0.retain(|model| !plain.contains(model));
    }

    fn model(&self, port: PortRef) -> Option<(u32, u16)> {
        let info = &self.topology.node(port.node).info;
        (!self.is_switch(port) && self.unread.contains(&port)).then(|| (info.vendor_id(), info.device_id()))
    }
}
