//! The attributes of the SA class (IBA 15.2.5), each with its components in the order of their mask bits.

mod class_port_info;
mod inform_info;
mod link;
mod mc_member;
mod node;
mod path;
mod port_info;
mod reported_notice;
mod service;
mod sm_info;
mod switch_info;
mod tables;

pub use class_port_info::*;
pub use inform_info::*;
pub use link::*;
pub use mc_member::*;
pub use node::*;
pub use path::*;
pub use port_info::*;
pub use reported_notice::*;
pub use service::*;
pub use sm_info::*;
pub use switch_info::*;
pub use tables::*;
