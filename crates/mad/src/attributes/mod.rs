//! The attributes that SMPs carry, one to a file.

mod extended_port_info;
mod guid_info;
mod linear_forwarding;
mod multicast_forwarding;
mod node_description;
mod node_info;
mod notice;
mod pkey_table;
mod port_info;
mod sm_info;
mod switch_info;
mod virtual_lanes;

pub use extended_port_info::*;
pub use guid_info::*;
pub use linear_forwarding::*;
pub use multicast_forwarding::*;
pub use node_description::*;
pub use node_info::*;
pub use notice::*;
pub use pkey_table::*;
pub use port_info::*;
pub use sm_info::*;
pub use switch_info::*;
pub use virtual_lanes::*;

use crate::{AttributeId, Payload};

pub trait Attribute: Sized {
    const ID: AttributeId;

    fn from_payload(payload: Payload) -> Self;
    fn payload(&self) -> Payload;
}

macro_rules! attributes {
    ($($name:ident = $id:ident,)*) => {$(
        wire_bytes!($name);

        impl Attribute for $name {
            const ID: AttributeId = AttributeId::$id;

            fn from_payload(payload: Payload) -> Self {
                Self(payload)
            }
            fn payload(&self) -> Payload {
                self.0
            }
        }
    )*};
}

attributes! {
    ExtendedPortInfo = ExtendedPortInfo,
    ForwardingBlock = LinearForwardingTable,
    GuidBlock = GuidInfo,
    MulticastBlock = MulticastForwardingTable,
    NodeDescription = NodeDescription,
    NodeInfo = NodeInfo,
    Notice = Notice,
    PKeyBlock = PKeyTable,
    PortInfo = PortInfo,
    SlToVlTable = SlToVlTable,
    SmInfo = SmInfo,
    SwitchInfo = SwitchInfo,
    VlArbitrationBlock = VlArbitrationTable,
}
