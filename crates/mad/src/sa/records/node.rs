//! NodeRecord (IBA 15.2.5): one record for each end port.

use crate::{Guid, Lid, NodeDescription, NodeInfo};

sa_record! {
    NodeRecord[112] of NodeComponent {
        Lid: 16 => lid, set_lid: Lid;
        Reserved: 16 by Ignored;
        BaseVersion: 8;
        ClassVersion: 8;
        NodeType: 8;
        PortCount: 8;
        SystemImageGuid: 64;
        NodeGuid: 64;
        PortGuid: 64 => port_guid, set_port_guid: Guid;
        PartitionCap: 16;
        DeviceId: 16;
        Revision: 32;
        LocalPort: 8;
        VendorId: 24;
        Description: 512 by Text => description, set_description: NodeDescription;
    }
    embeds node_info, set_node_info: NodeInfo = BaseVersion, 320;
}
