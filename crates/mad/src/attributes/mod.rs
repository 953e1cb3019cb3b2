//! The attributes that SMPs carry (IBA 14.2.5).

mod extended_port_info;
mod guid_info;
mod lft;
mod mft;
mod node_description;
mod node_info;
mod notice;
mod pkey_table;
mod port_info;
mod sm_info;
mod switch_info;
mod virtual_ports;
mod vl_tables;

pub use extended_port_info::*;
pub use guid_info::*;
pub use lft::*;
pub use mft::*;
pub use node_description::*;
pub use node_info::*;
pub use notice::*;
pub use pkey_table::*;
pub use port_info::*;
pub use sm_info::*;
pub use switch_info::*;
pub use virtual_ports::*;
pub use vl_tables::*;

use crate::AttributeId;

pub const PAYLOAD_SIZE: usize = 64;

/// The bytes of the attribute that an SMP carries.
pub type Payload = [u8; PAYLOAD_SIZE];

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
    LftBlock = LinearForwardingTable,
    GuidBlock = GuidInfo,
    MftBlock = MulticastForwardingTable,
    NodeDescription = NodeDescription,
    NodeInfo = NodeInfo,
    Notice = Notice,
    PKeyBlock = PKeyTable,
    PortInfo = PortInfo,
    SlToVlTable = SlToVlTable,
    SmInfo = SmInfo,
    SwitchInfo = SwitchInfo,
    VendorCapabilities = GeneralInfo,
    VirtualizationInfo = VirtualizationInfo,
    VNodeDescription = VNodeDescription,
    VNodeInfo = VNodeInfo,
    VPortInfo = VPortInfo,
    VPortPKeyBlock = VPortPKeyTable,
    VPortStateBlock = VPortState,
    VlArbitrationBlock = VlArbitrationTable,
}
