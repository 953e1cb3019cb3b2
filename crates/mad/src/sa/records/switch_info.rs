//! SwitchInfoRecord (IBA 15.2.5): one record for each switch.

use crate::{Lid, SwitchInfo};

sa_record! {
    SwitchInfoRecord[24] of SwitchInfoComponent {
        Lid: 16 => lid, set_lid: Lid;
        Reserved1: 16 by Ignored;
        LinearFdbCap: 16;
        RandomFdbCap: 16;
        MulticastFdbCap: 16;
        LinearFdbTop: 16;
        DefaultPort: 8;
        DefaultMulticastPrimaryPort: 8;
        DefaultMulticastNotPrimaryPort: 8;
        LifeTime: 5;
        PortStateChange: 1;
        OptimizedSlToVl: 2;
        LidsPerPort: 16;
        PartitionEnforcementCap: 16;
        InboundEnforcementCap: 1;
        OutboundEnforcementCap: 1;
        FilterRawInboundCap: 1;
        FilterRawOutboundCap: 1;
        EnhancedPort0: 1;
        Reserved2: 11 by Ignored;
        MulticastFdbTop: 16;
    }
    embeds switch_info, set_switch_info: SwitchInfo = LinearFdbCap, 160;
}
