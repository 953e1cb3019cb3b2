//! Which method each attribute has, and the file that answers it.

mod class_port_info;
mod forwarding;
mod guid_info;
mod inform_info;
mod link;
mod mc_member;
mod multi_path;
mod node;
pub mod path;
mod pkey_table;
mod port_info;
mod service;
mod sm_info;
mod switch_info;
mod virtual_lanes;

use parking_lot::RwLock;
use weft_fabric::PortRef;
use weft_mad::sa::SaAttribute;
use weft_mad::{Method, PortNum, Status};

use crate::context::Context;
use crate::multicast;
use crate::refusal::Refusal;
use crate::registry::Registry;
use crate::subnet::{EndPort, Subnet};
use crate::table::Outcome;

/// The registry is locked only where it is needed, and not while paths are walked.
pub fn query(context: &Context<'_>, registry: &RwLock<Registry>) -> Outcome {
    use SaAttribute::*;
    match (context.method(), context.header.attribute()) {
        (Method::Get, ClassPortInfo) => class_port_info::query(context),
        (Method::GetMulti, MultiPathRecord) => multi_path::query(context, registry),
        (Method::Get | Method::GetTable, attribute) => match attribute {
            PathRecord => path::query(context, registry.read()),
            NodeRecord => node::query(context),
            PortInfoRecord => port_info::query(context),
            SwitchInfoRecord => switch_info::query(context),
            LinkRecord => link::query(context),
            LinearForwardingRecord => forwarding::query_linear(context),
            MulticastForwardingRecord => forwarding::query_multicast(context),
            SlToVlRecord => virtual_lanes::query_mapping(context),
            VlArbitrationRecord => virtual_lanes::query_arbitration(context),
            PKeyTableRecord => pkey_table::query(context),
            SmInfoRecord => sm_info::query(context),
            GuidInfoRecord => guid_info::query(context, &registry.read()),
            McMemberRecord => mc_member::query(context, &registry.read()),
            ServiceRecord => service::query(context, &registry.read()),
            InformInfoRecord => inform_info::query(context, &registry.read()),
            _ => Err(unsupported()),
        },
        (Method::GetMulti, _) => Err(unsupported()),
        _ => Err(Refusal::new(Status::UNSUPPORTED_METHOD, "the method is not supported")),
    }
}

pub fn change(context: &Context<'_>, registry: &mut Registry) -> Outcome {
    use SaAttribute::*;
    match (context.method(), context.header.attribute()) {
        (Method::Set, McMemberRecord) => multicast::join(context, registry),
        (Method::Delete, McMemberRecord) => multicast::leave(context, registry),
        (Method::Set, ServiceRecord) => service::set(context, registry),
        (Method::Delete, ServiceRecord) => service::delete(context, registry),
        (Method::Set, GuidInfoRecord) => guid_info::set(context, registry),
        (Method::Delete, GuidInfoRecord) => guid_info::delete(context, registry),
        (Method::Set, InformInfo) => inform_info::set(context, registry),
        _ => Err(unsupported()),
    }
}

fn unsupported() -> Refusal {
    Refusal::new(Status::UNSUPPORTED_ATTRIBUTE, "the attribute does not have that method")
}

/// Those of `all` that a query leaves: the one that it names, or every one.
fn narrowed<T: PartialEq + Copy>(all: impl Iterator<Item = T>, given: Option<T>) -> Vec<T> {
    all.filter(|&value| given.is_none_or(|given| given == value)).collect()
}

/// The ports of `end_ports` with this number, or all. An adapter's LID names its port, whatever the number.
fn numbered_ports(subnet: &Subnet, end_ports: &[EndPort], number: Option<PortNum>) -> Vec<(EndPort, PortRef)> {
    let all = end_ports.iter().flat_map(|&end_port| subnet.ports_of(end_port).map(move |port| (end_port, port)));
    let is_named = |&(end_port, port): &(EndPort, PortRef)| {
        number.is_none_or(|number| number == port.number) || !subnet.node(end_port).is_switch()
    };
    all.filter(is_named).collect()
}
