//! The SMInfo attribute (IBA 14.2.5.13), by which SMs poll each other. The modifier of a Set is an [`SmControl`].

use crate::{Guid, Key, PAYLOAD_SIZE, Priority};

wire_enum! {
    SmState(u8) {
        NotActive = 0,
        Discovering = 1,
        Standby = 2,
        Master = 3,
    }
}

wire_enum! {
    SmControl(u32) {
        Handover = 1,
        Acknowledge = 2,
        Disable = 3,
        Standby = 4,
        Discover = 5,
    }
}

wire_struct! {
    SmInfo[PAYLOAD_SIZE] {
        guid, set_guid: Guid = [0, 0], 64;
        sm_key, set_sm_key: Key = [8, 0], 64;
        activity_count, set_activity_count: u32 = [16, 0], 32;
        priority, set_priority: Priority = [20, 0], 4;
        state, set_state: SmState = [20, 4], 4;
    }
}
