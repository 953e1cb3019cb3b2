//! The NodeInfo attribute (IBA 14.2.5.3). PortGUID and LocalPortNum are those of the port that the request came in by.

use crate::{Guid, PAYLOAD_SIZE, PortNum};

wire_enum! {
    NodeType(u8) {
        ChannelAdapter = 1,
        Switch = 2,
        Router = 3,
    }
}

wire_struct! {
    NodeInfo[PAYLOAD_SIZE] {
        base_version, set_base_version: u8 = [0, 0], 8;
        class_version, set_class_version: u8 = [1, 0], 8;
        node_type, set_node_type: NodeType = [2, 0], 8;
        port_count, set_port_count: u8 = [3, 0], 8;
        system_image_guid, set_system_image_guid: Guid = [4, 0], 64;
        node_guid, set_node_guid: Guid = [12, 0], 64;
        port_guid, set_port_guid: Guid = [20, 0], 64;
        partition_cap, set_partition_cap: u16 = [28, 0], 16;
        device_id, set_device_id: u16 = [30, 0], 16;
        revision, set_revision: u32 = [32, 0], 32;
        local_port, set_local_port: PortNum = [36, 0], 8;
        vendor_id, set_vendor_id: u32 = [37, 0], 24;
    }
}
