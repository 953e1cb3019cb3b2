//! Handles a multicast join: Set(MCMemberRecord). The first join creates the group.

use weft_config::Settings;
use weft_mad::sa::{JoinState, McMemberComponent as Component, McMemberRecord};
use weft_mad::{Gid, Guid, Status};

use super::{ADDRESSING, SELECTED, create_group, member_port, member_record, refuse_other_port};
use crate::limits::MEMBERSHIPS_PER_PORT;
use crate::refusal::{LogTopic, Refusal};
use crate::registry::{Creator, Group, Membership, Registry};
use crate::request::context::{Answer, Context};
use crate::request::matching::Query;
use crate::request::reply::HandlerResult;
use crate::subnet::EndPort;

pub(crate) fn join(context: &Context<'_>, registry: &mut Registry) -> HandlerResult {
    let query = context.query::<McMemberRecord>();
    try_join(context, registry, &query)
        .map_err(|refusal| refusal.logged_as(LogTopic::Join { mgid: query.template.mgid() }))
}

fn try_join(context: &Context<'_>, registry: &mut Registry, query: &Query<McMemberRecord>) -> HandlerResult {
    if context.settings.disable_multicast {
        return Err(Refusal::new(Status::UNSUPPORTED_ATTRIBUTE, "multicast is disabled"));
    }
    let (port, member) = member_port(context, registry, query)?;
    let request = &query.template;
    // An untrusted port may create a new group for another port, as osmtest does: nobody else knows that group, so it
    // disturbs no one. That is refused for an alias, because an alias cannot be deleted while it is a member.
    let Settings { sa_enhanced_trust_model, sa_etm_allow_untrusted_proxy_requests, .. } = *context.settings;
    let may_be_proxy = !sa_enhanced_trust_model || sa_etm_allow_untrusted_proxy_requests;
    if !(context.may_act_for(port) || may_be_proxy && request.mgid() == Gid::ZERO && member == port.guid) {
        return Err(refuse_other_port(context, port));
    }
    query.check_codes()?;
    let creator = Creator { port: context.requester.guid, transaction: context.header.common().transaction() };
    let proxy = (port != context.requester).then_some(context.requester.guid);
    let existing = match request.mgid() {
        Gid::ZERO => created_by(registry, creator, port, member).filter(|group| group.members[&member].proxy == proxy),
        mgid => registry.groups.get(mgid),
    };
    let group = match existing {
        Some(group) => group.record,
        None => create_group::plan_group(context, registry, query, port)?,
    };
    check_compatible(context, query, port, &group)?;

    let before = existing.and_then(|group| group.members.get(&member)).copied();
    let mut membership = before.unwrap_or(Membership { port: port.guid, state: JoinState::empty(), proxy });
    membership.state |= request.join_state();
    // Once the port has joined by itself, the membership no longer belongs to a proxy.
    membership.proxy = proxy.and(membership.proxy);
    if before.is_none_or(|before| before.proxy != membership.proxy) && !existing.is_some_and(Group::is_always_open) {
        let limit = context.limit(context.settings.sa_etm_max_num_mcgs, MEMBERSHIPS_PER_PORT);
        registry.groups.check_room_for(&membership, limit)?;
    }
    if existing.is_none() {
        registry.groups.create(group, Some(creator));
    }
    registry.groups.set_membership(group.mgid(), member, membership);
    registry.announce_groups(context.subnet);
    let reply = context.reply_mad(&member_record(&group, request.port_gid(), &membership));
    // A send-only member joins because it has a packet to send, and sends it as soon as it has the reply.
    Ok(match registry.groups.mlids.member_since(group.mlid(), port.guid) {
        Some(serial) if !request.join_state().receives() => Answer::AfterMfts(serial, reply),
        _ => Answer::Reply(reply),
    })
}

/// Finds the group that an earlier copy of this request created, if the request left the MGID to the SA.
fn created_by(registry: &Registry, creator: Creator, port: EndPort, member: Guid) -> Option<&Group> {
    let mgids =
        registry.groups.of_port(port.guid).filter(|&(mgid, guid)| guid == member && create_group::is_assigned(mgid));
    mgids.filter_map(|(mgid, _)| registry.groups.get(mgid)).find(|group| group.creator == Some(creator))
}

/// Checks that the port is in the group's partition, asks for the group's values, and has a link that can carry them.
fn check_compatible(
    context: &Context<'_>,
    query: &Query<McMemberRecord>,
    port: EndPort,
    group: &McMemberRecord,
) -> Result<(), Refusal> {
    if !context.subnet.is_member(port, group.pkey()) {
        return Err(Refusal::invalid(format!("the port is not in the group's partition {}", group.pkey())));
    }
    let addressing: &[Component] = if context.settings.mcgroup_join_validation { &ADDRESSING } else { &[] };
    if let Some(difference) = query.only(addressing.iter().copied().chain(SELECTED)).mismatch(group, "the group's") {
        return Err(Refusal::invalid(difference));
    }
    let link = context.subnet.capacity(port.at);
    if link.rate < group.rate() {
        let width_and_speed = context.subnet.topology().rate(port.at);
        let needed = group.rate();
        return Err(Refusal::invalid(format!(
            "its link runs at {} ({width_and_speed}), and the group needs {needed}",
            link.rate
        )));
    } else if link.mtu < group.mtu() {
        let [own, needed] = [link.mtu, group.mtu()].map(|mtu| mtu.bytes().unwrap_or(0));
        return Err(Refusal::invalid(format!("its link has an MTU of {own}, and the group needs {needed}")));
    }
    Ok(())
}
