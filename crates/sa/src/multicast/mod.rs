//! Joins and leaves. Every check comes before the first change, so a refused request changes nothing.

mod create;
mod partition_groups;

pub use partition_groups::{PartitionGroups, has_same_values};
use weft_mad::sa::{JoinState, McMemberComponent as Component, McMemberRecord, Selector};
use weft_mad::{Gid, Guid, Status};

use crate::context::Context;
use crate::query::Query;
use crate::refusal::{Complaint, Refusal};
use crate::registry::{Creator, Group, Membership, Registry};
use crate::subnet::EndPort;
use crate::table::Outcome;

/// What a packet to the group carries, and so what its members must agree on.
const ADDRESSING: [Component; 6] = [
    Component::QKey,
    Component::PKey,
    Component::TrafficClass,
    Component::ServiceLevel,
    Component::FlowLabel,
    Component::HopLimit,
];

const SELECTED: [Component; 6] = [
    Component::MtuSelector,
    Component::Mtu,
    Component::RateSelector,
    Component::Rate,
    Component::LifetimeSelector,
    Component::Lifetime,
];

/// That of the IPoIB link which `mgid` belongs to.
pub fn broadcast_of(mgid: Gid) -> Option<Gid> {
    mgid.ipoib_pkey().map(|pkey| Gid::ipoib_broadcast(mgid.scope(), pkey))
}

fn blank_group(mgid: Gid) -> McMemberRecord {
    let mut group = McMemberRecord::default();
    group.set_mtu_selector(Selector::Exactly).set_rate_selector(Selector::Exactly);
    *group.set_lifetime_selector(Selector::Exactly).set_mgid(mgid).set_scope(mgid.scope())
}

pub fn member_record(group: &McMemberRecord, port_gid: Gid, membership: &Membership) -> McMemberRecord {
    *group.clone().set_port_gid(port_gid).set_join_state(membership.state).set_proxy_join(membership.proxy.is_some())
}

/// The port that a request is about, and the GUID that it goes by.
fn applicant(
    context: &Context<'_>,
    registry: &Registry,
    query: &Query<McMemberRecord>,
) -> Result<(EndPort, Guid), Refusal> {
    query.require([Component::Mgid, Component::PortGid, Component::JoinState])?;
    let gid = query.template.port_gid();
    if !context.subnet.is_local(gid) {
        return Err(Refusal::new(Status::INVALID_GID, format!("its PortGID {gid} has the prefix of another subnet")));
    } else if query.template.join_state().is_empty() {
        return Err(Refusal::invalid("its JoinState is zero"));
    }
    let port = registry.find_port(context.subnet, gid.guid()).filter(|&port| context.can_see(port));
    Ok((port.ok_or_else(|| Refusal::invalid(format!("no port in its partitions has the PortGID {gid}")))?, gid.guid()))
}

fn not_its_own(context: &Context<'_>, port: EndPort) -> Refusal {
    Refusal::invalid(format!("it acts for {} without the SA_Key", context.subnet.name(port)))
}

pub fn join(context: &Context<'_>, registry: &mut Registry) -> Outcome {
    let query = context.query::<McMemberRecord>();
    try_join(context, registry, &query).map_err(|refusal| refusal.with(Complaint::Join { mgid: query.template.mgid() }))
}

