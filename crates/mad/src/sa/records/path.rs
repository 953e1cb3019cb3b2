//! PathRecord, and MultiPathRecord, which asks for paths between two lists of GIDs (IBA 15.2.5).

use crate::sa::{ComponentMask, Lifetime, Rate, Record, Selector};
use crate::{Gid, Lid, Mtu, PKey, Sl};

sa_record! {
    /// ServiceID, QoSClass and TClass are inputs to the QoS policy, and do not filter records.
    PathRecord[64] of PathComponent {
        ServiceIdHigh: 8 by Ignored;
        ServiceIdLow: 56 by Ignored;
        Dgid: 128 => dgid, set_dgid: Gid;
        Sgid: 128 => sgid, set_sgid: Gid;
        Dlid: 16 => dlid, set_dlid: Lid;
        Slid: 16 => slid, set_slid: Lid;
        RawTraffic: 1 by Ignored => raw_traffic, set_raw_traffic: bool;
        Reserved: 3 by Ignored;
        FlowLabel: 20 => flow_label, set_flow_label: u32;
        HopLimit: 8 => hop_limit, set_hop_limit: u8;
        TrafficClass: 8 by Ignored => traffic_class, set_traffic_class: u8;
        /// If this is clear in a request, the path may be reversible or not.
        Reversible: 1 by Ignored => reversible, set_reversible: bool;
        /// The most paths to return for each pair of ports.
        PathCount: 7 by Ignored => path_count, set_path_count: u8;
        PKey: 16 by Partition => pkey, set_pkey: PKey;
        QosClass: 12 by Ignored => qos_class, set_qos_class: u16;
        ServiceLevel: 4 => service_level, set_service_level: Sl;
        MtuSelector: 2 by Ignored => mtu_selector, set_mtu_selector: Selector;
        Mtu: 6 by Mtu => mtu, set_mtu: Mtu;
        RateSelector: 2 by Ignored => rate_selector, set_rate_selector: Selector;
        Rate: 6 by Rate => rate, set_rate: Rate;
        LifetimeSelector: 2 by Ignored => lifetime_selector, set_lifetime_selector: Selector;
        Lifetime: 6 by Lifetime => lifetime, set_lifetime: Lifetime;
        /// The lowest is the best.
        Preference: 8 => preference, set_preference: u8;
    }
    embeds service_id, set_service_id: u64 = ServiceIdHigh, 64;
}

sa_record! {
    /// The source GIDs follow this record, and then the destination GIDs.
    MultiPathRecord[24] of MultiPathComponent {
        RawTraffic: 1;
        Reserved1: 3;
        FlowLabel: 20;
        HopLimit: 8;
        TrafficClass: 8;
        Reversible: 1;
        /// The most paths to return in all.
        PathCount: 7 => path_count, set_path_count: u8;
        PKey: 16;
        QosClass: 12;
        ServiceLevel: 4;
        MtuSelector: 2;
        Mtu: 6;
        RateSelector: 2;
        Rate: 6;
        LifetimeSelector: 2;
        Lifetime: 6;
        ServiceIdHigh: 8 => service_id_high, set_service_id_high: u8;
        Independence: 2;
        Reserved2: 6;
        SgidCount: 8 => sgid_count, set_sgid_count: u8;
        DgidCount: 8 => dgid_count, set_dgid_count: u8;
        ServiceIdLow: 56 => service_id_low, set_service_id_low: u64;
    }
}

impl MultiPathRecord {
    /// Converts the request to a PathRecord query without GIDs. Both records have the shared components in one order.
    pub fn as_path_query(&self, mask: ComponentMask) -> (PathRecord, ComponentMask) {
        let start = PathComponent::RawTraffic;
        let end = MultiPathComponent::ServiceIdHigh;
        let mut path = PathRecord::default();
        path.0[start.offset() / 8..][..end.offset() / 8].copy_from_slice(&self.bytes()[..end.offset() / 8]);
        path.set_service_id(u64::from(self.service_id_high()) << 56 | self.service_id_low());
        let halves =
            [(end, PathComponent::ServiceIdHigh), (MultiPathComponent::ServiceIdLow, PathComponent::ServiceIdLow)];
        let service = ComponentMask::of(halves.into_iter().filter(|&(own, _)| mask.has(own)).map(|(_, half)| half));
        (path, ComponentMask((mask.0 & ((1 << end as u32) - 1)) << start as u32 | service.0))
    }
}
