//! The SLs whose packets a port drops, because its SL-to-VL table maps them to VL15.
//!
//! The sweep writes those tables from the settings, so no port needs to be read.

use std::ops::BitOrAssign;

use weft_config::{PortKind, QosTables, Settings};
use weft_fabric::PortRef;
use weft_mad::{CapabilityMask, PortNum, Sl};

use crate::subnet::Subnet;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SlSet(u16);

impl SlSet {
    pub(crate) fn contains(self, sl: Sl) -> bool {
        self.0 >> sl.0 & 1 == 1
    }
}

impl BitOrAssign for SlSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The dropped SLs of each [`PortKind`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DroppedSls([SlSet; PortKind::ALL.len()]);

impl DroppedSls {
    pub(crate) fn new(settings: &Settings) -> Self {
        let dropped = |kind| QosTables::new(settings, kind).dropped_sls().fold(0, |set, sl| set | 1 << sl.0);
        Self(PortKind::ALL.map(|kind| SlSet(dropped(kind))))
    }

    /// The SLs that are dropped on leaving by `port`. On a switch, `ingress` is the port that the packet came in by.
    pub(crate) fn at(&self, subnet: &Subnet, ingress: PortNum, port: PortRef) -> SlSet {
        let topology = subnet.topology();
        let capabilities = || topology.port(topology.end_port_of(port)).info.capabilities();
        if *self == Self::default() || !capabilities().contains(CapabilityMask::SL_MAPPING) {
            return SlSet::default();
        }
        let node = topology.node(port.node);
        match PortKind::of(node.info.node_type(), port.number) {
            PortKind::SwitchPort0 if !node.switch_info.enhanced_port0() => SlSet::default(),
            kind if ingress == PortNum::MANAGEMENT => self.0[kind as usize],
            kind => self.0[kind.when_forwarding() as usize],
        }
    }
}
