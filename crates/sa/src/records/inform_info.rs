//! Handles Set(InformInfo), which subscribes to notices, and answers queries for InformInfoRecord.

use weft_mad::Gid;
use weft_mad::sa::{InformInfo, InformInfoRecord, InformInfoRecordComponent};

use crate::limits::SUBSCRIPTIONS_PER_PORT;
use crate::refusal::{LogTopic, Refusal};
use crate::registry::{Registry, Subscription};
use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};

pub(crate) fn query(context: &Context<'_>, registry: &Registry) -> HandlerResult {
    let subnet = context.subnet;
    let mut query = context.query::<InformInfoRecord>();
    let subscriber =
        query.take(InformInfoRecordComponent::SubscriberGid, InformInfoRecord::subscriber_gid).map(Gid::guid);
    let records = registry.subscriptions.all().filter_map(|(guid, number, &Subscription { mut inform_info, .. })| {
        subnet.by_guid(guid).filter(|&port| context.can_see(port) && subscriber.is_none_or(|it| it == guid))?;
        if !context.is_trusted {
            inform_info.set_queue_pair(0);
        }
        Some(
            *InformInfoRecord::default()
                .set_subscriber_gid(subnet.gid(guid))
                .set_number(number)
                .set_inform_info(inform_info),
        )
    });
    reply::select(context, &query, registry.subscriptions.count(), records)
}

/// A port subscribes only for itself. What it may see is checked for each notice, since partitions change.
pub(crate) fn set(context: &Context<'_>, registry: &mut Registry) -> HandlerResult {
    let request = context.query::<InformInfo>().template;
    let port = context.requester.guid;
    let from_sender = *request.clone().set_queue_pair(context.from.queue_pair_number);
    match request.subscribe() {
        0 => {
            let inform_info = if request.queue_pair() == 0 { from_sender } else { request };
            if !registry.subscriptions.cancel(port, &inform_info) {
                return Err(Refusal::invalid("it has no such subscription"));
            }
        }
        1 => {
            check_subscription(context, registry, &request)?;
            let subscription =
                Subscription { inform_info: from_sender, address: context.from, is_trusted: context.is_trusted };
            let limit = context.limit(context.settings.sa_etm_max_num_event_subs, SUBSCRIPTIONS_PER_PORT);
            registry.subscriptions.add(port, subscription, limit)?;
        }
        other => return Err(Refusal::invalid(format!("Subscribe is {other}"))),
    }
    Ok(context.reply(&request))
}

fn check_subscription(context: &Context<'_>, registry: &Registry, inform_info: &InformInfo) -> Result<(), Refusal> {
    let gid = inform_info.gid();
    let is_visible = || registry.find_port(context.subnet, gid.guid()).is_some_and(|port| context.can_see(port));
    if inform_info.is_generic() && inform_info.trap_number().is_key_violation() && !context.is_trusted {
        Err(Refusal::invalid(format!("trap {} needs the SA_Key", inform_info.trap_number().code()))
            .logged_as(LogTopic::Other))
    } else if gid != Gid::ZERO && !gid.is_multicast() && !is_visible() {
        Err(Refusal::invalid(format!("no port in its partitions has the GID {gid}")))
    } else {
        Ok(())
    }
}
