//! MCMemberRecord: joins, leaves and queries. Every check comes before the first change, so a refused request changes
//! nothing.

mod create_group;
mod join;
mod leave;
mod query;

pub(crate) use join::join;
pub(crate) use leave::leave;
pub(crate) use query::query;
use weft_mad::sa::{McMemberComponent as Component, McMemberRecord};
use weft_mad::{Gid, Guid, Status};

use crate::refusal::Refusal;
use crate::registry::{Membership, Registry};
use crate::request::context::Context;
use crate::request::matching::Query;
use crate::subnet::EndPort;

/// The components that a packet to the group carries, on which all members must agree.
const ADDRESSING: [Component; 6] = [
    Component::QKey,
    Component::PKey,
    Component::TrafficClass,
    Component::ServiceLevel,
    Component::FlowLabel,
    Component::HopLimit,
];

/// The components that come with a selector, and their selectors.
const SELECTED: [Component; 6] = [
    Component::MtuSelector,
    Component::Mtu,
    Component::RateSelector,
    Component::Rate,
    Component::LifetimeSelector,
    Component::Lifetime,
];

fn member_record(group: &McMemberRecord, port_gid: Gid, membership: &Membership) -> McMemberRecord {
    *group.clone().set_port_gid(port_gid).set_join_state(membership.state).set_proxy_join(membership.proxy.is_some())
}

/// Returns the port that joins or leaves, and the GUID in its PortGID, which may be an alias.
fn member_port(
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

fn refuse_other_port(context: &Context<'_>, port: EndPort) -> Refusal {
    Refusal::invalid(format!("it acts for {} without the SA_Key", context.subnet.name(port)))
}
