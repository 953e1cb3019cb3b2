//! InformInfo (IBA 13.4.8), which subscribes to notices, and InformInfoRecord (IBA 15.2.5), which lists a subscription.

use crate::{Gid, Lid, Producer, TrapNumber};

sa_record! {
    /// A value of all ones in the first LID, the type, the trap number or the producer is a wildcard.
    InformInfo[40] of InformInfoComponent {
        /// A GID other than zero replaces the range of LIDs.
        Gid: 128 => gid, set_gid: Gid;
        FirstLid: 16 => first_lid, set_first_lid: Lid;
        /// Zero if the range is a single LID.
        LastLid: 16 => last_lid, set_last_lid: Lid;
        Reserved1: 16 by Ignored;
        IsGeneric: 8 => is_generic, set_is_generic: bool;
        /// 1 subscribes, and 0 cancels.
        Subscribe: 8 => subscribe, set_subscribe: u8;
        NoticeType: 16 => notice_type, set_notice_type: u16;
        TrapNumber: 16 => trap_number, set_trap_number: TrapNumber;
        QueuePair: 24 => queue_pair, set_queue_pair: u32;
        Reserved2: 3 by Ignored;
        /// The subscriber answers within 4.096 us * 2^N.
        ResponseTime: 5 => response_time, set_response_time: u8;
        Reserved3: 8 by Ignored;
        Producer: 24 => producer, set_producer: Producer;
    }
}

impl InformInfo {
    pub const ANY_TYPE: u16 = 0xffff;
    pub const ANY_TRAP: TrapNumber = TrapNumber::Other(0xffff);
    pub const ANY_PRODUCER: Producer = Producer::Other(0xff_ffff);
}

wire_bytes!(InformInfo);

sa_record! {
    InformInfoRecord[64] of InformInfoRecordComponent {
        SubscriberGid: 128 => subscriber_gid, set_subscriber_gid: Gid;
        /// Tells one subscriber's subscriptions apart.
        Number: 16 => number, set_number: u16;
        Reserved1: 48 by Ignored;
        Gid: 128;
        FirstLid: 16;
        LastLid: 16;
        Reserved2: 16 by Ignored;
        IsGeneric: 8;
        Subscribe: 8;
        NoticeType: 16;
        TrapNumber: 16;
        QueuePair: 24;
        Reserved3: 3 by Ignored;
        ResponseTime: 5;
        Reserved4: 8 by Ignored;
        Producer: 24;
    }
    embeds inform_info, set_inform_info: InformInfo = Gid, 288;
}
