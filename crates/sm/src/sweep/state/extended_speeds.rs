//! Guesses whether a new HCA port has extended speeds, from other HCAs of the same type.
//!
//! Only PortInfo shows the capability, but the Get for PortInfo must already say whether it wants extended speeds. The
//! guess saves a second read for nearly every HCA.

use std::collections::BTreeSet;

use weft_fabric::PortRef;
use weft_mad::PortInfoModifier;

use super::{SweepState, Task};

const MAX_HCA_TYPES: usize = 64;

/// The vendor and device IDs of the HCA types whose latest new ports all had extended speeds.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExtendedSpeedHcas(BTreeSet<(u32, u16)>);

impl SweepState {
    /// The guessed modifier. It differs from [`Self::port_info_modifier`] only for a port that has not been read.
    pub(crate) fn likely_modifier(&self, end_port: PortRef) -> PortInfoModifier {
        let mut modifier = self.port_info_modifier(end_port);
        modifier.extended_speeds |=
            self.hca_type(end_port).is_some_and(|hca_type| self.extended_speed_hcas.0.contains(&hca_type));
        modifier
    }

    /// Learns from an attempt to read these ports.
    /// A failed read ends the guessing for its type, in case that caused it.
    pub(crate) fn note_hca_types(&mut self, end_ports: impl Iterator<Item = PortRef>) {
        let mut without_extended_speeds = BTreeSet::new();
        for port in end_ports {
            let Some(hca_type) = self.hca_type(port) else { continue };
            if !self.port_info_modifier(port).extended_speeds {
                without_extended_speeds.insert(hca_type);
            } else if self.extended_speed_hcas.0.len() < MAX_HCA_TYPES {
                self.extended_speed_hcas.0.insert(hca_type);
            }
        }
        self.extended_speed_hcas.0.retain(|hca_type| !without_extended_speeds.contains(hca_type));
    }

    fn hca_type(&self, port: PortRef) -> Option<(u32, u16)> {
        let info = &self.topology().node(port.node).info;
        (!self.is_switch(port) && self.work[Task::FinishReading].contains(&port))
            .then(|| (info.vendor_id(), info.device_id()))
    }
}
