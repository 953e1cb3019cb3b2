//! Chooses the MGID, MLID, MTU, rate and other values of the group that a join creates.

use weft_mad::sa::{Lifetime, McMemberComponent as Component, McMemberRecord, Rate};
use weft_mad::{Gid, Lid, Mtu, Scope, Signature};

use super::{ADDRESSING, SELECTED};
use crate::refusal::Refusal;
use crate::registry::{Applicant, Registry, blank_group, broadcast_of};
use crate::request::context::Context;
use crate::request::matching::Query;
use crate::subnet::{Capacity, EndPort};

pub(crate) fn plan_group(
    context: &Context<'_>,
    registry: &Registry,
    query: &Query<McMemberRecord>,
    port: EndPort,
) -> Result<McMemberRecord, Refusal> {
    let request = &query.template;
    if !request.join_state().sustains_group() {
        return Err(Refusal::invalid("there is no such group, and only a full member can create one"));
    }
    let needed = ADDRESSING.into_iter().filter(|&component| component != Component::HopLimit);
    query.require(needed).map_err(|it| Refusal { cause: format!("there is no such group, and {}", it.cause), ..it })?;
    if request.pkey().partition() == 0 {
        return Err(Refusal::invalid("its P_Key is zero"));
    }
    let mgid = match request.mgid() {
        Gid::ZERO => assign_mgid(context, registry, query.given(Component::Scope, McMemberRecord::scope)),
        mgid => check_mgid(mgid)?,
    };
    let broadcast = ipoib_broadcast_for(context, registry, query, mgid)?;

    let mut group = match broadcast {
        Some(broadcast) => *broadcast.clone().set_mgid(mgid),
        None => as_requested(context, query, port, mgid)?,
    };
    registry.groups.check_room_for_group(context.requester.guid, context.subnet.highest_mlid())?;
    Ok(*group.set_mlid(choose_mlid(context, registry, &group)?))
}

fn as_requested(
    context: &Context<'_>,
    query: &Query<McMemberRecord>,
    port: EndPort,
    mgid: Gid,
) -> Result<McMemberRecord, Refusal> {
    let request = &query.template;
    let mut group = blank_group(mgid);
    group.set_q_key(request.q_key()).set_pkey(request.pkey().as_full()).set_traffic_class(request.traffic_class());
    group.set_service_level(request.service_level()).set_flow_label(request.flow_label());
    group.set_hop_limit(query.given(Component::HopLimit, McMemberRecord::hop_limit).unwrap_or(0));
    let Capacity { mtu, rate } = choose_capacity(context, query, port)?;
    Ok(*group.set_mtu(mtu).set_rate(rate).set_lifetime(choose_lifetime(context, query)?))
}

pub(crate) fn is_assigned(mgid: Gid) -> bool {
    mgid.signature() == Signature::Sa
}

/// Builds an MGID from the subnet prefix and a number. The number starts from the TID, so that a freed MGID is not
/// reused at once.
fn assign_mgid(context: &Context<'_>, registry: &Registry, scope: Option<Scope>) -> Gid {
    let numbered = |number: u32| {
        let rest = u128::from(context.subnet.prefix.0) << 32 | u128::from(number);
        Gid::multicast(scope.unwrap_or(Scope::LINK_LOCAL), Signature::Sa, rest)
    };
    let mut number = context.header.common().transaction().sender_half() ^ u32::from(context.requester.lid().0) << 16;
    while registry.groups.get(numbered(number)).is_some() {
        number = number.wrapping_add(1);
    }
    numbered(number)
}

fn check_mgid(mgid: Gid) -> Result<Gid, Refusal> {
    let has_reserved_flags = mgid.0[1] & 0xe0 != 0 && mgid.ipoib_pkey().is_none();
    if !mgid.is_multicast() || has_reserved_flags {
        Err(Refusal::invalid("that is no valid MGID"))
    } else if is_assigned(mgid) && mgid.scope() == Scope::LINK_LOCAL {
        Err(Refusal::invalid("there is no such group, and only the SA assigns such an MGID"))
    } else {
        Ok(mgid)
    }
}

