//! SMInfoRecord (IBA 15.2.5): one record for each SM.

use crate::{Lid, SmInfo};

sa_record! {
    SmInfoRecord[32] of SmInfoComponent {
        Lid: 16 => lid, set_lid: Lid;
        Reserved: 16 by Ignored;
        Guid: 64;
        SmKey: 64;
        ActivityCount: 32;
        Priority: 4;
        State: 4;
    }
    embeds sm_info, set_sm_info: SmInfo = Guid, 168;
}
