//! The handlers of the SA attributes, apart from those in `paths` and `multicast`.

pub(crate) mod class_port_info;
pub(crate) mod guid_info;
pub(crate) mod inform_info;
pub(crate) mod lft_mft;
pub(crate) mod link;
pub(crate) mod node;
pub(crate) mod pkey_table;
pub(crate) mod port_info;
pub(crate) mod service;
pub(crate) mod sm_info;
pub(crate) mod switch_info;
pub(crate) mod vl_tables;

use weft_fabric::PortRef;
use weft_mad::PortNum;

use crate::subnet::{EndPort, Subnet};

/// The value in `all` that the query names, or every value if it names none.
fn matching_values<T: PartialEq + Copy>(all: impl Iterator<Item = T>, given: Option<T>) -> Vec<T> {
    all.filter(|&value| given.is_none_or(|given| given == value)).collect()
}

/// The ports of `end_ports` that have this number, or all of them. An HCA's LID names its port, whatever the number.
fn numbered_ports(subnet: &Subnet, end_ports: &[EndPort], number: Option<PortNum>) -> Vec<(EndPort, PortRef)> {
    let all = end_ports.iter().flat_map(|&end_port| subnet.ports_of(end_port).map(move |port| (end_port, port)));
    let is_named = |&(end_port, port): &(EndPort, PortRef)| {
        number.is_none_or(|number| number == port.number) || !subnet.node(end_port).is_switch()
    };
    all.filter(is_named).collect()
}
