//! Answers queries for MCMemberRecord. Only a trusted requester gets a list of members.

use weft_mad::sa::{ComponentMask, JoinState, McMemberComponent as Component, McMemberRecord};
use weft_mad::{Gid, Guid, Method, SmInfo};
use weft_subnet::proof_of_sm_key;

use super::member_record;
use crate::refusal::Refusal;
use crate::registry::{Group, Registry};
use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};
use crate::standby::complete_list_modifier;

pub(crate) fn query(context: &Context<'_>, registry: &Registry) -> HandlerResult {
    let subnet = context.subnet;
    let mut query = context.query::<McMemberRecord>();
    if is_standby_listing(context, &query.template) {
        return list_partition_groups(context, registry);
    }
    query.check_codes()?;
    let (first, last) =
        query.given(Component::Mgid, McMemberRecord::mgid).map_or((Gid::ZERO, Gid([0xff; 16])), |it| (it, it));
    // A standby must learn the MLIDs of all partitions' groups, even if its port is not in those partitions.
    let is_standby_asking =
        query.has(Component::Mgid) && !query.has(Component::PortGid) && !context.is_trusted && is_peer(context);
    let groups = registry.groups.between(first, last).filter(|group| {
        subnet.is_member(context.requester, group.record.pkey()) || is_standby_asking && group.is_permanent
    });
    let member = query.take(Component::PortGid, McMemberRecord::port_gid).map(Gid::guid);

    if member.is_some_and(|guid| registry.find_port(subnet, guid).is_none_or(|port| !context.can_see(port))) {
        return Err(Refusal::no_records("no port in its partitions has that PortGID"));
    } else if member.is_none() && !context.is_trusted {
        query.ignore([Component::JoinState, Component::ProxyJoin]);
        return reply::select(context, &query, groups.clone().count(), groups.map(|group| group.record));
    }
    let named = member.map_or(Guid(0)..=Guid(u64::MAX), |guid| guid..=guid);
    let count = groups.clone().map(|group: &Group| if member.is_some() { 1 } else { group.members.len() }).sum();
    let records = groups.flat_map(|group| {
        group
            .members
            .range(named.clone())
            .map(|(&guid, membership)| member_record(&group.record, subnet.gid(guid), membership))
    });
    let shown = records.filter(|record| query.matches(record)).map(|mut record| match context.is_trusted {
        true => record,
        false => *record.set_port_gid(Gid::ZERO).set_join_state(JoinState::empty()).set_proxy_join(false),
    });
    reply::answer(context, count, shown)
}

/// Whether a weftsm standby asks for the groups that it would have to keep as master. It proves that it has our SM_Key.
fn is_standby_listing(context: &Context<'_>, request: &McMemberRecord) -> bool {
    context.method() == Method::GetTable
        && context.header.mask().0 == 0
        && request.port_gid() == proof_of_sm_key(context.settings.sm_key, context.requester.guid)
}

fn list_partition_groups(context: &Context<'_>, registry: &Registry) -> HandlerResult {
    let groups = registry.partition_groups.defined().iter().filter_map(|defined| registry.groups.get(defined.mgid()));
    let count = groups.clone().count();
    let mut header = context.header;
    header.set_common(*header.common().set_modifier(complete_list_modifier(count)));
    header.set_mask(ComponentMask(context.subnet.snapshot.partitions_digest.map_or(0, |digest| digest.0)));
    reply::answer(&Context { header, ..*context }, count, groups.map(|group| group.record))
}

/// Whether the requester is another SM that has our SM_Key, and so could become master.
fn is_peer(Context { subnet, settings, requester, .. }: &Context<'_>) -> bool {
    let is_requester = |info: &SmInfo| info.guid() == requester.guid && info.sm_key() == settings.sm_key;
    subnet.sm_port() != Some(*requester) && subnet.snapshot.sm_infos.iter().any(is_requester)
}
