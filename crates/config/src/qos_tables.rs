//! The SL-to-VL and VL arbitration tables that the `qos_*` settings give a port.

use weft_mad::{NodeType, PortInfo, PortNum, Sl, SlToVlTable, VlArbitrationBlock};

use crate::{Settings, VlWeight};

/// A packet whose SL maps to VL15 is dropped.
const VL15: u8 = 15;

// OpenSM's defaults: VL0 has high priority, and the other VLs share the low priority equally.
const DEFAULT_MAP: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 7];
const DEFAULT_HIGH: [VlWeight; 15] = default_weights(4, 0);
const DEFAULT_LOW: [VlWeight; 15] = default_weights(0, 4);

const fn default_weights(vl0_weight: u8, other_weight: u8) -> [VlWeight; 15] {
    let mut entries = [VlWeight { vl: 0, weight: vl0_weight }; 15];
    let mut vl = 1;
    while (vl as usize) < entries.len() {
        entries[vl as usize] = VlWeight { vl, weight: other_weight };
        vl += 1;
    }
    entries
}

/// Each kind has its own settings: `qos_ca_*`, `qos_sw0_*`, `qos_swe_*` and `qos_rtr_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortKind {
    Hca,
    SwitchPort0,
    SwitchExternal,
    Router,
}

impl PortKind {
    pub const ALL: [Self; 4] = [Self::Hca, Self::SwitchPort0, Self::SwitchExternal, Self::Router];

    pub fn of(node_type: NodeType, number: PortNum) -> Self {
        match node_type {
            NodeType::Switch if number == PortNum::MANAGEMENT => Self::SwitchPort0,
            NodeType::Switch => Self::SwitchExternal,
            NodeType::Router => Self::Router,
            _ => Self::Hca,
        }
    }

    /// The kind whose SL-to-VL table applies to packets from an external port. Port 0's table applies only to the
    /// packets that port 0 sends.
    #[must_use]
    pub fn when_forwarding(self) -> Self {
        if self == Self::SwitchPort0 { Self::SwitchExternal } else { self }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct QosTables<'s> {
    pub high_limit: u8,
    high: &'s [VlWeight],
    low: &'s [VlWeight],
    map: &'s [u8],
}

impl<'s> QosTables<'s> {
    /// The settings for the kind of port come first, then those for any port, and then the defaults.
    pub fn new(all: &'s Settings, kind: PortKind) -> Self {
        fn first_given<T>(choices: [&[T]; 3]) -> &[T] {
            choices.into_iter().find(|choice| !choice.is_empty()).unwrap_or_default()
        }
        use PortKind::*;
        let (limit, high, low, map) = match kind {
            Hca => (all.qos_ca_high_limit, &all.qos_ca_vlarb_high, &all.qos_ca_vlarb_low, &all.qos_ca_sl2vl),
            SwitchPort0 => {
                (all.qos_sw0_high_limit, &all.qos_sw0_vlarb_high, &all.qos_sw0_vlarb_low, &all.qos_sw0_sl2vl)
            }
            SwitchExternal => {
                (all.qos_swe_high_limit, &all.qos_swe_vlarb_high, &all.qos_swe_vlarb_low, &all.qos_swe_sl2vl)
            }
            Router => (all.qos_rtr_high_limit, &all.qos_rtr_vlarb_high, &all.qos_rtr_vlarb_low, &all.qos_rtr_sl2vl),
        };
        Self {
            high_limit: limit.or(all.qos_high_limit).unwrap_or(0),
            high: first_given([high, &all.qos_vlarb_high, &DEFAULT_HIGH]),
            low: first_given([low, &all.qos_vlarb_low, &DEFAULT_LOW]),
            map: first_given([map, &all.qos_sl2vl, &DEFAULT_MAP]),
        }
    }

    pub fn dropped_sls(&self) -> impl Iterator<Item = Sl> {
        (0..).zip(self.map).filter(|&(_, &vl)| vl == VL15).map(|(sl, _)| Sl(sl))
    }

    pub fn sl_to_vl(&self, port: &PortInfo) -> SlToVlTable {
        SlToVlTable::new(|sl| match self.map.get(usize::from(sl.0)) {
            Some(&VL15) => VL15,
            vl => operational_vl(port, vl.copied().unwrap_or(0)),
        })
    }

    /// VLArbitrationTable blocks 1 to 4: two of low priority, then two of high priority.
    pub fn arbitration(&self, port: &PortInfo) -> [VlArbitrationBlock; 4] {
        let [low, high] = self.entries(port);
        let block = |entries: &[(u8, u8)], number: usize| {
            VlArbitrationBlock::new(entries.iter().copied().skip(number * usize::from(VlArbitrationBlock::ENTRIES)))
        };
        [block(&low, 0), block(&low, 1), block(&high, 0), block(&high, 1)]
    }

    /// Whether the arbitration tables give the VL any weight.
    pub fn has_weight(&self, port: &PortInfo, vl: u8) -> bool {
        self.entries(port).iter().flatten().any(|&(served, weight)| served == vl && weight > 0)
    }

    /// The VLs and weights that fit in the port's low-priority and high-priority tables.
    fn entries(&self, port: &PortInfo) -> [Vec<(u8, u8)>; 2] {
        [(self.low, port.vl_arbitration_low_cap()), (self.high, port.vl_arbitration_high_cap())].map(
            |(entries, room)| {
                entries.iter().take(room.into()).map(|entry| (operational_vl(port, entry.vl), entry.weight)).collect()
            },
        )
    }
}

/// Maps a VL beyond the port's OperationalVLs onto one of them.
fn operational_vl(port: &PortInfo, vl: u8) -> u8 {
    vl % port.operational_vls().count()
}
