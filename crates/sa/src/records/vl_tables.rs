//! Answers queries for SLtoVLMappingTableRecord and VLArbitrationTableRecord. The ports are read for each query.

use weft_fabric::PortRef;
use weft_mad::sa::{SlToVlComponent, SlToVlRecord, VlArbitrationComponent, VlArbitrationRecord};
use weft_mad::{CapabilityMask, PortNum, SlToVlTable, VlArbitrationBlock};

use super::matching_values;
use crate::request::context::Context;
use crate::request::port_reads::{self, Source};
use crate::request::reply::HandlerResult;
use crate::subnet::EndPort;

pub(crate) fn query_sl_to_vl(context: &Context<'_>) -> HandlerResult {
    let subnet = context.subnet;
    let mut query = context.query::<SlToVlRecord>();
    let end_ports = context.visible_ports(query.take(SlToVlComponent::Lid, SlToVlRecord::lid));
    let input = query.take(SlToVlComponent::InputPort, SlToVlRecord::input_port);
    let output = query.take(SlToVlComponent::OutputPort, SlToVlRecord::output_port);
    let pairs_of = |port: EndPort| -> (Vec<PortNum>, Vec<PortNum>) {
        let numbers = || subnet.ports_of(port).map(|port| port.number);
        match subnet.node(port).is_switch() {
            true => (matching_values(numbers(), input), matching_values(numbers(), output)),
            // An HCA port has at most one table, whatever ports the query names.
            false if subnet.info(port).capabilities().contains(CapabilityMask::SL_MAPPING) => {
                (vec![PortNum(0)], vec![PortNum(0)])
            }
            false => Default::default(),
        }
    };
    let pairs: Vec<_> = end_ports.iter().map(|&port| (port, pairs_of(port))).collect();
    let candidates = pairs.iter().flat_map(|(port, (inputs, outputs))| {
        let pairs = outputs.iter().flat_map(|&output| inputs.iter().map(move |&input| (input, output)));
        pairs.map(|(input, output)| {
            let record = *SlToVlRecord::default().set_lid(port.lid()).set_input_port(input).set_output_port(output);
            (record, Source::Port { guid: port.guid, modifier: SlToVlTable::modifier(input, output) })
        })
    });
    let count = pairs.iter().map(|(_, (inputs, outputs))| inputs.len() * outputs.len()).sum();
    port_reads::select(context, &query, count, candidates, SlToVlRecord::set_table)
}

pub(crate) fn query_vl_arbitration(context: &Context<'_>) -> HandlerResult {
    let subnet = context.subnet;
    let mut query = context.query::<VlArbitrationRecord>();
    let end_ports = context.visible_ports(query.take(VlArbitrationComponent::Lid, VlArbitrationRecord::lid));
    let ports =
        super::numbered_ports(subnet, &end_ports, query.take(VlArbitrationComponent::Port, VlArbitrationRecord::port));
    let given_block = query.given(VlArbitrationComponent::Block, VlArbitrationRecord::block);
    let blocks_of = |&(end_port, port): &(EndPort, PortRef)| {
        let info = &subnet.topology().port(port).info;
        let low = info.vl_arbitration_low_cap();
        let high = info.vl_arbitration_high_cap();
        let entries = VlArbitrationBlock::ENTRIES;
        let held = [(1, low > 0), (2, low > entries), (3, high > 0), (4, high > entries)].into_iter();
        let wanted = held.filter(move |&(block, is_held)| is_held && given_block.is_none_or(|given| given == block));
        wanted.map(move |(block, _)| {
            let record = *VlArbitrationRecord::default().set_lid(end_port.lid()).set_port(port.number).set_block(block);
            let addressed = if port == end_port.at { PortNum(0) } else { port.number };
            (record, Source::Port { guid: end_port.guid, modifier: VlArbitrationBlock::modifier(addressed, block) })
        })
    };
    let candidates = ports.iter().flat_map(blocks_of);
    port_reads::select(context, &query, candidates.clone().count(), candidates, VlArbitrationRecord::set_table)
}
