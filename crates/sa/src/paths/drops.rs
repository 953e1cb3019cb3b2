//! The service levels whose packets a port drops, because its SL-to-VL table maps them to VL15.
//!
//! The sweep writes those tables from the settings, so no port needs to be read.

use std::ops::BitOrAssign;

use weft_config::Settings;
use weft_fabric::PortRef;
use weft_mad::{CapabilityMask, NodeType, PortNum, ServiceLevel};

use crate::subnet::Subnet;

const DROPPING_LANE: u8 = 15;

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

/// By the kind of port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Drops {
    adapter: LevelSet,
    router: LevelSet,
    port0: LevelSet,
    external: LevelSet,
}

impl Drops {
    pub fn new(settings: &Settings) -> Self {
        let dropped = |own: &[u8]| {
            let lanes = if own.is_empty() { &settings.qos_sl2vl } else { own };
            LevelSet(lanes.iter().rev().fold(0, |set, &lane| set << 1 | u16::from(lane == DROPPING_LANE)))
        };
        Self {
            adapter: dropped(&settings.qos_ca_sl2vl),
            router: dropped(&settings.qos_rtr_sl2vl),
            port0: dropped(&settings.qos_sw0_sl2vl),
            external: dropped(&settings.qos_swe_sl2vl),
        }
    }

    /// Of the packets that leave by `port`. A switch must have got them by its port `entry`.
    pub fn at(&self, subnet: &Subnet, entry: PortNum, port: PortRef) -> LevelSet {
        let topology = subnet.topology();
        let capabilities = || topology.port(topology.end_port_of(port)).info.capabilities();
        if *self == Self::default() || !capabilities().contains(CapabilityMask::SL_MAPPING) {
            return LevelSet::default();
        }
        let node = topology.node(port.node);
        match node.info.node_type() {
            NodeType::Switch => match [entry, port.number] {
                [_, PortNum::MANAGEMENT] if !node.switch_info.enhanced_port0() => LevelSet::default(),
                [PortNum::MANAGEMENT, PortNum::MANAGEMENT] => self.port0,
                _ => self.external,
            },
            NodeType::Router => self.router,
            _ => self.adapter,
        }
    }
}
