//! MCMemberRecord (IBA 15.2.5): a multicast group, and one port's membership of it.

use crate::sa::{Lifetime, Rate, Selector};
use crate::{Gid, Lid, Mtu, PKey, QKey, Scope, Sl};

wire_flags! {
    JoinState(u8) {
        FULL_MEMBER = 1,
        NON_MEMBER = 2,
        SEND_ONLY_NON_MEMBER = 4,
        SEND_ONLY_FULL_MEMBER = 8,
    }
}

impl JoinState {
    /// Whether this is a full member, which can create a group. A group is deleted when its last full member leaves.
    pub fn sustains_group(self) -> bool {
        self.intersects(Self::FULL_MEMBER | Self::SEND_ONLY_FULL_MEMBER)
    }

    pub fn receives(self) -> bool {
        self.intersects(Self::FULL_MEMBER | Self::NON_MEMBER)
    }
}

sa_record! {
    McMemberRecord[56] of McMemberComponent {
        Mgid: 128 => mgid, set_mgid: Gid;
        PortGid: 128 => port_gid, set_port_gid: Gid;
        QKey: 32 => q_key, set_q_key: QKey;
        Mlid: 16 => mlid, set_mlid: Lid;
        MtuSelector: 2 by Ignored => mtu_selector, set_mtu_selector: Selector;
        Mtu: 6 by Mtu => mtu, set_mtu: Mtu;
        TrafficClass: 8 => traffic_class, set_traffic_class: u8;
        PKey: 16 by Partition => pkey, set_pkey: PKey;
        RateSelector: 2 by Ignored => rate_selector, set_rate_selector: Selector;
        Rate: 6 by Rate => rate, set_rate: Rate;
        LifetimeSelector: 2 by Ignored => lifetime_selector, set_lifetime_selector: Selector;
        Lifetime: 6 by Lifetime => lifetime, set_lifetime: Lifetime;
        ServiceLevel: 4 => service_level, set_service_level: Sl;
        FlowLabel: 20 => flow_label, set_flow_label: u32;
        HopLimit: 8 => hop_limit, set_hop_limit: u8;
        Scope: 4 => scope, set_scope: Scope;
        JoinState: 4 => join_state, set_join_state: JoinState;
        ProxyJoin: 1 => proxy_join, set_proxy_join: bool;
    }
}
