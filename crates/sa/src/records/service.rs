//! Registers and deletes services, and answers queries for ServiceRecord.

use weft_mad::sa::{ServiceComponent as Component, ServiceRecord};
use weft_mad::{Guid, Method, PKey, Status};

use crate::limits::SERVICES_PER_PORT;
use crate::refusal::Refusal;
use crate::registry::{Registry, ServiceIdentity, Services};
use crate::request::context::Context;
use crate::request::reply::{self, HandlerResult};

pub(crate) fn query(context: &Context<'_>, registry: &Registry) -> HandlerResult {
    let query = context.query::<ServiceRecord>();
    let is_visible = |record: &ServiceRecord| context.subnet.is_member(context.requester, record.pkey());
    let records = registry.services.all(context.now).filter(|record| is_visible(record) && query.matches(record));
    reply::answer(context, registry.services.count(), records.map(|record| shown(context, record)))
}

pub(crate) fn set(context: &Context<'_>, registry: &mut Registry) -> HandlerResult {
    let record = requested(context, registry)?;
    let gid = record.gid();
    let port = match registry.find_port(context.subnet, gid.guid()) {
        _ if gid.is_multicast() => context.requester,
        Some(port) if context.may_act_for(port) => port,
        Some(port) => return Err(refuse_other_port(port.guid)),
        None => return Err(Refusal::new(Status::INVALID_GID, format!("no port has its ServiceGID {gid}"))),
    };
    if !context.subnet.is_member(port, record.pkey()) {
        return Err(Refusal::invalid(format!("the service's port is not in partition {}", record.pkey())));
    }
    let limit = context.limit(context.settings.sa_etm_max_num_srvcs, SERVICES_PER_PORT);
    registry.services.check_room(ServiceIdentity::of(&record), port.guid, limit)?;
    registry.services.set(record, port.guid, context.now)?;
    Ok(context.reply(&shown(context, record)))
}

pub(crate) fn delete(context: &Context<'_>, registry: &mut Registry) -> HandlerResult {
    let key = ServiceIdentity::of(&requested(context, registry)?);
    let record = registry.services.remove(key).ok_or_else(|| Refusal::no_records("there is no such service"))?;
    Ok(context.reply(&shown(context, record)))
}

/// Returns the request's record with its defaults filled in, if the requester may change that service.
fn requested(context: &Context<'_>, registry: &mut Registry) -> Result<ServiceRecord, Refusal> {
    let query = context.query::<ServiceRecord>();
    if context.method() == Method::Set {
        query.require([Component::Id, Component::Gid])?;
    }
    let mut record = query.template;
    if record.pkey().partition() == 0 && !query.has(Component::PKey) {
        record.set_pkey(PKey::DEFAULT_FULL);
    }
    record.set_lease(query.given(Component::Lease, ServiceRecord::lease).unwrap_or(ServiceRecord::ENDLESS_LEASE));
    if !context.subnet.is_member(context.requester, record.pkey()) {
        return Err(Refusal::invalid(format!("it is not in partition {}", record.pkey())));
    }
    registry.services.expire(context.now);
    // An alias can move to another port, and takes its services along.
    let holder =
        if record.gid().is_multicast() { None } else { registry.find_port(context.subnet, record.gid().guid()) };
    match registry.services.owner(ServiceIdentity::of(&record)).map(|owner| holder.map_or(owner, |port| port.guid)) {
        Some(owner) if ![context.requester.guid, Services::NO_OWNER].contains(&owner) && !context.is_trusted => {
            Err(refuse_other_port(owner))
        }
        _ => Ok(record),
    }
}

fn refuse_other_port(owner: Guid) -> Refusal {
    Refusal::denied(format!("the service belongs to the port with GUID {owner}, and it lacks the SA_Key"))
}

fn shown(context: &Context<'_>, mut record: ServiceRecord) -> ServiceRecord {
    if context.is_trusted { record } else { *record.set_key([0; 16]) }
}