fn try_join(context: &Context<'_>, registry: &mut Registry, query: &Query<McMemberRecord>) -> Outcome {
    if context.settings.disable_multicast {
        return Err(Refusal::new(Status::UNSUPPORTED_ATTRIBUTE, "multicast is disabled"));
    }
    let (port, member) = applicant(context, registry, query)?;
    let request = &query.template;
    // A group that nobody else knows yet is no way to disturb a port, and osmtest makes one for another port.
    // An alias is different: it could not be deleted for as long as it was a member.
    if !context.may_act_for(port) && (request.mgid() != Gid::ZERO || member != port.guid) {
        return Err(not_its_own(context, port));
    }
    query.check_codes()?;
    let creator = Creator { port: context.requester.guid, transaction: context.header.common().transaction() };
    let proxy = (port != context.requester).then_some(context.requester.guid);
    let existing = match request.mgid() {
        Gid::ZERO => made_by(registry, creator, port, member).filter(|group| group.members[&member].proxy == proxy),
        mgid => registry.groups.get(mgid),
    };
    let group = match existing {
        Some(group) => group.record,
        None => create::plan_group(context, registry, query, port)?,
    };
    check_fit(context, query, port, &group)?;

    let before = existing.and_then(|group| group.members.get(&member)).copied();
    let mut membership = before.unwrap_or(Membership { port: port.guid, state: JoinState::empty(), proxy });
    membership.state |= request.join_state();
    // Once the port has joined by itself, no proxy has a say.
    membership.proxy = proxy.and(membership.proxy);
    if before.is_none_or(|before| before.proxy != membership.proxy) && !existing.is_some_and(Group::is_always_open) {
        registry.groups.check_room_for(&membership)?;
    }
    if existing.is_none() {
        registry.groups.create(group, Some(creator));
    }
    registry.groups.set_membership(group.mgid(), member, membership);
    registry.announce_groups(context.subnet);
    Ok(context.reply(&member_record(&group, request.port_gid(), &membership)))
}

fn made_by(registry: &Registry, creator: Creator, port: EndPort, member: Guid) -> Option<&Group> {
    let mgids = registry.groups.of_port(port.guid).filter(|&(mgid, guid)| guid == member && create::is_assigned(mgid));
    mgids.filter_map(|(mgid, _)| registry.groups.get(mgid)).find(|group| group.creator == Some(creator))
}

fn check_fit(
    context: &Context<'_>,
    query: &Query<McMemberRecord>,
    port: EndPort,
    group: &McMemberRecord,
) -> Result<(), Refusal> {
    if !context.subnet.is_member(port, group.pkey()) {
        return Err(Refusal::invalid(format!("the port is not in the group's partition {}", group.pkey())));
    }
    let addressing = ADDRESSING.into_iter().filter(|_| context.settings.mcgroup_join_validation);
    if let Some(difference) = query.only(addressing.chain(SELECTED)).mismatch(group, "the group's") {
        return Err(Refusal::invalid(difference));
    }
    let link = context.subnet.capacity(port.at);
    if link.rate < group.rate() {
        let (width_and_speed, needed) = (context.subnet.topology().rate(port.at), group.rate());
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

/// After ClientReregister every host leaves groups that we never knew it in, so a refusal here is no complaint.
pub fn leave(context: &Context<'_>, registry: &mut Registry) -> Outcome {
    let query = context.query::<McMemberRecord>();
    let (port, member) = applicant(context, registry, &query)?;
    let request = &query.template;
    let found =
        registry.groups.get(request.mgid()).and_then(|group| Some((group.record, *group.members.get(&member)?)));
    let is_proxy = found.is_some_and(|(_, membership)| membership.proxy == Some(context.requester.guid));
    let creator = registry.groups.get(request.mgid()).and_then(|group| Some(group.creator?.port));
    let made_the_group = is_proxy && creator == Some(context.requester.guid) && create::is_assigned(request.mgid());
    if !context.may_act_for(port) && !made_the_group {
        return Err(not_its_own(context, port).with(Complaint::Other));
    }
    let (group, mut membership) = found.ok_or_else(|| Refusal::invalid(format!("it is not in {}", request.mgid())))?;
    if !membership.state.contains(request.join_state()) {
        return Err(Refusal::invalid("it gives up a JoinState that it does not have"));
    }
    membership.state -= request.join_state();
    registry.groups.set_membership(group.mgid(), member, membership);
    // The group's new values, or another group that lacks an MLID, may have waited for this.
    if !registry.partition_groups.is_settled()
        && registry.groups.get(group.mgid()).is_none_or(|it| it.members.is_empty())
    {
        registry.partition_groups.settle(context.subnet.highest_mlid(), &mut registry.groups);
    }
    registry.announce_groups(context.subnet);
    Ok(context.reply(&member_record(&group, request.port_gid(), &membership)))
}
