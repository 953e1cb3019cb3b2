//! The performance management class: the MADs that go to a port's performance management agent (PMA).

mod class_port_info;
mod counter;
mod packet;

pub use class_port_info::{PmCapabilities, PmCapabilities2, PmClassPortInfo};
pub use counter::{Counter, PerCounter};
pub use packet::{CounterField, PM_CLASS_VERSION, PmAttribute, PmMad};
