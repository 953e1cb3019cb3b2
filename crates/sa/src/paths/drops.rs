//! The service levels whose packets a port drops, because its SL-to-VL table maps them to VL15.
//!
//! The sweep writes those tables from the settings, so no port needs to be read.

use std::ops::BitOrAssign;

use weft_config::{PortKind, QosTables, Settings};
use weft_fabric::PortRef;
use weft_mad::{CapabilityMask, PortNum, ServiceLevel};

use crate::subnet::Subnet;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LevelSet(u16);

impl LevelSet {
    pub fn contains(self, level: ServiceLevel) -> bool {
        self.0 >> level.0 & 1 == 1
    }
}

impl BitOrAssign for LevelSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// By [`PortKind`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Drops([LevelSet; PortKind::ALL.len()]);

impl Drops {
    pub fn new(settings: &Settings) -> Self {
        let dropped = |kind| QosTables::new(settings, kind).dropped_levels().fold(0, |set, level| set | 1 << level.0);
        Self(PortKind::ALL.map(|kind| LevelSet(dropped(kind))))
    }

    /// Of the packets that leave by `port`. A switch must have got them by its port `entry`.
    pub fn at(&self, subnet: &Subnet, entry: PortNum, port: PortRef) -> LevelSet {
        let topology = subnet.topology();
        let capabilities = || topology.port(topology.end_port_of(port)).info.capabilities();
        if *self == Self::default() || !capabilities().contains(CapabilityMask::SL_MAPPING) {
            return LevelSet::default();
        }
        let node = topology.node(port.node);
        match PortKind::of(node.info.node_type(), port.number) {
            PortKind::Port0 if !node.switch_info.enhanced_port0() => LevelSet::default(),
            kind if entry == PortNum::MANAGEMENT => self.0[kind as usize],
            kind => self.0[kind.when_forwarding() as usize],
        }
    }
}
