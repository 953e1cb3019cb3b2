//! Answers queries for P_KeyTableRecord. The tables of a switch's external ports are read for each query.

use weft_fabric::PortRef;
use weft_mad::PKeyBlock;
use weft_mad::sa::{PKeyTableComponent, PKeyTableRecord};

use super::numbered_ports;
use crate::refusal::Refusal;
use crate::request::context::Context;
use crate::request::port_reads::{self, Source};
use crate::request::reply::HandlerResult;
use crate::subnet::EndPort;

pub(crate) fn query(context: &Context<'_>) -> HandlerResult {
    if !context.is_trusted {
        return Err(Refusal::invalid("it lacks the SA_Key"));
    }
    let subnet = context.subnet;
    let mut query = context.query::<PKeyTableRecord>();
    let end_ports = context.visible_ports(query.take(PKeyTableComponent::Lid, PKeyTableRecord::lid));
    let ports = numbered_ports(subnet, &end_ports, query.take(PKeyTableComponent::Port, PKeyTableRecord::port));
    let given_block = query.given(PKeyTableComponent::Block, PKeyTableRecord::block);
    let blocks_of = |&(end_port, port): &(EndPort, PortRef)| {
        let node = subnet.node(end_port);
        let slots =
            if port == end_port.at { node.info.partition_cap() } else { node.switch_info.partition_enforcement_cap() };
        let count = slots.div_ceil(PKeyBlock::SLOTS as u16);
        given_block.map_or(0..count, |block| block..count.min(block.saturating_add(1))).map(move |block| {
            let source = match port == end_port.at {
                true => Source::Known(PKeyBlock::of_table(subnet.pkeys(end_port), block.into())),
                false => Source::Port { guid: end_port.guid, modifier: PKeyBlock::modifier(port.number, block) },
            };
            (*PKeyTableRecord::default().set_lid(end_port.lid()).set_port(port.number).set_block(block), source)
        })
    };
    let count = ports.iter().map(|port| blocks_of(port).len()).sum();
    port_reads::select(context, &query, count, ports.iter().flat_map(blocks_of), PKeyTableRecord::set_table)
}