/// Returns the broadcast group whose values a new IPoIB group must copy. IPoIB joins every group with those values,
/// so a group with other values would lock the hosts out.
fn ipoib_broadcast_for<'r>(
    context: &Context<'_>,
    registry: &'r Registry,
    query: &Query<McMemberRecord>,
    mgid: Gid,
) -> Result<Option<&'r McMemberRecord>, Refusal> {
    let Some(broadcast_mgid) = broadcast_of(mgid) else { return Ok(None) };
    if !context.settings.ipoib_mcgroup_creation_validation {
        return Ok(None);
    }
    // Otherwise a host could take the broadcast group of a partition that it is not in.
    if mgid.ipoib_pkey().is_some_and(|named| named.partition() != query.template.pkey().partition()) {
        return Err(Refusal::invalid(format!("its P_Key {} is not the one in the MGID", query.template.pkey())));
    }
    match registry.groups.get(broadcast_mgid) {
        Some(broadcast) => match query
            .only(ADDRESSING.into_iter().chain(SELECTED))
            .mismatch(&broadcast.record, "the broadcast group's")
        {
            Some(difference) => Err(Refusal::invalid(difference)),
            None => Ok(Some(&broadcast.record)),
        },
        None if mgid == broadcast_mgid => Ok(None),
        None => Err(Refusal::invalid(format!("its partition has no broadcast group {broadcast_mgid}"))),
    }
}

/// The highest MTU and rate that the creator's link supports and the request accepts.
fn choose_capacity(context: &Context<'_>, query: &Query<McMemberRecord>, port: EndPort) -> Result<Capacity, Refusal> {
    let link = context.subnet.capacity(port.at);
    let mtu =
        Mtu::all().rev().find(|&mtu| mtu <= link.mtu && query.accepts(Component::Mtu, mtu.0)).ok_or_else(|| {
            Refusal::invalid(format!(
                "{}, and its link has {}",
                query.describe_request(Component::Mtu),
                link.mtu.bytes().unwrap_or(0)
            ))
        })?;
    let can_report = |rate| context.can_report(rate, &[port]);
    let mut rates = [link.rate.lowered_to(can_report)].into_iter().chain(Rate::all().rev());
    let rate = rates.find(|&rate| rate <= link.rate && can_report(rate) && query.accepts(Component::Rate, rate.0));
    let too_slow =
        || Refusal::invalid(format!("{}, and its link runs at {}", query.describe_request(Component::Rate), link.rate));
    Ok(Capacity { mtu, rate: rate.ok_or_else(too_slow)? })
}

fn choose_lifetime(context: &Context<'_>, query: &Query<McMemberRecord>) -> Result<Lifetime, Refusal> {
    let usual = context.settings.subnet_timeout;
    let mut nearest_first = (usual..=Lifetime::MAX.0).chain((0..usual).rev());
    let lifetime = nearest_first.find(|&code| query.accepts(Component::Lifetime, code));
    lifetime.map(Lifetime).ok_or_else(|| Refusal::invalid(query.describe_request(Component::Lifetime)))
}

/// Ignores an MLID in the request, because a high one would make the sweep write every switch's MFT up to it.
fn choose_mlid(context: &Context<'_>, registry: &Registry, group: &McMemberRecord) -> Result<Lid, Refusal> {
    let highest = context.subnet.highest_mlid();
    let applicant = Applicant::Host { consolidates_solicited_nodes: context.settings.consolidate_ipv6_snm_req };
    registry.groups.mlids.choose(group, applicant, highest).ok_or_else(|| {
        Refusal::no_resources(format!(
            "all {} MLIDs that the switches have are in use or kept for other partitions, and it can share none",
            highest.0 - Lid::MAX_UNICAST.0
        ))
    })
}
