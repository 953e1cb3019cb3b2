//! LinkRecord (IBA 15.2.5): one record for each direction of each link.

use crate::{Lid, PortNum};

sa_record! {
    LinkRecord[8] of LinkComponent {
        FromLid: 16 => source_lid, set_source_lid: Lid;
        FromPort: 8 => source_port, set_source_port: PortNum;
        ToPort: 8 => target_port, set_target_port: PortNum;
        ToLid: 16 => target_lid, set_target_lid: Lid;
    }
}
