//! The SwitchInfo attribute (IBA 14.2.5.4).

use crate::{Lid, PAYLOAD_SIZE, PortNum};

wire_struct! {
    SwitchInfo[PAYLOAD_SIZE] {
        /// How many entries the LFT holds, LID 0 included.
        linear_fdb_cap, set_linear_fdb_cap: u16 = [0, 0], 16;
        random_fdb_cap, set_random_fdb_cap: u16 = [2, 0], 16;
        multicast_fdb_cap, set_multicast_fdb_cap: u16 = [4, 0], 16;
        /// The switch drops packets for LIDs above this.
        linear_fdb_top, set_linear_fdb_top: Lid = [6, 0], 16;
        default_port, set_default_port: PortNum = [8, 0], 8;
        life_time, set_life_time: u8 = [11, 0], 5;
        /// A link came up or went down. A Set clears it by writing `true`.
        port_state_change, set_port_state_change: bool = [11, 5], 1;
        /// One SLtoVLMappingTable Set can name all ingress ports, or all egress ports.
        optimized_sl_to_vl, set_optimized_sl_to_vl: bool = [11, 7], 1;
        lids_per_port, set_lids_per_port: u16 = [12, 0], 16;
        partition_enforcement_cap, set_partition_enforcement_cap: u16 = [14, 0], 16;
        inbound_enforcement_cap, set_inbound_enforcement_cap: bool = [16, 0], 1;
        outbound_enforcement_cap, set_outbound_enforcement_cap: bool = [16, 1], 1;
        /// Unless this is set, port 0 has no usable state, MTU or LMC.
        enhanced_port0, set_enhanced_port0: bool = [16, 4], 1;
        multicast_fdb_top, set_multicast_fdb_top: Lid = [18, 0], 16;
    }
}

impl SwitchInfo {
    /// Turns a response into a Set that changes nothing. Echoing it as it is could clear PortStateChange, or be refused
    /// for an invalid LinearFDBTop.
    pub fn unchanged(&mut self) -> &mut Self {
        self.set_linear_fdb_top(self.top_in_force().unwrap_or(Lid::UNASSIGNED)).set_port_state_change(false)
    }

    /// LinearFDBTop, if it is a unicast LID. Some switches start with a top beyond the unicast range.
    pub fn top_in_force(&self) -> Option<Lid> {
        Some(self.linear_fdb_top()).filter(|top| top.is_unicast())
    }
}
