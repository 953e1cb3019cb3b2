//! ServiceRecord (IBA 15.2.5): a service that a port offers. Its ID, GID and P_Key identify it.

use crate::{Gid, NodeDescription, PKey};

sa_record! {
    ServiceRecord[176] of ServiceComponent {
        Id: 64 => id, set_id: u64;
        Gid: 128 => gid, set_gid: Gid;
        PKey: 16 by Partition => pkey, set_pkey: PKey;
        Reserved: 16 by Ignored;
        /// In seconds.
        Lease: 32 => lease, set_lease: u32;
        Key: 128 => key, set_key: [u8; 16];
        /// Untrusted text from a host, of the same size as a NodeDescription.
        Name: 512 by Text => name, set_name: NodeDescription;
        Byte0: 8; Byte1: 8; Byte2: 8; Byte3: 8; Byte4: 8; Byte5: 8; Byte6: 8; Byte7: 8;
        Byte8: 8; Byte9: 8; Byte10: 8; Byte11: 8; Byte12: 8; Byte13: 8; Byte14: 8; Byte15: 8;
        Short0: 16; Short1: 16; Short2: 16; Short3: 16; Short4: 16; Short5: 16; Short6: 16; Short7: 16;
        Word0: 32; Word1: 32; Word2: 32; Word3: 32;
        Long0: 64; Long1: 64;
    }
    embeds data, set_data: [u8; 64] = Byte0, 512;
}

impl ServiceRecord {
    pub const ENDLESS_LEASE: u32 = u32::MAX;
}
