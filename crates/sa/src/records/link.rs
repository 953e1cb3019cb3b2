//! Answers queries for LinkRecord.

use weft_mad::sa::{LinkComponent, LinkRecord};

use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};

pub(crate) fn query(context: &Context<'_>) -> HandlerResult {
    let subnet = context.subnet;
    let mut query = context.query::<LinkRecord>();
    let sources = context.visible_ports(query.take(LinkComponent::FromLid, LinkRecord::source_lid));
    let target_lid = query.take(LinkComponent::ToLid, LinkRecord::target_lid);
    let ports = || sources.iter().flat_map(|&source| subnet.ports_of(source).map(move |port| (source, port)));
    let records = ports().filter_map(|(source, port)| {
        let far = subnet.topology().peer(port)?;
        let target = subnet.owner_of(far).filter(|&target| context.can_see(target))?;
        let mut record = LinkRecord::default();
        record.set_source_lid(source.lid()).set_source_port(port.number);
        record.set_target_lid(target.lid()).set_target_port(far.number);
        target_lid.is_none_or(|lid| target.lids.contains(lid)).then_some(record)
    });
    reply::select(context, &query, ports().count(), records)
}
