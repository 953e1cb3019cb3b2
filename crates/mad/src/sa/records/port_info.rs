//! PortInfoRecord (IBA 15.2.5): one record for each port, including a switch's external ports.

use crate::{Lid, PortInfo, PortNum};

wire_flags! {
    PortInfoOptions(u8) {
        EXTENDED_SPEEDS = 0x80,
    }
}

sa_record! {
    PortInfoRecord[72] of PortInfoComponent {
        EndPortLid: 16 => lid, set_lid: Lid;
        Port: 8 => port, set_port: PortNum;
        /// What the requester understands.
        Options: 8 by Ignored => options, set_options: PortInfoOptions;
        MKey: 64;
        SubnetPrefix: 64;
        Lid: 16;
        MasterSmLid: 16;
        Capabilities: 32 by Capabilities;
        DiagnosticCode: 16;
        MKeyLeasePeriod: 16;
        LocalPort: 8;
        WidthsEnabled: 8;
        WidthsSupported: 8;
        WidthActive: 8;
        SpeedsSupported: 4;
        State: 4;
        PhysicalState: 4;
        LinkDownDefaultState: 4;
        MKeyProtection: 2;
        Reserved1: 3 by Ignored;
        Lmc: 3;
        SpeedActive: 4;
        SpeedsEnabled: 4;
        NeighborMtu: 4;
        MasterSmSl: 4;
        VlCap: 4;
        InitType: 4;
        VlHighLimit: 8;
        VlArbitrationHighCap: 8;
        VlArbitrationLowCap: 8;
        InitTypeReply: 4;
        MtuCap: 4;
        VlStallCount: 3;
        HeadOfQueueLife: 5;
        OperationalVls: 4;
        EnforcesInbound: 1;
        EnforcesOutbound: 1;
        FiltersRawInbound: 1;
        FiltersRawOutbound: 1;
        MKeyViolations: 16;
        PKeyViolations: 16;
        QKeyViolations: 16;
        GuidCap: 8;
        ClientReregister: 1;
        MulticastPKeyTrapSuppression: 2;
        SubnetTimeout: 5;
        Reserved2: 3 by Ignored;
        ResponseTime: 5;
        LocalPhyErrors: 4;
        OverrunErrors: 4;
        MaxCreditHint: 16;
        Reserved3: 8 by Ignored;
        RoundTripLatency: 24;
        Capabilities2: 16 by Capabilities;
        ExtendedSpeedActive: 4;
        ExtendedSpeedsSupported: 4;
        Reserved4: 3 by Ignored;
        ExtendedSpeedsEnabled: 5;
    }
    embeds port_info, set_port_info: PortInfo = MKey, 512;
}
