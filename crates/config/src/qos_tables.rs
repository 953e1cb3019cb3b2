//! What the `qos_*` settings want of one port.

use weft_mad::{NodeType, PortInfo, PortNum, Sl, SlToVlTable, VlArbitrationBlock};

use crate::{Settings, VlWeight};

/// A level that is mapped to it is dropped.
const MANAGEMENT_LANE: u8 = 15;

// OpenSM's defaults: lane 0 comes first, and the others take equal turns.
const DEFAULT_MAP: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 7];
const DEFAULT_HIGH: [VlWeight; 15] = default_weights(4, 0);
const DEFAULT_LOW: [VlWeight; 15] = default_weights(0, 4);

const fn default_weights(of_lane0: u8, of_others: u8) -> [VlWeight; 15] {
    let mut entries = [VlWeight { vl: 0, weight: of_lane0 }; 15];
    let mut vl = 1;
    while (vl as usize) < entries.len() {
        entries[vl as usize] = VlWeight { vl, weight: of_others };
        vl += 1;
    }
    entries
}

/// Each has keys of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortKind {
    Adapter,
    Port0,
    External,
    Router,
}

impl PortKind {
    pub const ALL: [Self; 4] = [Self::Adapter, Self::Port0, Self::External, Self::Router];

    pub fn of(node_type: NodeType, number: PortNum) -> Self {
        match node_type {
            NodeType::Switch if number == PortNum::MANAGEMENT => Self::Port0,
            NodeType::Switch => Self::External,
            NodeType::Router => Self::Router,
            _ => Self::Adapter,
        }
    }

    /// Whose SL-to-VL table a packet meets that came in by an external port. Port 0's own is only for what it sends.
    #[must_use]
    pub fn when_forwarding(self) -> Self {
        if self == Self::Port0 { Self::External } else { self }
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
            Adapter => (all.qos_ca_high_limit, &all.qos_ca_vlarb_high, &all.qos_ca_vlarb_low, &all.qos_ca_sl2vl),
            Port0 => (all.qos_sw0_high_limit, &all.qos_sw0_vlarb_high, &all.qos_sw0_vlarb_low, &all.qos_sw0_sl2vl),
            External => (all.qos_swe_high_limit, &all.qos_swe_vlarb_high, &all.qos_swe_vlarb_low, &all.qos_swe_sl2vl),
            Router => (all.qos_rtr_high_limit, &all.qos_rtr_vlarb_high, &all.qos_rtr_vlarb_low, &all.qos_rtr_sl2vl),
        };
        Self {
            high_limit: limit.or(all.qos_high_limit).unwrap_or(0),
            high: first_given([high, &all.qos_vlarb_high, &DEFAULT_HIGH]),
            low: first_given([low, &all.qos_vlarb_low, &DEFAULT_LOW]),
            map: first_given([map, &all.qos_sl2vl, &DEFAULT_MAP]),
        }
    }

    pub fn dropped_levels(&self) -> impl Iterator<Item = Sl> {
        (0..).zip(self.map).filter(|&(_, &lane)| lane == MANAGEMENT_LANE).map(|(level, _)| Sl(level))
    }

    pub fn map(&self, port: &PortInfo) -> SlToVlTable {
        SlToVlTable::new(|level| match self.map.get(usize::from(level.0)) {
            Some(&MANAGEMENT_LANE) => MANAGEMENT_LANE,
            lane => operational_lane(port, lane.copied().unwrap_or(0)),
        })
    }

    /// Blocks 1 to 4.
    pub fn arbitration(&self, port: &PortInfo) -> [VlArbitrationBlock; 4] {
        let [low, high] = self.entries(port);
        let block = |entries: &[(u8, u8)], number: usize| {
            VlArbitrationBlock::new(entries.iter().copied().skip(number * usize::from(VlArbitrationBlock::ENTRIES)))
        };
        [block(&low, 0), block(&low, 1), block(&high, 0), block(&high, 1)]
    }

    /// Whether the arbitration tables give the lane any turn.
    pub fn serves(&self, port: &PortInfo, lane: u8) -> bool {
        self.entries(port).iter().flatten().any(|&(served, weight)| served == lane && weight > 0)
    }

    /// The lanes and weights that the port has room for, at low and at high priority.
    fn entries(&self, port: &PortInfo) -> [Vec<(u8, u8)>; 2] {
        [(self.low, port.vl_arbitration_low_cap()), (self.high, port.vl_arbitration_high_cap())].map(
            |(entries, room)| {
                entries.iter().take(room.into()).map(|entry| (operational_lane(port, entry.vl), entry.weight)).collect()
            },
        )
    }
}

/// The lanes beyond those that the link runs are folded onto them.
fn operational_lane(port: &PortInfo, lane: u8) -> u8 {
    lane % port.operational_vls().count()
}
