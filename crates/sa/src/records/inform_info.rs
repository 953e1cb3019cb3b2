//! InformInfo, by which a port subscribes to notices, and InformInfoRecord.

use weft_mad::Gid;
use weft_mad::sa::{InformInfo, InformInfoRecord, InformInfoRecordComponent};

use crate::context::Context;
use crate::refusal::{Complaint, Refusal};
use crate::registry::{Registry, Subscription};
use crate::table::{self, Outcome};

pub fn query(context: &Context<'_>, registry: &Registry) -> Outcome {
    let (subnet, mut query) = (context.subnet, context.query::<InformInfoRecord>());
    let subscriber =
        query.take(InformInfoRecordComponent::SubscriberGid, InformInfoRecord::subscriber_gid).map(Gid::guid);
    let records = registry.subscriptions.all().filter_map(|(guid, number, &Subscription { mut wish, .. })| {
        subnet.by_guid(guid).filter(|&port| context.can_see(port) && subscriber.is_none_or(|it| it == guid))?;
        if !context.is_trusted {
            wish.set_queue_pair(0);
        }
        Some(*InformInfoRecord::default().set_subscriber_gid(subnet.gid(guid)).set_number(number).set_inform_info(wish))
    });
    table::select(context, &query, registry.subscriptions.count(), records)
}

/// A port subscribes only for itself. What it may see is checked for each notice, since partitions change.
pub fn set(context: &Context<'_>, registry: &mut Registry) -> Outcome {
    let (request, port) = (context.query::<InformInfo>().template, context.requester.guid);
    let from_sender = *request.clone().set_queue_pair(context.from.queue_pair_number);
    match request.subscribe() {
        0 => {
            let wish = if request.queue_pair() == 0 { from_sender } else { request };
            if !registry.subscriptions.cancel(port, &wish) {
                return Err(Refusal::invalid("it has no such subscription"));
            }
        }
        1 => {
            check_wish(context, registry, &request)?;
            let subscription =
                Subscription { wish: from_sender, address: context.from, is_trusted: context.is_trusted };
            registry.subscriptions.add(port, subscription)?;
        }
        other => return Err(Refusal::invalid(format!("Subscribe is {other}"))),
    }
    Ok(context.reply(&request))
}

fn check_wish(context: &Context<'_>, registry: &Registry, wish: &InformInfo) -> Result<(), Refusal> {
    let gid = wish.gid();
    let is_visible = || registry.find_port(context.subnet, gid.guid()).is_some_and(|port| context.can_see(port));
    if wish.is_generic() && wish.trap_number().is_key_violation() && !context.is_trusted {
        Err(Refusal::invalid(format!("trap {} needs the SA_Key", wish.trap_number().code())).with(Complaint::Other))
    } else if gid != Gid::ZERO && !gid.is_multicast() && !is_visible() {
        Err(Refusal::invalid(format!("no port in its partitions has the GID {gid}")))
    } else {
        Ok(())
    }
}
