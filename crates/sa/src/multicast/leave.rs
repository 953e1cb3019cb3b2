//! Handles a multicast leave: Delete(MCMemberRecord). The last full member's leave deletes a group that a host created.

use weft_mad::sa::McMemberRecord;

use super::{create_group, member_port, member_record, refuse_other_port};
use crate::refusal::{LogTopic, Refusal};
use crate::registry::Registry;
use crate::request::context::Context;
use crate::request::reply::HandlerResult;

/// After ClientReregister, every host leaves groups that we never knew it had joined. So that refusal is not logged.
pub(crate) fn leave(context: &Context<'_>, registry: &mut Registry) -> HandlerResult {
    let query = context.query::<McMemberRecord>();
    let (port, member) = member_port(context, registry, &query)?;
    let request = &query.template;
    let found =
        registry.groups.get(request.mgid()).and_then(|group| Some((group.record, *group.members.get(&member)?)));
    let is_proxy = found.is_some_and(|(_, membership)| membership.proxy == Some(context.requester.guid));
    let creator = registry.groups.get(request.mgid()).and_then(|group| Some(group.creator?.port));
    let made_the_group =
        is_proxy && creator == Some(context.requester.guid) && create_group::is_assigned(request.mgid());
    if !context.may_act_for(port) && !made_the_group {
        return Err(refuse_other_port(context, port).logged_as(LogTopic::Other));
    }
    let (group, mut membership) = found.ok_or_else(|| Refusal::invalid(format!("it is not in {}", request.mgid())))?;
    if !membership.state.contains(request.join_state()) {
        return Err(Refusal::invalid("it gives up a JoinState that it does not have"));
    }
    membership.state -= request.join_state();
    registry.groups.set_membership(group.mgid(), member, membership);
    // A partition's group may have been waiting for this leave, to take its new values or the freed MLID.
    if !registry.partition_groups.is_applied()
        && registry.groups.get(group.mgid()).is_none_or(|it| it.members.is_empty())
    {
        registry.partition_groups.apply(context.subnet.highest_mlid(), &mut registry.groups);
    }
    registry.announce_groups(context.subnet);
    Ok(context.reply(&member_record(&group, request.port_gid(), &membership)))
}
